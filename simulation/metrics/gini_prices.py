"""The slope of the Gini coefficient, read as a price on each producer's exposure."""

import numpy as np

from exposim.simulation.core.arrays import Floats, Ints, kernel


def gini_prices(levels: Floats, weights: Floats | None = None) -> Floats:
    """A price between -1 and 1 for each level, rising with its rank.

    Where levels lie far apart, the price is twice the share of weight below, less 1: the gradient of
    the Gini coefficient. Where they lie close, prices differ as the levels do, so equal levels pay the
    same and a small change never makes a price jump. This is the projection of `levels` on the set of
    the Gini's subgradients (Do and Usunier 2022). Weights are positive, and 1 by default.
    """
    weights = np.ones(len(levels)) if weights is None else weights
    return _project(levels, weights, levels.argsort())


@kernel
def _project(levels: Floats, given: Floats, order: Ints) -> Floats:
    """Isotonic regression of each level less its slope, by pooling adjacent violators.

    It is spelled out because a call of SciPy's takes longer than a small world's wave.
    """
    size = len(order)
    sums, weights, ends, prices = np.empty(size), np.empty(size), np.empty(size, np.int64), np.empty(size)
    pools, below, whole = 0, 0.0, 0.0
    for place in range(size):
        whole += given[place]
    for place in range(size):
        weight = given[order[place]] / whole
        total = weight * (levels[order[place]] - (2 * below + weight - 1))
        below += weight
        while pools and sums[pools - 1] * weight >= total * weights[pools - 1]:
            pools -= 1
            total, weight = total + sums[pools], weight + weights[pools]
        sums[pools], weights[pools], ends[pools] = total, weight, place + 1
        pools += 1
    for pool in range(pools):
        mean = sums[pool] / weights[pool]
        for place in range(ends[pool - 1] if pool else 0, ends[pool]):
            prices[order[place]] = min(max(levels[order[place]] - mean, -1.0), 1.0)
    return prices
