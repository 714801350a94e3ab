"""Measures of inequality. Each is NaN where it is undefined, as when nobody has anything."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Distribution:
    """Non-negative amounts, one per producer, sorted once for all the measures."""

    def __init__(self, amounts: ArrayLike) -> None:
        self.ascending: NDArray[np.float64] = np.sort(np.asarray(amounts, dtype=float))
        self.size = len(self.ascending)
        self.total = float(self.ascending.sum()) or math.nan

    def gini(self, among_last: int | None = None) -> float:
        """sum|x_i - x_j| / (2 n sum x), over all or over the largest few, given that the rest are 0."""
        size = self.size if among_last is None else among_last
        weights = np.arange(1.0 - size, size, 2)
        weights *= self.ascending[self.size - size :]
        return float(weights.sum()) / (max(size, 1) * self.total)

    def top_share(self, fraction: float) -> float:
        """The share that the top fraction holds, read off the Lorenz curve, linear between points."""
        whole, part = divmod(self.size * fraction, 1)
        descending = self.ascending[::-1]
        held = descending[: int(whole)].sum() + part * descending[int(whole) : int(whole) + 1].sum()
        return float(held) / self.total

    def max_share(self) -> float:
        """The largest single share."""
        return float(self.ascending[-1:].sum()) / self.total

    def atkinson(self) -> float:
        """Atkinson's index with inequality aversion 0.5."""
        return 1 - float(np.sqrt(self.ascending).sum()) ** 2 / (max(self.size, 1) * self.total)

    def coverage(self) -> float:
        """The share of producers who have anything."""
        return ratio(self.size - int(np.searchsorted(self.ascending, 0, "right")), self.size)


def gini(amounts: ArrayLike) -> float:
    """sum|x_i - x_j| / (2 n sum x)."""
    return Distribution(amounts).gini()


def gini_noise_floor(total: float, size: int) -> float:
    """The Gini to expect when `total` impressions fall on `size` producers with equal chances.

    The difference of two counts is taken as Skellam, whose mean absolute value has this closed form.
    """
    from scipy.special import i0e, i1e

    twice_mean = 2 * ratio(total, size) or math.nan
    return float(i0e(twice_mean) + i1e(twice_mean)) * ratio(size - 1, size)


def relative_gini(amounts: NDArray[Any], merits: NDArray[Any]) -> float:
    """The Gini of amount per unit of merit, weighted by merit: 0 when the two are in proportion."""
    if not (amounts.sum() > 0 and merits.sum() > 0):
        return math.nan
    with np.errstate(divide="ignore"):
        order = np.argsort(np.where(amounts > 0, amounts, 1e-300) / merits)
    held = amounts[order] / amounts.sum()
    return float(1 - (merits[order] * (2 * held.cumsum() - held)).sum() / merits.sum())


def lowest_mean(values: NDArray[Any], fraction: float) -> float:
    """The mean of the lowest `fraction` of the values, whose number is rounded up."""
    count = math.ceil(len(values) * fraction)
    # Sorted, so that the sum does not depend on how the partition happened to fall.
    return float(np.sort(np.partition(values, count - 1)[:count]).mean()) if count else math.nan


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or NaN when the whole is 0."""
    return float(part) / float(whole) if whole else math.nan
