"""The limit against the exact linear program, and the Gini's prices against their definition."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression, linprog

from exposim.simulation.metrics import limit as limit_module
from exposim.simulation.metrics.gini_prices import gini_prices
from exposim.simulation.metrics.limit import find_limit

PRODUCERS = 9


def small_case(seed):
    """Ragged lists, one empty, with a producer who is in none; the seed picks the kind of weights."""
    rng = np.random.default_rng(seed)
    popularity = rng.dirichlet(np.ones(PRODUCERS - 1))
    lengths = [0, *rng.integers(1, 7, 7)]
    lists = [rng.choice(PRODUCERS - 1, length, replace=False, p=popularity) for length in lengths]
    producers = np.concatenate(lists).astype(np.int32)
    relevance = rng.normal(size=len(producers))
    weights = [0.7 ** np.arange(3), np.ones(2), rng.random((len(lists), 3))][seed % 3]
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return offsets, producers, relevance.round(0 if seed % 2 else 9), weights, PRODUCERS


def exact(case, most_gini=None):
    """The best utility within a Gini, or else the least Gini, over each candidate's chance of each slot."""
    offsets, producers, relevance, weights, count = case
    weights = np.broadcast_to(weights, (len(offsets) - 1, weights.shape[-1]))
    cells = [
        (row, entry, slot)
        for row in range(len(offsets) - 1)
        for entry in range(offsets[row], offsets[row + 1])
        for slot in range(min(weights.shape[1], offsets[row + 1] - offsets[row]))
    ]
    rows, entries, slots = np.array(cells).T
    places = np.unique(rows * 100 + slots)
    fills_slot = rows * 100 + slots == places[:, None]
    shown_once = entries == np.arange(len(producers))[:, None]
    share = weights[rows, slots] / weights[places // 100, places % 100].sum()
    exposure = (producers[entries] == np.arange(count)[:, None]) * share
    first, second = np.triu_indices(count, 1)
    difference, pairs = exposure[first] - exposure[second], np.eye(len(first))
    gini = np.concatenate([np.zeros(len(cells)), np.ones(len(first)) / count])
    utility = np.concatenate([share * relevance[entries], np.zeros(len(first))])
    upper = np.block(
        [[difference, -pairs], [-difference, -pairs], [shown_once, np.zeros((len(producers), len(first)))]]
    )
    solution = linprog(
        gini if most_gini is None else -utility,
        A_ub=np.vstack([upper, gini]),
        b_ub=[*np.zeros(2 * len(first)), *np.ones(len(producers)), 1 if most_gini is None else most_gini],
        A_eq=np.hstack([fills_slot, np.zeros((len(places), len(first)))]),
        b_eq=np.ones(len(places)),
    )
    assert solution.success
    return abs(solution.fun) if most_gini is None else -solution.fun


@pytest.mark.parametrize("seed", range(6))
def test_the_frontier_is_that_of_the_linear_program(seed):
    case = small_case(seed)
    limit = find_limit(*case, points=40, tolerance=1e-6)
    assert limit.floor == pytest.approx(exact(case), abs=1e-4)
    assert limit.points[0].utility == pytest.approx(exact(case, 1.0))
    for point in limit.points[:-1]:
        assert point.utility == pytest.approx(exact(case, point.gini + 1e-9), abs=1e-3)
    for gini in np.linspace(limit.floor + 0.005, limit.points[0].gini, 4):
        best = exact(case, gini)
        assert best - 1e-7 <= limit.utility_bound(gini) <= best + 1e-3
        assert limit.gini_bound(best) <= gini + 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_hold_when_the_solver_stops_early(seed, monkeypatch):
    monkeypatch.setattr(limit_module, "MOST_PASSES", 1)
    case = small_case(seed)
    limit, floor = find_limit(*case, points=6), exact(case)
    assert max(point.gap for point in limit.points) > 1e-3
    assert limit.floor <= floor + 1e-9 <= limit.points[-1].gini + 2e-9
    for gini in np.linspace(floor + 1e-6, 0.9, 4):
        assert limit.utility_bound(gini) >= exact(case, gini) - 1e-7


def test_no_utility_is_promised_below_the_floor():
    limit = find_limit(*small_case(0))
    assert np.isnan(limit.utility_bound(limit.floor - 0.01))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, -1e6)])
def test_the_frontier_follows_the_scale_of_the_scores(scale, shift):
    offsets, producers, relevance, weights, count = small_case(0)
    plain = find_limit(offsets, producers, relevance, weights, count)
    moved = find_limit(offsets, producers, scale * relevance + shift, weights, count)
    gini = (plain.floor + plain.points[0].gini) / 2
    assert (moved.utility_bound(gini) - shift) / scale == pytest.approx(plain.utility_bound(gini), abs=2e-3)


def test_levels_far_apart_pay_the_slope_of_the_gini():
    assert gini_prices(np.array([30.0, 0, 10, 20])) == pytest.approx([0.75, -0.75, -0.25, 0.25])


def test_levels_close_together_pay_their_differences():
    assert gini_prices(np.array([5.1, 5.0, 5.0, 4.9])) == pytest.approx([0.1, 0, 0, -0.1])


def test_a_weight_counts_as_so_many_equal_levels():
    levels, copies = np.array([0.3, 2.0, 0.5, 0.0]), np.array([3, 1, 2, 4])
    repeated = gini_prices(np.repeat(levels, copies))
    assert np.repeat(gini_prices(levels, copies.astype(float)), copies) == pytest.approx(repeated)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_prices_are_what_an_isotonic_regression_leaves_of_the_levels(scale):
    rng = np.random.default_rng(0)
    levels, weights = np.sort(scale * rng.exponential(size=200).round(1)), rng.uniform(0.1, 3, 200)
    shares, shuffled = weights / weights.sum(), rng.permutation(200)
    expected = levels - isotonic_regression(levels - (2 * shares.cumsum() - shares - 1), weights=shares).x
    assert gini_prices(levels[shuffled], weights[shuffled]) == pytest.approx(expected[shuffled], abs=1e-12)
