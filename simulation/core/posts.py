"""The posts that are live in a round."""

from dataclasses import dataclass, field

import numpy as np

from exposim.simulation.core.arrays import Floats, Ints, Ragged, kernel

LONGEST_LIFE = 1000
"""In rounds."""


@dataclass
class LivePosts:
    """A sliding window of serial numbers, which rise with time. Post `first + i` has entry i."""

    per_producer: int = 0
    """The most that a producer has in one candidate set. It is 0 in a run without posts."""
    first: int = 0
    owners: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    ages: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    """In rounds, from 0."""
    appeal: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    """What each adds to the log-odds of a click, at its age. It is part of the truth."""
    by_producer: Ragged = field(default_factory=lambda: Ragged(np.zeros(1, np.int64), np.zeros(0, np.int32)))
    """Each producer's entries, newest first."""

    def __bool__(self) -> bool:
        return self.per_producer > 0

    def ages_of(self, posts: Ints) -> Ints:
        """The ages of these live posts."""
        ages: Ints = self.ages.take(posts - np.int32(self.first))
        return ages

    def add_appeal(self, logits: Floats, posts: Ints) -> None:
        """Add each post's appeal to the log-odds, which are shaped alike."""
        _add_appeal(logits, posts, self.first, self.appeal)


@kernel
def _add_appeal(logits: Floats, posts: Ints, first: int, appeal: Floats) -> None:
    for i in range(posts.shape[0]):
        for j in range(posts.shape[1]):
            logits[i, j] += appeal[np.uint32(posts[i, j] - first)]
