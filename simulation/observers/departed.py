"""The producers who have left, in the form in which the totals' metrics need them."""

import numpy as np

from exposim.simulation.core.arrays import Ints
from exposim.simulation.core.columns import Table
from exposim.simulation.metrics.inequality import Distribution, Ratios


class Departed:
    """The totals of the producers who left `before` a round. They cannot change, and are sorted once."""

    def __init__(self, producers: Table, known: int, before: int) -> None:
        self._known, self.before = known, before
        gone = ~producers["active"][:known] & (producers["left"][:known] < before)
        self._others = np.flatnonzero(~gone)
        impressions, candidacies, merit = (
            producers[name][:known][gone] for name in ("impressions", "candidacies", "merit")
        )
        self.impressions = Distribution(impressions) if gone.any() else None
        self.candidacies = Distribution(candidacies) if gone.any() else None
        self.clicks = Distribution(producers["clicks"][:known][gone]) if gone.any() else None
        self.ratios = Ratios(impressions, merit) if gone.any() else None

    def unsettled(self, count: int) -> Ints | slice:
        """The rows of all the others, among the first so many."""
        if self.impressions is None:
            return slice(count)
        return np.concatenate([self._others, np.arange(self._known, count)])
