"""Who owns each name in a run's state, and what everyone else may do with it."""

from collections.abc import Callable, Iterator, MutableMapping
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple, Self

import numpy as np

from exposim.simulation.config.component import Component
from exposim.simulation.core.arrays import Array, Ints, read_only, shallow_copy
from exposim.simulation.errors import InputError

Fill = float | Callable[[Ints], Array]
"""A column's first value: a number, or a function of the rows."""
Key = tuple[str, str]
"""The owner to whom a name is private, or "" for a public name, and then the name."""
ARM_MARK = ", as the "


class Writes(Enum):
    """What a scope can change."""

    NOTHING = "nothing"
    OWN = "its own entries"
    WORLD = "its own entries, and the world"

    __hash__ = object.__hash__  # an enum's own is slow


_NOTHING = Writes.NOTHING  # looking up an enum's member is slow


class Scope(NamedTuple):
    """Whose view of the state this is. A modeller's script and agents have no `owner`."""

    owner: str = ""
    private: bool = False
    """True for built-ins: what they declare is kept apart, and cannot clash with the names of others."""
    writes: Writes = Writes.WORLD
    arm: str = ""
    """The arm of an A/B test within which its public names are known, unless that is the control."""

    def in_arm(self, arm: str) -> Self:
        """The scope of the same class, as it serves in that arm."""
        return self._replace(owner=f"{self.owner}{ARM_MARK}{arm}", arm=arm) if arm and not self.arm else self

    @classmethod
    def of(cls, component: type[Component], writes: Writes = Writes.WORLD) -> Self:
        """The scope of a class of components."""
        return cls(component.owner_name(), component in component.built_in.values(), writes)


MODEL = Scope("the model")


@dataclass(slots=True)
class Entry:
    """A column or a value."""

    array: Array
    owner: str
    guarded: bool = False
    """Only the owner can write to it."""
    fill: Fill = 0
    by_user: bool = False
    """A plug-in or an agent declared it."""


class _Fetched(dict[str, Array]):
    """A cache of a scope's column views. A copy starts empty, as copied views would not share memory."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Fetched, ()


class Namespace:
    """Entries as one scope sees them: its private ones, and the public ones of everybody."""

    def __init__(self) -> None:
        self.entries: dict[Key, Entry] = {}
        self.scope, self._fetched = MODEL, _Fetched()
        self._fetched_by = {MODEL: self._fetched}

    def within(self, scope: Scope) -> Self:
        """The same entries as another scope sees them."""
        view = shallow_copy(self)
        view.scope, view._fetched = scope, self._fetched_by.setdefault(scope, _Fetched())
        return view

    def _changed(self) -> None:
        """Drop every scope's cached views. Call it when a column comes, goes, grows or changes owner."""
        for fetched in self._fetched_by.values():
            fetched.clear()

    def release(self) -> None:
        """Give up the scope's public names. The next to declare one takes it over, contents and all."""
        for (private_to, _), entry in self.entries.items():
            if entry.owner == self.scope.owner and private_to == self.scope.arm:
                entry.owner = ""
        self._changed()

    def copy_to(self, arm: str) -> None:
        """Give the scope's counterpart in an arm a copy of its entries."""
        twin = self.scope.in_arm(arm).owner
        for (private_to, name), entry in list(self.entries.items()):
            if entry.owner == self.scope.owner:
                self.entries[twin if private_to else arm, name] = replace(
                    entry, array=copy(entry.array), owner=twin
                )
        self._changed()

    def load(self, entries: dict[Key, Entry]) -> None:
        """Replace the contents with stored entries."""
        self.entries.clear()
        self.entries.update(entries)
        self._changed()

    def copies(self) -> dict[Key, Array]:
        """The scope's own arrays as they are now."""
        return {
            key: copy(entry.array) for key, entry in self.entries.items() if entry.owner == self.scope.owner
        }

    def put_back(self, copies: dict[Key, Array]) -> None:
        """Undo what the scope has done to its own arrays since."""
        for key, entry in list(self.entries.items()):
            if key in copies and isinstance(self, Values):
                entry.array = copy(copies[key])
            elif key in copies:  # the table may have grown
                entry.array[: len(copies[key])] = copies[key]
            elif entry.owner == self.scope.owner:
                del self.entries[key]
                self._changed()

    def require_writable(self, what: str) -> None:
        """Refuse a change from a method that runs side by side with others."""
        if self.scope.writes is _NOTHING:
            raise InputError(
                f"{self.scope.owner} cannot {what} in a method that only reads. Do it in setup(), prepare(), "
                "observe() or apply()."
            )

    def _key(self, name: str) -> Key:
        if (own := (self.scope.owner, name)) in self.entries:
            return own
        return known if (known := (self.scope.arm, name)) in self.entries else ("", name)

    def _claim(self, name: str, public: bool = False) -> Key:
        """The key under which the scope keeps a name, unless the name is another's."""
        self.require_writable(f"set '{name}'")
        key = (self.scope.owner if self.scope.private and not public else self.scope.arm, name)
        if (entry := self.entries.get(key)) and entry.owner not in ("", self.scope.owner):
            raise InputError(
                f"{self.scope.owner or 'Your code'} cannot keep its own '{name}', as {entry.owner} has that "
                "name. Choose another name or, to share it, use it without declaring it."
            )
        return key

    def _may_write(self, entry: Entry) -> bool:
        if entry.owner in ("", self.scope.owner):
            return self.scope.writes is not _NOTHING
        return self.scope.writes is Writes.WORLD and not entry.guarded

    def _sees(self, entry: Entry) -> bool:
        """A built-in must never mistake a plug-in's entry for one of its own that is still to be made."""
        return not self.scope.private or entry.owner in (self.scope.owner, MODEL.owner)

    def _find(self, name: str) -> Entry | None:
        """The entry that the scope knows by that name."""
        if own := self.entries.get((self.scope.owner, name)):
            return own
        entry = self.entries.get(self._key(name))
        return entry if entry and self._sees(entry) else None

    def __iter__(self) -> Iterator[str]:
        return iter(
            [key[1] for key, entry in self.entries.items() if key == self._key(key[1]) and self._sees(entry)]
        )

    def __contains__(self, name: Any) -> bool:
        return self._find(name) is not None


class Values(Namespace, MutableMapping[str, Array]):
    """Named arrays that belong to the run and not to an agent. One plug-in can only read another's."""

    own_only = False
    """Other components' values are hidden, as they are from a policy."""

    def add(self, name: str, amount: float) -> None:
        """Add to a running total, which starts at 0."""
        self[name] = np.asarray(self.number(name) + amount)

    def number(self, name: str, default: float = 0) -> Any:
        """A single value as a Python number."""
        return entry.array.item() if (entry := self._find(name)) else default

    def _sees(self, entry: Entry) -> bool:
        return super()._sees(entry) and (not self.own_only or entry.owner in ("", self.scope.owner))

    def __getitem__(self, name: str) -> Array:
        if (entry := self._find(name)) is None:
            raise KeyError(f"{self.scope.owner or 'Your code'} has no value '{name}'")
        writable = self._may_write(entry) or not self.scope.owner or not isinstance(entry.array, np.ndarray)
        return entry.array if writable else read_only(entry.array)

    def __setitem__(self, name: str, array: Array) -> None:
        if (own := self.entries.get((self.scope.owner, name))) and self.scope.writes is not _NOTHING:
            own.array = array
        else:
            self.entries[self._claim(name)] = Entry(array, self.scope.owner, guarded=True)

    def __delitem__(self, name: str) -> None:
        del self.entries[self._claim(name)]

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
