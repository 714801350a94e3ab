"""The variables of a user's own modules, which a script may have set before it started a job.

A worker imports those modules anew. Without these, its runs would differ from those of the job's own process.
"""

import sys
from pathlib import Path
from types import ModuleType, NoneType
from typing import Any

import numpy as np

Variables = dict[str, dict[str, Any]]
"""By module and name."""
_MOST_ITEMS = 10_000


def is_loose(module: ModuleType) -> bool:
    """Whether a module is a user's own file, and not installed. The script itself is not one."""
    file, package = vars(module).get("__file__"), vars(module).get("__name__", "").partition(".")[0]
    if not isinstance(file, str) or package in ("__main__", "exposim", *sys.stdlib_module_names):
        return False
    return not {"site-packages", "dist-packages"} & set(Path(file).parts)


def own_variables() -> Variables:
    """Those with public names that hold a number, a text or a path, or a flat list or dict of these."""
    return {
        name: {key: value for key, value in vars(module).items() if key[0] != "_" and _is_plain(value)}
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and is_loose(module)
    }


def _is_plain(value: Any) -> bool:
    if type(value) not in (dict, list, tuple):
        return _is_scalar(value)
    items = [*value, *value.values()] if isinstance(value, dict) else value
    return len(items) <= _MOST_ITEMS and all(map(_is_scalar, items))


def _is_scalar(value: Any) -> bool:
    """An enum's member is none, as it would make the worker import its module."""
    exact = type(value) in (bool, int, float, str, NoneType)
    return exact or isinstance(value, Path | np.number | np.bool_)


def set_variables(waiting: Variables) -> None:
    """Set those of the modules that are imported by now, and leave the others `waiting`."""
    for name in waiting.keys() & sys.modules.keys():
        own = vars(sys.modules[name])
        for key, value in waiting.pop(name).items():
            if not (key in own and _is_plain(own[key]) and own[key] == value):
                own[key] = value
