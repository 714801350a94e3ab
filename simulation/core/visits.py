"""A round as each consumer had it."""

from typing import NamedTuple

import numpy as np

from simulation.core.arrays import Floats, Ints, kernel
from simulation.core.outcome import Outcome
from simulation.core.state import State


class Visits(NamedTuple):
    """One entry per request."""

    consumers: Ints
    offsets: Ints
    """Request i's impressions are `offsets[i]:offsets[i + 1]`."""
    utility: Floats
    """The mean true relevance of what was examined, or 0 if nothing was."""


def visits_of(state: State, outcome: Outcome) -> Visits:
    """The round's visits, worked out once for all the rules and observers that ask."""
    if state.cache.get("visits round") != state.round:
        consumers, seen = outcome.candidates.consumers, outcome.impressions
        visits = Visits(consumers, *_split(consumers, seen.consumers, seen.relevance))
        state.cache.update({"visits": visits, "visits round": state.round})
    found: Visits = state.cache["visits"]
    return found


@kernel
def _split(requesters: Ints, viewers: Ints, relevance: Floats) -> tuple[Ints, Floats]:
    offsets, utility = np.zeros(len(requesters) + 1, np.int64), np.zeros(len(requesters))
    place = 0
    for i in range(len(requesters)):
        total = 0.0
        while place < len(viewers) and viewers[np.uint64(place)] == requesters[i]:
            total += relevance[np.uint64(place)]
            place += 1
        offsets[i + 1] = place
        utility[i] = total / max(place - offsets[i], 1)
    return offsets, utility
