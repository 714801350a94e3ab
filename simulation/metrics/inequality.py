"""Measures of inequality. Each is NaN where it is undefined, as when nobody has anything."""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_total = np.add.reduce


class Distribution:
    """Non-negative amounts, one per producer, sorted once for all the measures.

    The measures cover `settled` too. Its sums are worked out once, so amounts that no longer change cost
    next to nothing however often they are measured.
    """

    def __init__(self, amounts: ArrayLike, settled: "Distribution | None" = None) -> None:
        self.ascending: NDArray[np.float64] = np.array(amounts, float)
        self.ascending.sort()
        self._sum, self._settled = float(_total(self.ascending)), settled
        self._gaps = float(_total(_rank_weights(len(self.ascending)) * self.ascending))
        """The sum of |x_i - x_j| over its own pairs."""
        self.size: int = len(self.ascending) + (settled.size if settled else 0)
        self.total = self._sum + (settled._sum if settled else 0) or math.nan

    @cached_property
    def _below(self) -> NDArray[np.float64]:
        return _running(self.ascending)

    @cached_property
    def _roots(self) -> float:
        return float(_total(np.sqrt(self.ascending)))

    def gini(self, among_last: int | None = None) -> float:
        """sum|x_i - x_j| / (2 n sum x), over all or over the largest few, given that the rest are 0."""
        size, gaps = self.size if among_last is None else among_last, self._gaps
        if (settled := self._settled) is not None:
            fewer = np.searchsorted(settled.ascending, self.ascending)
            across = self.ascending * (2 * fewer - settled.size) - (2 * settled._below[fewer] - settled._sum)
            gaps += settled._gaps + float(across.sum())
        return (gaps - (self.size - size) * self.total) / (max(size, 1) * self.total)

    def top_share(self, fraction: float) -> float:
        """The share that the top fraction holds, read off the Lorenz curve, linear between points."""
        whole, part = divmod(self.size * fraction, 1)
        descending = self._largest(int(whole) + 1)
        return (sum(descending[: int(whole)]) + part * sum(descending[int(whole) :])) / self.total

    def max_share(self) -> float:
        """The largest single share."""
        return sum(self._largest(1)) / self.total

    def atkinson(self) -> float:
        """Atkinson's index with inequality aversion 0.5."""
        roots = self._roots + (self._settled._roots if self._settled else 0)
        return 1 - roots**2 / (max(self.size, 1) * self.total)

    def holders(self) -> int:
        """How many producers have anything."""
        own = len(self.ascending) - int(self.ascending.searchsorted(0.0, "right"))
        return own + (self._settled.holders() if self._settled else 0)

    def coverage(self) -> float:
        """The share of producers who have anything."""
        return ratio(self.holders(), self.size)

    def _largest(self, count: int) -> list[float]:
        others = self._settled._largest(count) if self._settled else []
        return sorted(self.ascending[-count:].tolist() + others, reverse=True)[:count]


@lru_cache(maxsize=4)
def _rank_weights(size: int) -> NDArray[np.float64]:
    return np.arange(1.0 - size, size, 2)


class Ratios:
    """Amounts beside merits, in ascending order of amount per unit of merit."""

    def __init__(self, amounts: NDArray[Any], merits: NDArray[Any]) -> None:
        amounts = np.asarray(amounts, float)
        with np.errstate(divide="ignore"):
            ratios = (amounts + 1e-300) / merits  # no merit comes last, even with no amount
        order = ratios.argsort()
        self._ratios, self._amounts, self._merits = ratios[order], amounts[order], merits[order]
        self._held, self._earned = _running(self._amounts), _running(self._merits)
        self._gaps = float(_total(self._amounts * self._earned[:-1] - self._merits * self._held[:-1]))

    def gini(self, settled: "Ratios | None" = None) -> float:
        """Their `relative_gini`, together with `settled`, which is not sorted again."""
        gaps, held, earned = self._gaps, self._held[-1], self._earned[-1]
        if settled is not None:
            lower = np.searchsorted(settled._ratios, self._ratios)
            across = self._amounts * (2 * settled._earned[lower] - settled._earned[-1])
            across -= self._merits * (2 * settled._held[lower] - settled._held[-1])
            gaps += settled._gaps + float(across.sum())
            held, earned = held + settled._held[-1], earned + settled._earned[-1]
        return ratio(gaps, held * earned)


def _running(values: NDArray[Any]) -> NDArray[np.float64]:
    """The sum of the first k values, for k from 0 to all."""
    sums = np.zeros(len(values) + 1)
    values.cumsum(out=sums[1:])
    return sums


def gini(amounts: ArrayLike) -> float:
    """sum|x_i - x_j| / (2 n sum x)."""
    return Distribution(amounts).gini()


def gini_noise_floor(total: float, size: int) -> float:
    """The Gini to expect when `total` impressions fall on `size` producers with equal chances.

    The difference of two counts is taken as Skellam, whose mean absolute value has this closed form.
    """
    import scipy.special as special

    twice_mean = 2 * ratio(total, size) or math.nan
    return float(special.i0e(twice_mean) + special.i1e(twice_mean)) * ratio(size - 1, size)


def relative_gini(amounts: NDArray[Any], merits: NDArray[Any], settled: Ratios | None = None) -> float:
    """The Gini of amount per unit of merit, weighted by merit: 0 when the two are in proportion."""
    return Ratios(amounts, merits).gini(settled)


def lowest_mean(values: NDArray[Any], fraction: float) -> float:
    """The mean of the lowest `fraction` of the values, whose number is rounded up."""
    count = math.ceil(len(values) * fraction)
    # Sorted, so that the sum does not depend on how the partition happened to fall.
    return ratio(_total(np.sort(np.partition(values, count - 1)[:count])), count) if count else math.nan


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or NaN when the whole is 0."""
    return float(part) / float(whole) if whole else math.nan
