"""What `exposim calibrate` prints."""

import json
from pathlib import Path

from exposim.calibration.verdict import Calibration
from exposim.terminal import err, out, print_table


def show_trial(number: int, row: dict[str, float]) -> None:
    figures = ", ".join(f"{name} = {value:.4g}" for name, value in row.items())
    err.print(f"Trial {number}: {figures}", soft_wrap=True)


def show_calibration(fit: Calibration, path: Path, as_json: bool) -> None:
    if as_json:
        tables = {"keys": fit.keys, "targets": fit.targets}
        facts = {
            name: json.loads(table.to_json(orient="index", double_precision=15))
            for name, table in tables.items()
        }
        print(json.dumps(facts | {"met": fit.met, "cautions": fit.cautions()}, indent=2))
        return
    print_table(
        ["Key", "Fitted", "Fits about as well"],
        [
            [str(key), str(row["value"]), f"{row['low']:.4g} to {row['high']:.4g}"]
            for key, row in fit.keys.iterrows()
        ],
    )
    print_table(
        ["Metric", "Target", "Fresh replicates", "95% interval", "Verdict"],
        [
            [
                str(name),
                f"{row['target']:.4g} ± {row['tolerance']:.2g}",
                f"{row['mean']:.4g}",
                f"{row['low']:.4g} to {row['high']:.4g}",
                row["verdict"],
            ]
            for name, row in fit.targets.iterrows()
        ],
    )
    for caution in fit.cautions():
        out.print(caution)
    if fit.scenario.sweep:
        out.print("The fit is of the scenario without its [sweep], which the fitted scenario keeps.")
    out.print(f"Runs:   {fit.folder}\nFitted: {path}", soft_wrap=True)
