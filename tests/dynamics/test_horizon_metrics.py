"""Long-horizon metrics against brute force, SciPy and formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import CensoredData, ecdf, spearmanr
from sklearn.metrics.pairwise import cosine_similarity

from exposim.simulation.engine.run import Run
from exposim.simulation.metrics.inequality import Distribution, gini, relative_gini
from tests.dynamics.support import following, lively, outcomes, run_of, steps
from tests.helpers import finish, frames, small

ROUNDS = 60


@pytest.fixture(scope="module")
def history():
    run = Run(lively({"rounds": ROUNDS}), threads=1)
    seen = outcomes(run)
    return steps(run, ROUNDS).state, seen, frames(run)


def between_pairs(vectors):
    return cosine_similarity(vectors)[np.triu_indices(len(vectors), 1)].mean()


def test_totals_cover_the_departed_as_if_all_were_sorted_anew(history):
    *_, tables = history
    producers = tables["producers"]
    assert producers["left"].between(1, 49).sum() > 20
    impressions, candidacies = producers["impressions"].to_numpy(), producers["candidacies"].to_numpy()
    totals = Distribution(impressions)
    expected = {
        "gini": np.abs(impressions[:, None] - impressions).mean() / (2 * impressions.mean()),
        "top1_share": totals.top_share(0.01),
        "max_share": impressions.max() / impressions.sum(),
        "atkinson": totals.atkinson(),
        "coverage": (impressions > 0).mean(),
        "tenure_gini": gini(impressions / (ROUNDS + 1 - producers["entered"])),
        "merit_gini": relative_gini(impressions, producers["merit"].to_numpy()),
        "gini_among_candidates": gini(impressions[candidacies > 0]),
        "candidate_gini": gini(candidacies),
        "never_candidate_share": (candidacies == 0).mean(),
        "follower_gini": gini(producers["followers"][producers["left"] < 0]),
    }
    for table in ("runs", "rounds"):
        assert tables[table].iloc[-1][list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)


def test_equal_exposure_under_turnover_is_no_inequality_among_those_present():
    rules = [
        {"kind": "exit", "threshold": 1e9, "after": 1, "rate": 0.05},
        {"kind": "entry", "rate": 0, "replace": True},
    ]
    world, candidates = following([[0]] * 3, [0] * 50), {"sources": [], "backfill": "random"}
    rounds = frames(steps(run_of(world, candidates=candidates, feedback=rules), 100))["rounds"]
    assert rounds[["round_gini", "present_gini"]].abs().max(axis=None) < 1e-12
    assert rounds["gini"].iloc[-1] > 0.4


def test_the_population_is_counted_by_round_and_group(history):
    _, seen, tables = history
    producers, population = tables["producers"], tables["population"].set_index(["round", "group"])
    assert len(population) == 2 * ROUNDS
    for number in (1, 17, ROUNDS):
        gone, founder = producers["left"].between(0, number), producers["entered"] == 1
        expected = {
            "active": producers.index.isin(seen[number - 1].present),
            "surviving": founder & ~gone,
            "entered": producers["entered"].between(2, number),
            "left": gone,
        }
        expected = pd.DataFrame(expected).groupby(producers["group"]).sum()
        assert population.loc[number].to_dict() == expected.to_dict()
        row = tables["rounds"].iloc[number - 1]
        assert row["active_producers"] == expected["active"].sum()
        assert row["producer_survival"] == expected["surviving"].sum() / 120
    assert tables["groups"]["survival"].tolist() == (expected["surviving"] / [96, 24]).tolist()


def test_the_wait_for_an_audience_is_the_kaplan_meier_curve(history):
    _, seen, tables = history
    newcomers = tables["producers"].query("entered > 1")
    for milestone in ("impression", "follower"):
        first = {}
        for number, outcome in reversed(list(enumerate(seen, 1))):
            reached = outcome.impressions.producers[outcome.followed if milestone == "follower" else ...]
            first |= dict.fromkeys(reached.tolist(), number)
        when = newcomers.index.map(first)
        ages = when.fillna(ROUNDS) + 1 - newcomers["entered"]
        expected = ecdf(CensoredData.right_censored(ages, when.isna())).sf
        curve = tables["survival"].query("milestone == @milestone")
        assert curve["waiting"].to_numpy() == pytest.approx(expected.evaluate(curve["age"]))
        assert curve["at_risk"].iloc[0] == curve[["events", "censored"]].to_numpy().sum() == len(newcomers)
    summary = tables["runs"].iloc[0]
    assert summary["newcomer_audience_share"] == pytest.approx(1 - expected.evaluate(20))
    assert summary["time_to_audience"] == pytest.approx(expected.evaluate(np.arange(20)).sum())


@pytest.mark.parametrize(("rounds", "expected"), [(30, [0, 20]), (10, [np.nan, np.nan])])
def test_newcomers_whom_nothing_reaches_wait_the_longest_once_that_is_known(rounds, expected):
    summary = frames(steps(run_of(following([[0]], [0]), feedback=["entry"]), rounds))["runs"]
    np.testing.assert_equal(summary[["newcomer_audience_share", "time_to_audience"]].to_numpy()[0], expected)


def test_mobility_and_quality_are_rank_correlations(history):
    _, seen, tables = history
    producers, summary = tables["producers"], tables["runs"].iloc[0]
    rows = np.intersect1d(seen[40].present, seen[59].present)
    earlier, later = (
        sum(outcome.exposure[rows] for outcome in seen[first : first + 10]) for first in (40, 50)
    )
    assert tables["rounds"]["rank_mobility"].iloc[-1] == pytest.approx(1 - spearmanr(earlier, later)[0])
    assert tables["rounds"]["rank_mobility"].isna().tolist() == [number < 20 for number in range(1, 61)]
    rates = producers["impressions"] / (ROUNDS + 1 - producers["entered"])
    assert summary["quality_correlation"] == pytest.approx(spearmanr(rates, producers["quality"])[0])


def test_a_rounds_likeness_and_worst_off_match_brute_force():
    run = Run(small(), threads=1)
    seen = outcomes(run)
    row, impressions = steps(run, 1).recorder.latest, pd.DataFrame(vars(seen[0].impressions))
    expected_clicks = impressions.pivot_table("relevance", "consumers", "producers", fill_value=0)
    utility = impressions.groupby("consumers")["relevance"].mean()
    expected = {
        "homogenisation": between_pairs(expected_clicks),
        "taste_similarity": between_pairs(run.state.consumers["taste"]),
        "round_worst_off_utility": utility.nsmallest(30).mean(),
        "round_quality_correlation": spearmanr(seen[0].exposure, run.state.producers["quality"])[0],
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_consumers_who_left_count_among_the_worst_off(history):
    state, seen, tables = history
    entered = state.consumers["entered"][state.consumers["entered"] <= ROUNDS]
    totals = np.zeros(len(entered))
    for outcome in seen:
        utility = pd.Series(outcome.impressions.relevance).groupby(outcome.impressions.consumers).mean()
        totals[utility.index] += utility
    worst = np.sort(totals / (ROUNDS + 1 - entered))[: -(-len(entered) // 10)]
    assert tables["runs"]["worst_off_utility"][0] == pytest.approx(worst.mean(), rel=1e-5)


def test_a_snapshot_is_the_producers_table_of_its_round(history):
    snapshots = history[2]["snapshots"]
    assert snapshots["round"].unique().tolist() == list(range(4, ROUNDS + 1, 4))
    then = frames(finish(lively({"rounds": 8})))["producers"].assign(
        round=8, active=lambda rows: rows["left"] < 0
    )
    pd.testing.assert_frame_equal(
        snapshots.query("round == 8").reset_index(drop=True), then[snapshots.columns]
    )


def test_tables_are_not_there_unasked_and_do_not_change_once_taken():
    run = steps(Run(small(), threads=1), 1)
    tables = run.tables()
    assert not {"snapshots", "survival"} & tables.keys()
    assert (
        sum(tables["producers"]["impressions"].to_pylist())
        < steps(run, 1).state.producers["impressions"].sum()
    )
