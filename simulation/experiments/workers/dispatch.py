"""Carrying out planned runs: in this process, or on workers that are kept busy."""

import json
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import psutil
from loky import cpu_count
from numba.core import event
from pydantic import PositiveInt

from exposim.simulation.config.settings import Settings
from exposim.simulation.engine.memory import memory_limit
from exposim.simulation.errors import InputError
from exposim.simulation.experiments.folder.store import Store
from exposim.simulation.experiments.planning.plan import Plan, PlannedRun
from exposim.simulation.experiments.workers.executor import Failure, Result, Rows, RunExecutor, RunOrder
from exposim.simulation.experiments.workers.payload import payload_of, work
from exposim.simulation.experiments.workers.pools import DaskPool, LocalPool, Pool
from exposim.simulation.experiments.workers.queue import RunQueue

_ATTEMPTS = 2
_LOOK_FOR_WORKERS_EVERY = 1.0
_LOOK_FOR_ROWS_EVERY = 0.1
_WORTH_WORKERS = 6.0
"""Seconds of work from which processes win, although each takes about two to start."""
_WARMING_UP = 0.5
"""Seconds that the first runs lose to imports."""
Ended = tuple[PlannedRun, Result]


class Machines(Settings):
    """What a job may use: so many processes, so many threads for each run, or a Dask scheduler."""

    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    scheduler: str | None = None


@dataclass
class _Running:
    run: PlannedRun
    worker: Any
    live: Path | None
    """The file to which the worker adds rows of `rounds`."""
    read: int = 0


class Dispatcher:
    """Runs tell `report` their rows of `rounds` on the way. With `checkpoint_every`, they use checkpoints."""

    def __init__(
        self,
        plan: Plan,
        runs: Sequence[PlannedRun],
        store: Store,
        checkpoint_every: float | None = None,
        report: Callable[[PlannedRun, Rows], None] | None = None,
    ) -> None:
        self._plan, self._queue, self._store = plan, RunQueue(runs), store
        self._checkpoint_every, self._report = checkpoint_every, report

    def results(self, machines: Machines) -> Generator[Ended, None, None]:
        """Each run as it ends. With no number of `workers`, runs are done here until workers would win."""
        workers, threads, scheduler = machines.workers, machines.threads, machines.scheduler
        executor, queue, cores = RunExecutor(), self._queue, cpu_count()
        if not scheduler and not workers:
            workers = yield from self._here_while_best(executor, threads, cores)
        payload = None
        if queue.left and (scheduler or (workers != 1 and len(self._plan) > 1)):
            try:
                payload = payload_of(self._plan.inputs, self._plan.scenario.folder, shares_disk=not scheduler)
            except InputError:
                if scheduler or machines.workers:  # otherwise nobody asked for workers
                    raise
        if payload is None:
            while queue.left:
                yield self._here(executor, threads or cores)
            return
        del executor  # with the world that it kept
        count = min(workers or 1, queue.left)
        each = threads or max(cores // count, 1)
        with closing(DaskPool(scheduler, threads) if scheduler else LocalPool(count, each)) as pool:
            yield from self._on_workers(pool, payload)

    def _here_while_best(
        self, executor: RunExecutor, threads: int | None, cores: int
    ) -> Generator[Ended, None, int]:
        """Do runs in this process until those that are left are worth several workers, and return how many.

        The plan's estimates know nothing of users' code or of heavy traffic, so idle cores count too.
        """
        plan, here = self._plan, partial(self._here, executor, threads or cores)
        while plan.unsized and self._queue.left:  # the first world that is built tells its size
            yield here()
            if executor.size:
                plan.assume(executor.size)
        seconds, spare, done = plan.likely_seconds / len(plan), -_WARMING_UP, 0
        while self._queue.left:
            if (workers := self._worthwhile(cores // (threads or 1), seconds)) > 1:
                return workers
            ended, idle = _with_idle_time(here, cores)
            spare, done = spare + idle, done + 1
            seconds = max(seconds, 2 * spare / done)  # a run that keeps one of two cores busy idles for half
            yield ended
        return 1

    def _worthwhile(self, most: int, seconds: float) -> int:
        """How many workers the runs that are left can use, at so many seconds each, and memory can hold."""
        plan, left = self._plan, self._queue.left
        if seconds * left < _WORTH_WORKERS:
            return 1
        free = min(psutil.virtual_memory().available, memory_limit() - psutil.Process().memory_info().rss)
        return max(1, min(most, left, int(0.9 * free // plan.likely_bytes)))

    def _take(self, worker: Any, threads: int, store: Store | None) -> tuple[PlannedRun, RunOrder]:
        self._plan.inputs.require_unchanged()
        (run, keep_world), every = self._queue.take(worker), self._checkpoint_every
        return run, RunOrder(
            replicate=run.replicate,
            world=run.setting.world,
            keep_world=keep_world,
            threads=threads,
            archive=store.scratch.absolute() / f"{run.id}.zip" if store else None,
            checkpoint=store.checkpoints.absolute() / run.id if store and every is not None else None,
            checkpoint_every=every or 0,
            watched=self._report is not None,
            truth=run.truth,
        )

    def _here(self, executor: RunExecutor, threads: int) -> Ended:
        run, order = self._take(None, threads, self._store)
        report = partial(self._report, run) if self._report else None
        return run, executor.carry_out(run.setting.scenario, order, report)

    def _on_workers(self, pool: Pool, payload: bytes) -> Generator[Ended, None, None]:
        """Each worker has one run at a time, so memory does not grow with the job."""
        inputs, name, store = self._plan.inputs, uuid4().hex, self._store if pool.shares_disk else None
        supplied = set()
        running: dict[Future[Any], _Running] = {}
        ended: list[Ended] = []
        workers: Mapping[Any, int] = {}
        lost, looked = Counter[str](), -_LOOK_FOR_WORKERS_EVERY
        while self._queue.left or running or ended:
            if time.monotonic() - looked >= _LOOK_FOR_WORKERS_EVERY:
                workers, looked = pool.workers(), time.monotonic()
            busy = {each.worker for each in running.values()}
            for worker, threads in workers.items():
                if worker not in busy and self._queue.left:
                    run, order = self._take(worker, threads, store)
                    live = store.scratch.absolute() / f"{run.id}.rows" if store and order.watched else None
                    sent = None if worker in supplied else payload
                    data = inputs.as_json(run.setting.scenario.dump(defaults=False))
                    future = pool.submit(worker, partial(work, name, sent, data, order, live))
                    running[future] = _Running(run, worker, live)
                    supplied.add(worker)
            while ended:  # after handing out, so that no worker waits for the disk
                yield ended.pop()
            finished, _ = wait(running, _LOOK_FOR_ROWS_EVERY, FIRST_COMPLETED)
            for each in running.values():
                self._follow(each)
            for future in finished:
                each = running.pop(future)
                if result := _result(future, each, pool, lost):
                    ended.append((each.run, result))
                else:
                    supplied.discard(each.worker)
                    self._queue.give_back(each.run)

    def _follow(self, running: _Running) -> None:
        if running.live and self._report:
            with suppress(FileNotFoundError), running.live.open("rb") as file:
                file.seek(running.read)
                for line in file.read().split(b"\n")[:-1]:
                    running.read += len(line) + 1
                    self._report(running.run, json.loads(line))


def _with_idle_time(run: Callable[[], Ended], cores: int) -> tuple[Ended, float]:
    """What came of a run, and for how many seconds it left the average core idle, compiling aside."""
    start, used, compiling = time.perf_counter(), time.process_time(), [0.0]
    with event.install_timer("numba:compiler_lock", compiling.append):
        ended = run()
    passed, used = (
        total - sum(compiling) for total in (time.perf_counter() - start, time.process_time() - used)
    )
    return ended, passed - used / cores


def _result(future: Future[Result], running: _Running, pool: Pool, lost: Counter[str]) -> Result | None:
    """What came of a run, or None if it is to be tried again."""
    if running.live:
        running.live.unlink(missing_ok=True)
    try:
        return future.result()
    except Exception as error:
        pool.recover(running.worker)
        lost[running.run.id] += 1
        reason = "its worker died or could not start, twice. If memory ran out, use fewer workers"
        failure = Failure(f"{reason} ({type(error).__name__}: {' '.join(str(error).split())})", passing=True)
        return failure if lost[running.run.id] == _ATTEMPTS else None
