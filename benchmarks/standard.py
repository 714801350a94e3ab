"""The standard workload beside the two baselines, or at larger sizes.

    python benchmarks/standard.py            # ratios, from interleaved repeats
    python benchmarks/standard.py --scale    # one, ten and a hundred times the consumers

Like the baselines, it times rounds alone, after one round of warming up. Every metric is recorded.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent


def time_rounds(consumers, producers, threads, rounds):
    import exposim

    sizes = {"world.consumers": consumers, "world.producers": producers}
    model = exposim.FeedModel(exposim.load_scenario(HERE / "standard.toml", sizes), threads=threads)
    model.step()
    start = time.perf_counter()
    for _ in range(rounds):
        model.step()
    rate = consumers * rounds / (time.perf_counter() - start)
    model.tables()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return {"requests_per_second": round(rate), "peak_megabytes": round(peak)}


def apart(*arguments):
    """The JSON line that a script prints, from a process of its own."""
    return json.loads(subprocess.check_output([sys.executable, *map(str, arguments)]))


def compare(repeats):
    jobs = {
        "plain Mesa": [HERE / "baselines/plain_mesa.py"],
        "plain NumPy": [HERE / "baselines/plain_numpy.py"],
        "exposim, 1 thread": [__file__, "--once", 100_000, 10_000, 1, 19],
        "exposim, 2 threads": [__file__, "--once", 100_000, 10_000, 2, 19],
    }
    runs = [{name: apart(*job)["requests_per_second"] for name, job in jobs.items()} for _ in range(repeats)]
    rates = {name: statistics.median(run[name] for run in runs) for name in jobs}
    for name, rate in rates.items():
        ratios = f"{rate / rates['plain NumPy']:5.1f} x NumPy {rate / rates['plain Mesa']:6.1f} x Mesa"
        print(f"{name:20} {rate:>10,.0f} requests/s {ratios}")


def scale():
    standard = None
    for consumers, producers, rounds in ((100_000, 10_000, 19), (10**6, 100_000, 19), (10**7, 100_000, 2)):
        figures = apart(__file__, "--once", consumers, producers, 2, rounds)
        rate = figures["requests_per_second"]
        standard = standard or rate
        print(
            f"{consumers:>10,} x {producers:>7,} {rate:>10,} requests/s, {standard / rate:.2f} x the cost, "
            f"peak {figures['peak_megabytes']:,} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--once", type=int, nargs=4, metavar=("CONSUMERS", "PRODUCERS", "THREADS", "ROUNDS"))
    args = parser.parse_args()
    if args.once:
        print(json.dumps(time_rounds(*args.once)))
    elif args.scale:
        scale()
    else:
        compare(args.repeats)
