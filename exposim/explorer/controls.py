"""Controls, made from the fields that components declare.

A control takes a number, or one of the choices that it lists. No text from the page reaches a scenario, so
the page cannot name a file or a plug-in.
"""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, get_args

from pydantic import PydanticUserError, TypeAdapter

from exposim.simulation.config.component import Component
from exposim.simulation.config.nested import mapped
from exposim.simulation.config.settings import Settings
from exposim.simulation.errors import InputError

_SWITCH = {"false": False, "true": True}


@dataclass(frozen=True)
class Control:
    """One key of a scenario on the page."""

    key: str
    label: str
    description: str
    value: str
    sort: str
    """One of integer, number, choice, kind, switch and member, which is the switch of a list's entry."""
    choices: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """By the text that the page sends, the overrides that it stands for. "" restores a default."""
    slider: tuple[float, float, float] | None = None
    """Its ends and its step."""

    def overrides(self, text: str) -> dict[str, Any]:
        """What the page's text for this control stands for."""
        if (text := text.strip()) in self.choices:
            return self.choices[text]
        if self.sort not in ("integer", "number"):
            raise InputError("That is not one of the choices.")
        try:
            number = int(text) if self.sort == "integer" and text.lstrip("+-").isdecimal() else float(text)
        except ValueError:
            number = math.nan
        if not abs(number) < math.inf:
            raise InputError("Give a number, such as 2500 or 0.5, with no comma.")
        return {self.key: number}


def controls_of(table: Settings, key: str, plug_ins: Mapping[str, Component]) -> Iterator[Control]:
    """The controls of a table's fields, its own before the inherited, and of the components in it."""
    names = list(type(table).model_fields)
    inherited = {name for base in type(table).__bases__ for name in getattr(base, "model_fields", ())}
    for name in sorted(
        names, key=lambda name: (name in inherited, isinstance(getattr(table, name), Component))
    ):
        if name != "kind":
            yield from controls_of_field(table, key, name, plug_ins)


def controls_of_field(
    table: Settings, key: str, name: str, plug_ins: Mapping[str, Component]
) -> Iterator[Control]:
    """Those of one field of the table at `key`. Text, files and lists of plain values have none."""
    value, inner = getattr(table, name), f"{key}.{name}".lstrip(".")
    entries = next(iter(get_args(type(table).model_fields[name].annotation)), None)
    if isinstance(value, Component):
        kinds = _kinds(value.family, value, plug_ins)
        choices = {
            label: {inner: given} if len(given) > 1 else {f"{inner}.kind": given["kind"]}
            for label, given in kinds.items()
        }
        chosen = next(label for label, given in kinds.items() if given["kind"] == value.kind)
        yield Control(f"{inner}.kind", name, _summary(type(value)), chosen, "kind", choices)
    if isinstance(value, Settings):
        yield from controls_of(value, inner, plug_ins)
    elif isinstance(value, tuple) and isinstance(entries, type) and issubclass(entries, Component):
        yield from _members(entries, value, inner, plug_ins)
    elif control := _plain(table, key, name):
        yield control


def controls_of_parameters(parameters: Mapping[str, Any]) -> Iterator[Control]:
    """Those of the agents' own numbers and switches."""
    for name, value in parameters.items():
        key = f"agents.parameters.{name}"
        if isinstance(value, bool):
            yield Control(key, name, "", _text(value), "switch", {t: {key: v} for t, v in _SWITCH.items()})
        elif isinstance(value, int | float):
            sort = "integer" if isinstance(value, int) else "number"
            yield Control(key, name, "", _text(value), sort, slider=_slider({"type": sort}, value, None))


def _members(
    family: type[Component], listed: tuple[Component, ...], key: str, plug_ins: Mapping[str, Component]
) -> Iterator[Control]:
    places = {each.kind: place for place, each in enumerate(listed)}
    for label, given in _kinds(family, None, plug_ins).items():
        kind, others = given["kind"], [_given(each) for each in listed if each.kind != given["kind"]]
        choices = {"false": {key: others}} | ({} if kind in places else {"true": {key: [*others, given]}})
        summary = _summary(family.built_in.get(kind) or type(plug_ins[kind]))
        yield Control(f"{key}:{label}", label, summary, _text(kind in places), "member", choices)
        if kind in places:
            entry = kind if kind in family.built_in else places[kind]
            yield from controls_of(listed[places[kind]], f"{key}.{entry}", plug_ins)


def _kinds(
    family: type[Component], current: Component | None, plug_ins: Mapping[str, Component]
) -> dict[str, dict[str, Any]]:
    """By label, a table for each component of the family that can be chosen."""
    kinds: dict[str, dict[str, Any]] = {kind: {"kind": kind} for kind in sorted(family.built_in)}
    own = {current.kind: current} if current and not current.is_built_in else {}
    for each in (own | dict(plug_ins)).values():
        if isinstance(each, family):
            label = type(each).__name__
            kinds[f"{label} ({len(kinds)})" if label in kinds else label] = _given(each)
    return kinds


def _plain(table: Settings, key: str, name: str) -> Control | None:
    declared, schema = type(table).model_fields[name], _schema(type(table), name)
    value, inner = getattr(table, name), f"{key}.{name}".lstrip(".")
    default, sort = declared.get_default(call_default_factory=True), schema.get("type", "")
    restore = {} if declared.is_required() else {"": {inner: default}}
    if default is None and isinstance(table, Component) and not key.startswith("world"):
        restore = {"": _without(table, key, name)}
    facts = inner, name, declared.description or "", _text(value)
    if options := schema.get("enum", list(_SWITCH.values()) if sort == "boolean" else []):
        choices = (restore if default is None else {}) | {_text(each): {inner: each} for each in options}
        return Control(*facts, "switch" if choices.keys() == _SWITCH.keys() else "choice", choices)
    if sort in ("integer", "number"):
        return Control(*facts, sort, restore, None if name == "seed" else _slider(schema, value, default))
    return None


def _without(table: Component, key: str, name: str) -> dict[str, Any]:
    """Overrides that unset a key. TOML has no null, so they give the whole table anew where they can."""
    given = {other: value for other, value in _given(table).items() if other != name}
    if len(given) == 1:  # in an intervention, a kind alone would keep the old keys
        defaults = [entry for entry in _given(table, True).items() if entry[0] not in ("kind", name)]
        given |= defaults[:1]
    return {key: given} if len(given) > 1 else {f"{key}.{name}": None}


def _slider(schema: Mapping[str, Any], value: Any, default: Any) -> tuple[float, float, float] | None:
    """Between the field's bounds or, where those are far off, up to a round number above its value."""
    if not isinstance(value, int | float) or not 0 <= value < 1e9:
        return None
    low = max(schema.get("minimum", schema.get("exclusiveMinimum", 0)), 0)
    usual = 2 * default if isinstance(default, int | float) else 10
    high = schema.get("maximum", schema.get("exclusiveMaximum", math.inf))
    high = min(high, 10 ** math.ceil(math.log10(max(value, usual, low + 1))))
    step = 10.0 ** math.floor(math.log10(max(high - low, 1e-9) / 100))
    step = max(step, 1) if schema["type"] == "integer" else step
    first = math.ceil(low / step) + ("exclusiveMinimum" in schema)
    last = round(high / step) - (high == schema.get("exclusiveMaximum"))
    return first * step, last * step, step


@cache
def _schema(table: type[Settings], name: str) -> dict[str, Any]:
    """The field's type, bounds and choices, with None set aside. It is empty for a mix of types."""
    declared = table.model_fields[name]
    annotated: Any = Annotated[declared.annotation, *declared.metadata, None]
    try:
        schema = TypeAdapter(annotated).json_schema()
    except PydanticUserError:  # a type of the user's own
        return {}
    options = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    return schema | options[0] if len(options) == 1 else {}


def _given(table: Settings, defaults: bool = False) -> dict[str, Any]:
    given: dict[str, Any] = mapped(table.dump(defaults), lambda _, leaf: leaf, keep_none=False)
    return given


def _summary(component: type[Component]) -> str:
    return " ".join(inspect.cleandoc(component.__doc__ or "").partition("\n\n")[0].replace("`", "").split())


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else str(getattr(value, "value", value))
    return text.removesuffix(".0") if isinstance(value, float) else text
