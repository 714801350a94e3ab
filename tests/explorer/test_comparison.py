"""The explorer without its page: changes, exports, requests and histories."""

from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import exposim
from exposim.explorer import history, requests
from exposim.explorer.comparison import Comparison
from exposim.explorer.controls import controls_of
from exposim.explorer.opening import Opening
from exposim.explorer.panel import NEEDS_RESET, Panel
from exposim.reference import TABLES
from exposim.simulation.policies.base import Policy
from tests.helpers import assert_same_tables, finish, frames, small


def opened(overrides=None):
    comparison = Comparison(Opening(small(overrides)))
    return comparison, Panel(comparison)


def change(panel, changes):
    for control, text in changes.items():
        panel.change(control, text)
        assert not panel.notes


def control(panel, name):
    group, _, key = name.partition("/")
    return next((each for each in panel.groups[group].controls if each.key == key), None)


def assert_export_repeats(comparison, tmp_path):
    (tmp_path / "export.toml").write_text(comparison.export(), encoding="utf-8")
    results = exposim.run(tmp_path / "export.toml", tmp_path / "out", workers=1, report=False)
    assert len(results.runs) == 2
    for run, world in zip(results.runs["run"], comparison.worlds, strict=True):
        for name in ("rounds", "producers"):
            shown, stored = world.model.tables()[name], results.table(name)
            stored = stored[stored["run"] == run].reset_index(drop=True)[shown.columns]
            pd.testing.assert_frame_equal(
                shown, stored, check_dtype=False, check_categorical=False, rtol=1e-12
            )


@pytest.mark.parametrize(
    ("overrides", "policies"),
    [
        ({}, ["deterministic", "pl_icf"]),
        ({"ab_test": {"treatment": "fairco", "start": 2}}, ["pl_icf", "fairco"]),
        ({"policy": "deterministic"}, ["deterministic", "random"]),
        ({"sweep": {"policy": ["fairco", "random", "pl_icf"], "seed": [1, 2]}}, ["fairco", "random"]),
        ({"interventions": [{"round": 2, "set": {"policy.alpha": 1}}]}, ["pl_icf", "pl_icf"]),
    ],
)
def test_it_opens_on_the_policies_that_the_scenario_compares(overrides, policies):
    assert [start.policy.kind for start in Opening(small(overrides)).starts] == policies


def test_the_export_repeats_both_worlds_through_every_sort_of_change(plug_ins, tmp_path):
    comparison, panel = opened(
        {
            "agents": {"consumer": f"{plug_ins}:Hasty", "parameters": {"depth": 4}},
            "interventions": [{"round": 5, "set": {"attention.slate": 6}}],
            "sweep": {"policy": ["plackett_luce", "pl_icf", f"{plug_ins}:Tilted"]},
        }
    )
    change(panel, {"world/world.consumers": "150", "world/seed": "7", "A/policy.beta": "3"})
    for changes in [
        {"B/policy.beta": "9", "attention/attention.patience": "0.5"},
        {
            "B/policy.beta": "",
            "feedback/feedback:exit": "true",
            "candidates/candidates.sources:two_hop": "false",
        },
        {"A/policy.kind": "Tilted", "A/policy.way": "down", "agents/agents.parameters.depth": "2"},
        {"feedback/feedback.follow.rate": "0.9", "relevance/relevance.kind": "noisy"},
    ]:
        comparison.advance(2)
        change(panel, changes)
    comparison.advance(1)
    assert comparison.worlds[1].model.config.policy.beta is None
    panel.change("world/world.producers", "50")  # neither of these two has taken effect
    panel.change("B/policy.kind", "random")
    assert_export_repeats(comparison, tmp_path)


@pytest.mark.parametrize("name", ["sample-candidates", "sample-interactions", "policy-switch"])
def test_the_export_of_other_worlds_repeats_them(name, tmp_path):
    smaller = {"world.consumers": 100, "world.producers": 60} if name == "policy-switch" else {}
    comparison = Comparison(Opening(exposim.load_scenario(name, smaller)))
    comparison.advance(2)
    change(Panel(comparison), {"B/policy.kind": "rank_promotion"})
    comparison.advance(2)
    assert_export_repeats(comparison, tmp_path)


def test_a_change_that_needs_a_new_world_waits_for_reset_which_keeps_every_change():
    comparison, panel = opened()
    comparison.advance(2)
    panel.change("B/policy.kind", "random")
    panel.change("world/world.producers", "50")
    assert panel.notes == {"world/world.producers": (NEEDS_RESET, False)}
    assert len(comparison.worlds[1].model.state.producers) == 120
    comparison.reset()
    comparison.advance(4)
    expected = finish(small({"policy": "random", "world.producers": 50}))
    assert_same_tables(comparison.worlds[1].model.tables(), frames(expected))


def test_a_plug_in_gets_controls_from_its_fields_but_none_for_text(plug_ins):
    _, panel = opened({"policy": f"{plug_ins}:Tilted"})
    tilt = control(panel, "B/policy.tilt")
    assert (tilt.value, tilt.description) == ("0.25", "How far it <b>leans</b>.")
    assert tilt.slider == pytest.approx((0.01, 1, 0.01))
    assert list(control(panel, "B/policy.way").choices) == ["up", "down"]
    assert control(panel, "B/policy.notes") is None
    assert list(control(panel, "A/policy.kind").choices) == [*sorted(Policy.built_in), "Tilted"]


@pytest.mark.parametrize("table", ["policy", "relevance", "attention", "feedback", "candidates.sources"])
def test_every_built_in_component_has_sliders_that_stay_within_its_bounds(table):
    ends = 0
    for component in TABLES[table].built_in.values():
        for each in controls_of(component(), "", {}):
            if each.slider and "." not in each.key:
                low, high, step = each.slider
                assert low <= float(each.value) <= high and 0 < step <= high - low
                for end in (low, high):
                    declared = component.model_fields[each.key]
                    TypeAdapter(Annotated[declared.annotation, declared]).validate_python(round(end, 12))
                    ends += 1
    assert ends


def test_bad_values_files_and_plug_ins_are_refused_and_the_run_goes_on(plug_ins, tmp_path):
    (trap := tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    comparison, panel = opened()
    for _ in range(2):  # at round 0, and during the run
        for name, text, problem in [
            ("B/policy.beta", "-1", "greater than or equal to 0"),
            ("B/policy.beta", "0,5", "no comma"),
            ("B/policy.beta", "nan", "Give a number"),
            ("B/policy.beta", f"{trap}:X", "Give a number"),
            ("B/policy.beta_per_alpha", "2", "Give alpha"),
            ("attention/attention.slate", "2.5", "integer"),
            ("world/world.consumers", "2000000000", "GB of memory"),
            ("A/policy.kind", f"{trap}:X", "not one of the choices"),
            ("A/policy.kind", f"{plug_ins}:Tilted", "not one of the choices"),
        ]:
            panel.change(name, text)
            assert list(panel.notes) == [name] and problem in panel.notes[name].text
        for name in ("world/world.path", "world/world.kind", "agents/agents.consumer", "A/policy", "x"):
            panel.change(name, f"{trap}:X")
        comparison.advance(2)
    assert not (tmp_path / "ran").exists()
    assert_same_tables(comparison.worlds[1].model.tables(), frames(finish(small())))


def test_a_change_that_one_world_refuses_reaches_neither():
    comparison, _ = opened({"sweep": {"policy": ["pl_icf", "random"]}})
    with pytest.raises(exposim.InputError):
        comparison.intervene((0, 1), {"policy.beta": 2})
    assert [world.model.interventions for world in comparison.worlds] == [[], []]


def test_a_failing_plug_in_stops_the_run_with_its_error(plug_ins):
    comparison, panel = opened({"policy": f"{plug_ins}:Tilted"})
    comparison.advance(1)
    panel.change("B/policy.tilt", "2")
    comparison.advance(3)
    assert (comparison.round, comparison.stopped) == (1, "World B failed in round 2. ValueError: too <steep>")
    assert "rounds = 1\n" in comparison.export()


@pytest.mark.parametrize(
    "overrides", [{}, {"policy": "exposure_price"}, {"traffic": {"mean": 2}, "posts": {"rate": 2}}]
)
def test_requests_are_shown_as_they_were_served_and_watching_changes_no_number(overrides):
    overrides = overrides | {"record.impressions": True}
    comparison, _ = opened(overrides)
    for rounds in (1, 3):
        comparison.advance(rounds)
    model, _, watcher = comparison.worlds[1]
    unwatched = frames(finish(small(overrides)))
    assert_same_tables(model.tables(), unwatched)
    seen = unwatched["impressions"].query("round == 4")
    seen = seen[seen["request"] == seen.groupby("consumer")["request"].transform("min")]
    for consumer, rows in seen.groupby("consumer"):
        examined = sorted(
            (each for each in watcher.request(int(consumer)) if each.examined), key=lambda e: e.slot
        )
        shown = [[each.slot, str(each.producer), each.source, each.clicked] for each in examined]
        assert shown == rows[["slot", "producer", "source", "clicked"]].to_numpy().tolist()
        assert [each.score for each in examined] == pytest.approx(rows["relevance"].tolist())
        if "traffic" not in overrides:
            frequency = model.state.producers["frequency"][[each.producer for each in examined]]
            assert [each.frequency for each in examined] == pytest.approx(frequency)


def test_rounds_that_are_no_longer_wanted_end_with_one_whose_requests_are_kept():
    comparison, _ = opened()
    assert comparison.advance(50, is_wanted=lambda: comparison.round < 2) == comparison.round == 3
    assert len(comparison.worlds[0].watcher.request(5)) == 20


def test_a_large_round_keeps_only_the_chosen_consumers_block(monkeypatch):
    monkeypatch.setattr(requests, "MOST_KEPT", 10)
    monkeypatch.setattr("exposim.simulation.core.candidates.BLOCK_CELLS", 2000)
    comparison, _ = opened()
    comparison.advance(1, consumer=299)
    assert len(comparison.worlds[0].watcher.request(299)) == 20
    assert comparison.worlds[0].watcher.request(0) is None


def test_thinned_histories_stay_bounded_and_true(monkeypatch):
    monkeypatch.setattr(history, "MOST_POINTS", 16)
    comparison, _ = opened({"record.snapshot_every": 1})
    comparison.advance(45)
    model, kept, _ = comparison.worlds[1]
    rounds, ginis, _ = kept.metric("gini")
    assert rounds.tolist() == [1, *range(4, 45, 4), 45]
    assert ginis.tolist() == model.tables()["rounds"].set_index("round")["gini"][rounds].tolist()
    totals = model.tables()["snapshots"].query("producer == '5'").set_index("round")["impressions"]
    rounds, means, _ = kept.producer(5, "impressions")
    assert len(rounds) <= 5
    assert np.cumsum(means * np.diff(rounds, prepend=0)) == pytest.approx(totals[rounds].tolist())


def test_a_negative_whole_number_stays_whole(plug_ins):
    comparison, panel = opened({"agents": {"consumer": f"{plug_ins}:Hasty", "parameters": {"depth": 4}}})
    change(panel, {"agents/agents.parameters.depth": "-1"})
    assert (comparison.advance(1), comparison.stopped) == (1, "")
