"""The truth of an A/B test: one run in which everyone is treated, less one in which nobody is."""

import json
import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress

from exposim.simulation.experiments.folder.archive import discard, pieces_of
from exposim.simulation.experiments.folder.store import Store
from exposim.simulation.experiments.planning.plan import Plan, PlannedRun
from exposim.simulation.experiments.workers.dispatch import Dispatcher, Ended, Machines
from exposim.simulation.experiments.workers.executor import Failure, Rows

Levels = dict[str, float]


def carried_out(
    plan: Plan,
    runs: Sequence[PlannedRun],
    store: Store,
    machines: Machines,
    checkpoint_every: float | None = None,
    report: Callable[[PlannedRun, Rows], None] | None = None,
    on_rollout: Callable[[int, int], None] = lambda done, total: None,
) -> Generator[Ended, None, None]:
    """Each run as it ends. The rollouts that tests need come first, and reach no table but as `truth`."""
    needed = {rollout.id: rollout for run in runs for rollout in run.rollouts}
    levels = _levels(plan, list(needed.values()), store, machines, on_rollout)
    ready = []
    for run in runs:
        found = [levels[rollout.id] for rollout in run.rollouts]
        if failures := [each for each in found if isinstance(each, Failure)]:
            yield run, failures[0]
        else:
            ready.append(run._replace(truth=_effect(*found)) if found else run)  # type: ignore[arg-type]
    yield from Dispatcher(plan, ready, store, checkpoint_every, report).results(machines)


def _effect(nobody: Levels, everyone: Levels) -> Levels:
    return {metric: level - nobody.get(metric, math.nan) for metric, level in everyone.items()}


def _levels(
    plan: Plan, rollouts: list[PlannedRun], store: Store, machines: Machines, tell: Callable[[int, int], None]
) -> dict[str, Levels | Failure]:
    """Those of users' code are not kept, since only running it again can tell that it has not changed."""
    levels: dict[str, Levels | Failure] = {}
    for run in rollouts:
        with suppress(OSError, ValueError):
            levels[run.id] = json.loads((store.rollouts / f"{run.id}.json").read_bytes())
    if missing := [run for run in rollouts if run.id not in levels]:
        tell(len(levels), len(rollouts))
    with closing(Dispatcher(plan, missing, store).results(machines)) as results:
        for run, result in results:
            plan.inputs.require_unchanged()
            if isinstance(result, Failure):
                levels[run.id] = result
            else:
                rows = next(pieces_of(result.packed, "estimates")).to_pydict()
                ended = next(pieces_of(result.packed, "runs"))["ended"][0].as_py()
                discard(result.packed)
                arm = "treatment" if (test := run.setting.base.ab_test) and test.share else "control"
                own = dict(zip(rows["metric"], rows[arm], strict=True))
                if ended != "finished":  # its other levels are not of the test's rounds
                    own = {metric: level for metric, level in own.items() if metric == "producer_exit_share"}
                levels[run.id] = own
                if not run.setting.has_users_code:
                    store.write(store.rollouts / f"{run.id}.json", json.dumps(own).encode())
            tell(len(levels), len(rollouts))
    return levels
