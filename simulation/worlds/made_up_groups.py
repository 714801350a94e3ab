"""The groups of the made-up worlds, each of which has a name and a relative size."""

from collections.abc import Mapping

import numpy as np

from exposim.simulation.config.settings import key_error
from exposim.simulation.core.arrays import Ints
from exposim.simulation.errors import suggest


def check_named(key: str, by_group: Mapping[str, float], sizes: Mapping[str, float]) -> None:
    """Refuse a table of values by group that names a group which does not exist."""
    for name in by_group.keys() - sizes.keys():
        raise key_error(key, f"there is no group '{name}'. {suggest(name, sizes)}")


def draw_groups(sizes: Mapping[str, float], count: int, rng: np.random.Generator) -> Ints:
    """Each member's place among the sorted names. Chance decides who is in a group, but not how many."""
    shares = np.cumsum([sizes[name] for name in sorted(sizes)])
    return np.searchsorted(shares / shares[-1], (rng.permutation(count) + 0.5) / count)
