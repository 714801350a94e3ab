"""What a world takes from a log beyond its pairs, and a model of the user's own."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import exposim
from exposim.simulation.core.draws import Draws
from exposim.simulation.data import logs
from exposim.simulation.engine import memory
from exposim.simulation.engine.building import build_world
from exposim.simulation.engine.format_1 import LOG_KEYS
from exposim.simulation.engine.run import Run
from exposim.simulation.engine.scoring import Scorer
from exposim.simulation.errors import InputError
from exposim.simulation.scenario import Scenario
from tests.data.test_worlds import planted_log
from tests.helpers import finish, frames

RELEASED = Path(__file__).parents[1] / "fixtures/format-1-log"
FILMS = planted_log(0.9).drop_duplicates()


def on(log, world=None, **keys):
    world = {"kind": "interactions", "path": log, "dimensions": 4, **(world or {})}
    return Scenario.parse({"rounds": 3, "world": world, "record": {"impressions": True}, **keys})


def shown_again(scenario):
    """How many impressions were of a pair of the log, and how many clicks repeat one of the run's."""
    world, seen = build_world(scenario), frames(finish(scenario))["impressions"]
    logged = set(
        zip(world.consumer_ids[world.follows.rows], world.producer_ids[world.follows.values], strict=True)
    )
    assert seen.clicked.sum() > 100
    repeats = seen[seen.clicked].duplicated(["consumer", "producer"]).sum()
    return sum(pair in logged for pair in zip(seen.consumer, seen.producer, strict=True)), repeats


def test_what_is_consumed_once_is_never_shown_again():
    assert shown_again(on(FILMS)) == (0, 0)
    assert min(shown_again(on(FILMS, {"consumed_once": False}))) > 0
    assert [source.kind for source in on(FILMS).generator.sources] == ["co_follow"]


@pytest.mark.parametrize("name", ["filmtrust/ratings.txt", "movietweetings/ratings.dat"])
def test_no_click_repeats_a_pair_of_a_public_log(name, real_data):
    assert shown_again(on(real_data / name, rounds=1)) == (0, 0)


@pytest.mark.parametrize(
    ("log", "once"),
    [
        (FILMS.assign(plays=1), True),
        (pd.concat([FILMS, FILMS[:3]]), True),
        (pd.concat([FILMS, FILMS]).assign(time=5), True),
        (pd.concat([FILMS.assign(time=5), FILMS.assign(time=6)]), False),
        (pd.concat([FILMS, FILMS[::10]]), False),
        (FILMS.assign(plays=1 + FILMS.item % 3), False),
    ],
)
def test_repeats_and_play_counts_show_that_people_return(log, once):
    scenario = on(log)
    assert build_world(scenario).consumed_once == once
    assert ("followed" in [source.kind for source in scenario.generator.sources]) != once


def test_plays_count_alike_as_weights_and_as_rows(build):
    counts = FILMS.assign(plays=1 + FILMS.item % 4 * (FILMS.user % 3))
    rows = counts.loc[counts.index.repeat(counts.plays), ["user", "item"]]
    weighted, repeated = build("interactions", counts), build("interactions", rows)
    flat = build("interactions", counts, play_counts=False)
    assert (
        weighted.popularity == counts.groupby("item").plays.sum()[weighted.producer_ids.astype(int)]
    ).all()
    assert (weighted.activity == counts.groupby("user").plays.sum()[weighted.consumer_ids.astype(int)]).all()
    assert (flat.activity == flat.follows.lengths).all()
    for name in ("tastes", "quality", "activity", "popularity"):
        assert np.array_equal(getattr(weighted, name), getattr(repeated, name))
        assert not np.array_equal(getattr(weighted, name), getattr(flat, name))


def test_requests_follow_activity_up_to_its_cap():
    log = pd.DataFrame({"user": list("abcd"), "item": "x", "plays": [1, 3, 6, 90]})
    scenario = on(
        log, {"activity_cap": 1.2}, traffic={"mean": 10, "steady": True}, record={"consumers": True}
    )
    assert frames(finish(scenario))["consumers"].requests.tolist() == [3, 9, 18, 90]
    assert "1 held to activity_cap" in build_world(scenario).notes["assumed"]["activity"]


def test_popularity_halves_with_the_share_of_newer_rows(write, build):
    log = write("a::w::5::1300000000\nb::x::5::1300000001\nc::y::5::1400000000\nd::z::5::1400000000\n")
    assert build("interactions", log, half_life=0.25).popularity.tolist() == [0.125, 0.25, 1, 1]
    assert build("interactions", log, popularity="all").popularity.tolist() == [1, 1, 1, 1]


def test_rows_without_a_click_are_impressions():
    log = FILMS.assign(click=(FILMS.user + FILMS.item) % 5 == 0, position=1)
    world = build_world(scenario := on(log, candidates={"exclude": ["seen"]}))
    assert (len(world.consumed.values), len(world.seen.values)) == (log.click.sum(), len(log))
    assert world.activity.sum() == len(log)
    chances = expit(world.sharpness * world.tastes @ world.topics.T + world.quality + world.offset)
    assert chances[world.seen.rows, world.seen.values].mean() == pytest.approx(log.click.mean(), abs=1e-4)
    seen = frames(finish(scenario))["impressions"]
    assert len(seen)
    assert seen.merge(log.astype(str), left_on=["consumer", "producer"], right_on=["user", "item"]).empty
    assert build_world(on(log, {"impressions": False})).seen is None


def test_memory_counts_the_traffic_and_exclusions_of_a_log():
    plain = on(FILMS).with_overrides(LOG_KEYS)
    declared = plain.with_overrides({"traffic.mean": 1, "candidates.exclude": ["clicked"]})
    need = [
        memory.likely_bytes(each, memory.size_of(build_world(each))) for each in (on(FILMS), declared, plain)
    ]
    assert need[0] == need[1] > need[2]


def assert_as_released(model):
    model.run_model()
    then = json.loads((RELEASED / "producers.json").read_bytes())
    assert model.tables()["producers"][list(then)].to_dict("list") == then


def test_the_keys_bring_back_the_numbers_of_format_1():
    cold = [{"round": 5, "set": {"relevance": {"kind": "learned", "warm_start": False}}}]
    keys = LOG_KEYS | {"interventions": cold}
    assert_as_released(exposim.FeedModel(exposim.load_scenario(RELEASED / "log.toml", keys)))


def test_a_checkpoint_of_format_1_ends_as_it_began_even_if_saved_again(tmp_path):
    first, second = (exposim.FeedModel(RELEASED / "log.toml") for _ in range(2))
    first.load_checkpoint(RELEASED / "checkpoint")
    first.step()
    first.save_checkpoint(tmp_path)
    second.load_checkpoint(tmp_path)
    assert_as_released(second)


def first_scores(scenario):
    run = Run(scenario, threads=1)
    consumers, producers = (
        np.arange(len(side), dtype=np.int32) for side in (run.state.consumers, run.state.producers)
    )
    scores = Scorer(scenario, run.state).estimate(consumers, np.tile(producers, (len(consumers), 1)))
    return run.state.world, scores


@pytest.mark.parametrize("with_impressions", [False, True])
def test_learned_starts_from_the_log_and_not_from_the_truth(with_impressions):
    log = planted_log(0.4).drop_duplicates() if with_impressions else FILMS
    log = log.assign(click=log.user % 4 == log.item % 4) if with_impressions else log
    world, scores = first_scores(on(log, relevance="learned"))
    suits = world.consumer_ids.astype(int)[:, None] % 4 == world.producer_ids.astype(int) % 4
    unknown = np.ones_like(suits)
    unknown[(world.seen or world.consumed).rows, (world.seen or world.consumed).values] = False
    assert roc_auc_score(suits[unknown], scores[unknown]) > 0.85
    assert np.array_equal(
        scores, first_scores(on(log, {"sharpness": 0, "click_rate": 0.1}, relevance="learned"))[1]
    )
    assert np.ptp(first_scores(on(log, relevance={"kind": "learned", "warm_start": False}))[1]) == 0


@pytest.fixture
def model():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(400, 3))), pd.DataFrame(
        rng.normal(size=(80, 3)) * rng.random((80, 1))
    )


@pytest.mark.parametrize("kind", ["graph", "interactions"])
@pytest.mark.parametrize("form", ["index", "named", "bare", "lists"])
def test_your_own_vectors_keep_their_dot_products(kind, form, model, build, write):
    def saved(frame, name):
        frame = frame.sample(frac=1, random_state=0)
        if form == "lists":
            return pd.DataFrame({"vector": frame.to_numpy().tolist(), "id": frame.index})
        text = (
            frame.to_csv(sep=" ", header=False)
            if form == "bare"
            else frame.to_csv(index_label={"named": name}.get(form))
        )
        return write(text, f"{name}.csv")

    tastes, topics = model
    keys = {"tastes": saved(tastes, "user"), "topics": saved(topics, "item"), "sharpness": 2}
    world = build(kind, FILMS, **keys)
    typical = np.sqrt((tastes**2).sum(axis=1).mean() * (topics**2).sum(axis=1).mean())
    expected = (tastes @ topics.T).loc[world.consumer_ids.astype(int), world.producer_ids.astype(int)]
    assert world.sharpness * world.tastes @ world.topics.T == pytest.approx(
        2 * expected.to_numpy() / typical, abs=1e-4
    )
    assert np.linalg.norm(world.topics, axis=1) == pytest.approx(1, abs=1e-5)


def test_your_own_model_is_weighed_against_the_log_and_its_bias_is_quality(model, build):
    right = [pd.DataFrame(np.eye(4)[np.arange(size) % 4]).reset_index(names="id") for size in (400, 80)]
    world = build("interactions", FILMS, tastes=right[0], topics=right[1].assign(bias=right[1].id / 100))
    # Of a consumer's pairs, 92.5% lie in a quarter of the items.
    assert world.sharpness == pytest.approx(np.log(0.925 / 0.25 / (0.075 / 0.75)), abs=0.4)
    assert world.quality == pytest.approx(world.producer_ids.astype(int) / 100)
    assert world.tastes.shape[1] == 4


def test_your_own_model_must_be_whole(model, build):
    tastes, topics = (frame.reset_index(names="id") for frame in model)
    for keys, problem in [
        ({"topics": None}, "needs two tables"),
        ({"topics": topics[1:]}, "no vector for 1 of the world's ids, such as '0'"),
        ({"topics": topics.assign(more=1)}, "3 numbers a row and `topics` has 4"),
        ({"topics": pd.concat([topics, topics[:1]])}, "has a vector already"),
        ({"tastes": tastes.assign(id="u" + tastes.id.astype(str))}, "none of its ids"),
        ({"tastes": "indepndent"}, '"svd", "independent" or a file'),
    ]:
        with pytest.raises(InputError, match=problem):
            build("graph", FILMS, **{"tastes": tastes, "topics": topics} | keys)


def test_a_bias_that_is_named_after_its_side_is_no_dimension(build):
    tastes, topics = (
        pd.DataFrame({"id": FILMS.iloc[:, side].unique(), "x": 1.0, name: 0.5})
        for side, name in enumerate(["user_bias", "item_bias"])
    )
    with pytest.raises(InputError, match="only producers can have a bias"):
        build("interactions", FILMS, tastes=tastes, topics=topics)


@pytest.mark.parametrize("sources_first", [True, False])
def test_a_log_is_read_once_for_its_world_and_its_default_sources(sources_first, write, monkeypatch):
    reads, read_log = [], logs.read_log
    monkeypatch.setattr(logs, "read_log", lambda *given: reads.append(given) or read_log(*given))
    path = write("user,item\na,x\na,y\nb,x\n", "log.csv")
    world = Scenario(world={"kind": "interactions", "path": path}).world
    assert not sources_first or world.is_consumed_once()
    assert world.build(Draws(1)).consumed_once and world.is_consumed_once()
    assert len(reads) == 1
    write("user,item\na,x\na,x\na,y\nb,x\n", "log.csv")
    assert not world.is_consumed_once()
