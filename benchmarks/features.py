"""Each optional part of a scenario, and each tool, through every interface, small and large.

    python benchmarks/features.py parts [WORD]   # from Python, the command and a sweep, beside a plain run
    python benchmarks/features.py tools [WORD]   # time and peak memory, as the input grows tenfold

None of the sizes is that of the standard workload, to which the code was tuned.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import tomli_w

import exposim

MINE = """
import exposim

class Browses(exposim.Consumer):
    def step(self):
        self.clicked = self.browse(self.slate()).clicked

class Reach(exposim.Metric):
    def measure(self, state, outcome):
        return {"reach": (outcome.exposure > 0).mean()}
"""
SIZES = {"small": (900, 400, 60), "large": (70_000, 8000, 6)}
"""Consumers, producers and rounds."""
PARTS = {
    "plain": {},
    "posts": {"posts": {}},
    "traffic, spread 0.5": {"traffic": {"spread": 0.5}},
    "traffic, spread 1.5": {"traffic": {"spread": 1.5}},
    "exclusions, all three": {"candidates": {"exclude": ["followed", "clicked", "seen"]}},
    "paths": {"relevance": "paths", "candidates": {"sources": ["paths"]}},
    "stepped agents": {"agents": {"consumer": "mine.py:Browses"}},
    "a metric of one's own": {"record": {"metrics": ["mine.py:Reach"]}},
    "the impressions table": {"record": {"impressions": True}},
    "an A/B test": {"ab_test": {"treatment": "random", "start": 2}},
}


def seconds(job, *arguments, **options):
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def apart(folder, *arguments):
    """The seconds and peak megabytes of Python in a process of its own, its workers aside."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak / 1e6


def saved(path, scenario):
    path.write_text(tomli_w.dumps(scenario))
    return path


def run_model(path):
    model = exposim.FeedModel(path)
    model.run_model()
    model.tables()


def parts(folder, word):
    (folder / "mine.py").write_text(MINE)
    for size, (consumers, producers, rounds) in SIZES.items():
        print(f"{size:24}{'Python':>14}{'command':>14}{'sweep of 4':>14}")
        world, plain = {"consumers": consumers, "producers": producers, "dimensions": 24}, None
        for name, part in PARTS.items():
            if plain is None or word in name:
                path = saved(folder / "part.toml", {"rounds": rounds, "world": world, **part})
                exposim.FeedModel(path, rounds=2, **{"world.consumers": 200}).run_model()  # compiles
                first, second = (tempfile.mkdtemp(dir=folder) for _ in range(2))
                sweep = exposim.load_scenario(path, {"sweep.replicates": 4})
                times = [
                    seconds(run_model, path),
                    apart(folder, "-m", "exposim", "run", path, "--no-report", "--quiet", "--out", first)[0],
                    seconds(exposim.run, sweep, second, report=False),
                ]
                plain = plain or times
                cells = (f"{own:6.2f} s {own / usual:4.1f}x" for own, usual in zip(times, plain, strict=True))
                print(f"{name:24}", *cells, flush=True)


def write(path, **columns):
    pyarrow.csv.write_csv(pa.table(columns), path)
    return str(path)


def impressions(folder, rows):
    """A log of impressions with times, among a few heavy and many light users and items."""
    rng = np.random.default_rng(0)
    return write(
        folder / "log.csv",
        user=(rows // 50 * rng.random(rows) ** 2).astype(int),
        item=(rows // 200 * rng.random(rows) ** 3).astype(int),
        time=1_700_000_000 + rng.integers(50 * 86_400, size=rows),
        position=rng.integers(1, 11, rows),
        click=(rng.random(rows) < 0.1).astype(int),
    )


def audit(folder, rows):
    path = impressions(folder, rows)
    return f"exposim.audit({path!r})", ["audit", path]


def run(path):
    out = tempfile.mkdtemp(dir=path.parent)
    return f"exposim.FeedModel({str(path)!r}).run_model()", [
        "run",
        path,
        "--no-report",
        "--quiet",
        "--out",
        out,
    ]


def run_on_a_log(folder, rows):
    world = {"kind": "interactions", "path": impressions(folder, rows)}
    return run(saved(folder / "log.toml", {"rounds": 5, "world": world}))


def exclusions(folder, count):
    """One of 2,000 consumers has consumed so many of twice as many items."""
    rng = np.random.default_rng(0)
    user = np.concatenate([np.zeros(count, int), 1 + np.arange(2 * count) % 1999])
    log = write(
        folder / "log.csv", user=user, item=np.concatenate([rng.permutation(count), np.arange(2 * count)])
    )
    world = {"kind": "interactions", "path": log}
    return run(
        saved(folder / "log.toml", {"rounds": 5, "world": world, "candidates": {"exclude": ["clicked"]}})
    )


def backtest(folder, rows):
    path = saved(folder / "log.toml", {"world": {"kind": "interactions", "path": impressions(folder, rows)}})
    return f"exposim.backtest({str(path)!r})", ["backtest", path]


def calibrate(folder, consumers):
    search = {
        "ranges": {"policy.beta": {"from": 1, "to": 300, "log": True}},
        "targets": {"utility": {"loss": 0.02}},
    }
    world = {"consumers": consumers, "producers": consumers // 4}
    path = saved(
        folder / "fit.toml", {"rounds": 5, "world": world, "policy": "plackett_luce", "calibrate": search}
    )
    first, second = (tempfile.mkdtemp(dir=folder) for _ in range(2))
    command = ["calibrate", path, "--quiet", "--folder", second, "--out", f"{second}.toml"]
    return f"exposim.calibrate({str(path)!r}, folder={first!r})", command


def reranker(folder, rows):
    rng = np.random.default_rng(0)
    producer = (rng.integers(rows // 100, size=rows // 50).repeat(50) + np.arange(rows) % 50 * 7) % (
        rows // 20
    )
    path = write(
        folder / "lists.csv", consumer=np.arange(rows) // 50, producer=producer, score=rng.random(rows)
    )
    place = Path(tempfile.mkdtemp(dir=folder))
    command = ["rerank", path, "--policy", "exposure_price", "--slate", 10, "--state", place / "state"]
    return f"exposim.Reranker('exposure_price', slate=10).rank({path!r})", [
        *command,
        "--out",
        place / "ranked.csv",
    ]


TOOLS = {
    audit: (100_000, 1_000_000, 10_000_000),
    run_on_a_log: (100_000, 1_000_000, 10_000_000),
    exclusions: (10_000, 100_000, 1_000_000),
    reranker: (100_000, 1_000_000, 10_000_000),
    backtest: (100_000, 1_000_000, 10_000_000),
    calibrate: (800, 8000),
}


def tools(folder, word):
    print(f"{'':25}{'Python':>18}{'command':>18}")
    for tool, sizes in TOOLS.items():
        for size in sizes if word in tool.__name__ else ():
            code, command = tool(folder, size)
            figures = apart(folder, "-c", f"import exposim; {code}"), apart(folder, "-m", "exposim", *command)
            cells = (f"{time:6.1f} s {peak:5.0f} MB" for time, peak in figures)
            print(f"{tool.__name__:14}{size:>11,}", *cells, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        {"parts": parts, "tools": tools}[sys.argv[1]](Path(temporary), "".join(sys.argv[2:]))
