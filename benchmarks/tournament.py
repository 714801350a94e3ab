"""The figures in docs/policies.md: what each policy gives up to reach the same inequality.

    python benchmarks/tournament.py --data FOLDER [CONTEST...]

FOLDER holds wiki-vote/wiki-Vote.txt and filmtrust/ratings.txt. A policy has a dial, which is turned on
every seed until the run meets the contest's goal. Its other setting is chosen on the tuning seed.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from exposim.simulation.core.arrays import Ragged, offsets_of
from exposim.simulation.core.platform import Scale
from exposim.simulation.core.world import FixedLists
from exposim.simulation.engine.building import build_world
from exposim.simulation.engine.recorder import Recorder
from exposim.simulation.engine.run import Run
from exposim.simulation.metrics.inequality import gini
from exposim.simulation.observers.exposure import Inequality, Requests
from exposim.simulation.observers.limit import Expectation, limit_of
from exposim.simulation.scenario import Scenario

TUNING, SEEDS = 0, range(100, 103)
Table = dict[str, Any]


@dataclass(frozen=True)
class Entrant:
    """A kind of policy. `turned` gives the key that lowers inequality as a dial rises from about 0."""

    turned: Callable[[float, Scale], Table]
    variants: tuple[Table, ...] = ({},)
    """In order. The search starts in the middle, and goes on either way while the loss falls."""


ENTRANTS = {
    "exposure_price": Entrant(lambda dial, _: {"strength": math.exp(dial)}),
    "pl_icf": Entrant(
        lambda dial, scale: {"crossover": scale.high + dial * scale.spread},
        tuple({"sharpness": value} for value in (0.5, 1, 2, 4, 8, 16, 64, 256)),
    ),
    "online_frank_wolfe": Entrant(
        lambda dial, scale: {"gain": scale.spread * math.exp(dial)},
        tuple({"eta": value} for value in (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100)),
    ),
    "fairco": Entrant(lambda dial, scale: {"gain": 1e-4 * scale.spread * math.exp(2 * dial)}),
    "amortized_attention": Entrant(lambda dial, _: {"gain": 1e-3 * math.exp(2 * dial)}),
    "rank_promotion": Entrant(
        lambda dial, _: {"chance": 1 / (1 + 2 * math.exp(-dial))},
        tuple({"rare": rare, "protected": 0} for rare in (0.06, 0.12, 0.25, 0.5, 1, 2, 4, 8)),
    ),
    "plackett_luce": Entrant(lambda dial, scale: {"beta": math.exp(-dial) / scale.spread}),
    "power_plackett_luce": Entrant(lambda dial, _: {"beta": 3 * math.exp(-dial)}),
}
STEERING = ("exposure_price", "online_frank_wolfe", "fairco", "amortized_attention")


@dataclass(frozen=True)
class Contest:
    """A world, and how far to go in it from the sort's inequality towards the least that is reached."""

    tables: Table
    kinds: tuple[str, ...] = (*STEERING, "pl_icf")
    metric: str = "gini"
    way: float = 0.5
    frozen: bool = False
    """Serve round 1's lists every round, and compare expected exposure with the limit."""
    with_goals: bool = False
    """Also let `exposure_price` find its own strength."""


@dataclass
class Arena:
    """One replicate of a contest. Its world is built once, and no run is made twice."""

    contest: Contest
    replicate: int
    results: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.world = build_world(Scenario.parse(self.contest.tables), self.replicate)
        run = self.start({"kind": "deterministic"})
        self.first = run.open_round()
        if self.contest.frozen:
            block, truth = self.first.score(np.arange(len(self.first.candidates)))
            lists = Ragged(offsets_of(block.lengths), block.producers[block.mask])
            self.world = replace(self.world, lists=FixedLists(lists, truth[block.mask].astype(float), None))
        self.scale = run.ranker.platform.scale

    def start(self, policy: Table) -> Run:
        scenario = Scenario.parse({**self.contest.tables, "policy": policy})
        run = Run(scenario, replicate=self.replicate, world=self.world, threads=1)
        run.recorder = Recorder([Requests(rounds=scenario.rounds), Inequality()], run.state)
        return run

    def play(self, policy: Table) -> tuple[float, float]:
        """The whole run's inequality and utility."""
        if str(policy) not in self.results:
            run, exposure, relevance = self.start(policy), np.zeros(self.world.producers), 0.0
            while not run.ended:
                repeats = 1 if policy["kind"] in (*STEERING, "deterministic") else 4
                served, expectation = run.open_round(), Expectation(repeats)
                if self.contest.frozen:
                    served.watchers.append(expectation.watch)
                run.step()
                if self.contest.frozen:
                    shown, gained = expectation.totals(served)
                    exposure, relevance = exposure + shown, relevance + gained
            row = run.tables()["runs"].to_pylist()[0]
            measured = row[self.contest.metric], row["utility"]
            self.results[str(policy)] = (
                (gini(exposure), relevance / exposure.sum()) if relevance else measured
            )
        return self.results[str(policy)]

    def policy(self, kind: str, variant: Table, dial: float) -> Table:
        policy = {"kind": kind, **variant, **ENTRANTS[kind].turned(dial, self.scale)}
        if "sharpness" in policy:
            policy["beta"] = policy.pop("sharpness") / self.scale.spread
        if "eta" in policy:  # so that the dial means about the same at any eta
            policy["gain"] *= (1 + policy["eta"]) ** 2 / 2
        return policy | self.aim(kind)

    def aim(self, kind: str) -> Table:
        """The keys that turn a policy to the contest's metric."""
        metric = self.contest.metric
        target = {"target": "merit" if metric == "merit_gini" else "equal"} if kind in STEERING else {}
        return target | ({"objective": metric} if (kind, metric) == ("exposure_price", "top1_share") else {})

    def loss(self, kind: str, variant: Table, dial: float, goal: float) -> tuple[float, float]:
        """The utility given up at the goal, or infinity if it is out of reach, and the dial that meets it."""
        above = below = None
        step = 0.6 if self.replicate == TUNING else 0.15
        for _ in range(12):
            inequality, utility = self.play(self.policy(kind, variant, dial))
            point = np.array([inequality, utility, dial])
            above, below = (point, below) if inequality > goal else (above, point)
            if above is None or below is None:
                if abs(dial) > 6:
                    break
                dial, step = dial + math.copysign(step, inequality - goal), 2 * step
                continue
            share = (above[0] - goal) / (above[0] - below[0])
            between = above + share * (below - above)
            # A loss grows about as the square of the way gone, so interpolating errs by under 0.4%.
            if (above[0] - goal) * (goal - below[0]) < 0.004 * (self.sort[0] - goal) ** 2:
                return self.sort[1] - between[1], between[2]
            dial = above[2] + np.clip(share, 0.1, 0.9) * (below[2] - above[2])
        return (math.inf, 0.0) if above is None or below is None else (self.sort[1] - between[1], between[2])

    @property
    def sort(self) -> tuple[float, float]:
        return self.play({"kind": "deterministic"})


def tune(arena: Arena, kind: str, goal: float) -> tuple[float, float, Table]:
    """The least loss that was found, with its dial and its variant."""
    variants = ENTRANTS[kind].variants
    middle = len(variants) // 2
    found = {middle: arena.loss(kind, variants[middle], 0.0, goal)}
    for way in (-1, 1):
        for place in range(middle + way, -1 if way < 0 else len(variants), way):
            lead, dial = min(found.values())
            found[place] = arena.loss(kind, variants[place], dial, goal)
            if lead < math.inf and found[place][0] > lead - 0.005 * abs(lead):
                break
    best = min(found, key=found.__getitem__)
    return *found[best], variants[best]


def hold(name: str, contest: Contest) -> None:
    """Tune every entrant, and print what each gives up on the reporting seeds."""
    arena = cache(lambda replicate: Arena(contest, replicate))
    if contest.metric == "gini":
        ends = [("pl_icf", {"sharpness": value}, dial) for value in (1, 4, 16) for dial in (0, 2, 30)]
    else:
        ends = [("fairco", {}, dial) for dial in (0, 2, 4)]
    end = min(ends, key=lambda end: arena(TUNING).play(arena(TUNING).policy(*end))[0])

    def goal(seed: int) -> float:
        least = arena(seed).play(arena(seed).policy(*end))[0]
        return float((1 - contest.way) * arena(seed).sort[0] + contest.way * least)

    sort = np.mean([arena(seed).sort for seed in SEEDS], axis=0)
    print(f"\n{name}: the sort has {contest.metric} {sort[0]:.3f} at utility {sort[1]:.3f};", end=" ")
    print(f"the goal is {np.mean([goal(seed) for seed in SEEDS]):.3f}")
    losses = {}
    for kind in contest.kinds:
        best, dial, variant = tune(arena(TUNING), kind, goal(TUNING))
        if best == math.inf:
            print(f"  {kind:20} does not reach it")
            continue
        losses[kind] = np.array([arena(seed).loss(kind, variant, dial, goal(seed))[0] for seed in SEEDS])
        print(f"  {kind:20} loses {interval(losses[kind], 4)}", end="")
        if kind != "exposure_price" and "exposure_price" in losses:
            print(f"; exposure_price, {interval(losses['exposure_price'] / losses[kind], 2)} of that", end="")
        print(f"\n{'':24}{arena(TUNING).policy(kind, variant, dial)}")
    if contest.with_goals and "exposure_price" in losses:
        policy = {"kind": "exposure_price"} | arena(TUNING).aim("exposure_price")
        goals, utilities = np.array([(goal(seed), arena(seed).sort[1]) for seed in SEEDS]).T
        met = np.array([arena(seed).play(policy | {"at_most": goal(seed)}) for seed in SEEDS])
        spent = np.array([arena(seed).play(policy | {"max_loss": 0.02})[1] for seed in SEEDS])
        print(f"  at_most is off by at most {np.abs(met[:, 0] - goals).max():.4f}, and loses", end=" ")
        print(
            f"{interval((utilities - met[:, 1]) / losses['exposure_price'], 2)} of the swept strength's loss"
        )
        print(f"  max_loss = 0.02 costs {interval(100 * (1 - spent / utilities), 2)}%")
    if contest.frozen:
        firsts = {seed: arena(seed).first for seed in SEEDS}
        limits = {
            seed: limit_of(each, np.arange(len(each.state.producers)), 12) for seed, each in firsts.items()
        }
        least = np.array([arena(s).sort[1] - limit.utility_bound(goal(s)) for s, limit in limits.items()])
        print(f"  any ranking loses at least {interval(least, 4)}")
        for kind in filter(losses.__contains__, STEERING if "pl_icf" in losses else ()):
            closed = (losses["pl_icf"] - losses[kind]) / (losses["pl_icf"] - least)
            print(f"  {kind} closes {interval(100 * closed, 1)}% of the gap")


def interval(values: np.ndarray, digits: int) -> str:
    """The mean, and half the width of its 95% t interval."""
    if not np.isfinite(values).all():
        return f"(out of reach on {np.count_nonzero(~np.isfinite(values))} seeds)"
    return (
        f"{values.mean():.{digits}f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.{digits}f}"
    )


def contests(data: Path) -> dict[str, Contest]:
    repeatable = {"consumed_once": False, "activity": False, "play_counts": False}
    worlds = {
        "homophilous": {"kind": "synthetic"},
        "wiki-vote": {"kind": "graph", "path": data / "wiki-vote" / "wiki-Vote.txt"},
        "filmtrust": {"kind": "interactions", "path": data / "filmtrust" / "ratings.txt"} | repeatable,
    }
    loops = {name: {"world": world, "feedback": ["follow"]} for name, world in worlds.items()}
    paper = {"world": {"kind": "imbalanced"}, "attention": {"kind": "top_k"}}
    loop, pair = loops["homophilous"], ("exposure_price", "pl_icf")
    return {
        "paper-synthetic": Contest(paper, tuple(ENTRANTS), frozen=True, with_goals=True),
        **{name: Contest(tables, tuple(ENTRANTS), with_goals=True) for name, tables in loops.items()},
        **{f"{name}-fixed": Contest({"world": world}, pair, frozen=True) for name, world in worlds.items()},
        **{
            f"{name}-top": Contest(loops[name], STEERING[:3], "top1_share", with_goals=True)
            for name in ("homophilous", "filmtrust")
        },
        "merit": Contest(loop, STEERING, "merit_gini"),
        "merit-strict": Contest(loop, STEERING, "merit_gini", way=0.95),
        "noisy": Contest({**loop, "relevance": "noisy"}),
        "learned": Contest({**loop, "relevance": "learned"}),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("names", nargs="*", metavar="CONTEST", help=", ".join(contests(Path())))
    parser.add_argument("--kind", action="append", choices=ENTRANTS, help="Only these policies.")
    arguments = parser.parse_args()
    known = contests(arguments.data.resolve())
    for chosen in arguments.names or known:
        hold(chosen, replace(known[chosen], kinds=tuple(arguments.kind or known[chosen].kinds)))
