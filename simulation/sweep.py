"""The `[sweep]` table, as far as loading a scenario needs it."""

from collections.abc import Mapping
from typing import Any


def apply_overrides(sweep: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The table once `sweep.*` overrides are in it, and keys that other overrides fix are out of it."""
    fixed = {key.removesuffix(".kind") for key in overrides} | set(overrides)
    kept = {key: values for key, values in sweep.items() if key not in fixed}
    return kept | {
        key.removeprefix("sweep."): value for key, value in overrides.items() if key.startswith("sweep.")
    }
