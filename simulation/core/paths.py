"""Scores from paths of two follows: common neighbours, and Adamic and Adar's weighted count of them."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from exposim.simulation.core.arrays import NOBODY, Array, Floats, Ints, kernel
from exposim.simulation.core.graph import Adjacency, adjacency
from exposim.simulation.core.state import State
from exposim.simulation.errors import InputError

Measure = Annotated[
    Literal["adamic_adar", "common_neighbours"],
    Field(
        description="A path through w counts 1 / log(the number whom w follows, at least 2) under "
        "`adamic_adar`, and 1 under `common_neighbours`."
    ),
]


def require_two_hops(state: State, what: str) -> None:
    """Refuse a component that goes from producer to producer, in a world where producers follow nobody."""
    if not state.world.same_nodes and state.world.producer_follows is None:
        raise InputError(
            f"{what} walks from producer to producer, but in this world producers follow nobody. Choose "
            'another, as in sources = ["followed", "co_follow"].'
        )


def two_hops(state: State) -> list[Adjacency]:
    """Whom consumers follow, and whom producers do."""
    starts, degrees, targets = follows = adjacency(state.follows)
    if state.world.producer_follows is not None:
        return [follows, adjacency(state.world.producer_follows)]
    # Only founders are on both sides: later rows of the two sides are different people.
    return [follows, (starts, degrees[: state.world.producers], targets)]


def path_scores(state: State, measure: str, consumers: Ints, producers: Ints) -> Floats:
    """The score of each of `producers`, which is shaped (consumers, k)."""
    first, second = two_hops(state)
    return _scores(first, second, measure == "adamic_adar", len(state.producers), consumers, producers)


def best_by_paths(state: State, measure: str, consumers: Ints, count: int) -> Ints:
    """Each consumer's `count` available producers with the highest scores above 0. Luck breaks ties."""
    first, second = two_hops(state)
    luck = state.stream("paths").bits(consumers, 2)
    keys = _best(first, second, measure == "adamic_adar", state.retrieval.available, consumers, luck, count)
    keys.sort()
    return _producers_of(keys, luck)


@kernel
def _spread(
    first: Adjacency, second: Adjacency, weighted: bool, consumer: int, scores: Floats, reached: Ints
) -> int:
    """Add a consumer's paths to `scores`, list their ends in `reached`, and return how many those are."""
    (starts, degrees, targets), count = second, 0
    for middle in first[2][first[0][consumer] : first[0][consumer] + first[1][consumer]]:
        if middle < len(degrees):
            weight = 1 / np.log(max(degrees[middle], 2)) if weighted else 1.0
            for place in range(starts[middle], starts[middle] + degrees[middle]):
                end = np.uint32(targets[np.uint64(place)])
                reached[np.uint64(count)] = end
                count += scores[end] == 0
                scores[end] += weight
    return count


@kernel
def _scores(
    first: Adjacency, second: Adjacency, weighted: bool, size: int, consumers: Ints, producers: Ints
) -> Floats:
    out, scores, reached = np.empty(producers.shape, np.float32), np.zeros(size), np.empty(size + 1, np.int32)
    for i in range(len(consumers)):
        count = _spread(first, second, weighted, consumers[i], scores, reached)
        for j in range(producers.shape[1]):
            out[i, j] = scores[np.uint32(producers[i, j])]
        for k in range(count):
            scores[np.uint32(reached[k])] = 0
    return out


@kernel
def _best(
    first: Adjacency,
    second: Adjacency,
    weighted: bool,
    available: Array,
    consumers: Ints,
    luck: Array,
    count: int,
) -> Ints:
    """The keys of each consumer's best producers, in no order and padded with 0. The best is the lowest."""
    size = len(available)
    out = np.zeros((len(consumers), min(count, size)), np.int64)
    scores, reached, keys = np.zeros(size), np.empty(size + 1, np.int32), np.empty(size, np.int64)
    for i in range(len(consumers)):
        kept = 0
        for k in range(_spread(first, second, weighted, consumers[i], scores, reached)):
            end = np.uint32(reached[np.uint64(k)])
            if available[end]:
                # The score's bits lie above a shuffle of the producers that can be undone.
                bits = np.int64(np.float32(scores[end]).view(np.int32))
                keys[np.uint64(kept)] = -(bits << 32 | np.int64(_shuffled(end, luck[i, 0], luck[i, 1])))
                kept += 1
            scores[end] = 0
        _lowest_first(keys, kept, out.shape[1])
        for j in range(min(kept, out.shape[1])):
            out[i, j] = keys[j]
    return out


@kernel
def _lowest_first(keys: Ints, size: int, count: int) -> None:
    """Move the `count` lowest of the first `size` distinct keys to the front: quickselect, with no branch."""
    low, high = np.uint64(0), np.uint64(size)
    while low < np.uint64(count) < high:
        middle, last, below = (low + high) >> np.uint64(1), high - np.uint64(1), low
        pivot, keys[middle] = keys[middle], keys[last]
        for k in range(low, last):
            key, keys[k] = keys[k], keys[below]
            keys[below] = key
            below += np.uint64(key < pivot)
        keys[last], keys[below] = keys[below], pivot
        low, high = (below + np.uint64(1), high) if below < np.uint64(count) else (low, below)


@kernel
def _producers_of(keys: Ints, luck: Array) -> Ints:
    out = np.empty(keys.shape, np.int32)
    for i in range(keys.shape[0]):
        for j in range(keys.shape[1]):
            producer = np.int32(_unshuffled(np.uint32(-keys[i, j] & 0xFFFFFFFF), luck[i, 0], luck[i, 1]))
            out[i, j] = producer if keys[i, j] else NOBODY
    return out


@kernel
def _shuffled(x: np.uint32, a: np.uint32, b: np.uint32) -> np.uint32:
    x = np.uint32(np.uint32(x ^ a) * np.uint32(0x7FEB352D))
    return np.uint32(np.uint32(np.uint32(x ^ (x >> np.uint32(16))) + b) * np.uint32(0x846CA68B))


@kernel
def _unshuffled(x: np.uint32, a: np.uint32, b: np.uint32) -> np.uint32:
    """The two multipliers are those of `_shuffled`, inverted modulo 2^32."""
    x = np.uint32(np.uint32(x * np.uint32(0x43021123)) - b)
    return np.uint32(np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x1D69E2A5)) ^ a)
