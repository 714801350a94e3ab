"""The keys of the `[sweep]` table, and how overrides act on them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from exposim.simulation.config.component import require_copyable
from exposim.simulation.config.nested import dotted_keys, require_within_limits
from exposim.simulation.config.overrides import locate, overridden, types_of
from exposim.simulation.config.settings import Settings, plain
from exposim.simulation.errors import InputError

OPTIONS = ("replicates", "design", "samples", "table")
"""The keys of `[sweep]` that are not keys of a scenario."""


def is_range(value: Any) -> bool:
    return isinstance(value, dict) and ("from" in value or "to" in value)


def flattened(
    table: Mapping[str, Any], is_whole: Callable[[str], bool] = lambda key: False, prefix: str = ""
) -> dict[str, Any]:
    """The table with nested keys joined by dots. The table of a key that `is_whole` stays one value."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        dotted = prefix + key
        nested = isinstance(value, dict) and value and not is_range(value) and not is_whole(dotted)
        for name, item in (flattened(value, is_whole, f"{dotted}.") if nested else {dotted: value}).items():
            if name in flat:
                raise InputError(f"sweep.{name}: this key is given twice. Keep one.")
            flat[name] = item
    return flat


def table_rows(schema: type[Settings], table: Any, folder: Path) -> list[dict[str, Any]]:
    """A user's own settings, from a list of tables, a file or a DataFrame."""
    if not isinstance(table, list):
        from exposim.simulation.data.settings import read_settings

        source = folder / Path(table).expanduser() if isinstance(table, str | Path) else table
        table = read_settings(source, schema.model_fields)
    if not table or not all(isinstance(row, dict) for row in table):
        raise InputError("sweep.table: should be a file's path, or a list of tables with a setting each.")
    require_within_limits({"sweep.table": table})
    # TOML nests the parts of an unquoted key. A table under a quoted one, such as "world.groups", is a value.
    return [flattened(row, {key for key in row if "." in key}.__contains__) for row in table]


def with_overrides(
    schema: type[Settings], data: dict[str, Any], overrides: Mapping[str, Any], folder: Path
) -> dict[str, Any]:
    """A copy of unchecked `data` in which the overrides hold for every setting of its sweep."""
    require_within_limits([data, dict(overrides)])
    require_copyable(list(overrides.values()))
    sweep = overrides.get("sweep", data.get("sweep"))
    changes = {key: value for key, value in overrides.items() if key.split(".")[0] != "sweep"}
    added = {key.removeprefix("sweep."): overrides[key] for key in overrides if key.startswith("sweep.")}
    if not isinstance(sweep or {}, dict) or not (sweep or added):
        return overridden(schema, data, changes, folder) | {"sweep": sweep or None}

    def spelling(key: str) -> str:
        return (locate(schema, data, key, folder) or [key])[0].removesuffix(".kind")

    added = flattened(added)
    respelled = {spelling(key) for key in added}
    sweep = {
        key: value
        for key, value in (flattened(sweep or {}) | added).items()
        if value is not None and (key in added or spelling(key) not in respelled)
    }
    if not changes:
        return data | {"sweep": sweep}
    rows = table_rows(schema, sweep["table"], folder) if "table" in sweep else []

    # A table of free keys, such as `world.groups`, replaces the old one, and so fixes a swept one.
    given = flattened(plain(changes, defaults=False), lambda key: dict in types_of(schema, data, key, folder))
    fixed = {spelling(each) for key, value in given.items() for each in (key, *dotted_keys(key, value))}
    varied = {
        key for row in [sweep, *rows] for key in row if key not in OPTIONS and spelling(key) not in fixed
    }
    # A swept table replaces the scenario's, so an override inside one must be applied after it.
    inside = {key for key in given if any(spelling(key).startswith(f"{spelling(each)}.") for each in varied)}
    result = overridden(schema, data, {key: changes[key] for key in changes if key not in inside}, folder)
    known = {key: changes[key] for key in inside & changes.keys() if locate(schema, result, key, folder)}
    result = overridden(schema, result, known, folder)

    turned_off = tuple(f"{spelling(key)}." for key in given if given[key] is None)

    def stays(key: str) -> bool:
        if spelling(key).startswith(turned_off):  # it would turn its table on again
            return False
        replaced = any(spelling(key).startswith(f"{each}.") for each in fixed)
        return key in varied and not (replaced and locate(schema, result, key, folder) is None)

    sweep = {key: value for key, value in sweep.items() if key in OPTIONS or stays(key)}
    if rows:
        sweep["table"] = [{key: value for key, value in row.items() if stays(key)} for row in rows]
    return result | {"sweep": sweep | {key: [given[key]] for key in given if key in inside}}
