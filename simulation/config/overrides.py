"""Changing settings by dotted keys, such as `policy.alpha` or `feedback.follow.rate`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_origin

from exposim.simulation.config.component import Component
from exposim.simulation.config.nested import dotted_keys
from exposim.simulation.config.settings import Settings, plain
from exposim.simulation.errors import InputError, suggest


def overridden(
    schema: type[Settings], data: dict[str, Any], overrides: Mapping[str, Any], folder: Path
) -> dict[str, Any]:
    """A copy of unchecked `data` with the overrides applied, outer keys first.

    An entry of a list is named by its kind or by its place, from 0. A new `kind` keeps those of the
    table's keys that it has too. A table that names a kind replaces the old one, and any other adds to it.
    """
    result: dict[str, Any] = plain(data, defaults=False)
    for key in sorted(
        overrides, key=lambda key: key.removesuffix(".kind").count(".") * 2 + key.endswith("kind")
    ):
        try:
            value = plain(overrides[key], defaults=False)
            for inner in dotted_keys(key, value):
                result = _with_sources(schema, result, inner, folder)
            result = _assign(schema, result, key.split("."), value, folder)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    return result


def locate(schema: type[Settings], data: dict[str, Any], key: str, folder: Path) -> tuple[str, Any] | None:
    """A dotted key's one spelling and its type in unchecked `data`, or None where there is no such key."""
    table: type[Settings] | None = schema
    node: Any = _with_sources(schema, data, key, folder)
    annotation: Any = None
    parts = key.split(".")
    for depth, part in enumerate(parts):
        if isinstance(node, list):
            try:
                node = node[_place(node, part)]
            except InputError:
                return None
            parts[depth] = str(node.get("kind", part) if isinstance(node, dict) else node)
        elif table is None:  # free keys, as in `world.groups` or an intervention's `set`
            inner = parts[0] == "interventions" and locate(schema, data, ".".join(parts[depth:]), folder)
            return ".".join(parts), inner[1] if inner else None
        else:
            node = node if isinstance(node, dict) else {"kind": node} if node else {}
            if (field := _fields(table, node, folder).get(part)) is None:
                return None
            annotation, table = field.annotation, _settings_in(field.annotation)
            node = node[part] if part in node else plain(field.get_default(call_default_factory=True), False)
    return ".".join(parts), annotation


def types_of(schema: type[Settings], data: dict[str, Any], key: str, folder: Path) -> set[Any]:
    """The types that a dotted key takes, such as `int` or `tuple`, and those of its entries."""
    _, annotation = locate(schema, data, key, folder) or (None, None)
    types = {annotation, *get_args(annotation)}
    return types | {inner for outer in types for inner in (get_origin(outer), *get_args(outer)[:1])}


def _with_sources(schema: type[Settings], data: dict[str, Any], key: str, folder: Path) -> dict[str, Any]:
    """Sources that were left out depend on the world, so they are written in before a key names one."""
    table = data.get("candidates", {})
    if not key.startswith("candidates.sources.") or not isinstance(table, dict) or "sources" in table:
        return data
    scenario: Any = schema.parse({"world": data.get("world", {})}, folder)
    return data | {"candidates": table | {"sources": list(scenario.world.default_sources)}}


def _assign(schema: type[Settings] | None, node: Any, path: list[str], value: Any, folder: Path) -> Any:
    if (
        not path
        and isinstance(value, str)
        and isinstance(node, dict)
        and "kind" in _fields(schema, node, folder)
    ):
        path = ["kind"]
    if not path:
        if schema is None or not isinstance(value, dict) or "kind" in value:
            return value
        if not value and isinstance(node, list):
            raise InputError("this is a list, and not a table. To empty it, give [].")
        for key, item in value.items():
            node = _assign(schema, node, key.split("."), item, folder)
        return {} if node is None else node  # as in a file, an empty table turns its part on
    head, *rest = path
    if isinstance(node, list):
        place = _place(node, head)
        node[place] = _assign(schema, node[place], rest, value, folder)
        return node
    if node is None:
        node = {}
    if isinstance(node, str) and schema is not None:
        node = {"kind": node}
    if not isinstance(node, dict):
        raise InputError(f"there is no table here that could hold '{head}'. Shorten the key.")
    fields = _fields(schema, node, folder)
    if path == ["kind"]:
        kept = _fields(schema, {"kind": value}, folder)
        return {key: item for key, item in node.items() if key in kept or key not in fields} | {"kind": value}
    inner = None
    if head in fields:
        inner = _settings_in(fields[head].annotation)
        if head not in node and not fields[head].is_required():
            node[head] = plain(fields[head].get_default(call_default_factory=True), defaults=False)
    if head == "set" and inner is None and rest:
        rest = [".".join(rest)]  # an intervention holds dotted keys, not nested tables
        # Inner keys are applied last, so an old `policy.kind` would undo a new `policy`.
        outdated = dotted_keys(rest[0], {"kind": value} if isinstance(value, str) else value)
        if isinstance(old := node.get(head), dict):
            node[head] = {key: item for key, item in old.items() if key == rest[0] or key not in outdated}
    node[head] = _assign(inner, node.get(head), rest, value, folder)
    return node


def _place(entries: list[Any], name: str) -> int:
    kinds = [entry.get("kind") if isinstance(entry, dict) else entry for entry in entries]
    if name in kinds:
        return kinds.index(name)
    if name.isdecimal() and int(name) < len(entries):
        return int(name)
    if not entries:
        raise InputError("that list is empty. Add the entry to the scenario first.")
    known = [kind for kind in kinds if isinstance(kind, str)] + [str(place) for place in range(len(entries))]
    raise InputError(f"that list has no entry '{name}'. {suggest(name, known)}")


def _fields(schema: type[Settings] | None, table: dict[str, Any], folder: Path) -> Mapping[str, Any]:
    if schema is not None and issubclass(schema, Component):
        with suppress(InputError):  # an unknown kind is reported when the result is checked
            schema = schema.named(str(table.get("kind", schema.default_kind)), folder)[1]
    return {} if schema is None else schema.model_fields


def _settings_in(annotation: Any) -> type[Settings] | None:
    """The class of a field's table, also where it is optional or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(_settings_in, get_args(annotation))), None)
