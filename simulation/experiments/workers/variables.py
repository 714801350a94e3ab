"""The variables of a user's own modules, which a script may have set before it started a job.

A worker imports those modules anew. Without these, its runs would differ from those of the job's own process.
"""

import ast
import inspect
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import resolve_name
from io import BytesIO
from itertools import chain
from pathlib import Path
from types import ModuleType, NoneType
from typing import Any

import cloudpickle

Name = tuple[str, str, str]
"""A variable's module, its class, which is "" for the module itself, and its key."""
Variables = dict[Name, bytes | None]
"""Pickles, which refer to earlier variables by name, so that `is` still holds. None marks a definition."""


def is_loose(module: ModuleType) -> bool:
    """Whether a module is a user's own file, and not installed. The script itself is not one."""
    file, package = vars(module).get("__file__"), vars(module).get("__name__", "").partition(".")[0]
    if not isinstance(file, str) or package in ("__main__", "exposim", *sys.stdlib_module_names):
        return False
    return not {"site-packages", "dist-packages"} & set(Path(file).parts)


def own_variables(classes: Iterable[type]) -> tuple[Variables, list[str]]:
    """Those of these classes' modules, and of the user's modules that they or their script import from.

    Also names the modules that functions import, which would come too late to be given theirs.
    """
    modules, late = _own_modules(classes)
    found: Variables = {}
    names = _Names()
    for name, value in (each for module in modules for each in _variables_of(module)):
        with suppress(Exception):  # what cannot be pickled, such as a lock, is left as the import makes it
            found[name] = None if _is_definition(name, value) else names.pickled(value)
            names.add(name, value)
    return found, late


class Setter:
    """Gives a worker's modules the variables that differ, once each module is imported."""

    def __init__(self, variables: Variables, late: list[str]) -> None:
        for module in late:
            import_module(module)
        self._pickles, self._waiting, self._names = variables, dict.fromkeys(variables), _Names()
        self._values: dict[Name, Any] = {}

    def set_imported(self) -> bool:
        """Set those of the modules that are imported by now, and return whether there were any."""
        due = [name for name in self._waiting if name[0] in sys.modules]
        for name in due:
            holder, key = _holder(name), name[2]
            if holder is not None and (key in vars(holder) or self._pickles[name] is not None):
                value = self._value(name)
                if key not in vars(holder) or vars(holder)[key] is not value:
                    setattr(holder, key, value)
            if name in self._values:
                del self._pickles[name]  # it may be large
            del self._waiting[name]  # only now, so that no later run goes on without it
        return bool(due)

    def _value(self, name: Name) -> Any:
        if name not in self._values:
            self._values[name] = self._own_or_sent(name)
            self._names.add(name, self._values[name])
        return self._values[name]

    def _own_or_sent(self, name: Name) -> Any:
        if (pickled := self._pickles[name]) is None:
            return getattr(import_module(name[0]), name[2])
        with suppress(Exception):  # the worker may lack it, or have one that cannot be pickled
            if self._names.pickled(own := vars(_holder(name))[name[2]]) == pickled:
                return own
        value_of = self._value

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, pid: Name) -> Any:
                return value_of(pid)

        return Unpickler(BytesIO(pickled)).load()


class _Names:
    """The first variable that holds each object."""

    def __init__(self) -> None:
        self._by_id: dict[int, Name] = {}

    def add(self, name: Name, value: Any) -> None:
        if type(value) not in (NoneType, bool, int, float, str, bytes, tuple):
            self._by_id.setdefault(id(value), name)

    def pickled(self, value: Any) -> bytes:
        by_id = self._by_id

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, obj: Any) -> Name | None:
                return by_id.get(id(obj))

        Pickler(file := BytesIO()).dump(value)
        return file.getvalue()


def _own_modules(classes: Iterable[type]) -> tuple[list[str], list[str]]:
    """In the order in which their imports ended, so that each follows those that it takes objects from."""
    found, waiting = set(), [each.__module__ for kind in classes for each in kind.__mro__]
    late: set[str] = set()
    while waiting:
        module = sys.modules.get(name := waiting.pop())
        if name not in found and isinstance(module, ModuleType) and (name == "__main__" or is_loose(module)):
            found.add(name)
            with suppress(OSError, TypeError, SyntaxError, ImportError):  # a notebook has no source
                late.update(imported := list(_imported_by_functions(module)))
                waiting += imported
            for value in list(vars(module).values()):
                with suppress(Exception):  # a proxy may refuse with any
                    waiting.append(str(value.__name__ if isinstance(value, ModuleType) else value.__module__))
    modules = [name for name in list(sys.modules) if name in found and name != "__main__"]
    return modules, [name for name in modules if name in late]


def _imported_by_functions(module: ModuleType) -> Iterator[str]:
    """Dotted names, of which some are modules."""
    tree = ast.parse(inspect.getsource(module))
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for node in chain.from_iterable(map(ast.walk, functions)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


def _variables_of(module: str) -> Iterator[tuple[Name, Any]]:
    """Functions come after the data that they may use, and class attributes last."""
    own = sorted(vars(sys.modules[module]).items(), key=lambda item: callable(item[1]))
    classes = [(key, value) for key, value in own if issubclass(type(value), type)]
    holders = [(key, list(vars(value).items())) for key, value in classes if value.__module__ == module]
    for holder, items in [("", own), *holders]:
        for key, value in items:
            if not key.startswith("__") and type(value) not in (property, cached_property, classmethod):
                yield (module, holder, key), value


def _is_definition(name: Name, value: Any) -> bool:
    """Whether it is a function or a class under the name that its module gave it."""
    return callable(value) and name == (getattr(value, "__module__", ""), "", getattr(value, "__name__", ""))


def _holder(name: Name) -> Any:
    module = sys.modules[name[0]]
    return getattr(module, name[1], None) if name[1] else module
