"""Backtests on logs of several shapes.

    python benchmarks/logs.py

The public logs are read from the folder that EXPOSIM_DATA names, and are left out without it.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import exposim

STAGES = 20


def made_up(seed, users, items, rows, *, spread, skew, life, stay, drift, again=False):
    """Choices by tastes and by an appeal that drifts and, if items have a `life`, fades after their launch.

    `spread` and `skew` are the standard deviations of log activity and log appeal. `life` and `stay`, for
    which a consumer is active, are shares of the log's span.
    """
    rng = np.random.default_rng(seed)
    activity = np.exp(spread * rng.normal(size=users))
    activity = np.round(activity / activity.sum() * rows).astype(int).clip(1, items // 2)
    launch = rng.uniform(-0.7, 1, items) if life else np.full(items, -1.0)
    appeal, topics = skew * rng.normal(size=items), rng.normal(size=(items, 4)) / 2
    fashion = drift * rng.normal(size=(STAGES, items)).cumsum(axis=0) / np.sqrt(STAGES)
    parts = []
    for user in range(users):
        times = np.sort((rng.random() + stay * rng.random(activity[user])) % 1)
        stages, liking = (times * STAGES).astype(int), appeal + topics @ rng.normal(size=4)
        for stage, count in zip(*np.unique(stages, return_counts=True), strict=True):
            age = (stage + 0.5) / STAGES - launch
            fading = np.log(0.1 + np.exp(-np.abs(age) / life)) if life else 0
            logits = liking + fashion[stage] + np.where(age < 0, -99, fading)
            if again:
                weights = np.exp(logits - logits.max())
                chosen = rng.choice(items, count, p=weights / weights.sum())
            else:
                chosen = np.argpartition(-(logits + rng.gumbel(size=items)), count)[:count]
                liking[chosen] = -999
            parts.append(np.c_[np.full(count, user), chosen, 1.5e9 + times[stages == stage] * 3e7])
    return pd.DataFrame(np.vstack(parts).astype(int), columns=["user", "item", "timestamp"])


def logs():
    if data := os.environ.get("EXPOSIM_DATA"):
        yield "MovieTweetings", Path(data, "movietweetings/ratings.dat")
        films = pd.read_csv(Path(data, "filmtrust/ratings.txt"), sep=" ", names=["user", "item", "rating"])
        rng = np.random.default_rng(0)
        times = rng.random(2000)[films.user] + 0.05 * rng.random(len(films))
        yield "FilmTrust, with made-up times", films.assign(timestamp=(1.5e9 + 3e7 * times).astype(int))
    yield (
        "Heavy users who come once",
        made_up(1, 900, 1700, 100_000, spread=1, skew=1.3, life=0, stay=0.03, drift=0.3),
    )
    yield (
        "A long tail of new items",
        made_up(2, 600, 9000, 100_000, spread=1.3, skew=1.6, life=0.3, stay=0.1, drift=0.5),
    )
    yield (
        "Sparse reviewers",
        made_up(3, 20_000, 3000, 70_000, spread=0.9, skew=1.4, life=0.15, stay=0.5, drift=1),
    )
    yield (
        "Repeated plays",
        made_up(4, 2000, 3000, 80_000, spread=1, skew=1.3, life=0, stay=1, drift=0.3, again=True),
    )


def backtests():
    print("| Log | Gini: observed | naive | simulated | Distance: naive | simulated | CPU seconds |")
    for name, log in logs():
        start = time.process_time()
        figures = exposim.backtest(
            exposim.Scenario.parse({"world": {"kind": "interactions", "path": log}})
        ).figures
        cells = [figures[each]["gini"] for each in ("observed", "naive", "simulated")]
        cells += [figures[each]["distance"] for each in ("naive", "simulated")]
        print(f"| {name} |", *(f"{cell:.3f} |" for cell in cells), f"{time.process_time() - start:.0f} |")


if __name__ == "__main__":
    backtests()
