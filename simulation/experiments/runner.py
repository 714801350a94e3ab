"""Running a scenario's sweep into a results folder."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

from exposim.simulation.errors import InputError, RunError
from exposim.simulation.experiments.folder.archive import agree, discard, is_sound
from exposim.simulation.experiments.folder.locking import locked_folder
from exposim.simulation.experiments.folder.manifest import manifest_of
from exposim.simulation.experiments.folder.reading import tabled_runs
from exposim.simulation.experiments.folder.store import STORE, Store
from exposim.simulation.experiments.folder.writer import Writer
from exposim.simulation.experiments.planning.plan import Plan, PlannedRun, plan
from exposim.simulation.experiments.progress import Progress, Tracker
from exposim.simulation.experiments.rollouts import carried_out
from exposim.simulation.experiments.workers.dispatch import Ended, Machines
from exposim.simulation.experiments.workers.executor import Success
from exposim.simulation.experiments.workers.pools import keeping_workers
from exposim.simulation.scenario import Scenario


def run_scenario(
    scenario: Scenario,
    out: Path | None = None,
    *,
    workers: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[Progress], None] | None = None,
    checkpoint_every: float = 60.0,
    finish: Callable[[Path], None] | None = None,
) -> Path:
    """Run what the results folder lacks of the scenario's sweep, and return the folder.

    A run that fails is recorded (see `read_failures`) while the rest go on. `threads` is for each
    run. `finish` is called with the folder once its tables are written, while it is still locked.
    """
    machines = Machines.parse({"workers": workers, "threads": threads, "scheduler": scheduler})
    if scheduler and workers:
        raise InputError("workers: a scheduler has its own. Give --workers or --scheduler, not both.")
    planned = plan(scenario)
    manifest, tracker = manifest_of(planned), Tracker(planned, progress)
    out, ids = None if out is None else Path(out).expanduser(), {run.id for run in planned}
    with locked_folder(out, manifest, ids, tracker.waiting, partial(_staleness, planned, machines)) as folder:
        writer = Writer(folder, planned, manifest)
        tracker.start(folder, writer.done)
        missing = [run for run in planned if run.id not in writer.done]
        report = progress and tracker.advance
        results = carried_out(
            planned, missing, writer.store, machines, checkpoint_every, report, tracker.rollouts
        )
        with keeping_workers(), closing(results):
            _store(results, planned, writer, tracker)
        writer.merge()
        if finish:
            finish(folder)
    return folder


def _store(results: Iterable[Ended], planned: Plan, writer: Writer, tracker: Tracker) -> None:
    """Commit each run or record its failure. Bad input that leaves the job no run at all is raised."""
    one_world, bad_inputs = len({setting.world for setting in planned.settings}) == 1, []
    for run, result in results:
        planned.inputs.require_unchanged()
        if isinstance(result, Success):
            writer.commit(run, result.packed)
            tracker.advance(run, result.rows, ended=True)
            continue
        if not result.passing:
            writer.drop_checkpoint(run)  # the fix makes it another run, which this would keep out
        if result.bad_input:
            bad_inputs.append(result.error)
            if (result.in_world and one_world and not writer.done) or len(bad_inputs) == len(planned):
                raise InputError(bad_inputs[0])
        writer.fail(run, result.error, result.traceback)
        tracker.advance(run, [], ended=True, failed=True)


def _staleness(planned: Plan, machines: Machines, folder: Path) -> str | None:
    """Why a folder's runs of users' code cannot be reused, found by repeating one of each such setting.

    No reading of the code could tell: it may depend on any module, file or variable.
    """
    store, samples = Store(folder), dict[str, PlannedRun]()
    runs, tabled = [run for run in planned if run.setting.has_users_code], tabled_runs(folder) or set()
    for run in runs:
        if run.setting.id not in samples and is_sound(store.archive(run.id)):
            samples[run.setting.id] = run
    if any(run.id in tabled and run.setting.id not in samples for run in runs):
        return f"its tables hold runs of your code that cannot be checked, as {STORE} lacks them"
    store.scratch.mkdir(exist_ok=True)
    with closing(carried_out(planned, list(samples.values()), store, machines)) as results:
        for run, result in results:
            stored = f"its run of '{planned.labels[run.setting.id]}'"
            if not isinstance(result, Success):
                if result.passing:
                    raise RunError(f"{folder}: {stored} could not be repeated ({result.error}). Try again.")
                return f"{stored} fails when it is repeated ({result.error})"
            agrees = agree(store.archive(run.id), result.packed)
            discard(result.packed)
            if not agrees:
                return (
                    f"{stored} gives other numbers when it is repeated, as your code or something that it "
                    "reads has changed, or as it draws random numbers that the seed does not decide"
                )
    return None
