"""Posts, traffic and exclusions, checked from the table of impressions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit

import exposim
from exposim import Consumer, FeedModel, InputError, Policy, Scenario
from exposim.simulation.core import candidates
from exposim.simulation.core.draws import Draws
from exposim.simulation.engine.run import Run
from tests.dynamics.support import EVERY_RULE, outcomes, steps
from tests.helpers import assert_same_tables, finish, frames, small

RECORDED = {"record": {"impressions": True, "consumers": True}}
POSTS = {"posts": {"rate": 1.0, "lifetime": 3, "per_producer": 2}}
TRAFFIC = {"traffic": {"mean": 1.5, "spread": 0.8}}
EXCLUDING = {"candidates.exclude": ["followed", "clicked"]}
PARTS = {"posts": POSTS, "traffic": TRAFFIC, "exclusions": EXCLUDING, "all": POSTS | TRAFFIC | EXCLUDING}


def feed(*changes):
    return small({key: value for part in (RECORDED, *changes) for key, value in part.items()})


def assert_adds_up(tables):
    seen, producers, rounds = tables["impressions"], tables["producers"], tables["rounds"].set_index("round")
    for table, key in (
        (producers, "producer"),
        (tables["consumers"], "consumer"),
        (rounds.reset_index(), "round"),
    ):
        counts = seen.groupby(key).clicked.agg(["size", "sum"]).reindex(table[key], fill_value=0)
        assert counts.to_numpy().tolist() == table[["impressions", "clicks"]].to_numpy().tolist()
    np.testing.assert_allclose(seen.groupby("round").relevance.mean(), rounds.utility)
    assert (
        seen.groupby("source").size().to_dict()
        == tables["sources"].query("impressions > 0").set_index("source").impressions.to_dict()
    )
    assert not seen.duplicated(["round", "request", "slot"]).any()
    assert (seen.groupby(["round", "request"]).consumer.nunique() == 1).all()
    assert tables["consumers"].requests.sum() == rounds.requests.sum()


@pytest.mark.parametrize("kind", sorted(Policy.built_in))
def test_under_every_policy_nothing_is_shown_back(kind):
    tables = frames(
        finish(feed(POSTS, TRAFFIC, {"candidates.exclude": ["clicked"], "policy": kind, "rounds": 5}))
    )
    assert_adds_up(tables)
    seen = tables["impressions"]
    assert not seen.duplicated(["consumer", "item"]).any()
    by_item = seen.groupby("item")
    assert (by_item.producer.nunique() == 1).all()
    assert (by_item["round"].max() - by_item["round"].min()).max() == 2
    assert seen.groupby(["round", "request", "producer"]).size().max() == 2
    seen["when"] = seen["round"] * 10**6 + seen.request
    first_click = seen[seen.clicked].groupby(["consumer", "producer"]).when.min().rename("first")
    assert (seen.join(first_click, on=["consumer", "producer"]).eval("when > first")).sum() == 0


class Stepped(Consumer):
    def step(self):
        self.browse(self.slate())


@pytest.mark.parametrize("part", PARTS)
def test_threads_blocks_agents_and_checkpoints_change_nothing(part, tmp_path, monkeypatch):
    changes = {
        "feedback": EVERY_RULE[:7] + EVERY_RULE[8:],
        "relevance": {"kind": "learned", "every": 2, "by_source": True},
    }
    scenario = feed(
        PARTS[part],
        changes,
        {"policy": {"kind": "exposure_price", "waves": 3}, "candidates.backfill": "sampled"},
    )
    expected = frames(finish(scenario))
    assert_adds_up(expected)
    stepped = FeedModel(scenario, consumer_class=Stepped)
    stepped.run_model()
    assert_same_tables(stepped.tables(), expected)
    steps(Run(scenario), 2).save(tmp_path)
    resumed = Run(scenario)
    resumed.restore(tmp_path)
    assert_same_tables(frames(steps(resumed, 2)), expected)
    monkeypatch.setattr(candidates, "BLOCK_CELLS", 1000)
    assert frames(finish(scenario, threads=2))["impressions"].equals(expected["impressions"])


@pytest.mark.parametrize("backfill", ["popular", "random", "rotating", "sampled"])
def test_sets_fill_up_for_as_long_as_anyone_is_left_to_show(backfill):
    changes = {
        "candidates.exclude": ["seen", "followed"],
        "candidates.backfill": backfill,
        "attention": "top_k",
    }
    run = Run(feed(changes, {"rounds": 13, "feedback": [], "world.consumers": 40}), threads=1)
    followed = [set(run.state.follows[row].tolist()) for row in range(40)]
    shown = [set() for _ in range(40)]
    while not run.ended:
        sets = run.open_round().candidates
        for row in range(40):
            members = set(sets[row].tolist())
            assert not members & (followed[row] | shown[row])
            assert len(members) == len(sets[row]) == min(20, 120 - len(followed[row]) - len(shown[row]))
        seen = outcomes(run)
        run.step()
        for row, producer in zip(seen[0].impressions.consumers, seen[0].impressions.producers, strict=True):
            shown[row].add(producer)
    assert all(len(shown[row] | followed[row]) == 120 for row in range(40))


def test_a_set_holds_each_producers_newest_unseen_posts_and_w_counts_sets():
    changes = {"candidates": {"size": 1000, "sources": []}, "policy.frequency": "round", "feedback": []}
    run = Run(feed(POSTS, changes, {"world.consumers": 30}), threads=1)
    history = outcomes(run)
    sets = steps(run, 3).open_round().candidates
    live, holding = run.state.posts, np.zeros(120)
    for row in range(30):
        seen = {
            post
            for each in history
            for post in each.impressions.items[each.impressions.consumers == row].tolist()
        }
        unseen = [
            [post for post in (live.first + live.by_producer[v]).tolist() if post not in seen]
            for v in range(120)
        ]
        expected = {post for posts in unseen for post in sorted(posts)[-2:]}
        assert set(sets.items[sets.starts[row] :][: sets.lengths[row]].tolist()) == expected
        holding += [bool(posts) for posts in unseen]
    np.testing.assert_array_equal(run.state.producers["frequency"], holding)


def test_posts_come_at_uneven_rates_and_lose_appeal_with_age():
    world = {"consumers": 200, "producers": 3000, "sharpness": 0, "quality_spread": 0, "offset": 0}
    posts = {"rate": 2, "spread": 0.5, "lifetime": 4, "appeal_spread": 0.3, "decay": 0.25}
    run = Run(exposim.Scenario(world=world, posts=posts, candidates={"sources": [], "backfill": "random"}))
    served, live, rates = run.open_round(), run.state.posts, run.state.producers["post_rate"]
    assert stats.kstest(np.log(rates), stats.norm(np.log(2) - 0.125, 0.5).cdf).pvalue > 0.001
    assert np.var((live.by_producer.lengths - 4 * rates) / np.sqrt(4 * rates)) == pytest.approx(1, abs=0.1)
    block, truth = served.score(np.arange(200))
    by_age = pd.Series(logit(truth).ravel()).groupby(live.ages_of(block.items).ravel())
    np.testing.assert_allclose(by_age.mean(), -0.25 * np.arange(4), atol=0.06)
    np.testing.assert_allclose(by_age.std(), 0.3, atol=0.05)


def test_a_silent_producer_adds_no_posts_and_their_last_ones_expire():
    model = FeedModel(feed(POSTS, {"rounds": 6, "posts.rate": 5, "posts.spread": 0}))
    model.step()
    for producer in list(model.agents_by_type[exposim.Producer])[:60]:
        producer.posting = False
    model.run_model()
    seen = model.tables()["impressions"]
    assert seen[seen.producer.astype(int) < 60]["round"].max() == 3


def test_the_learned_model_finds_what_age_and_source_do():
    class Spoiler(exposim.Feedback):
        """Consumers dislike anyone whom they do not follow."""

        def adjust(self, state, consumers, producers, relevance):
            follows = state.follows.find(np.repeat(consumers, producers.shape[1]), producers.ravel()) >= 0
            return relevance * np.where(follows.reshape(producers.shape), 1, 0.2)

    changes = {
        "world.sharpness": 0,
        "world.offset": 1,
        "rounds": 12,
        "policy": "random",
        "feedback": [Spoiler()],
    }
    sets = {"candidates": {"size": 20, "sources": ["followed"], "backfill": "random"}, "posts.decay": 0.8}
    served = finish(
        feed(POSTS, changes, sets, {"relevance": {"kind": "learned", "by_source": True, "every": 3}})
    ).open_round()
    block, truth = served.score(np.arange(300))
    cells = {"age": served.state.posts.ages_of(block.items), "score": block.scores, "truth": truth}
    cells["backfill"] = np.arange(20) >= served.candidates.source_ends[:, :1]
    means = (
        pd.DataFrame({name: cell.ravel() for name, cell in cells.items()}).groupby(["backfill", "age"]).mean()
    )
    np.testing.assert_allclose(means.score, means.truth, atol=0.07)
    assert means.truth.max() > 5 * means.truth.min()


@pytest.mark.parametrize("mean", [0.02, 1, 30, 900, 40_000])
def test_poisson_draws_are_the_laws_quantiles(mean):
    stream, rows = Draws(1).stream("x"), np.arange(5000)
    expected = stats.poisson.ppf((stream.bits(rows) + 0.5) / 2**32, mean)
    assert np.mean(stream.poisson(rows, np.full(5000, float(mean))) == expected) > 0.999


@pytest.mark.parametrize("steady", [False, True])
def test_requests_follow_their_law(steady):
    run = finish(
        feed({"traffic": {"mean": 2, "spread": 0.6, "steady": steady}, "world.consumers": 2000, "rounds": 3})
    )
    rates, requests = run.state.consumers["request_rate"], frames(run)["consumers"].requests
    assert stats.kstest(np.log(rates), stats.norm(np.log(2) - 0.18, 0.6).cdf).pvalue > 0.001
    variance = 3 * (rates % 1 * (1 - rates % 1) if steady else rates)
    assert abs((requests - 3 * rates).sum()) < 4 * np.sqrt(variance.sum())
    assert np.square(requests - 3 * rates).sum() == pytest.approx(variance.sum(), rel=0.12)


def test_one_steady_request_each_is_a_run_without_traffic():
    assert_same_tables(
        frames(finish(feed({"traffic": {"spread": 0, "steady": True}}))), frames(finish(feed()))
    )


@pytest.mark.parametrize("frequency", ["round", "ema"])
def test_w_counts_every_request_of_the_round_once(frequency):
    run = Run(feed(TRAFFIC, {"policy.frequency": frequency}), threads=1)
    history = outcomes(run)
    steps(run, 3)
    counts = pd.DataFrame(
        [each.candidates.counts.sum(axis=0) / len(each.candidates) for each in history]
    ) * len(history[0].candidates)
    expected = counts if frequency == "round" else counts.ewm(halflife=5).mean()
    np.testing.assert_allclose(run.state.producers["frequency"], expected.iloc[-1])
    last = history[-1].candidates
    members = np.concatenate([last[request] for request in range(len(last))])
    np.testing.assert_array_equal(np.bincount(members, minlength=120), last.counts.sum(axis=0))


def test_a_consumers_requests_each_have_their_own_luck():
    changes = {"traffic": {"mean": 2, "spread": 0, "steady": True}, "rounds": 1, "policy": "deterministic"}
    same_slates = {
        "candidates": {"size": 120, "sources": []},
        "attention": "top_k",
        "feedback": [{"kind": "follow", "rate": 0.5}],
    }
    run = Run(feed(changes, same_slates, {"world.mean_follows": 0}), threads=1)
    clicks = (
        frames(steps(run, 1))["impressions"]
        .groupby(["consumer", "producer"])
        .agg({"clicked": "sum", "relevance": "first"})
    )
    assert (clicks.clicked == 1).mean() == pytest.approx(
        (2 * clicks.relevance * (1 - clicks.relevance)).mean(), abs=0.03
    )
    assert len(run.state.follows) == pytest.approx((1 - 0.5**clicks.clicked).sum(), rel=0.05)


def test_utility_is_per_request_that_consumers_wanted_to_make():
    run = Run(feed(TRAFFIC, {"feedback": [{"kind": "activity", "threshold": 1}]}), threads=1)
    history = outcomes(run)
    tables, wanted = frames(steps(run, 4)), sum(each.wanted for each in history)
    seen, runs = tables["impressions"], tables["runs"].iloc[0]
    assert runs.requests < runs.possible_requests == wanted.sum()
    assert runs.utility_per_request == pytest.approx(seen.relevance.sum() / wanted.sum())
    own = seen.groupby(["consumer", "round", "request"]).relevance.mean().groupby("consumer").sum()
    each = own.reindex(tables["consumers"].consumer, fill_value=0)[wanted > 0] / wanted[wanted > 0]
    assert runs.worst_off_utility == pytest.approx(each.nsmallest(-(-len(each) // 10)).mean())


def test_an_agent_can_reorder_two_posts_of_one_producer():
    class Backwards(Consumer):
        def step(self):
            self.browse(self.slate()[::-1])

    def slates(kind):
        model = FeedModel(feed(POSTS, {"rounds": 1, "attention": "top_k"}), consumer_class=kind)
        model.step()
        return model.tables()["impressions"].groupby("consumer")

    ours, theirs = slates(Consumer), slates(Backwards)
    assert theirs.producer.agg(list).equals(ours.producer.agg(lambda slate: list(slate)[::-1]))
    assert theirs["item"].agg(sorted).equals(ours["item"].agg(sorted))


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        (POSTS | {"feedback": [{"kind": "posting", "lifetime": 2}]}, "posts.lifetime says that"),
        (POSTS | {"world": "imbalanced", "candidates": None}, r"\[posts\] needs tastes"),
        ({"candidates.exclude": ["follows"]}, "candidates.exclude.0"),
        ({"interventions": [{"round": 2, "set": {"posts.rate": 2}}]}, "cannot change during a run"),
    ],
)
def test_what_does_not_fit_is_refused(changes, told):
    with pytest.raises(InputError, match=told):
        Run(exposim.Scenario().with_overrides({key: value for key, value in changes.items() if value}))


def test_fixed_lists_take_traffic_and_a_limit():
    world = {"kind": "imbalanced", "consumers": 60, "producers": 30, "list_size": 8}
    tables = frames(
        finish(exposim.Scenario(rounds=2, world=world, limit={"points": 2}, **TRAFFIC, **RECORDED))
    )
    runs = tables["runs"].iloc[0]
    assert runs.candidacies == 8 * runs.requests == 8 * tables["consumers"].requests.sum() != 8 * 120
    assert (
        runs.limit_floor <= runs.limit_expected_gini
        and runs.limit_expected_utility <= runs.limit_best_utility
    )


def test_merit_holds_many_posts_of_one_producer():
    keys = {"world.consumers": 250, "world.producers": 60, "candidates.size": 100, "rounds": 1}
    run = Run(small(keys | {"posts": {"per_producer": 20, "rate": 5}, "world.offset": 3}))
    server = run.open_round()
    expected = np.zeros(60)
    for requests in server.candidates.blocks(np.arange(250)):
        block, truth = server.score(requests)
        np.add.at(expected, block.producers[block.mask], truth[block.mask])
    run.step()
    assert expected.max() > 2 * 256
    assert run.state.producers["merit"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("table", ["posts", "traffic", "limit"])
def test_an_empty_table_turns_its_part_on_as_an_override_as_it_does_in_a_file(table):
    assert getattr(small(), table) is None
    assert getattr(small({table: {}}), table) == getattr(Scenario(**{table: {}}), table) is not None


def test_an_empty_table_is_refused_for_a_list():
    with pytest.raises(InputError, match="feedback: this is a list"):
        small({"feedback": {}})
