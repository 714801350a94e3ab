"""Walking over raw settings, which are nested tables and lists."""

from collections.abc import Callable
from typing import Any

from exposim.simulation.errors import InputError

DEEPEST = 50
_LARGEST_BITS = 256


def require_within_limits(settings: Any) -> None:
    """Refuse nesting, a dotted key or a whole number that is too large for any real scenario."""
    waiting = [("", 0, settings)]
    while waiting:
        key, depth, value = waiting.pop()
        if depth > DEEPEST:
            raise InputError(
                f"{key[:60]}: this is nested over {DEEPEST} levels deep. Check its dots and brackets."
            )
        if isinstance(value, dict):
            waiting += [
                (f"{key}.{name}".lstrip("."), depth + 1 + str(name).count("."), item)
                for name, item in value.items()
            ]
        elif isinstance(value, list | tuple):
            waiting += [(key, depth + 1, item) for item in value]
        elif isinstance(value, int) and value.bit_length() > _LARGEST_BITS:
            raise InputError(f"{key[:60]}: this number is over 2^{_LARGEST_BITS}. Give a smaller one.")
        elif isinstance(value, str) and "\0" in value:
            raise InputError(f"{key[:60]}: this text holds a NUL character. Remove it.")


def mapped(value: Any, change: Callable[[str, Any], Any], key: str = "", keep_none: bool = True) -> Any:
    """A copy with `change(dotted key, leaf)` for each leaf. The entries of a list share its key."""
    if isinstance(value, dict):
        return {
            name: mapped(item, change, f"{key}.{name}" if key else name, keep_none)
            for name, item in value.items()
            if keep_none or item is not None
        }
    if isinstance(value, list | tuple):
        return [mapped(item, change, key, keep_none) for item in value]
    return change(key, value)


def dotted_keys(key: str, value: Any) -> list[str]:
    """The keys that giving `key` this value sets: those inside it if it is a table, and otherwise itself."""
    if not isinstance(value, dict) or not value:
        return [key]
    return [each for name, item in value.items() for each in dotted_keys(f"{key}.{name}", item)]


def parts_of(key: str, value: dict[str, Any] | list[Any]) -> list[tuple[str, Any]]:
    """The items of a table or a list, by dotted key. A list's entry is named by its kind or its place."""
    if isinstance(value, dict):
        return [(f"{key}.{name}".lstrip("."), item) for name, item in value.items()]
    kinds = [item.get("kind") if isinstance(item, dict) else None for item in value]
    names = [kind if isinstance(kind, str) and "." not in kind else place for place, kind in enumerate(kinds)]
    return [(f"{key}.{name}", item) for name, item in zip(names, value, strict=True)]
