"""Array types, ragged lists, and the way that loops are compiled."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exposim.simulation.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

NOBODY = -1
"""Stands where a list has no producer."""

_Object = TypeVar("_Object")
_Function = TypeVar("_Function", bound=Callable[..., Any])


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling makes so many objects that looking for garbage among them would add a tenth to its time."""
    if was_collecting := gc.isenabled():  # otherwise another thread may be about to turn it on for good
        gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def _jitted(self, **options: Any) -> Any:
        import numba  # only now, as reading results needs none of it

        options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(**options)(self._function)

    @cached_property
    def _compiled(self) -> Any:
        compiled = self._jitted()
        compiled.compile = _without_collecting()(compiled.compile)
        with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
            compiled.enable_caching()
        return compiled

    @cached_property
    def _inner(self) -> Any:
        """Kept here, as its Numba type refers to it only weakly."""
        return self._jitted(no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another, which is then cached as part of it."""
        return self._inner._numba_type_

    __call__ = property(attrgetter("_compiled"))  # with no Python frame in between


def kernel(function: _Function) -> _Function:
    """Compile a loop once, cache it on disk, and let it run beside other threads.

    Numba's cache misses changes in other files, so kernels that call each other share a file. A read-only
    array has a type of its own, so a loop that is given both sorts is compiled twice. A loop that fills its
    caller's arrays compiles faster than one that makes its own.
    """
    return cast(_Function, _Kernel(function))


def read_only(array: Array) -> Array:
    """A view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


class ReadOnlyArrays:
    """A base for frozen dataclasses that plug-ins are shown: their arrays become read-only views."""

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                fields[name] = view = value.view()
                view.setflags(write=False)

    def having(self, **fields: Any) -> Self:
        """A copy with these fields. It is faster than `replace`, and keeps what was cached."""
        twin = shallow_copy(self)
        vars(twin).update(fields)
        twin.__post_init__()
        return twin


def shallow_copy(original: _Object) -> _Object:
    """As `copy.copy`, for a plain object, in a tenth of the time."""
    twin = object.__new__(type(original))
    twin.__dict__.update(original.__dict__)
    return twin


def as_rows(rows: ArrayLike) -> Ints:
    """Row numbers as the kernels take them."""
    given = np.asarray(rows)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise InputError(
            f"Expected a flat array of row numbers, but got {given.dtype} shaped {given.shape}. "
            "Turn a mask into rows with np.flatnonzero(mask)."
        )
    return np.ascontiguousarray(given, np.int32)


def offsets_of(lengths: Ints) -> Ints:
    """Where each list starts when lists of these lengths lie end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def evenly_spaced(size: int, most: int, phase: float = 0.5) -> Ints:
    """Up to `most` distinct positions spread over `size`; `phase` in [0, 1) shifts them."""
    count, first = min(size, most), int(phase * size)
    return np.arange(first, first + count * size, size or 1) // max(count, 1)


@dataclass(frozen=True)
class Ragged(ReadOnlyArrays):
    """Lists of any lengths: list i is `values[offsets[i]:offsets[i + 1]]` (int64 and int32)."""

    offsets: Ints
    values: Ints

    @classmethod
    def from_pairs(cls, rows: Ints, values: Ints, size: int) -> Self:
        """`size` lists from (row, value) pairs. Each list keeps the order of its pairs."""
        offsets = offsets_of(np.bincount(rows, minlength=size))
        return cls(offsets, _place(rows.astype(np.int32), values.astype(np.int32), offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Ints:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> Ints:
        return (self.offsets[1:] - self.offsets[:-1]).astype(np.int32)

    @property
    def rows(self) -> Ints:
        """The list that each value belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)


@kernel
def _place(rows: Ints, values: Ints, offsets: Ints) -> Ints:
    placed = np.empty_like(values)
    ends = offsets.copy()
    for i in range(len(rows)):
        placed[ends[rows[i]]] = values[i]
        ends[rows[i]] += 1
    return placed


@kernel
def gather(column: Array, rows: Ints, out: Array) -> Array:
    """`column[rows]` for a block of rows, converted into `out` on the way."""
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            out[i, j] = column[np.uint32(rows[i, j])]
    return out


@kernel
def pick(block: Array, positions: Ints) -> Array:
    """Each row's entries at its positions. NOBODY gives the row's first entry, which is harmless."""
    out = np.empty(positions.shape, block.dtype)
    for i in range(positions.shape[0]):
        for j in range(positions.shape[1]):
            out[i, j] = block[i, np.uint32(max(positions[i, j], 0))]
    return out
