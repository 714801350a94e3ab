import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exposim
from exposim import InputError, Reranker
from exposim.simulation.metrics.inequality import gini
from tests.policies.test_exposure_price import lists

MEMBERS, SCORES = lists(600, producers=100)
GOAL = {"kind": "exposure_price", "max_loss": 0.02}


def frame(start=0, stop=600):
    members = MEMBERS[start:stop]
    consumers = np.repeat(np.arange(start, stop), members.shape[1])
    columns = {"consumer": consumers, "producer": members.ravel(), "score": SCORES[start:stop].ravel()}
    return pd.DataFrame(columns | {"group": members.ravel() % 3})


def serve(reranker, start=0, stop=600):
    """The producers that are served, one list a call."""
    orders = [
        reranker.rank_list(at, MEMBERS[at], SCORES[at], groups=MEMBERS[at] % 3).order
        for at in range(start, stop)
    ]
    return np.take_along_axis(MEMBERS[start:stop], np.array(orders), 1)


@pytest.mark.parametrize("policy", ["pl_icf", "exposure_price", "online_frank_wolfe", GOAL])
def test_small_calls_keep_the_gain_of_one(policy):
    whole = exposim.rerank(frame(), policy, slate=3, seed=1).attrs
    by_hundreds = Reranker(policy, slate=3, seed=1)
    for served in (
        serve(Reranker(policy, slate=3, seed=1)).ravel(),
        pd.concat(by_hundreds.rank(frame(at, at + 100)) for at in range(0, 600, 100)).producer,
    ):
        gain = whole["before"]["gini"] - gini(np.bincount(served, minlength=100))
        assert gain == pytest.approx(whole["before"]["gini"] - whole["after"]["gini"], rel=0.1)


@pytest.mark.parametrize(
    "policy",
    [*exposim.Policy.built_in, GOAL, {"kind": "fairco", "by": "group"}, {"kind": "pl_icf", "by": "group"}],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_restart_changes_nothing(policy, tmp_path):
    steady, restarted = (Reranker(policy, slate=3, seed=1, round_size=40, forget_after=0.5) for _ in range(2))
    for start, stop in ((0, 1), (1, 17), (17, 63), (63, 100)):
        restarted.save(tmp_path / "state")
        restarted = Reranker.load(tmp_path / "state")
        restarted.weights()
        assert (serve(steady, start, stop) == serve(restarted, start, stop)).all()
    assert steady.weights().equals(restarted.weights())


def test_luck_is_a_requests_own_and_new_at_each_visit():
    together = Reranker("random", seed=1).rank(frame(0, 30))
    reranker = Reranker("random", seed=1)
    alone, again = (reranker.rank(frame(20, 21).iloc[::-1]).producer.tolist() for _ in range(2))
    assert together.query("consumer == 20").producer.tolist() == alone != again
    assert serve(Reranker("random", seed=1), 20, 21)[0].tolist() == alone


def test_weights_are_the_counts_and_the_prices_that_rank():
    reranker = Reranker("exposure_price", slate=3, seed=1, round_size=600, attention="position")
    ranked = reranker.rank(frame())
    weights = reranker.weights().set_index("producer").sort_index()
    assert weights.frequency.tolist() == np.bincount(MEMBERS.ravel()).tolist()
    seen = np.bincount(ranked.producer, 1 / ranked["rank"], 100)
    assert weights.impressions.tolist() == pytest.approx(seen)
    keys = SCORES[0] - weights.price[MEMBERS[0]].to_numpy()
    assert reranker.rank_list("next", MEMBERS[0], SCORES[0]).order.tolist() == np.argsort(-keys)[:3].tolist()


def test_real_impressions_take_the_place_of_those_that_were_assumed():
    reranker = Reranker("exposure_price", slate=3, seed=1)
    real = []
    for start in (0, 300):
        real.append(reranker.rank(frame(start, start + 300)).query("rank == 1"))
        reranker.observe(real[-1])
    weights = reranker.weights().set_index("producer").sort_index()
    assert weights.impressions.tolist() == pytest.approx(np.bincount(pd.concat(real).producer, minlength=100))
    cheapest = weights.price.idxmin()
    reranker.observe(pd.DataFrame({"producer": [cheapest], "impressions": [500]}))
    assert reranker.weights().set_index("producer").price.idxmax() == cheapest
    assert reranker.rank_list("u", [cheapest, "new"], [0.5, 0.5]).order.tolist() == [1, 0]


def test_history_may_come_before_any_list():
    reranker = Reranker("online_frank_wolfe", slate=1)
    reranker.observe(pd.DataFrame({"producer": ["a"] * 50}))
    assert reranker.rank_list("u", ["a", "b"], [0.6, 0.5]).order.tolist() == [1]


def test_memory_stays_bounded_as_producers_come_and_go(tmp_path):
    reranker, sizes = Reranker("exposure_price", slate=2, round_size=10, forget_after=5), []
    for at in range(600):
        reranker.rank_list("u", ["star", *(f"{at}-{n}" for n in range(5))], SCORES[at, :6])
        if at in (199, 599):
            reranker.save(tmp_path / "state")
            sizes.append((tmp_path / "state").stat().st_size)
    known = set(reranker.weights().producer)
    assert {"star", "550-0"} <= known
    assert len(known) <= 1 + 5 * 56
    assert sizes[1] < 1.1 * sizes[0]


def test_threads_and_openers_lose_no_request(tmp_path):
    shared = Reranker("exposure_price", slate=3)

    def work(start):
        serve(shared, start, start + 50)
        with Reranker.opened(tmp_path / "state", policy="exposure_price", slate=3) as own:
            serve(own, start, start + 50)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, 200, 50)))
    for reranker in (shared, Reranker.load(tmp_path / "state")):
        assert reranker.weights().impressions.sum() == 600


def test_the_command_goes_on_from_its_state(command):
    reranker, first = Reranker("pl_icf", slate=3, seed=5), ["--policy", "pl_icf", "--slate", 3, "--seed", 5]
    for day, options in enumerate([first, ["--observe", "0.parquet", "--weights", "weights.parquet"]]):
        frame(100 * day, 100 * day + 100).to_parquet("lists.parquet")
        assert (
            command("rerank", "lists.parquet", "--state", "s", "--out", f"{day}.parquet", *options).code == 0
        )
        if day:
            reranker.observe("0.parquet")
        assert pd.read_parquet(f"{day}.parquet").equals(reranker.rank("lists.parquet"))
    assert pd.read_parquet("weights.parquet").equals(reranker.weights())
    before = Path("s").read_bytes()
    assert command("rerank", "lists.parquet", "--state", "s", "--out", "0.parquet").code == 2
    assert Path("s").read_bytes() == before


def test_another_policy_takes_over_the_counts(tmp_path):
    reranker = Reranker("pl_icf", slate=3)
    reranker.rank(frame())
    reranker.save(tmp_path / "state")
    changed = Reranker.load(tmp_path / "state", policy=GOAL)
    assert changed.weights().frequency.equals(reranker.weights().frequency)
    assert changed.rank(frame(0, 100)).attrs["policy"]["goal_value"] > 0


def test_a_state_that_cannot_be_used_is_refused(tmp_path):
    path, reranker = tmp_path / "state.npz", Reranker("pl_icf")
    serve(reranker, 0, 20)
    reranker.save(path)
    whole = path.read_bytes()
    with np.load(path, allow_pickle=False) as stored:
        arrays = dict(stored)
    header = json.loads(arrays["header"].tobytes())
    foreign = {"options": header["options"] | {"policy": {"kind": "mine.py:Mine"}}}
    for change, told in (({"format": 99}, "Upgrade"), (foreign, "Give it again")):
        np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header | change).encode(), np.uint8)})
        with pytest.raises(InputError, match=told):
            Reranker.load(path)
    for damaged in (b"", b"a,b\n", whole[:-50], whole[:600] + bytes([whole[600] ^ 1]) + whole[601:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            Reranker.load(path)


@pytest.mark.parametrize(
    ("producers", "scores", "told"),
    [
        ([1, 2], [0.5, np.nan], "finite"),
        ([1], [1, 2], "one id for each"),
        ([1, "1"], [1, 2], "twice"),
        ([1.5], [1], "integer"),
    ],
)
def test_a_bad_list_is_refused_and_not_counted(producers, scores, told):
    reranker = Reranker()
    with pytest.raises(InputError, match=told):
        reranker.rank_list("u", producers, scores)
    assert reranker.weights().empty


def test_a_log_may_number_its_impressions_and_spell_its_clicks():
    reranker = Reranker(slate=1, seed=1)
    reranker.rank_list("u", ["a", "b"], [0.9, 0.1])
    log = {"impression_id": [901, 902, 903], "producer": ["a", "b", "b"], "clicked": ["yes", "no", None]}
    reranker.observe(pd.DataFrame(log))
    assert reranker.weights()["impressions"].tolist() == [1, 2]


def test_the_same_call_opens_a_state_again_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with Reranker.opened("~/feed.npz", seed=None) as first:
        first.rank_list("u", ["a"], [0.9])
    with Reranker.opened("~/feed.npz", seed=None) as second:
        assert second.options.seed == first.options.seed
    assert (tmp_path / "feed.npz").is_file()
