"""True relevance, from tastes and topics."""

import numba
import numpy as np

from simulation.core.arrays import Floats, Ints
from simulation.core.state import State


def true_relevance(state: State, consumers: Ints, producers: Ints) -> Floats:
    """The chance of a click once examined. `producers` and the result are shaped (consumers, k)."""
    tastes = state.consumers["taste"][consumers] * np.float32(state.world.sharpness)
    logits = affinity(tastes, state.producers["topic"], state.producers["quality"], producers)
    return logistic(logits, state.world.offset)


def logistic(logits: Floats, offset: float = 0.0) -> Floats:
    """`1 / (1 + exp(-(logits + offset)))`, written over `logits`."""
    np.subtract(-offset, logits, out=logits)
    with np.errstate(over="ignore"):
        np.exp(logits, out=logits)
    logits += 1
    return np.divide(1, logits, out=logits)


def affinity(vectors: Floats, embeddings: Floats, bias: Floats, producers: Ints) -> Floats:
    """`vectors[i] . embeddings[v] + bias[v]` for each producer v in row i. All floats are float32."""
    # A tuple's length is part of its type, so the dot product is unrolled for these dimensions.
    unrolled = (0,) * vectors.shape[1]
    scores: Floats = _affinity(vectors, embeddings, bias, np.ascontiguousarray(producers, np.int32), unrolled)
    return scores


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})
def _affinity(
    vectors: Floats, embeddings: Floats, bias: Floats, producers: Ints, unrolled: tuple[int, ...]
) -> Floats:
    dimensions = len(unrolled)
    flat = embeddings.reshape(-1)
    out = np.empty(producers.shape, np.float32)
    for i in range(producers.shape[0]):
        for j in range(producers.shape[1]):
            producer = np.uint64(producers[i, j])
            total = np.float32(0)
            for k in range(dimensions):
                total += vectors[i, k] * flat[producer * np.uint64(dimensions) + np.uint64(k)]
            out[i, j] = total + bias[producer]
    return out
