"""This exposim beside another, such as the last release, in alternating processes.

python benchmarks/beside.py OTHER/.venv/bin/python
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STANDARD = Path(__file__).resolve().parent / "standard.toml"
SMALL = {"world.consumers": 600, "world.producers": 300, "candidates.size": 40}
ROUNDS = {
    "the standard workload": (STANDARD, 2, 20, {}),
    "learned relevance, with a full log": (STANDARD, 50, 20, {"relevance": "learned"}),
    "600 consumers, 300 producers": (STANDARD, 20, 600, SMALL),
    "the same under exposure_price": (STANDARD, 20, 200, SMALL | {"policy": "exposure_price"}),
    "paper-toy under pl_icf": ("paper-toy", 20, 1500, {"policy": "pl_icf", "sweep": None}),
}
"""The scenario, the rounds of warming up, the rounds that are timed, and the overrides."""
COMMANDS = {
    "exposim run paper-toy": ("paper-toy", False),
    "exposim run quickstart": ("quickstart", False),
    "the same, with compiling": ("quickstart", True),
}


def seconds_a_round(case):
    import exposim

    source, warming, rounds, overrides = ROUNDS[case]
    scenario = exposim.load_scenario(source, overrides | {"rounds": warming + rounds})
    model = exposim.FeedModel(scenario, threads=2)
    for _ in range(warming):
        model.step()
    start = time.perf_counter()
    model.run_model()
    return (time.perf_counter() - start) / rounds


def seconds(python, case):
    with tempfile.TemporaryDirectory() as folder:  # where neither finds the other's source
        if case in ROUNDS:
            command = [python, Path(__file__).resolve(), "--once", case]
            return float(subprocess.check_output(command, cwd=folder))
        scenario, compiles = COMMANDS[case]
        env = os.environ | ({"NUMBA_CACHE_DIR": folder} if compiles else {})
        start = time.perf_counter()
        command = [Path(python).with_name("exposim"), "run", scenario, "--quiet"]
        subprocess.run(command, cwd=folder, env=env, check=True)
        return time.perf_counter() - start


def compare(other, repeats):
    for case in ROUNDS | COMMANDS:
        pairs = [[seconds(python, case) for python in (sys.executable, other)] for _ in range(repeats)]
        scale, unit = (1e3, "ms a round") if case in ROUNDS else (1, "s")
        ours, theirs = (statistics.median(each) * scale for each in zip(*pairs, strict=True))
        speeds = [theirs / ours for ours, theirs in pairs]
        print(
            f"{case:36} {ours:7.2f} against {theirs:7.2f} {unit:10}: {statistics.median(speeds):.2f} x the "
            f"speed ({min(speeds):.2f} to {max(speeds):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--once", choices=ROUNDS)
    args = parser.parse_args()
    print(seconds_a_round(args.once)) if args.once else compare(args.other.absolute(), args.repeats)
