"""Public data sets as their publishers ship them, against figures computed apart with pandas."""

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("name", "keys", "nodes", "follows", "gini"),
    [
        ("wiki-vote/wiki-Vote.txt", {}, 7115, 103_689, 0.822598),
        ("konect-advogato/out.advogato", {}, 6539, 47_135, 0.771499),
        ("lastfm-asia/lastfm_asia_edges.csv", {"undirected": True}, 7624, 55_612, 0.583455),
        ("polblogs/polblogs.gml", {"groups": "value"}, 1490, 19_022, 0.802187),
    ],
)
def test_graphs_have_their_known_figures(name, keys, nodes, follows, gini, real_data, build):
    world = build("graph", real_data / name, **keys)
    followers = np.sort(np.bincount(world.follows.values, minlength=world.producers))
    assert (world.consumers, world.producers, followers.sum()) == (nodes, nodes, follows)
    assert followers @ np.arange(1 - nodes, nodes, 2) / (nodes * follows) == pytest.approx(gini, abs=1e-6)


def test_congress_is_reversed(real_data, follows):
    pairs = follows(real_data / "congress-twitter/congress.edgelist", reverse=True)
    lines = (real_data / "congress-twitter/congress.edgelist").read_text().splitlines()
    assert pairs == {tuple(line.split()[1::-1]) for line in lines}
    assert len(pairs) == 13_289


def test_lastfm_has_its_groups(real_data, build):
    folder = real_data / "lastfm-asia"
    world = build("graph", folder / "lastfm_asia_edges.csv", groups=folder / "lastfm_asia_target.csv")
    assert len(world.group_names) == 18


def test_logs_have_their_known_figures(real_data, build):
    films = build(
        "interactions", real_data / "filmtrust/ratings.txt", social=real_data / "filmtrust/trust.txt"
    )
    assert (films.consumers, films.producers, len(films.follows.values)) == (1508, 2071, 35_494)
    assert films.notes["social"]["edges"] == 1853
    tweets = build("interactions", real_data / "movietweetings/ratings.dat")
    assert (tweets.consumers, tweets.producers, len(tweets.follows.values)) == (10_455, 7505, 50_000)
    assert "0104257" in tweets.producer_ids


def test_the_trec_run_has_the_precision_that_trec_eval_gives(real_data, build):
    folder = real_data / "trec-eval-sample"
    lists = build("candidates", folder / "results.test", qrels=folder / "qrels.test").lists
    top = np.argsort(-lists.scores.reshape(3, 500), axis=1)[:, :10]
    assert np.take_along_axis(lists.relevance.reshape(3, 500), top, axis=1).mean() == pytest.approx(0.3)
