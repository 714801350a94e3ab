"""Plug-ins, agents and built-in components cannot spoil each other's state by sharing a name."""

from contextlib import suppress
from copy import deepcopy
from typing import ClassVar

import numpy as np
import pytest

import exposim
from exposim import Consumer, FeedModel, InputError, Producer
from exposim.simulation.core.columns import Table
from exposim.simulation.core.scopes import Scope
from exposim.simulation.observers.base import declared_columns, declared_tables
from tests.dynamics.support import lively
from tests.helpers import assert_same_tables, small


def finished(scenario, **options):
    model = FeedModel(scenario, threads=1, **options)
    model.run_model()
    return model


class Burnout(exposim.Feedback):
    def apply(self, state, outcome):
        state.producers["posting"] = True
        state.producers["posting"][outcome.present[outcome.exposure[outcome.present] > 15]] = False


class EvenOnly(exposim.Feedback):
    def prepare(self, state):
        state.producers["posting"] &= np.arange(len(state.producers)) % 2 == 0


def availability(feedback, rounds=4):
    """By round, who could be a candidate, and their impressions."""
    model, available, exposure = FeedModel(small({"feedback": feedback})), [], []
    for _ in range(rounds):
        before = model.state.producers["impressions"].copy()
        available.append(model.engine.open_round().state.available())
        assert model.agents_by_type[Producer].get("posting") == available[-1].tolist()
        model.step()
        exposure.append(model.state.producers["impressions"] - before)
    return np.array(available), np.array(exposure)


@pytest.mark.parametrize("order", [1, -1])
def test_a_producer_is_available_only_if_every_rule_allows_it(order):
    posted, _ = availability(["posting"])
    available, exposure = availability(["posting", Burnout(), EvenOnly()][::order])
    rested = np.vstack([np.ones(120, bool), exposure[:-1] <= 15])
    assert not rested.all()
    assert np.array_equal(available, posted & rested & (np.arange(120) % 2 == 0))


def test_a_rule_reads_what_all_rules_allow():
    class Census(exposim.Feedback):
        def apply(self, state, outcome):
            counts.append(state.consumers["online"].sum())

    counts = []
    model = finished(small({"feedback": [{"kind": "activity", "threshold": 1}, Census()]}))
    assert counts == model.tables()["rounds"].requests.tolist() != [300] * 4


def test_an_agents_veto_outlasts_a_rule_and_a_rules_ends_with_it():
    changes = [{"round": 3, "set": {"feedback": []}}]
    model = FeedModel(small({"feedback": ["posting", EvenOnly()], "interventions": changes}))
    model.agents_by_type[Producer][0].posting = False
    model.run_model()
    assert model.state.producers["posting"].tolist() == [False] + [True] * 119
    assert model.agents_by_type[Producer][0].candidacies == 0


def private_names():
    state = finished(lively({"rounds": 11})).state
    groups = {"consumers": state.consumers, "producers": state.producers, "values": state.values}
    return {group: {name for owner, name in names.entries if owner} for group, names in groups.items()}


def test_plug_ins_and_agents_may_use_every_name_that_built_ins_use():
    names = private_names()
    assert {"popularity", "embedding"} <= names["producers"]
    assert "total_utility" in names["consumers"]

    class Squatter(exposim.Feedback):
        def apply(self, state, outcome):
            for side in ("consumers", "producers"):
                for name in names[side]:
                    getattr(state, side).declare(name)[:] = 7
            state.values.update(dict.fromkeys(names["values"], np.array(7)))
            state.cache.update(dict.fromkeys(["sets", "popular", "departed"]))

    def init(agent, model, row):
        type(agent).__base__.__init__(agent, model, row)
        for name in names[agent.side]:
            setattr(agent, name, 7)

    scenario = lively({"rounds": 11})
    plain = finished(scenario).tables()
    crowded = scenario.with_overrides({"feedback": [*scenario.feedback, Squatter()]})
    tables = finished(crowded).tables()
    assert (tables["producers"][list(names["producers"])] == 7).all(axis=None)
    assert_same_tables(tables | {"producers": tables["producers"][plain["producers"].columns]}, plain)
    classes = {
        "consumer_class": type("Mine", (Consumer,), {"__init__": init}),
        "producer_class": type("Theirs", (Producer,), {"__init__": init}),
    }
    assert_same_tables(finished(scenario, **classes).tables(), plain)


def test_a_policy_sees_its_own_values_alone_and_nothing_of_the_truth():
    class Peek(exposim.Policy):
        def setup(self, platform):
            platform.values["mine"] = np.zeros(1)

        def keys(self, block):
            seen.update(block.platform.values)
            for name in [*names["producers"], "quality", "topic", "merit", "effort"]:
                with suppress(InputError):
                    columns[name] = block.platform[name]
            for name in [*names["values"], "secret"]:
                with pytest.raises(KeyError):
                    block.platform.values[name]
            return block.scores

    class Secretive(exposim.Feedback):
        def setup(self, state):
            state.values["secret"] = state.producers["quality"].copy()

    names, seen, columns = private_names(), set(), {}
    finished(small({"policy": Peek(), "feedback": ["entry", "effort", Secretive()]}))
    assert seen == {"mine"}
    assert "popularity" in columns
    assert not {"quality", "topic", "merit", "effort", "earned_quality"} & columns.keys()
    assert not any(column.flags.writeable for column in columns.values())


class Counter(exposim.Feedback):
    def setup(self, state):
        state.producers.declare("count")

    def apply(self, state, outcome):
        state.producers["count"] += 1
        state.values["rounds"] = np.array(state.round)


class OtherCounter(Counter):
    pass


class OtherValues(exposim.Feedback):
    def apply(self, state, outcome):
        state.values["rounds"] = np.array(0)


@pytest.mark.parametrize("other", [OtherCounter, OtherValues])
def test_two_plug_ins_cannot_keep_the_same_name(other):
    with pytest.raises(InputError, match=f"'{other.__name__}' cannot keep .* the feedback 'Counter' has"):
        finished(small({"feedback": [Counter(), other()]}))


def test_a_plug_ins_state_reaches_the_modeller_a_policy_and_its_successor():
    class Reader(exposim.Policy):
        def keys(self, block):
            assert (block.column("count") == block.platform.round - 1).all()
            return block.scores

    changes = [{"round": 3, "set": {"feedback": [OtherCounter()]}}]
    model = finished(small({"policy": Reader(), "feedback": [Counter()], "interventions": changes}))
    assert set(model.agents_by_type[Producer].get("count")) == {4}
    assert model.state.values["rounds"] == 4


@pytest.mark.parametrize("name", ["impressions", "merit", "entered", "frequency", "first_follower"])
def test_an_agent_cannot_take_a_total_for_its_own_attribute(name):
    with pytest.raises(InputError, match=f"cannot change '{name}'"):
        setattr(FeedModel(small()).agents_by_type[Producer][0], name, 0)


class Spy:
    """Notes the arrays that a method is given and could write to."""

    writable: ClassVar[set] = set()

    def look(self, method, *given):
        for each in given:
            if isinstance(each, exposim.State):
                found = {name: table[name] for table in (each.consumers, each.producers) for name in table}
                found |= {"lists": each.world.producer_follows.values, **each.values}
            else:
                found = vars(each) if hasattr(each, "__dict__") else {"array": each}
            names = [name for name, array in found.items() if isinstance(array, np.ndarray)]
            assert names
            self.writable.update(f"{method} {name}" for name in names if found[name].flags.writeable)


def test_what_a_plug_in_should_only_read_is_read_only():
    class Eyes(Spy, exposim.Attention):
        def reach(self, state, consumers):
            self.look("reach", state, consumers)
            return super().reach(state, consumers)

        def examine(self, state, slates):
            self.look("examine", state, slates)
            return slates.filled

        def weights(self, state, consumers, slots):
            self.look("weights", state, consumers)

    class Guess(Spy, exposim.Relevance):
        def estimate(self, state, consumers, producers, known):
            self.look("estimate", state, consumers, producers, known)
            return known + 0

    class Offer(Spy, exposim.Source):
        def propose(self, state, consumers, count):
            self.look("propose", state, consumers, state.retrieval.available)
            return np.arange(30)[None]

    class Order(Spy, exposim.Policy):
        def keys(self, block):
            self.look("keys", block, block.platform["frequency"], block.platform["group"])
            return block.scores

        def observe(self, platform, wave):
            self.look("observe", wave, platform["active"], platform["posting"], platform["frequency"])

    class Rule(Spy, exposim.Feedback):
        def adjust(self, state, consumers, producers, relevance):
            self.look("adjust", state, consumers, producers, relevance)
            return relevance

        def apply(self, state, outcome):
            self.look("apply", state, outcome, outcome.impressions, outcome.candidates, *outcome.visits)

    stages = {"attention": Eyes(), "relevance": Guess(), "policy": Order(), "feedback": [Rule()]}
    finished(small(stages | {"candidates.sources": [Offer()]}))
    assert Spy.writable == {f"apply {name}" for name in ("taste", "topic", "quality", "group")}


def test_a_method_that_only_reads_cannot_change_the_world():
    class Matchmaker(exposim.Attention):
        def examine(self, state, slates):
            state.follow(slates.consumers, slates.producers[:, 0])

    with pytest.raises(InputError, match="the attention 'Matchmaker' cannot add follows"):
        finished(small({"attention": Matchmaker()}))


def test_observers_declare_every_table_and_column():
    tables = finished(
        lively(
            {
                "rounds": 4,
                "limit": {"points": 2},
                "policy": "deterministic",
                "ab_test": {"treatment": "deterministic", "start": 2},
                "record": {"impressions": True, "consumers": True},
            }
        )
    ).tables()
    assert tables.keys() == declared_tables().keys()
    measured = {name for table in ("runs", "rounds") for name in tables[table].select_dtypes("number")}
    by_source = {
        f"{count}_{name}" for count in ("candidacies", "impressions") for name in tables["sources"].source
    }
    facts = {"round", "rounds_run", "consumers", "producers"}
    assert measured - by_source - facts - {
        "exposure_share_majority",
        "exposure_share_minority",
    } == declared_columns().keys() - {"icf_share"}


def test_a_column_that_was_fetched_before_is_the_tables_own_after_any_change():
    table = Table(2).within(Scope("a rule"))
    other = table.within(Scope("another rule"))
    table.declare("x", 1, guarded=True)
    assert not other["x"].flags.writeable
    copied = deepcopy(table)
    copied["x"][0] = 5
    copied.grow(10)
    assert (copied["x"][0], table["x"][0]) == (5, 1)
    table.grow(10)
    table.declare("x", 3, reset=True, guarded=True)
    assert other["x"].tolist() == [3] * 12
    table.release()
    other["x"][0] = 4
    other.drop("x")
    with pytest.raises(InputError, match="No column 'x'"):
        table["x"]
