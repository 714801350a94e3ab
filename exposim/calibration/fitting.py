"""`calibrate`: search, check on fresh replicates, and write the fitted scenario."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from exposim.analysis.intervals import mean_intervals
from exposim.calibration.fitted_file import check_output, write_fitted
from exposim.calibration.search import Found, search
from exposim.calibration.space import Space
from exposim.calibration.targets import Aim, aims_of
from exposim.calibration.trials import Trials
from exposim.calibration.verdict import MOST_OF_A_RANGE, Calibration, verdict_on
from exposim.running import run
from exposim.simulation.core.arrays import Floats
from exposim.simulation.errors import InputError
from exposim.simulation.experiments.folder.locking import folder_name
from exposim.simulation.experiments.progress import Progress
from exposim.simulation.experiments.workers.pools import keeping_workers
from exposim.simulation.loading import load_scenario
from exposim.simulation.scenario import Scenario


def calibrate(
    scenario: Scenario | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    folder: str | PathLike[str] | None = None,
    workers: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[Progress], None] | None = None,
    on_trial: Callable[[int, dict[str, float]], None] | None = None,
) -> Calibration:
    """Search the ranges in the scenario's `[calibrate]` table until its targets are met.

    `out` is the file for the fitted scenario. `folder` keeps the runs, so that a second call goes on where
    the first stopped; by default it is `outputs/<name>-calibration`. `on_trial` is told each trial's number,
    and its values and figures. The other options are those of `run`. `[sweep]` has no part in the search.
    """
    given = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    if (options := given.calibrate) is None:
        raise InputError(
            f"{given.name}: there is no [calibrate] table. Add one with `ranges` and `targets`, as in "
            'ranges = { "attention.patience" = { from = 0.5, to = 0.9 } } and targets = { gini = 0.6 }.'
        )
    given = given.with_overrides({"calibrate": None})
    base = given.with_overrides({"sweep": None})
    root = Path(folder or Path("outputs", f"{folder_name(given.name)}-calibration")).expanduser()
    if out is not None:
        check_output(Path(out).expanduser(), given)
    runner = partial(
        run, workers=workers, threads=threads, scheduler=scheduler, progress=progress, report=False
    )
    rows: list[dict[str, float]] = []

    def gaps(points: Sequence[Floats]) -> Floats:
        settings = list(map(space.values, points))
        means = trials.measure(settings, range(options.replicates)).mean(axis=-1)
        for values, figures in zip(settings, means.tolist(), strict=True):
            rows.append(values | {aim.name: figure for aim, figure in zip(aims, figures, strict=True)})
            if on_trial:
                on_trial(len(rows), rows[-1])
        return np.asarray((means - [aim.value for aim in aims]) / [aim.tolerance for aim in aims])

    try:
        space, aims = Space(base, options.ranges), aims_of(base, options)
        trials = Trials(base, options, aims, root, runner)
        with keeping_workers():
            found = search(gaps, space, options.trials or 10 + 10 * len(space.ranges), base.seed)
            values = space.values(found.point)
            fresh = range(options.replicates, options.replicates + options.fresh_replicates)
            figures = trials.measure([values], fresh)
    except InputError as error:
        raise InputError(f"{given.name}: {error}") from None
    tried = pd.DataFrame(rows)
    targets = _targets(aims, found, tried, figures[0])
    # The search's own replicates leave its figures this uncertain, however many trials it makes.
    luck = 1.96 * np.nan_to_num(figures[0].std(axis=-1, ddof=1)) / np.sqrt(options.replicates)
    keys = _keys(space, found, np.hypot(1, luck / [aim.tolerance for aim in aims]))
    fit = Calibration(given.with_overrides(values), keys, targets, tried, root)
    if out is not None:
        write_fitted(Path(out).expanduser(), fit)
    return fit


def _targets(aims: list[Aim], found: Found, tried: pd.DataFrame, fresh: Floats) -> pd.DataFrame:
    names = [aim.name for aim in aims]
    table = pd.DataFrame([(aim.value, aim.tolerance) for aim in aims], names, ["target", "tolerance"])
    table["in_search"] = table["target"] + table["tolerance"] * found.emulator(found.point)
    runs = pd.DataFrame({"name": np.repeat(names, fresh.shape[1]), "mean": fresh.ravel()})
    table[["mean", "low", "high"]] = mean_intervals(runs, ["name"], ["mean"]).filter(like="mean").to_numpy()
    return table.assign(
        verdict=[verdict_on(row, tried[str(name)], found.settled) for name, row in table.iterrows()]
    )


def _keys(space: Space, found: Found, slack: Floats) -> pd.DataFrame:
    extents = found.extents(slack)
    ends = pd.DataFrame(map(space.values, extents.T))
    return pd.DataFrame(
        {
            "value": pd.Series(space.values(found.point), dtype=object),
            "low": ends.min(),
            "high": ends.max(),
            "pinned": np.ptp(extents, axis=1) <= MOST_OF_A_RANGE,
            "at_end": np.abs(found.point - 0.5) > 0.49,
        }
    )
