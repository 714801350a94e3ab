"""Running blocks side by side, with results that do not depend on the number of threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident
from typing import TypeVar

import numpy as np
from loky import cpu_count
from numpy.typing import DTypeLike

from exposim.simulation.core.arrays import Ints

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Threads:
    """A pool whose threads end with it. By default it has one for each core."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or cpu_count()
        self._pool = ThreadPoolExecutor(self.count)
        # glibc keeps up to twice the largest piece of memory yet freed (see mallopt). After this one, a
        # block's temporary arrays are reused, and not handed back and faulted in again for every block.
        np.empty(12_000_000, np.uint8)

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
        """The function's results as they come, in the items' order."""
        return (map if self.count == 1 or len(items) < 2 else self._pool.map)(function, items)

    def __reduce__(self) -> tuple[type["Threads"], tuple[int]]:
        return Threads, (self.count,)


class Tally:
    """Counts that each thread adds to on its own. They are integers, so the order cannot matter."""

    def __init__(self, *shape: int, dtype: DTypeLike = np.int64) -> None:
        self._shape, self._dtype = shape, dtype
        self._parts: dict[int, Ints] = {}

    def mine(self) -> Ints:
        """The calling thread's counts."""
        if get_ident() not in self._parts:
            self._parts[get_ident()] = np.zeros(self._shape, self._dtype)
        return self._parts[get_ident()]

    def take(self) -> Ints:
        """The sum over the threads. Counting starts again from 0."""
        if not self._parts:
            return np.zeros(self._shape, np.int64)
        total = self._parts.popitem()[1].astype(np.int64, copy=False)
        while self._parts:
            total += self._parts.popitem()[1]
        return total
