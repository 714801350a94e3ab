"""Clicks that turn into follows."""

import numpy as np
from pydantic import Field

from exposim.simulation.config.component import Footprint
from exposim.simulation.config.settings import Probability
from exposim.simulation.core.candidates import block_slices
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.feedback.base import Feedback


class Follow(Feedback):
    """After a click, the consumer follows the producer with probability `rate`."""

    kind: str = "follow"
    rate: Probability = Field(0.05, description="The chance that a click leads to a follow.")

    def footprint(self, rounds: int) -> Footprint:
        return Footprint(follows_per_impression=self.rate)

    def setup(self, state: State) -> None:
        state.require_clicks("feedback 'follow'")

    def apply(self, state: State, outcome: Outcome) -> None:
        seen, keys = outcome.impressions, outcome.impressions.keys
        stream, parts = state.stream("follow"), [np.zeros(0, np.intp)]
        for rows in block_slices(len(seen), 1):  # in pieces, to stay in the cache and keep the peak down
            clicks = rows.start + seen.clicked[rows].nonzero()[0]
            luck = stream.uniform(seen.consumers.take(clicks), keys.take(clicks))
            parts.append(clicks[luck < self.rate])
        won = np.concatenate(parts)
        outcome.followed[won] |= state.follow(seen.consumers[won], seen.producers[won])
