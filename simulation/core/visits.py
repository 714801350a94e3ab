"""A round as each consumer had it."""

from typing import NamedTuple

import numpy as np

from exposim.simulation.core.arrays import Floats, Ints, kernel


class Visits(NamedTuple):
    """One entry per request."""

    consumers: Ints
    offsets: Ints
    """Request i's impressions are `offsets[i]:offsets[i + 1]`."""
    utility: Floats
    """The mean true relevance of what was examined, or 0 if nothing was."""


def split_by_request(requesters: Ints, viewers: Ints, relevance: Floats) -> tuple[Ints, Floats]:
    """The `offsets` and `utility` of visits, from each impression's viewer and relevance."""
    offsets, utility = np.zeros(len(requesters) + 1, np.int64), np.empty(len(requesters))
    _split(requesters, viewers, relevance, offsets, utility)
    return offsets, utility


@kernel
def _split(requesters: Ints, viewers: Ints, relevance: Floats, offsets: Ints, utility: Floats) -> None:
    place = 0
    for i in range(len(requesters)):
        total = 0.0
        while place < len(viewers) and viewers[np.uint64(place)] == requesters[i]:
            total += relevance[np.uint64(place)]
            place += 1
        offsets[i + 1] = place
        utility[i] = total / max(place - offsets[i], 1)
