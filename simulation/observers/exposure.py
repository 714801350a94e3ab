"""Observers of traffic, of inequality, and of exposure by source."""

import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from exposim.simulation.core.arrays import Bools, Ints, kernel, read_only
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.core.world import ids_as_text
from exposim.simulation.metrics.inequality import Distribution, gini, gini_noise_floor, ratio, relative_gini
from exposim.simulation.observers.base import Label, Observer, Rows, counted
from exposim.simulation.observers.departed import Departed

_SETTLE_EVERY = 50


class Requests(Observer):
    """Requests, impressions, clicks and the consumers' utility."""

    kind: str = "traffic"
    rounds: int = Field(description="How many rounds the run is to have.")
    columns: ClassVar = {
        "requests": Label("requests"),
        "possible_requests": Label("possible requests"),
        "candidacies": Label("candidacies"),
        "impressions": Label("impressions"),
        "clicks": Label("clicks"),
        "follows": Label("follows"),
        "utility": Label("utility per impression", more_is_better=True),
        "utility_per_request": Label("utility per request", more_is_better=True),
        "backfill_share": Label("backfill's share of candidacies", is_share=True),
    }

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        candidates, seen = outcome.candidates, outcome.impressions
        by_source = dict(zip(candidates.sources, candidates.counts.sum(axis=1).tolist(), strict=True))
        counts = {
            "requests": len(candidates),
            "possible_requests": counted(state, "consumers")
            if outcome.wanted is None
            else int(outcome.wanted.sum()),
            "candidacies": sum(by_source.values()),
            "backfilled": by_source.get("backfill", 0),
            "impressions": len(seen),
            "clicks": int(outcome.clicks.sum()),
            "relevance": float(seen.relevance.sum(dtype=float)),
        }
        for name, count in counts.items():
            state.values.add(name, count)
        if outcome.wanted is not None:
            state.values["has traffic"] = np.array(True)
        return self._rates(state, counts.__getitem__)

    def summary(self, state: State) -> dict[str, Any]:
        # A run that emptied the world must pay for the rounds that it lost.
        lost = max(self.rounds - state.round, 0) if state.emptied() else 0
        each_round = count = counted(state, "consumers")
        if state.values.number("has traffic"):
            each_round = round(state.consumers["request_rate"][:count].sum())
        missed = {"possible_requests": lost * each_round}
        return self._rates(state, lambda name: state.values.number(name) + missed.get(name, 0))

    def _rates(self, state: State, count: Callable[[str], Any]) -> dict[str, float]:
        return {
            **{name: count(name) for name in ("requests", "possible_requests", "candidacies", "impressions")},
            "clicks": count("clicks") if state.has_clicks else math.nan,
            "follows": int(state.producers["followers"].sum()),
            "utility": ratio(count("relevance"), count("impressions")),
            "utility_per_request": ratio(count("relevance"), count("possible_requests")),
            "backfill_share": ratio(count("backfilled"), count("candidacies")),
        }


class Inequality(Observer):
    """How unequal exposure is: in the round among those present, and in total among all who have been."""

    kind: str = "inequality"
    columns: ClassVar = {
        "round_gini": Label("Gini within the round"),
        "round_top1_share": Label("top 1% share within the round", is_share=True),
        "round_max_share": Label("largest share within the round", is_share=True),
        "round_gini_noise_floor": Label("Gini within the round from luck alone"),
        "gini": Label("Gini of exposure"),
        "top1_share": Label("top 1% share", is_share=True),
        "max_share": Label("largest share", is_share=True),
        "atkinson": Label("Atkinson index"),
        "coverage": Label("share of producers seen", is_share=True, more_is_better=True),
        "gini_noise_floor": Label("Gini from luck alone"),
        "tenure_gini": Label("Gini of exposure per round since entry"),
        "merit_gini": Label("Gini relative to merit"),
        "gini_among_candidates": Label("Gini among candidates"),
        "candidate_gini": Label("Gini of candidacies"),
        "never_candidate_share": Label("share never a candidate", is_share=True),
        "follower_gini": Label("Gini of followers"),
        "click_gini": Label("Gini of clicks"),
    }
    tables: ClassVar = {"producers": ""}

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        now = Distribution(outcome.exposure[outcome.present])
        return {
            "round_gini": now.gini(),
            "round_top1_share": now.top_share(0.01),
            "round_max_share": now.max_share(),
            "round_gini_noise_floor": gini_noise_floor(len(outcome.impressions), now.size),
            **self.summary(state),
        }

    def summary(self, state: State) -> dict[str, Any]:
        producers, count, departed = state.producers, counted(state), self._departed(state)
        rows = departed.unsettled(count)
        impressions, entered = producers["impressions"][rows], producers["entered"][:count]
        totals = Distribution(impressions, departed.impressions)
        candidacies = Distribution(producers["candidacies"][rows], departed.candidacies)
        # Rates since entry change their order with time, even for the departed, so all are sorted anew.
        rates = (
            producers["impressions"][:count] / (state.round + 1 - entered) if entered.item(-1) > 1 else None
        )
        inequality, candidates = totals.gini(), candidacies.holders()
        return {
            "gini": inequality,
            "top1_share": totals.top_share(0.01),
            "max_share": totals.max_share(),
            "atkinson": totals.atkinson(),
            "coverage": totals.coverage(),
            "gini_noise_floor": gini_noise_floor(totals.total, count),
            "tenure_gini": inequality if rates is None else gini(rates),
            "merit_gini": relative_gini(impressions, producers["merit"][rows], departed.ratios),
            "gini_among_candidates": totals.gini(among_last=candidates),
            "candidate_gini": candidacies.gini(),
            "never_candidate_share": 1 - candidates / count,
            "follower_gini": gini(producers["followers"][rows][producers["active"][rows]]),
            "click_gini": Distribution(producers["clicks"][rows], departed.clicks).gini(),
        }

    def _departed(self, state: State) -> Departed:
        # The split depends on the round alone, so that a resumed run adds up in the same order.
        before = state.round // _SETTLE_EVERY * _SETTLE_EVERY
        departed: Departed | None = state.cache.get("departed")
        if departed is None or departed.before != before:
            departed = state.cache["departed"] = Departed(state.producers, counted(state), before)
        return departed

    def whole_tables(self, state: State) -> dict[str, Rows]:
        names = ("candidacies", "impressions", "clicks", "followers", "follows_gained", "merit", "quality")
        return {"producers": producer_rows(state, counted(state), names)}


def producer_rows(state: State, count: int, names: Iterable[str]) -> Rows:
    """The first producers' ids and groups, and those of the named columns that the world has."""
    producers = state.producers
    columns: Rows = {
        "producer": ids_as_text(state.world.producer_ids, count),
        "group": np.array(state.world.group_names, object)[producers["group"][:count]],
        **{name: producers[name][:count] for name in names if name in producers},
    }
    return columns if state.has_clicks else columns | {"clicks": np.full(count, np.nan)}


class Snapshots(Observer):
    """Every producer's totals, every so many rounds."""

    kind: str = "snapshots"
    every: int = Field(description="Rounds between snapshots.")
    tables: ClassVar = {"snapshots": "Set record.snapshot_every in the scenario."}

    def new_rows(self, state: State, outcome: Outcome) -> dict[str, Rows]:
        if state.round % self.every:
            return {}
        count, names = counted(state), ("active", "candidacies", "impressions", "clicks", "followers")
        return {"snapshots": {"round": np.full(count, state.round), **producer_rows(state, count, names)}}


class Sources(Observer):
    """The funnel from candidacies to follows, by the source that found the candidate."""

    kind: str = "sources"
    tables: ClassVar = {"sources": ""}

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        seen, candidates, producers = outcome.impressions, outcome.candidates, state.producers
        impressions = np.zeros(candidates.counts.shape, np.int64)
        responses = np.zeros((len(candidates.sources), 2), int)  # clicks and follows
        _count_by_source(seen.sources, seen.producers, seen.clicked, outcome.followed, impressions, responses)
        row: dict[str, float] = {}
        for place, (clicks, follows) in enumerate(responses.tolist()):
            source = candidates.sources[place]
            for stage, counts in (("candidacies", candidates.counts), ("impressions", impressions)):
                if (name := f"{stage}_{source}") not in producers:
                    producers.declare(name, 0, np.int64, guarded=True)
                row[name] = _add_counts(producers[name], read_only(counts[place]))
            state.values.add(f"clicks_{source}", clicks)
            state.values.add(f"follows_{source}", follows)
        return row

    def whole_tables(self, state: State) -> dict[str, Rows]:
        producers = state.producers
        sources = [name.removeprefix("clicks_") for name in state.values if name.startswith("clicks_")]
        stages = ("candidacies", "impressions")
        funnel = {
            "source": sources,
            **{name: [int(producers[f"{name}_{source}"].sum()) for source in sources] for name in stages},
            "clicks": [
                state.values.number(f"clicks_{source}") if state.has_clicks else math.nan
                for source in sources
            ],
            "follows": [state.values.number(f"follows_{source}") for source in sources],
        }
        names = [f"{name}_{source}" for name in stages for source in sources]
        return {"sources": funnel, "producers": {name: producers[name][: counted(state)] for name in names}}


@kernel
def _count_by_source(
    sources: Ints, producers: Ints, clicked: Bools, followed: Bools, impressions: Ints, responses: Ints
) -> None:
    for i in range(len(sources)):
        source = np.uint8(sources[i])
        impressions[source, np.uint32(producers[i])] += 1
        responses[source, 0] += clicked[i]
        if followed[i]:
            responses[source, 1] += 1


@kernel
def _add_counts(totals: Ints, counts: Ints) -> int:
    """Add counts to the first so many totals, and return their sum."""
    added = 0
    for i in range(len(counts)):
        totals[i] += counts[i]
        added += counts[i]
    return added
