"""One round's candidate sets, and their split into blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exposim.simulation.core.arrays import Array, Floats, Ints, ReadOnlyArrays, kernel, read_only

BLOCK_CELLS = 650_000
"""The most candidates in a block: few enough for the cache, and enough that threads seldom meet in Python."""


def block_slices(lists: int, width: int) -> list[slice]:
    """So many lists of this length in blocks of one size. Their number is even, to share well, or else 1."""
    cells = lists * max(width, 16)
    count = min(lists, 1 if cells <= BLOCK_CELLS // 2 else 2 * -(-cells // (2 * BLOCK_CELLS)))
    return [slice(lists * block // count, lists * (block + 1) // count) for block in range(count)]


class Shown(ReadOnlyArrays):
    """A base for what holds `producers` and, where a slot holds a post, the `posts` that they own."""

    @property
    def items(self) -> Ints:
        """What is ranked: the posts or, where there are none, the producers themselves."""
        fields = vars(self)
        items: Ints = fields["producers"] if fields["posts"] is None else fields["posts"]
        return items


@dataclass(frozen=True, kw_only=True)
class Candidates(Shown):
    """Request i is `consumers[i]`'s, and its set is `producers[starts[i]:starts[i] + lengths[i]]`.

    The next round's sets take the place of these, so copy any that must last.
    """

    consumers: Ints
    """In ascending order."""
    starts: Ints
    lengths: Ints
    producers: Ints
    sources: tuple[str, ...]
    source_ends: Ints
    """Shaped (requests, sources). Sources fill a set in order, and each one's part ends here."""
    counts: Ints
    """Candidacies, shaped (sources, producers)."""
    scores: Floats | None = None
    """Given with fixed lists, along `producers`."""
    relevance: Floats | None = None
    posts: Ints | None = None
    turns: Ints | None = None
    """Where consumers make several requests: which of theirs each is, from 0."""

    def __len__(self) -> int:
        return len(self.consumers)

    def __getitem__(self, request: int) -> Ints:
        return self.producers[self.starts[request] : self.starts[request] + self.lengths[request]]

    @cached_property
    def candidacies(self) -> Ints:
        """Each producer's, from all sources."""
        return read_only(self.counts.sum(axis=0))

    def blocks(self, requests: Ints) -> list[Ints]:
        """These requests in groups of similar length, so that padding at most doubles a long list."""
        lengths = self.lengths[requests]
        blocks, (shortest, longest) = [], _extremes(lengths)
        if longest and 2 * shortest > longest:
            return [requests[rows] for rows in block_slices(len(requests), longest)]
        while longest > 0:
            shorter = longest // 2 if longest > 16 and len(requests) * longest > 4096 else 0
            similar = requests[(lengths > shorter) & (lengths <= longest)]
            blocks += [similar[rows] for rows in block_slices(len(similar), longest)]
            longest = int(lengths[lengths <= shorter].max(initial=0))
        return blocks

    def padded(self, values: Array, requests: Ints) -> Array:
        """These requests' entries of `values` as rows, each padded with its first entry."""
        start, end = _span(self.starts, self.lengths, requests)
        if end > start:
            return values[start:end].reshape(len(requests), -1)
        lengths = self.lengths[requests]
        out = np.empty((len(requests), _extremes(lengths)[1]), values.dtype)
        return read_only(_pad(values, self.starts[requests], lengths, out))


@kernel
def _extremes(lengths: Ints) -> tuple[int, int]:
    shortest, longest = 2**62, 0
    for length in lengths:
        shortest, longest = min(shortest, length), max(longest, length)
    return shortest, longest


@kernel
def _span(starts: Ints, lengths: Ints, requests: Ints) -> tuple[int, int]:
    """Where these sets start and end, if they have one length and lie end to end. Otherwise, nowhere."""
    start, length = np.int64(starts[requests[0]]), np.int64(lengths[requests[0]])
    for i in range(len(requests)):
        if lengths[requests[i]] != length or starts[requests[i]] != start + i * length:
            return 0, 0
    return int(start), int(start + len(requests) * length)


@kernel
def _pad(values: Array, starts: Ints, lengths: Ints, out: Array) -> Array:
    for i in range(len(starts)):
        row = values[starts[i] : starts[i] + lengths[i]]
        for j in range(len(row)):
            out[i, j] = row[j]
        for j in range(len(row), out.shape[1]):
            out[i, j] = row[0]
    return out
