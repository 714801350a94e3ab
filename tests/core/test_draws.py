import numpy as np
import pytest
from scipy import special, stats

from exposim.simulation.core import maths
from exposim.simulation.core.affinity import affinity
from exposim.simulation.core.draws import Draws
from exposim.simulation.errors import InputError

ROWS = np.arange(2000)


@pytest.mark.parametrize(
    ("method", "law"), [("uniform", "uniform"), ("normal", "norm"), ("gumbel", "gumbel_r")]
)
def test_draws_have_their_law(method, law):
    values = getattr(Draws(1).stream("a", 1), method)(ROWS, 100)
    assert stats.kstest(values.ravel(), law).pvalue > 1e-3


def test_neighbouring_draws_are_independent():
    base = Draws(1, 0).stream("a", 1).uniform(ROWS, 101)
    others = [
        Draws(2, 0).stream("a", 1),
        Draws(1, 1).stream("a", 1),
        Draws(1).stream("b", 1),
        Draws(1).stream("a", 2),
    ]
    pairs = [(base, other.uniform(ROWS, 101)) for other in others]
    for first, second in [*pairs, (base[1:], base[:-1]), (base[:, 1:], base[:, :-1])]:
        counts, *_ = np.histogram2d(first.ravel(), second.ravel(), 20, [[0, 1], [0, 1]])
        assert stats.chisquare(counts.ravel()).pvalue > 1e-4


def test_a_draw_depends_on_its_pair_and_not_on_its_place():
    stream = Draws(5).stream("click", 3)
    table = stream.uniform(ROWS, 50)
    rows, keys = np.array([1999, 4, 4]), np.array([7, 49, 0])
    assert (stream.uniform(rows, keys) == table[rows, keys]).all()


def test_exponentials_and_logarithms_match_scipy():
    x = np.linspace(-80, 80, 100_001, dtype=np.float32)
    np.testing.assert_allclose(maths.logistic(x.copy(), 0.0), special.expit(x.astype(float)), rtol=1e-6)
    wide = np.concatenate([x, [-np.inf, np.inf, 1e300]])
    np.testing.assert_allclose(
        maths.log_add_exp(wide.copy(), np.ones(len(wide))), np.logaddexp(wide, 1), atol=1e-6
    )
    bits = np.linspace(0, 2**32 - 1, 100_001).astype(np.uint32)
    uniform = maths.uniform_from(bits)
    assert 0 < uniform.min() < uniform.max() < 1
    np.testing.assert_allclose(maths.gumbel_from(bits), stats.gumbel_r.ppf(uniform.astype(float)), atol=3e-6)


@pytest.mark.parametrize("dimensions", [1, 7, 16, 37])
@pytest.mark.parametrize("width", [0, 1, 8, 11])
def test_affinity_is_a_dot_product_plus_a_bias(dimensions, width):
    rng = np.random.default_rng(0)
    vectors, embeddings = (rng.standard_normal((n, dimensions), np.float32) for n in (5, 30))
    bias, producers = rng.standard_normal(30, np.float32), rng.integers(30, size=(5, width))
    expected = np.take_along_axis(vectors @ embeddings.T + bias, producers, 1)
    np.testing.assert_allclose(affinity(vectors, embeddings, bias, producers), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(0,), (3,), (3, 4)])
def test_keys_for_another_number_of_rows_are_refused(shape):
    with pytest.raises(InputError, match="one for each row"):
        Draws(1).stream("a", 1).uniform(ROWS, np.zeros(shape, np.int32))
