"""Writing the fitted scenario, which replaces nothing but an unedited fit of the same scenario."""

from pathlib import Path

from exposim.calibration.verdict import Calibration
from exposim.simulation.errors import InputError
from exposim.simulation.experiments.folder.manifest import scenario_text
from exposim.simulation.experiments.planning.identity import short_hash
from exposim.simulation.experiments.planning.plan import plan
from exposim.simulation.files import explaining_disk_errors, replacing
from exposim.simulation.scenario import Scenario


def check_output(path: Path, scenario: Scenario) -> None:
    """Refuse now what could not be written after the search."""
    _text(scenario)
    with explaining_disk_errors(path):
        if path.exists():
            first, _, rest = (path.read_text("utf-8", "replace") if path.is_file() else "").partition("\n")
            if first != _first_line(scenario, rest):
                raise InputError(
                    f"{path} exists already, and is not an unedited fit of '{scenario.name}'. Choose another "
                    "name, or remove it."
                )


def write_fitted(path: Path, fit: Calibration) -> None:
    check_output(path, fit.scenario)
    comments = [f"Fitted: {', '.join(fit.keys.index)}"]
    comments += [
        f"{name}: target {row['target']:.4g}, {row['verdict']}. Fresh replicates give {row['mean']:.4g} "
        f"(95% interval {row['low']:.4g} to {row['high']:.4g})."
        for name, row in fit.targets.iterrows()
    ]
    lines = "\n".join([*comments, *fit.cautions()]).splitlines()
    text = "".join(f"# {line}\n" for line in lines) + _text(fit.scenario.with_overrides({"name": path.stem}))
    with explaining_disk_errors(path), replacing(path) as file:
        file.write(f"{_first_line(fit.scenario, text)}\n{text}".encode())


def _first_line(scenario: Scenario, rest: str) -> str:
    return f"# Written by `exposim calibrate` (checksum {short_hash([scenario.name, rest])})."


def _text(scenario: Scenario) -> str:
    if (text := scenario_text(plan(scenario))) is None:
        raise InputError(
            "out: a file cannot hold this scenario's objects or classes from Python. Omit `out`, and "
            "use the result's `scenario`."
        )
    return text
