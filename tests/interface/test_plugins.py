import sys
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exposim
from exposim.simulation.core.views import Embeddings
from exposim.simulation.engine.run import Run
from tests.helpers import assert_same_tables, finish, frames, small

PLUGINS = """
import numpy as np
from exposim import Attention, Feedback, Policy, SamplingPolicy, Source

class First(Source):
    def propose(self, state, consumers, count):
        return np.array([[0, 1, 2, 1, -1]])

class Highest(Policy):
    sign: int = 1
    def keys(self, block):
        return self.sign * block.producers

class TopOnly(Attention):
    def examine(self, state, slates):
        return np.arange(slates.producers.shape[1]) + np.zeros_like(slates.producers) == 0

class FollowAll(Feedback):
    def apply(self, state, outcome):
        state.follow(outcome.impressions.consumers, outcome.impressions.producers)

class Flat(SamplingPolicy):
    def log_weights(self, block):
        return block.scores[:, 0]

class NotANumber(Policy):
    def keys(self, block):
        return block.scores * np.nan

class Peeking(Policy):
    def keys(self, block):
        return block.column("quality")

class Stranger(Source):
    def propose(self, state, consumers, count):
        return np.full((len(consumers), 2), 10**6)

class Silent(Attention):
    def examine(self, state, slates):
        pass

class Unfinished(Policy):
    pass

class Crashing(Policy):
    def keys(self, block):
        return 1 / 0
"""
SCENARIO = """
rounds = 2
world = { consumers = 30, producers = 10, mean_follows = 0 }
candidates = { sources = [{ kind = "mine.py:First" }], backfill = "none" }
policy = { kind = "mine.py:Highest" }
attention = { kind = "mine.py:TopOnly" }
feedback = [{ kind = "mine.py:FollowAll" }]
"""


@pytest.fixture(autouse=True)
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/mine.py").write_text(PLUGINS)
    (tmp_path / "study/own.toml").write_text(SCENARIO)


@pytest.mark.parametrize(("sign", "winner"), [(1, "2"), (-1, "0")])
def test_a_users_components_are_named_from_the_scenario(command, sign, winner):
    path = list(sys.path)
    assert command("run", "study/own.toml", "--set", f"policy.sign={sign}", "--no-report").code == 0
    producers = pd.read_parquet("outputs/own/producers").set_index("producer")
    assert producers.loc[winner, ["impressions", "impressions_first", "followers"]].tolist() == [60, 60, 30]
    assert producers.impressions.sum() == 60
    assert sys.path == path


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ("policy.kind=mine.py:Flat", "mine.py:Flat: log_weights() returned an array shaped (30,)"),
        ("policy.kind=mine.py:NotANumber", "keys() returned NaN"),
        ("policy.kind=mine.py:Peeking", "holds the truth"),
        ("candidates.sources.0.kind=mine.py:Stranger", "a producer that does not exist"),
        ("attention.kind=mine.py:Silent", "examine() returned NoneType"),
        ("policy.kind=mine.py:Unfinished", "Give it the method keys()"),
        ("policy.kind=mine.py:First", "subclass of exposim.Policy"),
        ("policy.kind=mine.py:Higest", "Did you mean 'Highest'?"),
        ("policy.sing=1", "Did you mean 'sign'?"),
    ],
)
def test_a_faulty_plugin_gets_one_message(command, setting, told):
    code, _, err = command("run", "study/own.toml", "--set", setting, "--quiet")
    assert (code, err.count("\n")) == (2, 1)
    assert told in err


def test_a_plugin_that_cannot_load_is_told_with_its_line(command):
    Path("study/mine.py").write_text("x = 1\nimport no_such_module\n")
    assert "mine.py, line 2" in command("check", "study/own.toml").err


def test_a_plugin_that_crashes_fails_its_run(command):
    code, _, err = command("run", "study/own.toml", "--set", "policy.kind=mine.py:Crashing")
    assert code == 1
    assert "ZeroDivisionError" in err


@pytest.mark.parametrize("kind", ["exposim.simulation.policies.simple:Shuffle", "lottery"])
def test_a_class_is_found_by_module_or_by_entry_point(kind, monkeypatch):
    installed = EntryPoints(
        [EntryPoint("lottery", "exposim.simulation.policies.simple:Shuffle", "exposim.components")]
    )
    monkeypatch.setattr("exposim.simulation.config.component.entry_points", installed.select)
    assert type(exposim.load_scenario("starter", {"policy.kind": kind}).policy).__name__ == "Shuffle"


@pytest.mark.parametrize(
    ("method", "told"),
    [
        ({"setup": lambda self, platform: platform.declare("impressions")}, "the model has that name"),
        ({"setup": lambda self, platform: setattr(self, "_seen", 0)}, "cannot set self._seen"),
        ({"observe": lambda self, platform, wave: platform["clicks"].fill(1)}, "read-only"),
        ({"measure": lambda self, platform, block: {"gini": 0.0}}, "`rounds` has already"),
        ({"keys": lambda self, block: block.stream("a").uniform(block.consumers > 0)}, "np.flatnonzero"),
    ],
)
def test_a_plugin_cannot_spoil_the_counts_by_accident(method, told):
    policy = type(
        "Own", (exposim.Policy,), {"keys": lambda self, block: block.scores, "__module__": __name__, **method}
    )
    with pytest.raises(ValueError, match=told):
        finish(small({"policy": policy()}))


def test_two_classes_of_one_name_are_not_mixed_up():
    def make(sign):
        class Signed(exposim.Policy):
            def keys(self, block):
                return sign * block.scores

        return Signed()

    first, _ = make(1), make(-1)
    with pytest.raises(exposim.InputError, match="a newer class has the same name"):
        small({"policy": first})


def test_a_users_world_is_checked():
    class Lopsided(exposim.WorldBuilder):
        def build(self, draws):
            return exposim.World(consumers=2, producers=3, tastes=np.ones((2, 4)), topics=np.ones((3, 8)))

    with pytest.raises(exposim.InputError, match="`tastes` and `topics` are not shaped"):
        exposim.FeedModel(exposim.Scenario(world=Lopsided()))


def test_scores_that_make_a_built_in_policys_keys_undefined_are_refused():
    class Endless(exposim.Relevance):
        def estimate(self, state, consumers, producers, known):
            return np.where(producers % 7, known, np.inf)

    scenario = small({"relevance": Endless(), "policy": {"kind": "pl_icf", "alpha": 1, "beta": 0}})
    with pytest.raises(exposim.InputError, match=r"pl_icf: keys\(\) returned NaN"):
        finish(scenario)


def test_waves_give_the_same_tables_whether_scored_ahead_or_each_in_turn():
    class Same(exposim.Feedback):
        """Changes nothing, but could."""

    plain, watched = (small({"policy": "fairco", "feedback": rules}) for rules in ([], [Same()]))
    assert_same_tables(frames(finish(plain)), frames(finish(watched)))


def test_weights_of_the_wrong_shape_are_refused():
    class OneRow(exposim.Attention):
        def examine(self, state, slates):
            return slates.filled

        def weights(self, state, consumers, slots):
            return np.ones((1, slots))

    with pytest.raises(exposim.InputError, match=r"weights\(\) returned an array shaped \(1, 10\)"):
        finish(small({"attention": OneRow()}))


def test_a_sample_shows_the_frequency_of_the_latest_pass():
    agrees = []

    class Looking(exposim.Policy):
        def prepare(self, platform, sample):
            agrees.extend(
                np.allclose(each.frequency, platform["frequency"][each.producers]) for each in sample
            )

        def keys(self, block):
            return block.scores

    finish(small({"policy": Looking(), "rounds": 1, "traffic": {"mean": 2, "spread": 0}}))
    assert len(agrees) > 2 and all(agrees)


class OwnVectors(exposim.Relevance):
    """Its vectors are float64 and not contiguous, and say that higher rows are better."""

    missing: int = 0

    def estimate(self, state, consumers, producers, known):
        return known

    def embeddings(self, state):
        rows = np.arange(len(state.producers) - self.missing, dtype=float)
        return Embeddings(np.ones((2, len(state.consumers))).T, np.stack([rows, rows]).T, -rows)


def test_similar_takes_vectors_of_any_layout_and_refuses_too_few():
    similar = {"size": 3, "sources": [{"kind": "similar", "quota": 3}]}
    candidates = Run(small({"relevance": OwnVectors(), "candidates": similar})).open_round().candidates
    assert {tuple(candidates[request]) for request in range(300)} == {(119, 118, 117)}
    with pytest.raises(exposim.InputError, match=r"embeddings\(\) returned an array shaped \(119, 2\)"):
        finish(small({"relevance": OwnVectors(missing=1), "candidates": similar}))
