"""`backtest`: a status quo is fitted to the earlier part of a log, and set beside what happened later."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from exposim.analysis.figures.logs import forecasts
from exposim.analysis.report.page import images_of
from exposim.simulation.core.arrays import Ints
from exposim.simulation.errors import InputError
from exposim.simulation.experiments import status_quo
from exposim.simulation.experiments.folder.manifest import scenario_text
from exposim.simulation.experiments.folder.own_files import write_beside_results
from exposim.simulation.experiments.planning.plan import plan
from exposim.simulation.loading import load_scenario
from exposim.simulation.metrics.inequality import Distribution
from exposim.simulation.scenario import Scenario
from exposim.simulation.worlds.habits import read_rows
from exposim.simulation.worlds.interactions import Interactions

REPLICATES = 20
_OPENING = """\
# Written by `exposim backtest`. It simulates the later rows of the log, from a fit to the earlier ones.
# To compare policies, add a line such as this one to [sweep]:
#   policy = [{policy}, "deterministic", "pl_icf", "exposure_price"]

"""


@dataclass
class Backtest:
    """What happened in the later part of a log, beside two forecasts."""

    scenario: Scenario
    """The fitted status quo. Its replicates are the runs behind `simulated`."""
    figures: dict[str, Any]
    """`observed`, `naive` and `simulated` each have `gini` and `top1_share`, and the last two `distance`."""
    counts: dict[str, list[Ints]] = field(repr=False)
    """Each producer's count under those three names. `simulated` has an array for each run."""
    files: dict[str, Path] = field(default_factory=dict)

    def plot(self) -> Axes:
        """The share that the top producers hold, in each of the three."""
        return forecasts(self.counts, self.figures)


def backtest(
    scenario: Scenario | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    train: float = 0.7,
    replicates: int = REPLICATES,
    progress: Callable[[], None] = lambda: None,
) -> Backtest:
    """Fit a status quo to the first `train` of a log's rows, and simulate the rest.

    The scenario's world must be a log with times. With `out`, the fitted scenario, the figure and the
    figures as JSON are written into that folder. `progress` is called after each trial and each run.
    """
    given = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    if not 0 < train < 1 or replicates < 1:
        raise InputError(
            "train is the earlier share of the rows, between 0 and 1, and replicates is at least 1."
        )
    if out is not None:
        write_beside_results(Path(out), {})  # so that a folder that will not do is refused before the work
    fitted, values = status_quo.fit_status_quo(given, train, progress)
    happened, runs = status_quo.counts_of(fitted), []
    log = fitted.world
    assert isinstance(log, Interactions)
    rows = read_rows(log)
    for replicate in range(replicates):
        world = log.worlds(log.draws_for(fitted.seed, replicate), rows)(log)
        runs.append(status_quo.simulate(fitted, world, happened.producers, replicate))
        progress()
    if not (total := np.sum(runs, axis=0)).any():
        raise InputError(
            f"{given.name}: nobody clicks under these settings. Leave only [world] in the scenario."
        )
    observed = int(happened.later.sum())
    counts = {
        "observed": [happened.later],
        "naive": [happened.earlier],
        "simulated": [status_quo.thinned(clicks, observed, seed) for seed, clicks in enumerate(runs)],
    }
    figures: dict[str, Any] = {name: _concentration(each) for name, each in counts.items()}
    figures["naive"]["distance"] = status_quo.distance(happened.earlier, happened.later)
    figures["simulated"]["distance"] = status_quo.distance(total, happened.later)
    figures |= {
        "train": train,
        "producers": len(happened.producers),
        "earlier_rows": int(happened.earlier.sum()),
        "later_rows": observed,
        "later_rows_of_new_producers": happened.later_rows - observed,
        "clicks_per_run": float(total.sum() / replicates),
        "replicates": replicates,
        "fitted": values,
    }
    result = Backtest(fitted.with_overrides({"sweep": {"replicates": replicates}}), figures, counts)
    if out is not None:
        files = {f"backtest.{ending}": image for ending, image in images_of(result.plot()).items()}
        files |= {"backtest.json": json.dumps(figures, indent=2).encode()} | _scenario_file(result.scenario)
        result.files = write_beside_results(Path(out), files)
    return result


def _concentration(runs: list[Ints]) -> dict[str, float]:
    spreads = [Distribution(counts) for counts in runs if counts.any()]
    return {
        "gini": float(np.mean([each.gini() for each in spreads])),
        "top1_share": float(np.mean([each.top_share(0.01) for each in spreads])),
    }


def _scenario_file(scenario: Scenario) -> dict[str, bytes]:
    """Nothing, if the scenario holds an object from Python, which no file can name."""
    if (text := scenario_text(plan(scenario))) is None:
        return {}
    policy = ", ".join(
        f"{key} = {json.dumps(value, default=str)}"
        for key, value in tomllib.loads(text)["policy"].items()
        if not isinstance(value, dict)
    )
    return {"scenario.toml": (_OPENING.format(policy=f"{{ {policy} }}") + text).encode()}
