"""A round in progress, as sources and observers see it. Nothing here changes the run."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from exposim.simulation.core.arrays import Bools, Floats, Ints
from exposim.simulation.core.block import Block
from exposim.simulation.core.candidates import Candidates


class Embeddings(NamedTuple):
    """Vectors by which the platform's score rises with `consumers[u] . producers[v] + bias[v]`."""

    consumers: Floats
    producers: Floats
    bias: Floats


class Context(NamedTuple):
    """What the platform knows of a block's candidates, beside who their producers are."""

    posts: Ints | None
    """Shaped like the producers. `state.posts.ages_of` gives their ages."""
    sources: tuple[str, ...]
    source_ends: Ints
    """Shaped (consumers, sources): where each source's part of a set ends."""


class Estimates(Protocol):
    """What the platform knows of relevance."""

    def estimate(self, consumers: Ints, producers: Ints) -> Floats:
        """Its scores for `producers`, which is shaped (consumers, k)."""

    def embeddings(self) -> Embeddings | None:
        """The vectors behind those scores, if it has any."""


class Retrieval(NamedTuple):
    """What the first stage works with in a round."""

    available: Bools
    """Which producers can be candidates."""
    size: int
    """How many a full set holds."""
    estimates: Estimates
    filtered: bool
    """Exclusions or seen posts differ from consumer to consumer, so more may be needed than a set holds."""


class Served(Protocol):
    """A round's requests, which can be scored and ranked again in order to measure them."""

    candidates: Candidates
    slate: int
    turn: int
    """Which of each consumer's requests in the round these are, from 0."""
    sample: list[Block]
    """Some evenly spaced requests."""

    def score(self, requests: Ints) -> tuple[Block, Floats]:
        """The block that the policy sees, and the true relevance that it does not."""

    def rank(self, block: Block, depths: Ints | None = None, slots: int | None = None) -> Ints:
        """Positions in each set, best first, shaped (requests, slots): whole slates, or down to `depths`."""

    def weights(self, consumers: Ints, width: int) -> Floats | None:
        """The chance of examining each slot, for sets of this width, unless it depends on what they hold."""

    def figures(self, block: Block) -> dict[str, Floats | float]:
        """The policy's own columns of `rounds`."""


Watcher = Callable[[Served, Block, Floats], None]
"""Is shown each block and its true relevance as it is served, from any thread."""
