"""Plackett-Luce with inverse candidate frequency weights (Bower et al. 2022)."""

import math
import sys
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from exposim.simulation.config.settings import key_error
from exposim.simulation.core.arrays import Floats, Ints, kernel
from exposim.simulation.core.block import Block
from exposim.simulation.core.maths import log_add_exp
from exposim.simulation.core.platform import Platform
from exposim.simulation.policies.base import GroupablePolicy, SamplingPolicy
from exposim.simulation.policies.simple import DEFAULT_SHARPNESS, LARGEST_BETA


class PlIcf(SamplingPolicy, GroupablePolicy):
    """Samples in proportion to alpha * exp(beta * score) + 1 / (W_v + alpha) (Bower et al. 2022)."""

    kind: str = "pl_icf"
    alpha: float | None = Field(
        None,
        ge=0,
        description="The weight of relevance. By default, exp(-beta * crossover) / (mean W in round 1).",
    )
    beta: float | None = Field(
        None,
        ge=0,
        le=LARGEST_BETA,
        description="How sharply scores count. By default, 4 over their standard deviation in round 1.",
    )
    beta_per_alpha: float | None = Field(None, ge=0, description="Sets beta to this multiple of alpha.")
    crossover: float | None = Field(
        None,
        description="The score at which the two terms weigh the same, in place of alpha. "
        "By default, the score that a tenth of round 1's candidacies exceed.",
    )

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.alpha is not None and self.crossover is not None:
            raise key_error("crossover", "only serves to choose alpha, which is given too. Remove one.")
        if self.beta_per_alpha is not None:
            if self.alpha is None or self.beta is not None:
                raise key_error("beta_per_alpha", "sets beta from alpha. Give alpha, and leave beta out.")
            if self.alpha * self.beta_per_alpha > LARGEST_BETA:
                raise key_error("beta_per_alpha", f"makes beta larger than {LARGEST_BETA}. Lower it.")
        return self

    def prepare(self, platform: Platform, sample: list[Block]) -> None:
        frequency = self._frequency(platform)
        name = f"mean frequency {self.by} {self.per_member and self.by == 'group'}"
        if platform.round == 0 or name not in platform.values:  # a `Reranker` that is still settling
            platform.values[name] = np.array(frequency[frequency > 0].mean())
        typical, scale = platform.values[name], platform.scale
        beta = DEFAULT_SHARPNESS / scale.spread if self.beta is None else self.beta
        if self.alpha is None:
            # The first term is exp(beta * (score - crossover)) / typical, as alpha itself can underflow.
            origin, level = scale.high if self.crossover is None else self.crossover, -math.log(typical)
            # Below a crossover of 0, the formula's alpha would be huge and swamp W in W + alpha.
            alpha = math.exp(level - beta * abs(origin))
        else:
            alpha = self.alpha
            origin, level = 0, math.log(alpha) if alpha else -math.inf
            beta = beta if self.beta_per_alpha is None else self.beta_per_alpha * alpha
        platform.values["terms"] = np.array([alpha, beta, origin, level])
        frequency += alpha
        with np.errstate(divide="ignore"):
            np.negative(np.log(frequency, out=frequency), out=platform.declare("log_rarity"))

    def _frequency(self, platform: Platform) -> Floats:
        frequency: Floats = np.where(platform["active"], platform["frequency"], 0.0)
        if self.by == "producer":
            return frequency
        group = platform["group"]
        totals: Floats = np.bincount(group, frequency).astype(float)
        if self.per_member:
            totals = totals / np.maximum(np.bincount(group, platform["active"]), 1)
        return np.where(platform["active"], totals[group], 0.0)

    def _log_relevance(self, block: Block) -> Floats:
        _, beta, origin, level = block.platform.values["terms"].tolist()
        line = _line(block.scores.ravel(), origin, beta if level > -math.inf else 0.0, level)
        return line.reshape(block.scores.shape)

    def log_weights(self, block: Block) -> Floats:
        return log_add_exp(self._log_relevance(block), block.column("log_rarity"))

    def measure(self, platform: Platform, block: Block) -> dict[str, Floats | float]:
        alpha, beta, origin, _ = platform.values["terms"].tolist()
        terms = np.array([self._log_relevance(block), block.column("log_rarity")])
        relevance, rarity = np.exp(_below_largest(terms, block.lengths)).sum(axis=2)
        # Only a setting that would give these weights again is reported.
        has_alpha = self.alpha is not None or (origin >= 0 and alpha >= sys.float_info.min)
        used = {"alpha": alpha} if has_alpha else {"alpha": math.nan, "crossover": origin}
        return {**used, "beta": beta, "icf_share": rarity / (relevance + rarity)}


@kernel
def _line(scores: Floats, origin: float, slope: float, level: float) -> Floats:
    """Worked out in the scores' precision."""
    heights, number = np.empty(len(scores), scores.dtype), scores.dtype.type
    for i in range(len(scores)):
        heights[i] = (scores[i] - number(origin)) * number(slope) + number(level)
    return heights


@kernel
def _below_largest(terms: Floats, lengths: Ints) -> Floats:
    """Takes each set's largest log from them all, so that none overflows, and gives padding no weight."""
    for i in range(len(lengths)):
        largest = terms[0, i, 0]
        for j in range(lengths[i]):
            largest = max(largest, terms[0, i, j], terms[1, i, j])
        for term in range(2):
            for j in range(terms.shape[2]):
                terms[term, i, j] = terms[term, i, j] - largest if j < lengths[i] else -np.inf
    return terms
