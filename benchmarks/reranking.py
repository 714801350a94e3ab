"""The speed of `rerank` and of a `Reranker`, and how much of its gain a `Reranker` keeps in small calls.

    python benchmarks/reranking.py [batch] [one] [calls]

batch: 100,000 lists of 100, beside batched NumPy on ready arrays, and very uneven lists.
one: a list of 100 through `Reranker.rank_list`, beside `rerank` of that list.
calls: the fall in the Gini in calls of 1, 10 and 100 lists, as a share of that of one `rerank`.
"""

import sys
import time

import numpy as np
import pandas as pd

import exposim
from exposim.simulation.data.lists import read_lists
from exposim.simulation.metrics.inequality import gini
from exposim.simulation.reranking.once import Batch
from exposim.simulation.reranking.options import Options

SLATE, ALPHA, BETA = 10, 0.01, 1.0
POLICY = {"kind": "pl_icf", "alpha": ALPHA, "beta": BETA}


def best_time(job):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def lists_of(lengths, producers, rng):
    consumers = np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(len(consumers)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    chosen = (rng.integers(producers, size=len(lengths))[consumers] + 7 * places) % producers
    return pd.DataFrame({"consumer": consumers, "producer": chosen, "score": rng.random(len(consumers))})


def batched_numpy(producers, scores, rng):
    rarity = 1 / (np.bincount(producers.ravel()) + ALPHA)
    for rows in np.array_split(np.arange(len(scores)), len(scores) // 1024):
        keys = rng.standard_exponential(scores[rows].shape) / (
            ALPHA * np.exp(BETA * scores[rows]) + rarity[producers[rows]]
        )
        np.argsort(keys, axis=1)[:, :SLATE]


def measure(name, frame):
    lists = read_lists(frame)
    count = len(lists.consumer_ids)
    batch, options = Batch.of(lists, 1, None), Options(policy=POLICY, slate=SLATE, seed=1)
    reading = best_time(lambda: read_lists(frame))
    ranking = best_time(lambda: batch.rank(options))
    whole = best_time(lambda: exposim.rerank(frame, POLICY, slate=SLATE))
    print(
        f"{name}: ranking {count / ranking:,.0f} lists/s ({ranking:.2f} s), reading and id coding "
        f"{reading:.2f} s, the whole call with its before and after {whole:.2f} s"
    )
    return ranking


def batch(rng):
    even = lists_of(np.full(100_000, 100), 10_000, rng)
    ours = measure("100,000 lists of 100", even)
    arrays = [even[name].to_numpy().reshape(-1, 100) for name in ("producer", "score")]
    theirs = best_time(lambda: batched_numpy(*arrays, rng))
    print(f"batched NumPy on ready arrays: {100_000 / theirs:,.0f} lists/s; ours is {theirs / ours:.1f} x")
    measure("the same with text ids", even.astype({"consumer": "str", "producer": "str"}))
    measure("a million lists of 5", lists_of(np.full(10**6, 5), 200_000, rng))
    measure("the same and one of 100,000", lists_of(np.append(np.full(10**6, 5), 100_000), 200_000, rng))


def skewed(count, producers, length, rng):
    """Lists in which a producer's frequency falls with their number, and their scores."""
    members = np.argsort(rng.exponential(size=(count, producers)) * np.arange(1, producers + 1))[:, :length]
    return members, 0.6 * rng.random(members.shape) + 0.4 * rng.random(producers)[members]


def frame_of(members, scores, first=0):
    consumers = first + np.repeat(np.arange(len(members)), members.shape[1])
    return pd.DataFrame({"consumer": consumers, "producer": members.ravel(), "score": scores.ravel()})


def one(rng):
    """The time per list includes the waves' ends, and the newcomers of a catalogue of 2,000."""
    members, scores = skewed(2000, 2000, 100, rng)
    frame = frame_of(members[:1], scores[:1])
    for kind in ("pl_icf", "exposure_price"):
        reranker = exposim.Reranker(kind, slate=SLATE, seed=1)

        def serve(reranker=reranker):
            for consumer, (producers, own) in enumerate(zip(members, scores, strict=True)):
                reranker.rank_list(consumer, producers, own)

        ours = best_time(serve) / len(members)
        whole = (
            best_time(lambda kind=kind: [exposim.rerank(frame, kind, slate=SLATE) for _ in range(20)]) / 20
        )
        print(f"{kind}: rank_list {ours * 1e6:.0f} us, rerank {whole * 1e3:.1f} ms: {whole / ours:.0f} x")


def calls(rng):
    members, scores = skewed(1500, 600, 40, rng)
    for kind in ("pl_icf", "exposure_price", "fairco", "online_frank_wolfe"):
        whole = exposim.rerank(frame_of(members, scores), kind, slate=SLATE, seed=1)
        before, after = whole.attrs["before"], whole.attrs["after"]
        print(
            f"{kind}: Gini {before['gini']:.3f} to {after['gini']:.3f} at utility {after['utility']:.3f}",
            end="",
        )
        for size in (1, 10, 100):
            reranker = exposim.Reranker(kind, slate=SLATE, seed=1)
            if size == 1:
                orders = [reranker.rank_list(at, members[at], scores[at]).order for at in range(len(members))]
                served = frame_of(
                    *(np.take_along_axis(each, np.array(orders), 1) for each in (members, scores))
                )
            else:
                parts = [slice(at, at + size) for at in range(0, len(members), size)]
                served = pd.concat(reranker.rank(frame_of(members[at], scores[at], at.start)) for at in parts)
            gain = before["gini"] - gini(np.bincount(served.producer, minlength=600)[np.unique(members)])
            print(
                f"; {size}: {gain / (before['gini'] - after['gini']):.0%} at {served.score.mean():.3f}",
                end="",
            )
        print()


if __name__ == "__main__":
    parts = {"batch": batch, "one": one, "calls": calls}
    for name in sys.argv[1:] or parts:
        parts[name](np.random.default_rng(0))
