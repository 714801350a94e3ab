"""However a key is spelled, what runs is what was asked for, and what is labelled is what ran."""

import pytest

from exposim import Scenario, load_scenario
from exposim.simulation.experiments.planning.plan import plan
from exposim.simulation.policies.pl_icf import PlIcf


def scenarios(scenario):
    return [setting.scenario for setting in plan(scenario).settings]


def test_a_bare_kind_keeps_the_scenarios_keys():
    swept = Scenario(attention={"slate": 3}, sweep={"attention": ["cascade", "top_k"]})
    assert [(each.attention.kind, each.attention.slate) for each in scenarios(swept)] == [
        ("cascade", 3),
        ("top_k", 3),
    ]


def test_an_unquoted_kind_in_an_intervention_keeps_them_too():
    scenario = Scenario(
        attention={"slate": 3}, interventions=[{"round": 2, "set": {"attention": {"kind": "top_k"}}}]
    )
    assert (scenario.phases[2].attention.kind, scenario.phases[2].attention.slate) == ("top_k", 3)


def test_an_override_replaces_a_swept_key_under_another_spelling():
    swept = Scenario(sweep={"policy.kind": ["deterministic", "pl_icf"]})
    changed = swept.with_overrides({"sweep.policy": ["random", "fairco"]})
    assert [each.policy.kind for each in scenarios(changed)] == ["random", "fairco"]


def test_a_swept_table_is_labelled_as_it_ran():
    tables = [{"size": 40, "backfill": "none"}, {"size": 40, "backfill": "random"}]
    for setting in plan(
        Scenario(sweep={"candidates": tables}).with_overrides({"candidates.size": 50})
    ).settings:
        assert setting.scenario.candidates.size == 50
        assert "40" not in str(setting.cells)


@pytest.mark.parametrize("source", ["followed", "co_follow"])
def test_setting_one_source_keeps_the_worlds_default_sources(source):
    plain = Scenario(world=load_scenario("sample-interactions").world)
    changed = plain.with_overrides({f"candidates.sources.{source}.quota": 7})
    expected = {each.kind: each.quota for each in plain.generator.sources} | {source: 7}
    assert {each.kind: each.quota for each in changed.generator.sources} == expected


def test_an_unquoted_source_in_an_intervention_keeps_them_too():
    world = load_scenario("sample-interactions").world
    change = {"round": 2, "set": {"candidates": {"sources": {"0": {"quota": 7}}}}}
    scenario = Scenario(world=world, interventions=[change])
    before, after = scenario.generator.sources, scenario.phases[2].generator.sources
    assert [each.kind for each in after] == [each.kind for each in before]
    assert after[0].quota == 7


def test_a_component_in_an_intervention_replaces_the_old_one_even_with_no_keys():
    added = Scenario(policy={"alpha": 0.3}).with_intervention(2, {"policy": PlIcf()})
    given = Scenario(policy={"alpha": 0.3}, interventions=[{"round": 2, "set": {"policy": PlIcf()}}])
    for scenario in (added, given, added.with_overrides({"seed": 2})):
        assert scenario.phases[2].policy.dump() == PlIcf().dump()


def test_a_sweep_replaces_a_key_of_an_intervention_under_another_spelling():
    swept = Scenario(
        interventions=[{"round": 2, "set": {"policy.kind": "deterministic"}}],
        sweep={"interventions.0.set.policy": ["random", "fairco"]},
    )
    assert [each.phases[2].policy.kind for each in scenarios(swept)] == ["random", "fairco"]


def test_an_override_fixes_a_swept_table_of_free_keys():
    swept = Scenario(sweep={"world.groups": [{"a": 1, "b": 1}, {"a": 1, "b": 3}]})
    fixed = swept.with_overrides({"world.groups": {"x": 1, "y": 2}})
    assert [each.world.groups for each in scenarios(fixed)] == [{"x": 1, "y": 2}]


def test_a_table_of_free_keys_fixes_those_of_its_keys_that_are_swept():
    swept = Scenario(sweep={"world.groups.minority": [0.1, 0.3]})
    fixed = swept.with_overrides({"world.groups": {"majority": 1, "minority": 2}})
    assert [each.world.groups for each in scenarios(fixed)] == [{"majority": 1, "minority": 2}]


def test_a_row_of_a_sweep_replaces_a_table_of_free_keys_unless_it_names_one_of_them():
    rows = [{"world.groups": {"a": 1, "b": 3}}, {"world": {"groups": {"minority": 0.5}}}]
    groups = [each.world.groups for each in scenarios(Scenario(sweep={"table": rows}))]
    assert groups == [{"a": 1, "b": 3}, {"majority": 0.8, "minority": 0.5}]


def test_a_sweep_does_not_turn_on_what_an_override_turned_off():
    swept = Scenario(sweep={"posts.rate": [1, 2]}).with_overrides({"posts": None})
    assert [each.posts for each in scenarios(swept)] == [None]
