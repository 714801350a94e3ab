"""The measures of inequality that `exposure_price` can lower, each with its slope."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exposim.simulation.core.arrays import Floats
from exposim.simulation.metrics.gini_prices import gini_prices
from exposim.simulation.metrics.inequality import relative_gini

_STEEPNESS = 2.0
"""Price per fair share of exposure among producers who lie close together, after one round."""
_TOP = 0.01
_UNSEEN = 0.1
"""The fair shares with which the unseen are credited after one round, as Atkinson's slope at 0 is endless."""


class Objective(NamedTuple):
    """Both functions take levels of exposure, in fair shares, and the weights of their owners."""

    measure: Callable[[Floats, Floats], float]
    slopes: Callable[[Floats, Floats, float], Floats]
    """The measure's gradient. Levels are noisy at first, so it sharpens with the rounds of evidence."""


def _gini(levels: Floats, weights: Floats) -> float:
    return relative_gini(levels * weights, weights)


def _gini_slopes(levels: Floats, weights: Floats, rounds: float) -> Floats:
    return gini_prices(levels * (_STEEPNESS * math.sqrt(rounds)), weights)


def _top(levels: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The levels and shares of weight from the highest level down, and the part of each in the top 1%."""
    order = np.argsort(-levels)
    shares = weights[order] / weights.sum()
    return levels[order], shares, np.clip(_TOP + shares - np.cumsum(shares), 0, shares)


def _top_share(levels: Floats, weights: Floats) -> float:
    descending, shares, inside = _top(levels, weights)
    return float((descending * inside).sum() / (descending * shares).sum())


def _top_slopes(levels: Floats, weights: Floats, rounds: float) -> Floats:
    """1 for the top 1% and 0 for the rest, with a ramp between, placed so that the mean slope is 1%."""
    descending, shares, inside = _top(levels, weights)
    steepness = _STEEPNESS * math.sqrt(rounds) / max(descending[np.count_nonzero(inside) - 1], 1)
    heights = steepness * descending
    # The mean slope is piecewise linear in the ramp's foot, and bends where an end of the ramp meets a level.
    feet = np.concatenate([heights, heights - 1])
    order = np.argsort(-feet, kind="stable")
    feet, on_ramp = feet[order], np.cumsum(np.concatenate([shares, -shares])[order])
    means = np.concatenate([[0], np.cumsum(on_ramp[:-1].clip(0) * -np.diff(feet))])
    slopes: Floats = np.clip(steepness * levels - np.interp(_TOP, means, feet), 0, 1)
    return slopes


def _atkinson(levels: Floats, weights: Floats) -> float:
    return float(1 - (weights * np.sqrt(levels)).sum() ** 2 / (weights.sum() * (weights * levels).sum()))


def _atkinson_slopes(levels: Floats, weights: Floats, rounds: float) -> Floats:
    mean_root = (weights * np.sqrt(levels)).sum() / weights.sum()
    slopes: Floats = 1 - mean_root / np.sqrt(levels + _UNSEEN / rounds)
    return slopes


OBJECTIVES = {
    "gini": Objective(_gini, _gini_slopes),
    "top1_share": Objective(_top_share, _top_slopes),
    "atkinson": Objective(_atkinson, _atkinson_slopes),
}
