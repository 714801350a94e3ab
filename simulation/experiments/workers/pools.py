"""Pools of workers: local processes, or those of a Dask cluster.

A pool tells its `workers` and their threads, lets one `submit` a call, and can `recover` from its loss.
"""

import os
import signal
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import psutil
from loky import ProcessPoolExecutor

from exposim.simulation.errors import InputError

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_kept: ContextVar[dict[int, ProcessPoolExecutor] | None] = ContextVar("kept workers", default=None)


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Let the local pools within it share their processes, as each takes about two seconds to start."""
    if _kept.get() is not None:
        yield
        return
    executors: dict[int, ProcessPoolExecutor] = {}
    token = _kept.set(executors)
    try:
        yield
    finally:
        _kept.reset(token)
        for executor in executors.values():
            executor.shutdown(kill_workers=True)


class LocalPool:
    """Each process has an executor of its own, so that one's death takes no other's run with it."""

    shares_disk = True

    def __init__(self, count: int, threads: int) -> None:
        self._threads = dict.fromkeys(range(count), threads)
        self._executors = {} if (kept := _kept.get()) is None else kept
        self._latest: dict[int, Future[Any]] = {}

    def workers(self) -> dict[int, int]:
        return self._threads

    def submit(self, worker: int, call: Callable[[], Any]) -> Future[Any]:
        if worker not in self._executors:
            # A safe path keeps the user's own files in the current folder from shadowing packages.
            env = dict.fromkeys([*_ONE_THREAD, "PYTHONSAFEPATH"], "1")
            self._executors[worker] = ProcessPoolExecutor(
                1, initializer=_serve, initargs=(os.getpid(),), env=env
            )
        future: Future[Any] = Future()
        try:
            future = self._executors[worker].submit(call)
        except RuntimeError as error:  # it died between two runs
            future.set_exception(error)
        self._latest[worker] = future
        return future

    def recover(self, worker: int) -> None:
        self._executors.pop(worker).shutdown(kill_workers=True)

    def close(self) -> None:
        """End the processes, but for those that are kept and idle."""
        for worker in self._latest.keys() & self._executors.keys():
            if self._executors is not _kept.get() or not self._latest[worker].done():
                self.recover(worker)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the command, and end when it does, however that happens."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        with suppress(psutil.Error):
            command = psutil.Process(parent)
            while command.is_running() and command.status() != psutil.STATUS_ZOMBIE:
                threading.Event().wait(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class DaskPool:
    """A cluster's workers, which may come and go. The scheduler moves the task of one that dies."""

    shares_disk = False

    def __init__(self, address: str, threads: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                'a scheduler needs Dask. Install it with `pip install ".[dask]"` in the clone of exposim.'
            ) from None
        self._address, self._threads = address, threads
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{address}: no Dask scheduler answers there ({error}). "
                "Give the address that `dask scheduler` prints."
            ) from None

    def workers(self) -> dict[str | None, int]:
        # With no worker yet, a task waits at the scheduler, which tells an adaptive cluster to start one.
        with self._connected():
            known = self._client.nthreads() or {None: 1}
        return {worker: self._threads or threads for worker, threads in known.items()}

    def submit(self, worker: str | None, call: Callable[[], Any]) -> Future[Any]:
        where = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._connected():
            future: Future[Any] = self._client.get_executor(pure=False, **where).submit(call)
        return future

    def recover(self, worker: Hashable) -> None:
        self.workers()  # a lost scheduler is not the run's fault

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with suppress(OSError):
            if self._client.status == "running":
                yield
                return
        raise InputError(
            f"{self._address}: the scheduler is gone. Start it, and run the same command. "
            "Finished runs are kept."
        )

    def close(self) -> None:
        self._client.close()


Pool = LocalPool | DaskPool
