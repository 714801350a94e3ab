"""What a policy is shown: blocks of scored candidates, and what came of a wave of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exposim.simulation.core.arrays import Array, Bools, Floats, Ints, ReadOnlyArrays, gather
from exposim.simulation.core.candidates import Shown
from exposim.simulation.core.draws import Stream
from exposim.simulation.core.platform import Platform


@dataclass(frozen=True)
class Block(Shown):
    """Candidate sets of similar length, as arrays shaped (consumers, candidates).

    A short set is padded with copies of its first candidate. Whatever a policy returns there is ignored.
    """

    platform: Platform
    consumers: Ints
    producers: Ints
    lengths: Ints
    scores: Floats
    """The platform's estimate of relevance."""
    repeat: int = 0
    """Above 0 when a request is ranked again, with other luck, in order to measure the policy."""
    posts: Ints | None = None

    def part(self, rows: Ints) -> "Block":
        """The block of only these rows, which are in order."""
        if len(rows) == len(self.consumers):
            return self
        each: tuple[Array, ...] = self.consumers, self.producers, self.lengths, self.scores
        consumers, producers, lengths, scores = (column.take(rows, 0) for column in each)
        posts = None if self.posts is None else self.posts.take(rows, 0)
        return Block(self.platform, consumers, producers, lengths, scores, self.repeat, posts)

    @cached_property
    def mask(self) -> Bools:
        """True for real candidates and false for padding."""
        return np.arange(self.producers.shape[1]) < self.lengths[:, None]

    @property
    def frequency(self) -> Floats:
        """Each candidate's W_v, which is above 0. It is not cached, as each pass of a round revises it."""
        return self.column("frequency")

    def column(self, name: str) -> Floats:
        """Each candidate's entry in a producer column, in the scores' precision."""
        return gather(self.platform[name], self.producers, np.empty(self.scores.shape, self.scores.dtype))

    def stream(self, name: str) -> Stream:
        """This round's draws for one kind of decision."""
        return self.platform.stream(f"{name} {self.repeat}")


class Showing(NamedTuple):
    """What came of ranking a block, as arrays shaped (consumers, slots)."""

    positions: Ints
    """The place in the set of each slot's candidate, or NOBODY."""
    seen: Array
    """Whether each slot was examined or, where that is not known, the chance of it."""
    clicked: Bools | None
    by_score: Callable[[], Ints] | None
    """Gives the positions that sorting by score would have served, where the whole sets are known."""


@dataclass(frozen=True)
class Wave(ReadOnlyArrays):
    """What came of serving one part of a round's requests. The first three arrays are by producer."""

    requests: int
    share: float
    """Its share of the round's requests."""
    impressions: Array
    """Counts or, in `rerank`, their expectations."""
    clicks: Ints
    credit: Floats
    """The sum of what `Policy.credit` gave, over the producer's candidacies."""
    consumers: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    """This and the three below have one entry per impression: who examined whom, where, and with a click."""
    producers: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    slots: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    """From 0, the top."""
    clicked: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))
    reviews: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    """The sums of what `Policy.review` gave."""
    delay: float = field(default=0.0, kw_only=True)
    """Above 0 when `impressions` are corrections, of either sign, to those of so many past rounds."""
