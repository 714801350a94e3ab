"""The sort, the shuffle, and sampling by score or by rarity alone."""

import numpy as np
from pydantic import Field

from exposim.simulation.core.arrays import Floats
from exposim.simulation.core.block import Block
from exposim.simulation.core.platform import Platform
from exposim.simulation.policies.base import Policy, SamplingPolicy

DEFAULT_SHARPNESS = 4.0
"""Beta, when it is not given, per standard deviation of the scores."""
LARGEST_BETA = 1e30


class Deterministic(Policy):
    """Sorts by score."""

    kind: str = "deterministic"

    def keys(self, block: Block) -> Floats:
        return block.scores


SORT = Deterministic()


class Shuffle(SamplingPolicy):
    """Shuffles each candidate set."""

    kind: str = "random"

    def log_weights(self, block: Block) -> Floats:
        return np.zeros_like(block.scores)


class PlackettLuce(SamplingPolicy):
    """Samples in proportion to exp(beta * score) (Diaz et al. 2020)."""

    kind: str = "plackett_luce"
    beta: float | None = Field(
        None,
        ge=0,
        le=LARGEST_BETA,
        description="How sharply scores count. By default, 4 over their standard deviation in round 1.",
    )

    def _beta(self, platform: Platform) -> float:
        return DEFAULT_SHARPNESS / platform.scale.spread if self.beta is None else self.beta

    def log_weights(self, block: Block) -> Floats:
        # Measured from the best score, so that rounding does not swallow the noise when scores are huge.
        log_weights: Floats = block.scores - block.scores.max(axis=1, keepdims=True)
        log_weights *= self._beta(block.platform)
        return log_weights

    def measure(self, platform: Platform, block: Block) -> dict[str, Floats | float]:
        return {"beta": self._beta(platform)}


class InverseFrequency(SamplingPolicy):
    """Samples in proportion to 1 / W_v, whatever the scores."""

    kind: str = "inverse_frequency"

    def log_weights(self, block: Block) -> Floats:
        return -np.log(block.frequency)
