import numpy as np
import pytest
from scipy.stats import spearmanr

from exposim.simulation.core.outcome import Impressions, Outcome
from exposim.simulation.core.truth import true_relevance
from exposim.simulation.core.views import Embeddings
from exposim.simulation.engine.run import Run
from exposim.simulation.errors import InputError
from exposim.simulation.relevance.descent import descend, interleaved
from exposim.simulation.relevance.learned import Learned
from tests.dynamics.support import following, run_of, steps
from tests.helpers import finish, frames, small, world_of


def every_pair(state):
    consumers = np.arange(len(state.consumers), dtype=np.int32)
    return consumers, np.tile(np.arange(len(state.producers), dtype=np.int32), (len(consumers), 1))


def scores(run):
    return run.config.relevance.estimate(
        run.state.of(run.config.relevance), *every_pair(run.state), known=None
    )


@pytest.fixture(scope="module")
def taught():
    settings = {"rounds": 80, "relevance": "learned", "policy": "random", "candidates.sources": []}
    return finish(small({**settings, "candidates.backfill": "random", "attention": {"kind": "top_k"}}))


def test_it_learns_each_consumers_chance_of_a_click(taught):
    truth, learned = true_relevance(taught.state, *every_pair(taught.state)), scores(taught)
    assert spearmanr(truth.ravel(), learned.ravel())[0] > 0.8
    assert learned.mean() == pytest.approx(truth.mean(), abs=0.02)
    # No estimate that ignores the consumer can do better than each producer's own mean.
    assert np.mean((learned - truth) ** 2) < 0.4 * truth.var(axis=0).mean()


def test_the_log_keeps_only_its_memory(taught):
    assert (
        sum(array.nbytes for name, array in taught.state.of(Learned()).values.items() if "log" in name)
        == 50 * 3000 * 12
    )


def test_it_reads_nothing_but_the_log():
    scenario = small({"relevance": {"kind": "learned", "every": 1}})
    run, blind = Run(scenario, threads=1), Run(scenario, threads=1)
    blind.state.consumers.drop("taste")
    blind.state.producers.drop("topic", "quality", "merit")
    seen = run.open_round().serve()
    log = Impressions(seen.consumers, seen.producers, seen.slots, None, None, None, seen.clicked)
    for each in (run, blind):
        each.state.clock.round = 1
        scenario.relevance.observe(each.state.of(scenario.relevance), Outcome(None, log, None, None, None))
    assert scores(blind).std() > 0 and np.array_equal(scores(blind), scores(run))


@pytest.mark.parametrize(("corrected", "expected"), [(False, 0.8 * 0.9 + 0.2 * 0.1), (True, 0.5)])
def test_the_correction_gives_every_slot_the_same_say(corrected, expected):
    """One pair clicks 90% of the time at the top, and 10% in a slot that is examined a quarter as often."""
    state, rng = run_of(following([[0]], [0])).state, np.random.default_rng(0)
    learned = Learned(correct_position=corrected, learning_rate=0.002)
    learned.setup(state)
    slots, zeros = (rng.random(20_000) < 0.2).astype(np.int32), np.zeros(20_000, np.int32)
    log = Impressions(zeros, zeros, slots, clicked=rng.random(20_000) < np.where(slots, 0.1, 0.9))
    learned.observe(state, Outcome(None, log, None, None, None))
    assert learned.estimate(state, *every_pair(state), None).item() == pytest.approx(expected, abs=0.04)


def test_scores_change_only_at_refits():
    run = Run(small({"rounds": 9, "relevance": {"kind": "learned", "every": 4}}), threads=1)
    history = [scores(run)] + [scores(steps(run, 1)) for _ in range(9)]
    assert (history[0] == 0.5).all()
    assert [number for number in range(1, 10) if (history[number] != history[number - 1]).any()] == [1, 4, 8]


def test_policies_follow_the_spread_of_the_scores_as_it_grows():
    run = Run(small({"rounds": 41, "relevance": "learned", "policy": "plackett_luce"}), threads=1)
    served = steps(run, 40).open_round()
    block, _ = served.score(np.arange(300))
    beta = frames(steps(run, 1))["rounds"]["beta"]
    assert beta[40] == pytest.approx(4 / np.sqrt(block.scores.var(axis=1).mean()), rel=0.1)
    assert beta[40] < beta[1] / 2


def test_it_learns_on_fixed_lists_that_have_clicks():
    run = run_of(world_of([[0, 1]] * 200, [[0.2, 0.7]] * 200), relevance="learned")
    assert scores(steps(run, 20)).mean(axis=0) == pytest.approx([0.2, 0.7], abs=0.08)
    with pytest.raises(InputError, match="'learned' is driven by clicks"):
        run_of(world_of([[0]], [[7]]), relevance="learned")


def similar(**settings):
    return {
        "candidates.sources": [{"kind": "similar", "quota": 20, **settings}],
        "candidates.backfill": "none",
    }


def recall(run, values):
    candidates, best = run.open_round().candidates, np.argsort(-values, axis=1)[:, :20]
    return np.mean([np.isin(best[row], candidates[row]).mean() for row in range(len(best))])


def test_similar_finds_the_best_by_the_learned_embeddings():
    plan = [{"round": 11, "set": similar(shortlist=6)}]
    run = steps(Run(small({"rounds": 11, "relevance": "learned", "interventions": plan}), threads=1), 10)
    assert recall(run, scores(run)) > 0.999


def test_similar_finds_most_of_the_best_among_many_producers():
    run = Run(small({**similar(), "world.consumers": 1000, "world.producers": 2000}), threads=1)
    assert recall(run, true_relevance(run.state, *every_pair(run.state))) > 0.8


def test_similar_offers_nothing_before_anything_is_learned():
    assert not Run(small({**similar(), "relevance": "learned"})).open_round().candidates.lengths.any()


@pytest.mark.parametrize("with_terms", [False, True])
def test_descent_is_the_manuals_step_taken_for_one_impression_after_another(with_terms):
    rng = np.random.default_rng(0)
    start = [rng.standard_normal(shape, np.float32) for shape in ((1500, 5), (30, 5), 30)]
    log = rng.integers([1500, 30, 6, 4], size=(3000, 4), dtype=np.int32).T[: 3 + with_terms].copy()
    log[0].sort()
    steps = np.array([0.1, 0.05, 0.2], np.float32)

    (x, y, b), expected_terms = (each.astype(float) for each in start), np.zeros(4)
    for u, v, outcome, *places in log.T:
        step, logit = steps[outcome // 2], -0.5 + b[v] + expected_terms[places].sum() + x[u] @ y[v]
        g, k = step * (outcome % 2 - 1 / (1 + np.exp(-logit))), 1 / (1 + step * 0.01)
        b[v], x[u], y[v] = k * (b[v] + g), k * (x[u] + g * y[v]), k * (y[v] + g * x[u])
        expected_terms[places] += 0.1 * g

    fits = []
    for order in (log, interleaved(log, Embeddings(*start))):
        fits.append([each.copy() for each in start] + [np.zeros(4, np.float32)])
        descend(Embeddings(*fits[-1][:3]), fits[-1][3], -0.5, order, steps, 0.01)
    for plain, reordered, expected in zip(*fits, (x, y, b, expected_terms), strict=True):
        np.testing.assert_array_equal(plain, reordered)
        np.testing.assert_allclose(plain, expected, atol=1e-3)
