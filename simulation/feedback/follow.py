"""Clicks that turn into follows."""

import numpy as np
from pydantic import Field

from simulation.core.outcome import Outcome
from simulation.core.settings import Probability
from simulation.core.state import State
from simulation.feedback.base import Feedback


class Follow(Feedback):
    """After a click, the consumer follows the producer with probability `rate`."""

    kind: str = "follow"
    rate: Probability = Field(0.05, description="The chance that a click leads to a follow.")

    def setup(self, state: State) -> None:
        state.require_clicks("feedback 'follow'")

    def apply(self, state: State, outcome: Outcome) -> None:
        seen = outcome.impressions
        clicks = np.flatnonzero(seen.clicked)
        won = clicks[
            state.stream("follow").uniform(seen.consumers.take(clicks), seen.producers.take(clicks))
            < self.rate
        ]
        outcome.followed[won] |= state.follow(seen.consumers[won], seen.producers[won])
