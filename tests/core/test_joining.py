import numpy as np
import pytest

from exposim.simulation.core.outcome import Impressions
from exposim.simulation.engine.joining import join_impressions


@pytest.mark.parametrize("most", [0, 1_000_000])
@pytest.mark.parametrize("sizes", [[], [0, 0], [9], [0, 7, 0, 20, 1]])
def test_joined_impressions_are_sorted_by_consumer_and_otherwise_keep_their_order(most, sizes):
    rng, names = np.random.default_rng(0), [*Impressions().columns(), "posts"]
    parts = [rng.integers(5, size=(len(names), size)) for size in sizes]
    joined = join_impressions((Impressions(*part) for part in parts), most)
    expected = sorted((row for part in parts for row in part.T.tolist()), key=lambda row: row[0])
    assert np.column_stack(list(joined.columns().values())).tolist() == expected
