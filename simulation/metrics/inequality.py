"""Measures of inequality. Each is NaN where it is undefined, as when nobody has anything."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Distribution:
    """Non-negative amounts, one per producer, sorted once for all the measures.

    The measures cover `settled` too. Its sums are worked out once, so amounts that no longer change cost
    next to nothing however often they are measured.
    """

    def __init__(self, amounts: ArrayLike, settled: "Distribution | None" = None) -> None:
        self.ascending: NDArray[np.float64] = np.sort(np.asarray(amounts, dtype=float))
        self._sum, self._settled = float(self.ascending.sum()), settled
        self.size = sum(len(part.ascending) for part in self._parts)
        self.total = sum(part._sum for part in self._parts) or math.nan

    @property
    def _parts(self) -> list["Distribution"]:
        return [self] if self._settled is None else [self, self._settled]

    @cached_property
    def _gaps(self) -> float:
        """The sum of |x_i - x_j| over its own pairs."""
        weights = np.arange(1.0 - len(self.ascending), len(self.ascending), 2)
        weights *= self.ascending
        return float(weights.sum())

    @cached_property
    def _below(self) -> NDArray[np.float64]:
        return _running(self.ascending)

    @cached_property
    def _roots(self) -> float:
        return float(np.sqrt(self.ascending).sum())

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
        held = descending[: int(whole)].sum() + part * descending[int(whole) :].sum()
        return float(held) / self.total

    def max_share(self) -> float:
        """The largest single share."""
        return float(self._largest(1).sum()) / self.total

    def atkinson(self) -> float:
        """Atkinson's index with inequality aversion 0.5."""
        return 1 - sum(part._roots for part in self._parts) ** 2 / (max(self.size, 1) * self.total)

    def holders(self) -> int:
        """How many producers have anything."""
        return self.size - sum(int(np.searchsorted(part.ascending, 0, "right")) for part in self._parts)

    def coverage(self) -> float:
        """The share of producers who have anything."""
        return ratio(self.holders(), self.size)

    def _largest(self, count: int) -> NDArray[np.float64]:
        return np.sort(np.concatenate([part.ascending[-count:] for part in self._parts]))[::-1][:count]


class Ratios:
    """Amounts beside merits, in ascending order of amount per unit of merit."""

    def __init__(self, amounts: NDArray[Any], merits: NDArray[Any]) -> None:
        with np.errstate(divide="ignore"):
            ratios = np.where(amounts > 0, amounts, 1e-300) / merits
        order = np.argsort(ratios)
        self._ratios, self._amounts, self._merits = ratios[order], amounts[order], merits[order]
        self._held, self._earned = _running(self._amounts), _running(self._merits)
        self._gaps = float((self._amounts * self._earned[:-1] - self._merits * self._held[:-1]).sum())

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
    np.cumsum(values, out=sums[1:])
    return sums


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


def relative_gini(amounts: NDArray[Any], merits: NDArray[Any], settled: Ratios | None = None) -> float:
    """The Gini of amount per unit of merit, weighted by merit: 0 when the two are in proportion."""
    return Ratios(amounts, merits).gini(settled)


def lowest_mean(values: NDArray[Any], fraction: float) -> float:
    """The mean of the lowest `fraction` of the values, whose number is rounded up."""
    count = math.ceil(len(values) * fraction)
    # Sorted, so that the sum does not depend on how the partition happened to fall.
    return float(np.sort(np.partition(values, count - 1)[:count]).mean()) if count else math.nan


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or NaN when the whole is 0."""
    return float(part) / float(whole) if whole else math.nan
