"""Tastes and topics for worlds whose data say who follows whom, but not who likes what."""

import numpy as np

from simulation.core.arrays import Floats, Ints, Ragged
from simulation.core.draws import Draws
from simulation.core.world import unit_length

_NEGLIGIBLE = 1e-6


def random_vectors(count: int, dimensions: int, draws: Draws, name: str) -> Floats:
    """Unit vectors in seeded, uniformly random directions."""
    return unit_length(draws.stream(name).generator().standard_normal((count, dimensions), dtype=np.float32))


def embed(follows: Ragged, producers: int, dimensions: int, draws: Draws) -> tuple[Floats, Floats]:
    """Unit-length tastes and topics from a truncated SVD of the follow matrix.

    Raw factors are longer for those with more edges, which would make relevance popularity in disguise.
    Whoever the factors say nothing about gets a random direction.
    """
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    ones = np.ones(len(follows.values), np.float32)
    matrix = csr_array((ones, follows.values, follows.offsets), shape=(len(follows), producers))
    # The solver's seed is no part of the model, and its sums must not depend on the number of threads.
    with threadpool_limits(1):
        left, strengths, right = randomized_svd(
            matrix, min(dimensions, *matrix.shape), n_iter=5, random_state=0
        )
    scale = np.sqrt(strengths) * (strengths > 1e-4 * strengths[0])
    degrees = follows.lengths, np.bincount(follows.values, minlength=producers)
    return (
        _directions(left * scale, degrees[0], dimensions, draws, "imputed tastes"),
        _directions(right.T * scale, degrees[1], dimensions, draws, "imputed topics"),
    )


def standing(followers: Ints) -> Floats:
    """Log(1 + followers), in standard deviations from its mean."""
    logs = np.log1p(followers)
    centred: Floats = logs - logs.mean()
    return centred / logs.std() if np.ptp(followers) else np.zeros(len(logs))


def _directions(factors: Floats, degrees: Ints, dimensions: int, draws: Draws, name: str) -> Floats:
    vectors = np.pad(factors, ((0, 0), (0, dimensions - factors.shape[1])))
    empty = (degrees == 0) | (np.abs(vectors).max(axis=1) < _NEGLIGIBLE)
    vectors[empty] = random_vectors(int(empty.sum()), dimensions, draws, name)
    return unit_length(vectors)
