"""True relevance, from tastes and topics."""

from collections.abc import Callable
from functools import cache

import numpy as np

from exposim.simulation.core import maths
from exposim.simulation.core.arrays import Floats, Ints, evenly_spaced
from exposim.simulation.core.state import State

_MOST_PAIRS = 250_000
_FEWEST_CONSUMERS = 8
"""Each producer is paired with at least so many, however many producers there are."""


def true_relevance(state: State, consumers: Ints, producers: Ints, posts: Ints | None = None) -> Floats:
    """The chance of a click once examined. `producers` and the result are shaped (consumers, k)."""
    tastes = state.consumers["taste"].take(consumers, axis=0)
    tastes *= state.world.sharpness
    logits = _affinity()(tastes, state.producers["topic"], state.producers["quality"], producers)
    if posts is not None:
        state.posts.add_appeal(logits, posts)
    return logistic(logits, state.world.offset)


@cache
def _affinity() -> Callable[[Floats, Floats, Floats, Ints], Floats]:
    from exposim.simulation.core.affinity import affinity  # loads Numba, which reading results does not need

    return affinity


def relevance_at_large(state: State, consumers: int, producers: int) -> tuple[Ints, Floats]:
    """Producers and their true relevance, over pairs of the first so many, whatever the first stage finds.

    A small world gives every pair, and a large one an even spread. Fixed lists give the pairs that they hold.
    """
    if (lists := state.world.lists) is not None:
        return lists.producers.values, lists.scores if lists.relevance is None else lists.relevance
    each = min(consumers, max(_MOST_PAIRS // producers, _FEWEST_CONSUMERS))
    # The producers are dealt out `each` times over, in hands of one size, to as many consumers as possible.
    width = -(-each * producers // min(consumers, _MOST_PAIRS // 16))
    rows = evenly_spaced(consumers, -(-each * producers // width))
    dealt = (np.arange(len(rows) * width) % producers).astype(np.int32)
    return dealt, true_relevance(state, rows, dealt.reshape(len(rows), width)).reshape(-1)


def logistic(logits: Floats, offset: float = 0.0) -> Floats:
    """`1 / (1 + exp(-(logits + offset)))` in float32, written over `logits` where it can be."""
    return maths.logistic(np.ascontiguousarray(logits, np.float32), float(offset))
