"""A backtest fits to the earlier rows alone, and its scenario repeats its runs."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import exposim
from exposim.analysis.findings import findings
from exposim.cli import app
from exposim.simulation.errors import InputError
from exposim.simulation.experiments import status_quo
from exposim.simulation.metrics.inequality import gini
from exposim.simulation.scenario import Scenario


@pytest.fixture(autouse=True)
def _short_search(monkeypatch):
    monkeypatch.setattr(status_quo, "_MOST_TRIALS", 12)


@pytest.fixture
def log():
    """Fashion moves steadily from the first of 60 items to the last."""
    rng, now = np.random.default_rng(0), np.arange(3000)
    items = (20 + now / 150 + rng.normal(0, 7, 3000)).astype(int).clip(0, 59)
    frame = pd.DataFrame({"user": rng.integers(1500, size=3000), "item": items, "time": 1_600_000_000 + now})
    return frame.drop_duplicates(["user", "item"], ignore_index=True)


def on(log, **tables):
    return Scenario.parse({"world": {"kind": "interactions", "path": log, "dimensions": 2}, **tables})


def test_the_command_beats_naive_where_fashion_moves_and_writes_a_scenario_that_repeats_it(log, tmp_path):
    log.sample(frac=1, random_state=0).to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "a.toml").write_text('world = { kind = "interactions", path = "log.csv", dimensions = 2 }')
    arguments = [
        "backtest",
        str(tmp_path / "a.toml"),
        "--replicates",
        "3",
        "--out",
        str(tmp_path / "a"),
        "--json",
    ]
    figures = json.loads(CliRunner().invoke(app, arguments).stdout)
    split = len(log) * 7 // 10
    earlier = log.item[:split].value_counts()
    later = log.item[split:].value_counts().reindex(earlier.index, fill_value=0)

    def distance(counts):
        return (counts / counts.sum() - later / later.sum()).abs().sum() / 2

    assert (figures["observed"]["gini"], figures["naive"]["gini"]) == pytest.approx(
        (gini(later), gini(earlier))
    )
    assert figures["naive"]["distance"] == pytest.approx(distance(earlier))
    assert figures["simulated"]["distance"] < 0.85 * figures["naive"]["distance"]
    assert figures["clicks_per_run"] == pytest.approx(len(log) - split, rel=0.1)
    assert (tmp_path / "a/backtest.png").stat().st_size

    results = exposim.run(tmp_path / "a/scenario.toml", tmp_path / "run", report=False, workers=1, threads=1)
    clicks = results.producers.groupby(results.producers.producer.astype(int)).clicks.sum()
    assert distance(clicks) == pytest.approx(figures["simulated"]["distance"])
    assert any(f"Gini of clicks is {gini(earlier):.3f} in the log" in str(each) for each in findings(results))


def test_what_was_chosen_later_does_not_move_the_simulation(log):
    changed, later = log.copy(), log.index >= len(log) * 7 // 10
    changed.loc[later, "item"] = np.where(log.index[later] % 2, 25, 999)
    first, second = (exposim.backtest(on(each), replicates=2) for each in (log, changed))
    assert first.figures["observed"] != second.figures["observed"]
    for name in ("fitted", "clicks_per_run"):
        assert first.figures[name] == second.figures[name]
    clicks = [exposim.FeedModel(each.scenario.with_overrides({"sweep": None})) for each in (first, second)]
    for model in clicks:
        model.run_model()
    pd.testing.assert_frame_equal(*(model.tables()["producers"] for model in clicks))


def test_what_the_scenario_states_is_kept(log):
    result = exposim.backtest(
        on(log, policy="deterministic", candidates={"backfill": "popular"}), replicates=1
    )
    assert (result.scenario.policy.kind, result.scenario.candidates.backfill.kind) == (
        "deterministic",
        "popular",
    )
    assert set(result.figures["fitted"]) == {
        "world.half_life",
        "world.quality_from_popularity",
        "traffic.mean",
    }


def test_a_log_that_cannot_be_tested_is_refused(log):
    for scenario, train, problem in [
        (Scenario(), 0.7, "needs a log with times"),
        (on(log.drop(columns="time")), 0.7, "no times that differ"),
        (on(log.assign(item=log.index)), 0.7, "nothing can be compared"),
        (on(log), 70, "between 0 and 1"),
    ]:
        with pytest.raises(InputError, match=problem):
            exposim.backtest(scenario, train=train)


def test_the_written_scenario_finds_its_plug_in_and_the_folder_lies_in_outputs(log, small, tmp_path):
    log.to_csv("log.csv", index=False)
    (tmp_path / "a.toml").write_text(
        'name = "../a/b"\npolicy = "mine.py:Mine"\n'
        'world = { kind = "interactions", path = "log.csv", dimensions = 2 }'
    )
    assert CliRunner().invoke(app, ["backtest", "a.toml", "--replicates", "1"]).exit_code == 0
    written = exposim.load_scenario(tmp_path / "outputs/a-b-backtest/scenario.toml")
    assert written.policy.kind == f"{(tmp_path / 'mine.py').as_posix()}:Mine"
