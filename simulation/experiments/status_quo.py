"""A status quo for a log: an ordinary scenario, fitted so that it carries the log's earlier part forward."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exposim.simulation.core.arrays import Array, Ints
from exposim.simulation.core.draws import Draws
from exposim.simulation.core.world import World
from exposim.simulation.data.ids import locate
from exposim.simulation.engine.building import build_world
from exposim.simulation.engine.run import Run
from exposim.simulation.errors import InputError
from exposim.simulation.metrics.inequality import gini
from exposim.simulation.scenario import Scenario
from exposim.simulation.worlds.interactions import Interactions

ROUNDS = 10
_FEWEST_TRIALS, _MOST_TRIALS, _MOST_PASSES = 14, 36, 20_000
"""The search is limited by its work and not by the clock, so that it is repeatable."""
_KEPT = ("seed", "world", "candidates", "relevance", "policy", "attention", "feedback", "agents", "record")
_SPARE_CLICKS = 1.03
"""A run aims at slightly more clicks than there are later rows, so that there are enough to draw from."""
_FEWEST_CLICKS_A_REQUEST = 0.05
_MOST_ROWS_AT_USUAL_DEPTH, _DEEPEST = 500, 20
"""A run takes a pass for each request of its heaviest consumer. With more rows, requests go deeper."""


class _Range(NamedTuple):
    low: float
    start: float
    high: float
    is_log: bool = False

    def value(self, place: float) -> float:
        """The value at a place from -1 to 1, where 0 is the start."""
        ends = np.log(self[:3]) if self.is_log else self[:3]
        value = np.interp(place, (-1, 0, 1), ends)
        return float(f"{np.exp(value) if self.is_log else value:.3g}")


_POWER, _QUALITY = "candidates.backfill.power", "world.quality_from_popularity"
_FITTED = {
    "world.half_life": _Range(0.02, 0.3, 5, is_log=True),
    _POWER: _Range(0.4, 1.05, 2),
    _QUALITY: _Range(0, 0.4, 1.4),
    "policy.beta": _Range(1, 4, 40, is_log=True),
}
"""The range of the power is that of its sum with the quality's weight. Each can stand in for the other, and a
search along that narrow valley would stall."""


class Counts(NamedTuple):
    """Interactions of each producer who appears in the earlier part of a log."""

    producers: Array
    earlier: Ints
    later: Ints
    later_rows: int
    """Those of new producers included."""


def counts_of(scenario: Scenario) -> Counts:
    """What happened on each side of the world's `until`."""
    log = scenario.world
    assert isinstance(log, Interactions)
    assert log.until
    assert log.activity_until
    earlier, later = log.known_rows(), log.rows_between((log.until, log.activity_until))
    ids = earlier.followed_ids[known := np.unique(earlier.events.producers)]
    before = np.bincount(
        earlier.events.producers[earlier.events.plays > 0], minlength=len(earlier.followed_ids)
    )
    after = locate(later.followed_ids, ids)[later.events.producers[later.events.plays > 0]]
    if not (after >= 0).any():
        raise InputError(
            f"No producer from the first {log.until:.0%} of the log is consumed in its rows up to "
            f"{log.activity_until:.0%}, so nothing can be compared. Use a longer log, or give `items`."
        )
    return Counts(ids, before[known], np.bincount(after[after >= 0], minlength=len(ids)), len(after))


def distance(first: Array, second: Array) -> float:
    """Total variation between two sets of counts: the share that must move to turn one into the other."""
    return float(np.abs(first / max(first.sum(), 1) - second / max(second.sum(), 1)).sum() / 2)


def thinned(clicks: Ints, total: int, seed: int) -> Ints:
    """A random `total` of these clicks, as fewer clicks look less equal by luck alone."""
    rng = Draws(seed).stream("thinning").generator()
    return rng.multivariate_hypergeometric(clicks, min(total, int(clicks.sum())))


def simulate(scenario: Scenario, world: World, producers: Array, replicate: int = 0) -> Ints:
    """These producers' clicks in one run."""
    run = Run(scenario, world=world, replicate=replicate, threads=1)
    while not run.ended:
        run.step()
    clicks: Ints = run.state.producers["clicks"][locate(producers, np.asarray(world.producer_ids))]
    return clicks


def fit_status_quo(
    given: Scenario, train: float, tick: Callable[[], None]
) -> tuple[Scenario, dict[str, float]]:
    """The scenario for the rows after `train`, and the values that were fitted.

    They are fitted on the earlier part alone, split again in the same proportion. What `given` sets is kept.
    """
    from scipy.optimize import minimize

    outer, free = _unfitted(given, train)
    inner = outer.with_overrides({"world.until": train * train, "world.activity_until": train})
    assert isinstance(inner.world, Interactions)
    counts, worlds = counts_of(inner), inner.world.worlds(inner.world.draws_for(inner.seed, 0))
    # Clicks a request differ with the keys, so each trial starts from those of the best one so far.
    best: dict[str, Any] = {"miss": np.inf, "values": {}, "rate": outer.attention.slate / 6}
    passes: list[float] = []

    def miss(places: Array) -> float:
        values = {key: _FITTED[key].value(place) for key, place in zip(free, places, strict=True)}
        if _POWER in values:
            values[_POWER] = round(max(values[_POWER] - values.get(_QUALITY, 0), 0), 3)
        trial = inner.with_overrides(values)
        assert isinstance(trial.world, Interactions)
        world = worlds(trial.world)
        first = _paced(trial, world, counts.producers, best["rate"], 0)
        second = _paced(trial, world, counts.producers, first.rate, 1)
        passes.append(first.passes + second.passes)
        if (missed := _miss([first.clicks, second.clicks], counts.later)) < best["miss"]:
            best.update(miss=missed, values=values, rate=second.rate)
        tick()
        return missed

    def stop_if_long(_: Array) -> None:
        if sum(passes) > _MOST_PASSES and len(passes) >= _FEWEST_TRIALS:
            raise StopIteration

    if free:
        options = {"maxfev": _MOST_TRIALS, "initial_tr_radius": 0.5, "final_tr_radius": 0.04}
        bounds = [(-1, 1)] * len(free)
        minimize(
            miss, np.zeros(len(free)), method="COBYQA", bounds=bounds, callback=stop_if_long, options=options
        )
    world, rate = build_world(outer := outer.with_overrides(best["values"])), best["rate"]
    for _ in range(3):  # heavy consumers run out of what suits them, so clicks grow more slowly than requests
        outer, _, rate, _ = _paced(outer, world, np.asarray(world.producer_ids), rate, 0)
    return outer, best["values"] | {"traffic.mean": outer.traffic.mean if outer.traffic else 1}


def _miss(runs: list[Ints], later: Ints) -> float:
    """The distance from what happened, plus half the gap between the Ginis at equal numbers of clicks."""
    gaps = [
        gini(thinned(clicks, int(later.sum()), 0)) - gini(thinned(later, int(clicks.sum()), 0))
        for clicks in runs
    ]
    return distance(np.sum(runs, axis=0), later) + abs(float(np.nan_to_num(np.mean(gaps), nan=1))) / 2


def _unfitted(given: Scenario, train: float) -> tuple[Scenario, list[str]]:
    """A sample of what is popular, loosely ranked by relevance, unless the user's tables say otherwise.

    Also the keys that are left to fit.
    """
    if not isinstance(given.world, Interactions):
        raise InputError(
            f"{given.name}: a backtest needs a log with times, and this world is '{given.world.kind}'. "
            'Write [world] with kind = "interactions" and the log as its path.'
        )
    if given.world.until:
        raise InputError(
            f"{given.name}: a backtest splits the log itself. Remove world.until, and use --train."
        )
    stated = {key: table for key, table in given.dump(defaults=False).items() if key in _KEPT}
    spans = (train * train, train), (train, 1.0)
    rows = (given.world.rows_between(span).events for span in spans)
    heaviest = max(np.bincount(each.consumers, each.plays > 0).max() for each in rows)
    depth = float(np.clip(heaviest / _MOST_ROWS_AT_USUAL_DEPTH, 1, _DEEPEST))
    backfill = {"kind": "sampled", "half_life": 100 * ROUNDS}
    tables = {
        "name": f"{given.name}-status-quo",
        "description": "The status quo that a backtest fitted to the log.",
        "rounds": ROUNDS,
        "policy": {"kind": "plackett_luce"},
        "attention": {"kind": "cascade", "slate": round(10 * depth), "patience": round(1 - 0.2 / depth, 3)},
        **stated,
        "world": stated["world"] | {"activity": True, "until": train, "activity_until": 1.0},
        "candidates": {"size": round(30 * depth), "sources": [], "backfill": backfill}
        | stated.get("candidates", {}),
    }
    taken = {*stated, *(f"{name}.{key}" for name in ("world", "candidates") for key in stated.get(name, ()))}
    fixed_by = {"policy.beta": "policy", _POWER: "candidates.backfill"}
    free = [key for key in _FITTED if fixed_by.get(key, key) not in taken]
    return Scenario.parse(tables, given.folder), free


class _Paced(NamedTuple):
    scenario: Scenario
    clicks: Ints
    rate: float
    """The run's clicks a request."""
    passes: float


def _paced(scenario: Scenario, world: World, producers: Array, rate: float, replicate: int) -> _Paced:
    """A run whose traffic would give a click for each later row, at this `rate` of clicks a request."""
    assert world.activity is not None
    mean = float(f"{min(_SPARE_CLICKS * world.activity.mean() / rate / ROUNDS, 1000):.3g}")
    scenario = scenario.with_overrides({"traffic": {"mean": mean, "steady": True}})
    clicks = simulate(scenario, world, producers, replicate)
    rate = max(clicks.sum() / (mean * ROUNDS * world.consumers), _FEWEST_CLICKS_A_REQUEST)
    return _Paced(scenario, clicks, rate, mean * ROUNDS * world.activity.max() / world.activity.mean())
