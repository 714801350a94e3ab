"""The scenario reference and its JSON Schema, both made from the components' own declarations.

`python -m exposim.reference docs` writes them.
"""

import inspect
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic.json_schema import GenerateJsonSchema

from exposim.simulation.agent_classes import AgentClasses
from exposim.simulation.attention.base import Attention
from exposim.simulation.candidates.base import Backfill, Source
from exposim.simulation.candidates.generator import Generator
from exposim.simulation.config.calibration import Calibrate, Target
from exposim.simulation.config.component import Component
from exposim.simulation.config.settings import Settings, plain
from exposim.simulation.feed.posts import Posts
from exposim.simulation.feed.traffic import Traffic
from exposim.simulation.feedback.base import Feedback
from exposim.simulation.policies.ab_test import AbTest
from exposim.simulation.policies.base import Policy
from exposim.simulation.policies.frequency import Frequency
from exposim.simulation.relevance.base import Relevance
from exposim.simulation.scenario import Intervention, LimitOptions, Record, Scenario
from exposim.simulation.worlds.base import WorldBuilder

TABLES: dict[str, type[Settings]] = {
    "top level": Scenario,
    "world": WorldBuilder,
    "posts": Posts,
    "traffic": Traffic,
    "candidates": Generator,
    "candidates.sources": Source,
    "candidates.backfill": Backfill,
    "relevance": Relevance,
    "policy": Policy,
    "policy.frequency": Frequency,
    "attention": Attention,
    "feedback": Feedback,
    "agents": AgentClasses,
    "interventions": Intervention,
    "ab_test": AbTest,
    "record": Record,
    "limit": LimitOptions,
    "calibrate": Calibrate,
    "calibrate.targets": Target,
}
_TYPES = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "string": "text",
    "array": "a list",
    "object": "a table",
}
_BOUNDS = {
    "minimum": "from {}",
    "exclusiveMinimum": "above {}",
    "maximum": "to {}",
    "exclusiveMaximum": "and below {}",
    "minItems": "of at least {}",
    "maxItems": "of at most {}",
}


class Entry(NamedTuple):
    """A table of a scenario file, or one kind of it."""

    kind: str
    text: str
    keys: list[tuple[str, str, str]]
    """Each key's name, default and meaning."""
    allowed: dict[str, str]
    """The values that each key takes, in words."""


def entries(table: type[Settings], with_bounds: bool = False) -> Iterator[Entry]:
    """A family's kinds, or the one form of any other table."""
    kinds = dict(sorted(table.built_in.items())) if issubclass(table, Component) else {"": table}
    for kind, settings in kinds.items():
        keys = [
            (
                name,
                "required" if field.is_required() else _as_toml(field.get_default(call_default_factory=True)),
                field.description or "",
            )
            for name, field in settings.model_fields.items()
            if name != "kind"
        ]
        schema = settings.model_json_schema(schema_generator=_Schemas) if with_bounds else {"properties": {}}
        allowed = {name: _allowed(each) for name, each in schema["properties"].items()}
        yield Entry(kind, inspect.cleandoc(settings.__doc__ or ""), keys, allowed)


def _allowed(schema: dict[str, Any]) -> str:
    """Such as "a whole number, from 1 to 100"."""
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(filter(None, map(_allowed, schema["anyOf"]))))
    if choices := schema.get("enum") or [schema.get("const")] * ("const" in schema):
        return ", ".join(f"`{json.dumps(choice)}`" for choice in choices)
    words = "a table" if "$ref" in schema else _TYPES.get(schema.get("type", ""), "")
    is_untyped = "type" not in schema and "$ref" not in schema  # a file's data can come from Python too
    if schema.get("format") == "path" or is_untyped:
        words = "a path"
    parts = schema.get("items", schema.get("additionalProperties"))
    if isinstance(parts, dict) and parts and "$ref" not in parts:
        words += f" (each {_allowed(parts)})"
    bounds = [text.format(_number(schema[key])) for key, text in _BOUNDS.items() if key in schema]
    text = " ".join([words, *bounds])
    return text if "minimum" in schema else text.replace(" to ", " and up to ")


def _number(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e12 else f"{value:g}"


def _as_toml(value: Any) -> str:
    if isinstance(value, Settings):
        return _as_toml(getattr(value, "kind", None))
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_as_toml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_as_toml(item)}" for key, item in value.items()) + "}"
    return "" if value is None else json.dumps(value)


def markdown() -> str:
    lines = [
        "# Scenario reference",
        "",
        "Made from the code by `python -m exposim.reference docs`. [Scenario files](scenarios.md) has the",
        "syntax, and [batch runs](batch.md) the `[sweep]` table.",
    ]
    for name, table in TABLES.items():
        lines += ["", f"## {name}"]
        for kind, text, keys, allowed in entries(table, with_bounds=True):
            default = " (default)" if kind and kind == getattr(table, "default_kind", None) else ""
            lines += ["", f"### `{kind}`{default}", "", text] if kind else ["", text]
            if keys:
                lines += ["", "| key | default | allowed | meaning |", "|---|---|---|---|"]
                lines += [
                    f"| `{key}` | {value and f'`{value}`'} | {allowed[key]} | {meaning} |"
                    for key, value, meaning in keys
                ]
    return "\n".join(lines) + "\n"


class _Schemas(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        return super().encode_default(plain(dft, defaults=False))


def json_schema() -> dict[str, Any]:
    """A schema in which each family is a choice between its kinds, or a user's own class."""
    schema = Scenario.model_json_schema(schema_generator=_Schemas)
    definitions = schema["$defs"]
    own = {"type": "string", "pattern": ":"}
    families = [table for table in TABLES.values() if issubclass(table, Component)]
    choices = {}
    for family in families:
        options: list[Any] = [{"enum": sorted(family.built_in)}, own]
        for kind, component in sorted(family.built_in.items()):
            option = component.model_json_schema(schema_generator=_Schemas)
            definitions |= option.pop("$defs", {})
            option["properties"]["kind"] = {"const": kind}
            option["required"] = [
                *option.get("required", []),
                *(["kind"] if kind != family.default_kind else []),
            ]
            options.append(option)
        options.append({"type": "object", "properties": {"kind": own}, "required": ["kind"]})
        choices[family.__name__] = {"anyOf": options}
    definitions |= choices
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


def pages() -> dict[str, str]:
    """The generated files, by name."""
    return {"reference.md": markdown(), "scenario.schema.json": json.dumps(json_schema(), indent=1) + "\n"}


if __name__ == "__main__":
    for file, content in pages().items():
        Path(sys.argv[1], file).write_text(content, encoding="utf-8")
