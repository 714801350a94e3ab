import importlib
import os
import random
import signal
import subprocess
import sys
import threading
import time

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pytest
import tomli_w

from exposim.simulation.errors import InputError
from exposim.simulation.experiments.folder.reading import read_failures, read_table
from exposim.simulation.experiments.folder.store import Store
from exposim.simulation.experiments.planning.plan import plan
from exposim.simulation.experiments.runner import run_scenario
from exposim.simulation.experiments.workers import dispatch, executor, pools
from exposim.simulation.loading import load_scenario
from exposim.simulation.policies.base import Policy

KILLS = int(os.environ.get("EXPOSIM_KILLS", 2))
COMMAND = """
import signal, sys
from exposim.simulation.experiments.runner import run_scenario
from exposim.simulation.loading import load_scenario
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell job inherits "ignore"
run_scenario(load_scenario("study.toml"), "out", workers=int(sys.argv[1]), checkpoint_every=0.02)
"""
SCRIPT = """
import networkx as nx
import numpy as np
from exposim.simulation.experiments.runner import run_scenario
from exposim.simulation.policies.base import Policy
from exposim.simulation.scenario import Scenario

class Waves(Policy):
    pitch: float = 1

    def keys(self, block):
        return np.sin(self.pitch * block.scores)

print("started")
world = {"kind": "graph", "path": nx.karate_club_graph()}
sweep = {"policy.pitch": [5, 50]}
scenario = Scenario.parse({"rounds": 2, "world": world, "policy": Waves(), "sweep": sweep})
for workers in (1, 2):
    run_scenario(scenario, f"out{workers}", workers=workers)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_workers_match_one_process_and_outlive_a_death(small, tmp_path, assert_same):
    policies = [{"kind": "mine.py:Mine", "fault": "die once", "pause": 0.06}, "pl_icf"]
    scenario, seen = small(feedback=["follow"], sweep={"replicates": 3, "policy": policies}), []
    run_scenario(scenario, tmp_path / "two", workers=2, progress=seen.append)
    assert (tmp_path / "died").exists()
    assert_same(tmp_path / "two", run_scenario(scenario, workers=1))
    assert sum(len(progress.rows) for progress in seen) == seen[-1].rounds_done == 18


def test_a_run_that_kills_its_workers_fails_alone(small):
    folder = run_scenario(
        small(sweep={"policy": [{"kind": "mine.py:Mine", "fault": "die"}, "random"]}), workers=2
    )
    [failure] = read_failures(folder)
    assert "worker died" in failure["error"]
    assert read_table(folder, "runs")["policy"].to_pylist() == ["random"]


def test_a_script_needs_no_guard_and_may_lie_beside_files_named_like_ours(tmp_path, assert_same):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "here").mkdir()
    for name in ("analysis", "simulation"):
        (tmp_path / "here" / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "script.py"], cwd=tmp_path / "here", text=True
    )
    assert printed.split() == ["started"]
    assert_same(tmp_path / "here" / "out1", tmp_path / "here" / "out2")


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
def test_a_sweep_killed_at_random_moments_ends_the_same(small, tmp_path, assert_same):
    sweep = {"replicates": 4 * KILLS, "policy": [{"kind": "mine.py:Mine", "pause": 0.005}, "pl_icf"]}
    data = small(rounds=12, feedback=["follow"], sweep=sweep).dump(defaults=False)
    (tmp_path / "study.toml").write_text(tomli_w.dumps(data))
    store, chance = Store(tmp_path / "out"), random.Random(1)
    for attempt in range(KILLS):
        before = len(store.committed())
        command = psutil.Popen(
            [sys.executable, "-c", COMMAND, str(1 + attempt % 2)], stderr=subprocess.DEVNULL
        )
        until(lambda before=before: len(store.committed()) > before)
        time.sleep(chance.uniform(0, 0.1))
        workers = command.children()
        command.send_signal(signal.SIGINT if attempt % 5 == 4 else signal.SIGKILL)
        assert command.wait() != 0
        until(lambda workers=workers: not any(map(is_alive, workers)))
    scenario, seen = load_scenario("study.toml"), []
    run_scenario(scenario, tmp_path / "out", workers=1, progress=seen.append)
    assert KILLS <= seen[-1].runs_reused < seen[-1].runs_total
    assert_same(tmp_path / "out", run_scenario(scenario, workers=1))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


OWN_AGENTS = """
import exposim
class Brief(exposim.Consumer):
    def step(self):
        self.browse(self.slate()[:2])
class Depth(exposim.Metric):
    def measure(self, state, outcome):
        return {"depth": outcome.impressions.slots.max() + 1}
"""


def test_dask_workers_match_one_process_with_no_shared_disk(small, tmp_path, assert_same):
    distributed = pytest.importorskip("distributed")
    nx.write_edgelist(nx.gnm_random_graph(80, 500, seed=1, directed=True), tmp_path / "edges.txt", data=False)
    with (tmp_path / "mine.py").open("a") as file:
        file.write(OWN_AGENTS)
        file.write("\nopen(__file__ + '.loaded', 'a').write(f'{os.getpid()} ')\n")
    later = [{"round": 2, "set": {"policy.kind": f"{tmp_path / 'mine.py'}:Mine"}}]
    sweep = {"replicates": 3, "policy": ["mine.py:Mine", "pl_icf"]}
    scenario = small(
        world={"kind": "graph", "path": "edges.txt"},
        interventions=later,
        sweep=sweep,
        agents={"consumer": "mine.py:Brief"},
        record={"metrics": ["mine.py:Depth"], "impressions": True},
    )
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        run_scenario(scenario, tmp_path / "dask", scheduler=cluster.scheduler_address)
    assert (tmp_path / "mine.py.loaded").read_text().split() == [str(os.getpid())]
    assert_same(tmp_path / "dask", run_scenario(scenario, workers=1))
    assert set(pd.read_parquet(tmp_path / "dask/runs").depth) == {2}


def test_a_missing_extra_names_its_install_command(small, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[dask\]"'):
        run_scenario(small(), scheduler="tcp://127.0.0.1:1")
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize(("rounds", "idle", "here"), [(2, 0, 4), (10_000, 0, 1), (2, 30, 2)])
def test_a_sweep_moves_to_workers_once_it_is_known_to_be_large_or_slow(
    small, tmp_path, monkeypatch, rounds, idle, here
):
    nx.write_edgelist(nx.path_graph(9), "edges.txt", data=False)
    planned = plan(
        small(rounds=rounds, world={"kind": "graph", "path": "edges.txt"}, sweep={"replicates": 4})
    )
    monkeypatch.setattr(dispatch, "cpu_count", lambda: 2)
    monkeypatch.setattr(dispatch, "_with_idle_time", lambda run, _: (run(), idle))
    monkeypatch.setattr(executor, "_simulate", lambda run, *_: run.step() or [])
    monkeypatch.setattr(dispatch.Dispatcher, "_on_workers", lambda _, pool, payload: [pool.workers()])
    ended = list(dispatch.Dispatcher(planned, list(planned), Store(tmp_path)).results(dispatch.Machines()))
    assert [type(result) for _, result in ended[:here]] == [executor.Success] * here
    assert ended[here:] == ([] if here == 4 else [{0: 1, 1: 1}])


@pytest.fixture
def slow(monkeypatch):
    """Makes a job's first run seem to call for two workers. It lists the processes that were started."""
    started, start = [], pools.ProcessPoolExecutor
    monkeypatch.setattr(dispatch, "cpu_count", lambda: 2)
    monkeypatch.setattr(dispatch, "_with_idle_time", lambda run, _: (run(), 30))
    monkeypatch.setattr(
        pools, "ProcessPoolExecutor", lambda *args, **keys: started.append(1) or start(*args, **keys)
    )
    return started


TILTED = """
import exposim
import leaning
import threading
TILT, _LOCK, _SHIFTS = 1, threading.Lock(), None
class Tilted(exposim.Policy):
    def keys(self, block):
        bend = leaning.SHAPE["bend"] * abs(block.scores - leaning.Shape.at)
        return TILT * block.scores + bend + _SHIFTS[block.producers % 2]
"""


def test_a_job_that_moves_half_way_gives_the_same_tables(small, tmp_path, monkeypatch, assert_same, slow):
    (tmp_path / "tilting.py").write_text(TILTED)
    (tmp_path / "leaning.py").write_text("SHAPE = {'bend': 0}\nclass Shape:\n    at = 0")
    monkeypatch.syspath_prepend(tmp_path)
    (tilting := importlib.import_module("tilting")).TILT = -1
    tilting.leaning.SHAPE["bend"], tilting.leaning.Shape.at, tilting._SHIFTS = 5, 0.3, np.array([0, 0.1])
    scenario = small(feedback=["follow"], sweep={"replicates": 2, "policy": [tilting.Tilted(), "pl_icf"]})
    assert_same(run_scenario(scenario, tmp_path / "moved"), run_scenario(scenario, workers=1))
    assert len(slow) == 2


def test_a_plug_in_that_cannot_be_sent_stays_here_unless_workers_were_asked_for(small, tmp_path, slow):
    lock = threading.Lock()

    class Locking(Policy):
        def keys(self, block):
            with lock:
                return block.scores

    scenario = small(policy=Locking(), sweep={"replicates": 4})
    assert len(read_table(run_scenario(scenario), "runs")) == 4
    with pytest.raises(InputError, match="cannot be sent"):
        run_scenario(scenario, tmp_path / "two", workers=2)
    assert not slow


def test_an_ab_test_and_its_rollouts_share_workers_that_end_with_the_job(small, tmp_path, assert_same, slow):
    scenario = small(ab_test={"treatment": "random", "start": 2}, sweep={"replicates": 2})
    before = set(psutil.Process().children())
    assert_same(run_scenario(scenario, tmp_path / "two", workers=2), run_scenario(scenario, workers=1))
    assert len(slow) == 2
    left = filter(is_alive, set(psutil.Process().children()) - before)
    assert all("resource_tracker" in " ".join(each.cmdline()) for each in left)
