"""What consumers see, and what came of a round."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exposim.simulation.core.arrays import Array, Bools, Floats, Ints, ReadOnlyArrays, kernel, read_only
from exposim.simulation.core.candidates import Candidates, Shown
from exposim.simulation.core.visits import Visits, split_by_request


@dataclass(frozen=True)
class Slates(Shown):
    """Ranked producers, as arrays shaped (consumers, slots). `filled` is false where a slot is empty."""

    consumers: Ints
    producers: Ints
    filled: Bools
    relevance: Floats
    would_click: Bools
    """Whether the consumer clicks, should they examine the slot."""
    posts: Ints | None = None


@dataclass(frozen=True)
class Impressions(Shown):
    """One entry per examined slot."""

    consumers: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    producers: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    slots: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    """From 0, the top."""
    positions: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    """The producer's place in the candidate set."""
    sources: Ints = field(default_factory=lambda: np.zeros(0, np.int8))
    """Places in `Candidates.sources`."""
    relevance: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    """The truth."""
    clicked: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))
    posts: Ints | None = None
    turns: Ints | None = None
    """Where consumers make several requests: in which of theirs it was, from 0."""

    @property
    def keys(self) -> Ints:
        """Keys for a stream. They differ among a consumer's impressions of a round, even of one producer."""
        return self.items if self.turns is None else self.items ^ (self.turns * np.int32(0x61C88647))

    def __len__(self) -> int:
        return len(self.consumers)

    def __getitem__(self, chosen: Array | slice) -> "Impressions":
        return Impressions(**{name: column[chosen] for name, column in self.columns().items()})

    def columns(self) -> dict[str, Array]:
        """The fields that it has, by name."""
        return {name: column for name, column in vars(self).items() if column is not None}

    def add_to(self, impressions: Ints, clicks: Ints) -> None:
        """Add them to these counts, which are by producer."""
        _count(self.producers, self.clicked, impressions, clicks)


@kernel
def _count(producers: Ints, clicked: Bools, impressions: Ints, clicks: Ints) -> None:
    for i in range(len(producers)):
        impressions[np.uint32(producers[i])] += 1
        clicks[np.uint32(producers[i])] += clicked[i]


@dataclass(frozen=True)
class Outcome(ReadOnlyArrays):
    """One round, after every consumer has browsed."""

    candidates: Candidates
    """`candidates.consumers` made a request."""
    impressions: Impressions
    """Ordered by consumer, then by request, and then by slot."""
    present: Ints
    """The producers who were in the world during the round."""
    exposure: Ints
    """Each producer's impressions in the round. Producers who enter after it have no entry."""
    clicks: Ints
    """Each producer's clicks in the round."""
    wanted: Ints | None = None
    """Under `[traffic]`: the requests that each consumer made or, if away or gone, would have made."""

    @cached_property
    def followed(self) -> Bools:
        """Which impressions led to a follow. Rules that add follows mark them here."""
        return np.zeros(len(self.impressions), np.bool_)

    @cached_property
    def visits(self) -> Visits:
        """The round as each consumer had it."""
        candidates, seen = self.candidates, self.impressions
        requests, viewers = candidates.consumers, seen.consumers
        if candidates.turns is not None and seen.turns is not None:
            requests, viewers = (
                requests.astype(np.int64) << 32 | candidates.turns,
                viewers.astype(np.int64) << 32 | seen.turns,
            )
        return Visits(
            candidates.consumers, *map(read_only, split_by_request(requests, viewers, seen.relevance))
        )
