"""The audit of a log of impressions."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import exposim
from exposim.cli import app
from exposim.simulation.errors import InputError
from tests.helpers import small


def pairwise_gini(counts):
    counts = np.asarray(counts, float)
    return np.abs(counts[:, None] - counts).sum() / (2 * len(counts) * counts.sum())


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    items = (250 * rng.random(2000) ** 3).astype(int)
    when = pd.Timestamp("2024-01-20") + pd.to_timedelta(rng.integers(70 * 86400, size=2000), "s")
    columns = {"user_id": rng.integers(40, size=2000), "item_id": items, "timestamp": when}
    return pd.DataFrame(columns | {"rank": rng.integers(1, 4, 2000), "clicked": rng.random(2000) < 0.1})


def test_every_part_agrees_with_a_count_by_pandas(log):
    catalogue = pd.DataFrame({"item": range(300), "category": ["new", "old", "old"] * 100})
    audit = exposim.audit(log, producers=catalogue)
    assert (audit.period, audit.summary["consumers"], audit.summary["producers"]) == ("week", 40, 300)
    weeks = log.timestamp.dt.to_period("W").dt.start_time.dt.strftime("%Y-%m-%d")
    groups = catalogue.category[log.item_id].to_numpy()
    for table, parts in (
        (audit.periods, weeks),
        (audit.positions, log["rank"].astype(str)),
        (audit.groups, groups),
    ):
        assert len(table) == len(set(parts))
        for row, (name, part) in zip(table.itertuples(index=False), log.groupby(parts), strict=True):
            among = catalogue.item[catalogue.category == name] if table is audit.groups else catalogue.item
            counts = part.item_id.value_counts().reindex(among, fill_value=0)
            top = counts.nlargest(len(among) // 100).sum() / len(part)
            expected = len(part), part.clicked.mean(), pairwise_gini(counts), top, (counts > 0).mean()
            assert row[0] == name
            assert (row.impressions, row.click_rate, row.gini, row.top1_share, row.coverage) == pytest.approx(
                expected
            )


def test_luck_is_what_equal_chances_give():
    audit = exposim.audit(pd.DataFrame({"item": np.random.default_rng(0).integers(2000, size=40_000)}))
    assert audit.summary["gini"] == pytest.approx(audit.summary["gini_noise_floor"], abs=0.005)


def test_files_as_people_save_them_give_one_result(log, tmp_path):
    clean = exposim.audit(log).as_json()
    saved = log.assign(
        timestamp=log.timestamp.dt.strftime("%d.%m.%Y %H:%M:%S"), clicked=np.where(log.clicked, "Yes", "")
    )
    (path := tmp_path / "log.csv").write_text(
        "Export of the feed\n\n" + saved.rename(columns=str.upper).to_csv(sep=";")
    )
    assert exposim.audit(path).as_json() | {"notes": None} == clean | {"notes": None}
    totals = log.groupby("item_id").clicked.agg(impressions="size", clicks="sum").reset_index()
    assert exposim.audit(totals).summary == exposim.audit(log).summary | {"consumers": None}
    for text in (
        log[["item_id"]].to_csv(index=False),
        log[["user_id", "item_id"]].to_csv(index=False, header=False),
    ):
        path.write_text(text)
        figures = exposim.audit(path).as_json()
        assert (figures["gini"], figures["click_rate"], figures["periods"]) == (clean["gini"], None, [])


def test_a_runs_own_impressions_audit_to_its_metrics(tmp_path):
    keys = {"record.impressions": True, "sweep.replicates": 2, "world.producers": 900, "posts.rate": 1}
    results = exposim.run(small(keys), tmp_path, report=False, workers=1, threads=1)
    assert results.runs.coverage.max() < 1
    names = [
        "impressions",
        "producers",
        "clicks",
        "gini",
        "top1_share",
        "atkinson",
        "click_gini",
        "gini_noise_floor",
    ]
    second = results.runs.run[1]
    for place, audit in [
        (0, exposim.audit(tmp_path)),
        (0, exposim.audit(tmp_path / "impressions/impressions.parquet")),
        (1, exposim.audit(tmp_path / "impressions", run=second)),
        (1, exposim.audit(results.impressions, producers=results.producers, run=second)),
    ]:
        assert [audit.summary[name] for name in names] == pytest.approx(
            results.runs.loc[place, names].tolist()
        )
        rounds = results.rounds[results.rounds.run == results.runs.run[place]]
        assert audit.periods.gini.tolist() == pytest.approx(rounds.round_gini.tolist())
        assert "one of 2" in audit.notes["run"]
    with pytest.raises(InputError, match="holds the results of a run"):
        exposim.audit(tmp_path, tmp_path)


def test_the_command_prints_json_and_writes_a_report_in_which_text_stays_text(log, tmp_path):
    log.rename(columns={"item_id": "shown"}).assign(group=np.where(log.item_id % 2, "<b>$x_$", "b")).to_csv(
        tmp_path / "log.csv"
    )
    (out := tmp_path / "out").mkdir()
    (out / "report.html").write_text("mine")
    arguments = [
        "audit",
        str(tmp_path / "log.csv"),
        "--column",
        "producer=shown",
        "--out",
        str(out),
        "--json",
    ]
    figures = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert figures["gini"] == pytest.approx(pairwise_gini(log.item_id.value_counts()))
    page = (out / figures["report"]).read_text(encoding="utf-8")
    assert (out / "report.html").read_text() == "mine"
    assert page.count("<figure") == 4
    assert "&lt;b&gt;$x_$" in page
    assert "<b>" not in page


def test_what_would_give_a_wrong_figure_is_refused(log):
    for given, options, problem in [
        (log.drop(columns="item_id"), {}, "recognised as the producer"),
        (log, {"producers": pd.DataFrame({"item": range(1, 300)})}, "lacks 1 of the log's producers"),
        (log.assign(timestamp="01/02/2024"), {}, "ambiguous"),
        (log.assign(weight=0.5), {}, "no count of impressions"),
        (log, {"period": "fortnight"}, "Give one of"),
        (log.drop(columns="timestamp"), {"period": "day"}, "no times"),
    ]:
        with pytest.raises(InputError, match=problem):
            exposim.audit(given, **options)


def test_the_open_bandit_sample(real_data):
    summary = exposim.audit(real_data / "open-bandit/men.csv.gz").summary
    assert [summary[name] for name in ("impressions", "producers", "clicks")] == [10_000, 34, 69]
    assert summary["gini"] == pytest.approx(0.6514, abs=5e-5)


def test_a_fractional_period_starts_where_its_name_says():
    log = pd.DataFrame({"item": list("abababab"), "time": np.arange(8) / 10})
    periods = exposim.audit(log, period=0.1).periods
    assert periods.period.astype(float).tolist() == log.time.tolist()
    assert periods.impressions.tolist() == [1] * 8
