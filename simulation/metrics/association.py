"""How alike two rankings, or many consumers, are. Each measure is NaN where it is undefined."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposim.simulation.core.arrays import Floats, Ints, kernel
from exposim.simulation.metrics.inequality import ratio


def rank_correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Spearman's correlation. It is spelled out because SciPy's takes longer than a small world's round."""
    if len(first) < 2:
        return math.nan
    x, y = _centred_ranks(first), _centred_ranks(second)
    return ratio((x * y).sum(), math.sqrt((x * x).sum() * (y * y).sum()))


def _centred_ranks(values: NDArray[Any]) -> Floats:
    """Ranks less their mean. Ties share a rank."""
    values = np.array(values, float)
    return _rank_in_order(values, values.argsort())


@kernel
def _rank_in_order(values: Floats, order: Ints) -> Floats:
    """Written over the values."""
    start = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or values[order[end]] != values[order[start]]:
            for place in range(start, end):
                values[order[place]] = (start + end - len(order)) / 2
            start = end
    return values


def mean_cosine(total: NDArray[Any], count: int) -> float:
    """The mean cosine between two different ones of `count` unit vectors, given their sum."""
    return ratio(np.square(total, dtype=float).sum() - count, count * (count - 1))
