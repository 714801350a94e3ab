"""The variables of a user's own modules, which a script may have set before it started a job.

A worker imports those modules anew. Without these, its runs would differ from those of the job's own process.
"""

import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

Variables = dict[str, dict[tuple[str, str], bytes]]
"""Pickles, by module and then by class, which is "" for the module itself, and name."""


def is_loose(module: ModuleType) -> bool:
    """Whether a module is a user's own file, and not installed. The script itself is not one."""
    file, package = vars(module).get("__file__"), vars(module).get("__name__", "").partition(".")[0]
    if not isinstance(file, str) or package in ("__main__", "exposim", *sys.stdlib_module_names):
        return False
    return not {"site-packages", "dist-packages"} & set(Path(file).parts)


def own_variables(classes: Iterable[type]) -> Variables:
    """Those of these classes' modules, and of the user's modules that they import from."""
    found: Variables = {}
    waiting = [each.__module__ for kind in classes for each in kind.__mro__]
    while waiting:
        module = sys.modules.get(name := waiting.pop())
        if name not in found and isinstance(module, ModuleType) and is_loose(module):
            found[name] = dict(_pickles(module))
            for value in vars(module).values():
                waiting.append(
                    value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
                )
    return found


def set_variables(waiting: Variables) -> None:
    """Set those that differ in the modules that are imported by now, and leave the others `waiting`."""
    for name in waiting.keys() & sys.modules.keys():
        own = dict(_pickles(module := sys.modules[name]))
        for (holder, key), pickled in waiting.pop(name).items():
            if pickled != own.get((holder, key)):
                setattr(getattr(module, holder) if holder else module, key, pickle.loads(pickled))


def _pickles(module: ModuleType) -> Iterator[tuple[tuple[str, str], bytes]]:
    """What cannot be pickled, such as a lock, is left as the import makes it."""
    holders: dict[str, Any] = {"": module}
    for name, value in vars(module).items():
        if isinstance(value, type) and value.__module__ == module.__name__:
            holders[name] = value
    for holder, namespace in holders.items():
        for key, value in vars(namespace).items():
            if not key.startswith("__") and not callable(value):
                with suppress(Exception):  # an object may refuse with any
                    yield (holder, key), cloudpickle.dumps(value)
