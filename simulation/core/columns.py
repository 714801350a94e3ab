"""Named columns with one row per agent."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from exposim.simulation.core.arrays import Array, Bools, Ints
from exposim.simulation.core.scopes import ARM_MARK, MODEL, Entry, Fill, Key, Namespace
from exposim.simulation.errors import InputError, suggest

VETOED = ("online", "posting")
"""The columns that are true unless some rule has made them false."""
_CACHE_LINE = 64


@dataclass
class _Rows:
    used: int
    room: int


class Table(Namespace):
    """Columns that grow together. Rows are never removed or reused.

    `table[name]` is a view, which is read-only if it is not the caller's to change. Fetch it anew after
    rows were added.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self._rows = _Rows(size, size)

    def declare(
        self,
        name: str,
        fill: Fill = 0,
        dtype: DTypeLike = np.float64,
        width: int | None = None,
        reset: bool = False,
        *,
        public: bool = False,
        guarded: bool = False,
    ) -> Array:
        """Add a column, shaped (rows,) or (rows, width). Rows added later start from `fill` too.

        The caller's column of that name and shape keeps its values, unless `reset` is true, and another's
        name is refused. A plug-in's columns are always `public`. Others can only read a `guarded` one.
        """
        key = self._claim(name, public or guarded)
        shape = (self._rows.room,) if width is None else (self._rows.room, width)
        old, guarded = self.entries.get(key), guarded or key[0] != self.scope.arm
        kept = old.array if old and old.array.shape == shape and not reset else None
        by_user = not self.scope.private and self.scope.owner != MODEL.owner
        if (
            old
            and kept is not None
            and (old.owner, old.guarded, old.fill) == (self.scope.owner, guarded, fill)
        ):
            return self[name]
        array = _aligned(shape, dtype) if kept is None else kept
        self.entries[key] = Entry(array, self.scope.owner, guarded, fill, by_user)
        self._changed()
        if kept is None:
            self._fill(self.entries[key], 0)
        return self[name]

    def of_users(self) -> dict[str, Array]:
        """The columns that plug-ins and agents have declared."""
        return {
            f"{arm}_{name}" if arm else name: entry.array[: len(self)]
            for (arm, name), entry in self.entries.items()
            if entry.by_user
        }

    def grow(self, count: int) -> Ints:
        """Add rows, and return their numbers."""
        rows, first = self._rows, self._rows.used
        rows.used += count
        self._changed()
        if rows.used > rows.room:
            rows.room = rows.used + rows.used // 4
            for entry in self.entries.values():
                entry.array = self._with_room(entry.array[:first])
        for entry in self.entries.values():
            self._fill(entry, first)
        return np.arange(first, rows.used, dtype=np.int32)

    def drop(self, *names: str) -> None:
        """Forget these columns of the caller's."""
        for name in names:
            del self.entries[self._claim(name)]
        self._changed()

    def release(self) -> None:
        """Give up the scope's public names, and lift its vetoes."""
        super().release()
        for name in VETOED:
            if (key := veto_key(name, self.scope.owner)) in self.entries:
                self.vote(name, ..., True)
                del self.entries[key]

    def vote(self, name: str, rows: Any, allowed: Any) -> None:
        """Set the scope's own say on these rows of a vetoed column. It is true where every say is."""
        self.say(name)[rows] = allowed
        size, space = len(self), veto_key(name, "")[0]
        says = [entry.array[:size][rows] for key, entry in self.entries.items() if key[0] == space]
        self.entries["", name].array[:size][rows] = np.logical_and.reduce(says)

    def say(self, name: str) -> Bools:
        """The rows of a vetoed column that this scope allows."""
        if (key := veto_key(name, self.scope.owner)) not in self.entries:
            # A checkpoint of format 1 does not tell whose its vetoes are, so the first to vote has them.
            entry = self.entries.pop(veto_key(name, MODEL.owner), None)
            allowed = entry.array if entry else np.ones(self._rows.room, np.bool_)
            self.entries[key] = Entry(allowed, self.scope.owner, fill=True)
        return self.entries[key].array[: len(self)]

    def load(self, entries: dict[Key, Entry]) -> None:
        """Replace the contents with stored columns. A fill that is a function stays as it was declared."""
        self._rows.used = self._rows.room = len(next(iter(entries.values())).array)
        for key, entry in entries.items():
            entry.array = self._with_room(entry.array)
            if key in self.entries and callable(self.entries[key].fill):
                entry.fill = self.entries[key].fill
        super().load(entries)

    def _with_room(self, rows: Array) -> Array:
        column = _aligned((self._rows.room, *rows.shape[1:]), rows.dtype)
        column[: len(rows)] = rows
        return column

    def _fill(self, entry: Entry, first: int) -> None:
        if callable(entry.fill):
            entry.array[first : len(self)] = entry.fill(np.arange(first, len(self), dtype=np.int32))
        elif entry.fill != 0:  # zeros are there already, and take no memory until they are written
            entry.array[first : len(self)] = entry.fill

    def _built_in(self, name: str) -> Entry:
        """A built-in component's private column, which others can read where they have none of that name."""
        found = [entry for (_, each), entry in self.entries.items() if each == name and entry.guarded]
        if len(found) > 1:  # as in an A/B test
            found = [entry for entry in found if entry.owner.partition(ARM_MARK)[2] == self.scope.arm]
        if len(found) != 1:
            raise InputError(f"No column '{name}' was declared in setup(). {suggest(name, self)}")
        return found[0]

    def __len__(self) -> int:
        return self._rows.used

    def __getitem__(self, name: str) -> Array:
        if (column := self._fetched.get(name)) is not None:
            return column
        entry = self.entries.get(self._key(name)) or self._built_in(name)
        column = entry.array[: self._rows.used]
        if not self._may_write(entry):
            column.setflags(write=False)
        elif name in VETOED and entry.owner == MODEL.owner != self.scope.owner:
            return _Ballot.of(column, self, name)
        self._fetched[name] = column
        return column

    def __setitem__(self, name: str, values: Any) -> None:
        self.set(name, ..., values)

    def set(self, name: str, rows: Any, values: Any) -> None:
        """`table[name][rows] = values`, with a message where that is not allowed."""
        column = self[name]
        if not column.flags.writeable and not isinstance(column, _Ballot):
            entry = self.entries.get(self._key(name)) or self._built_in(name)
            self.require_writable(f"change '{name}'")
            raise InputError(
                f"{self.scope.owner or 'Your code'} cannot change '{name}', which {entry.owner} keeps. "
                "If you meant a name of your own, choose another."
            )
        column[rows] = values


def veto_key(name: str, owner: str) -> Key:
    """Where an owner's say on a vetoed column is kept."""
    return f"vetoes of {name}", owner


class _Ballot(np.ndarray[Any, Any]):
    """A vetoed column. It reads as what all rules allow, and a write changes the writer's say alone."""

    _voter: tuple[Table, str] | None = None

    @classmethod
    def of(cls, column: Array, table: Table, name: str) -> Array:
        ballot = column.view(cls)
        ballot._voter = table, name
        ballot.setflags(write=False)  # any other way to write would undo other rules' vetoes
        return ballot

    def __setitem__(self, rows: Any, allowed: Any) -> None:
        if self._voter is None:  # a copy or a part of the column
            return super().__setitem__(rows, allowed)
        return self._voter[0].vote(self._voter[1], rows, allowed)

    def __iand__(self, allowed: Any) -> Any:  # type: ignore[misc]
        if self._voter is None:
            return super().__iand__(allowed)
        self[...] = mine = self._voter[0].say(self._voter[1]) & allowed
        return mine

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that reading a row of 16 floats touches one line and not two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
