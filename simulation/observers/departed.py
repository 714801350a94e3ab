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
        impressions, candidacies, clicks, merit = (
            producers[name][:known][gone] for name in ("impressions", "candidacies", "clicks", "merit")
        )
        self.impressions, self.candidacies, self.clicks = (
            Distribution(totals) if gone.any() else None for totals in (impressions, candidacies, clicks)
        )
        self.ratios = Ratios(impressions, merit) if gone.any() else None

    def unsettled(self, count: int) -> Ints | slice:
        """The rows of all the others, among the first so many."""
        if self.impressions is None:
            return slice(count)
        return np.concatenate([self._others, np.arange(self._known, count)])
