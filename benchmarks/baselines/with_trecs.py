"""The batch job in T-RECS, which needs its own environment: Python 3.8, trecs==0.2.1, numpy==1.23.5.

`stock` is its ContentFiltering model as it comes. `tuned` is a two-stage subclass with the costly defaults
turned off: it scores once, draws 100 candidates and ranks only those. Neither has a follow graph.
"""

import argparse
import json
import time

import numpy as np
from trecs.metrics import InteractionMeasurement
from trecs.models import ContentFiltering

DIMENSIONS, DRAWN, BACKFILL, SLATE = 16, 60, 40, 10


class TwoStage(ContentFiltering):
    policy = "deterministic"
    clicks = 0

    def generate_recommendations(self, k=1, item_indices=None):
        rng, users, items = self.random_state, self.num_users, self.num_items
        order = np.argsort(-(self.clicks + rng.random(items)))
        drawn = (rng.integers(items, size=(users, 1)) + np.arange(DRAWN)) % (items - BACKFILL)
        candidates = np.hstack(
            [order[BACKFILL:][drawn], np.broadcast_to(order[:BACKFILL], (users, BACKFILL))]
        )
        keys = np.take_along_axis(self.predicted_scores.value, candidates, 1)
        if self.policy == "pl_icf":
            rarity = 1 / (np.bincount(candidates.ravel(), minlength=items) + 0.01)
            keys = (0.01 * np.exp(keys) + rarity[candidates]) / rng.standard_exponential(keys.shape)
        top = np.argpartition(-keys, k, axis=1)[:, :k]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(keys, top, 1), axis=1), 1)
        return np.take_along_axis(candidates, top, 1)

    def _update_internal_state(self, interactions):
        self.clicks = self.clicks + np.bincount(interactions, minlength=self.num_items)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("form", choices=["stock", "tuned"])
    for name, default in (("consumers", 10_000), ("producers", 5000), ("rounds", 20), ("replicates", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    tuned, requests, start = args.form == "tuned", 0, time.perf_counter()
    for replicate in range(args.replicates):
        rng = np.random.default_rng(replicate)
        tastes = rng.random((args.consumers, DIMENSIONS), dtype=np.float32) / 2
        topics = rng.random((DIMENSIONS, args.producers), dtype=np.float32) / 2
        for policy in ("deterministic", "pl_icf") if tuned else ("stock",):
            model = (TwoStage if tuned else ContentFiltering)(
                user_representation=tastes,
                item_representation=topics,
                actual_user_representation=tastes,
                num_items_per_iter=SLATE,
                seed=replicate,
            )
            model.policy = policy
            model.add_metrics(InteractionMeasurement())
            model.run(args.rounds, train_between_steps=not tuned, disable_tqdm=True)
            requests += args.consumers * args.rounds
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": round(seconds, 2), "requests_per_second": round(requests / seconds)}))


if __name__ == "__main__":
    main()
