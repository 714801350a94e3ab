"""A backfill that draws producers in proportion to their popularity."""

import numpy as np
from pydantic import Field

from exposim.simulation.candidates.backfill import Popular
from exposim.simulation.core.arrays import Floats, Ints, kernel
from exposim.simulation.core.state import State


class SampledBackfill(Popular):
    """A sample for each request, without replacement, in proportion to popularity^power.

    Producers whose popularity is 0 are drawn only when no other is left.
    """

    kind: str = "sampled"
    power: float = Field(
        1.0, ge=0, le=10, description="0 gives equal chances, and a large one the most popular."
    )

    def goes_deeper(self, filtered: bool) -> bool:
        return True

    def prepare(self, state: State) -> None:
        pool = np.flatnonzero(state.retrieval.available).astype(np.int32)
        popularity = state.producers["popularity"][pool]
        weights = (popularity / (popularity.max(initial=0) or 1)) ** self.power
        edges = np.cumsum(weights if weights.any() else np.ones(len(pool)))
        edges /= edges[-1:]
        steps = 1 << (4 * len(pool)).bit_length()
        guide = np.bincount((edges * steps).astype(int) + 1, minlength=steps)[:steps].cumsum(dtype=np.int32)
        state.cache["weights"] = pool, weights, edges, guide

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        pool, weights, edges, guide = state.cache["weights"]
        # Draws with replacement, whose repeats the generator skips, are draws without.
        drawn = _draw(
            pool, edges, guide, state.stream("sampled backfill").bits(consumers, 2 * count * bool(len(pool)))
        )
        if count < len(state.retrieval.available):
            return drawn
        # At the greatest depth all the others are added, in an order of the same law, so that the set fills.
        luck = state.stream("sampled order").gumbel(consumers, np.tile(pool, (len(consumers), 1)))
        keys = np.log(np.maximum(weights, 1e-300)) + luck
        return np.hstack([drawn, pool[np.argsort(-keys, axis=1)]])


@kernel
def _draw(pool: Ints, edges: Floats, guide: Ints, bits: Ints) -> Ints:
    """For each draw, the producer whose stretch of [0, 1) holds it. `guide` tells where to start looking."""
    drawn = np.empty(bits.shape, np.int32)
    for i in range(bits.shape[0]):
        for j in range(bits.shape[1]):
            point = bits[i, j] * 2.0**-32
            place = np.uint64(guide[np.uint64(bits[i, j]) * np.uint64(len(guide)) >> np.uint64(32)])
            place += np.uint64(edges[place] <= point)  # the first step needs no branch
            while edges[place] <= point:
                place += np.uint64(1)
            drawn[i, j] = pool[place]
    return drawn
