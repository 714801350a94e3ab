"""Prices on exposure that follow the slope of a measure of inequality (Do and Usunier 2022)."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from exposim.simulation.config.settings import key_error
from exposim.simulation.core.arrays import Floats, pick
from exposim.simulation.core.block import Block, Showing, Wave
from exposim.simulation.core.platform import Platform
from exposim.simulation.policies.goal import TOLERANCE, Search
from exposim.simulation.policies.ledger import Accounts, LedgerPolicy
from exposim.simulation.policies.objectives import OBJECTIVES
from exposim.simulation.policies.overrating import EVIDENCE, evidence, overrating

_GUESS_WEIGHT = 0.025
"""How many rounds of evidence the first guess at a producer's exposure is worth."""
_SURCHARGE = 10.0
"""The slope that is added for each fair share above the first, where scores overrate the much seen."""
_LOSS_TOLERANCE = 1.1


class ExposurePrice(LedgerPolicy):
    """Sorts by score less a price that rises with the producer's exposure.

    It is an online form of the generalized Gini method of Do and Usunier (2022). The price is the gradient
    of the `objective`, so the policy seeks the highest utility - strength * spread * inequality, where
    spread is the standard deviation of scores within a set. Given a goal, it finds the strength itself.
    """

    kind: str = "exposure_price"
    objective: Literal["gini", "top1_share", "atkinson"] = Field(
        "gini", description="The measure of inequality that it lowers."
    )
    strength: float | None = Field(
        None,
        ge=0,
        le=1e4,
        description="The utility given up for a unit of inequality, in standard deviations of the scores. "
        "0 is the sort. It is 1 unless there is a goal.",
    )
    at_most: float | None = Field(
        None, gt=0, lt=1, description="A goal in place of `strength`: the objective over the whole run."
    )
    max_loss: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="A goal in place of `strength`: the share of the sort's summed scores to give up, such "
        "as 0.02.",
    )
    half_life: float = Field(20.0, gt=0, description="Rounds after which an impression counts half.")

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        given = [key for key in ("strength", "at_most", "max_loss") if getattr(self, key) is not None]
        if len(given) > 1:
            raise key_error(given[1], f"takes the place of {given[0]}, which is given too. Remove one.")
        if self.objective == "top1_share" and self.by == "group":
            raise key_error("objective", 'groups have no top 1%. Use "gini", or remove by = "group".')
        if self.objective == "top1_share" and self.at_most is not None and self.at_most < 0.01:
            raise key_error("at_most", "the top 1% never hold less than 0.01 of exposure. Raise it.")
        return self

    @property
    def has_goal(self) -> bool:
        return self.at_most is not None or self.max_loss is not None

    def setup(self, platform: Platform) -> None:
        super().setup(platform)
        platform.declare(self._own("age"))
        aim = np.array(
            str([self.at_most, self.max_loss, self.objective, self.target, self.by, self.per_member])
        )
        if self.has_goal and platform.values.get("goal") != aim:  # a goal counts from when it is set
            for name in ("total shown", "total due"):
                platform.declare(name)[:] = 0
            platform.declare("counted", False, np.bool_)[:] = False
            platform.values.update(search=np.array(Search()), losses=np.zeros(2), standing=np.array(np.nan))
        platform.values["goal"] = aim

    def prepare(self, platform: Platform, sample: list[Block]) -> None:
        platform.declare("level")
        platform.values.setdefault("evidence", np.zeros(len(EVIDENCE)))
        super().prepare(platform, sample)

    def memory(self, rounds: float) -> float:
        return float(0.5 ** (rounds / self.half_life))

    def review(self, block: Block, showing: Showing) -> dict[str, float]:
        sums = evidence(block, showing, block.platform["level"]) if self.by == "producer" else {}
        if self.max_loss is not None and showing.by_score is not None:
            best, shown = (pick(block.scores, each) for each in (showing.by_score(), showing.positions))
            sums["regret"] = float(((best - shown) * showing.seen).sum(dtype=float))
            sums["best"] = float((best * showing.seen).sum(dtype=float))
        return sums

    def observe(self, platform: Platform, wave: Wave) -> None:
        age = platform[self._own("age")]
        age += wave.share
        sums = platform.values["evidence"]
        sums *= self.memory(wave.share)
        sums += [wave.reviews.get(name, 0) for name in EVIDENCE]
        if self.has_goal:
            search = Search(*platform.values["search"].tolist())
            platform.values["search"][:] = search.after(wave.share, self._error(platform, wave))
        super().observe(platform, wave)

    def _error(self, platform: Platform, wave: Wave) -> float:
        """How far the totals so far, in which nothing is forgotten, are from the goal."""
        if self.max_loss is not None:
            losses = platform.values["losses"]
            losses += [wave.reviews.get(name, 0) for name in ("regret", "best")]
            loss = float(losses[0] / abs(losses[1])) if losses[1] else 0.0
            platform.values["standing"] = np.array(loss)
            return (1 - loss / self.max_loss) / 2  # a loss grows about as the square of the strength
        assert self.at_most is not None
        shown, due, counted = platform["total shown"], platform["total due"], platform["counted"]
        shown += wave.impressions
        due += self._earned(platform, wave)
        counted |= platform["active"]
        # As in the results, an equal target counts all who have been there alike, for however long.
        due = np.ones(len(due)) if self.target == "equal" else due
        accounts = self._accounts(platform, np.flatnonzero(counted), shown.clip(0), due)
        inequality = OBJECTIVES[self.objective].measure(accounts.levels, accounts.due)
        platform.values["standing"] = np.array(inequality)
        return (inequality - self.at_most) / (self.at_most * (1 - self.at_most))

    def _strength(self, platform: Platform) -> float:
        if self.has_goal and self.strength is None:
            return float(platform.values["search"][0])
        return 1.0 if self.strength is None else self.strength

    def prices(self, platform: Platform, accounts: Accounts) -> Floats:
        by_heads = self.per_member and self.by == "group"
        heads = np.bincount(accounts.owners).astype(float) if by_heads else np.ones(len(accounts.due))
        rounds = _GUESS_WEIGHT + accounts.requests / platform.first_requests
        levels = self._levels(platform, accounts)
        weights = heads if self.target == "equal" else accounts.due
        slopes = OBJECTIVES[self.objective].slopes(levels, weights, rounds)
        if self.by == "producer":
            platform["level"][accounts.rows] = levels
            # A slope is bounded, which is right for true scores, but cannot stop a star whose score is not.
            if (sureness := overrating(platform.values["evidence"])) and platform.scale.lowest >= 0:
                slopes += sureness * _SURCHARGE * np.maximum(levels - 1, 0)
        return self._strength(platform) * platform.scale.spread * slopes

    def _levels(self, platform: Platform, accounts: Accounts) -> Floats:
        """Exposure in fair shares, which starts from what a shuffle would give a producer.

        Without that guess, one who is in every set would flood the first wave.
        """
        age = platform[self._own("age")][accounts.rows]
        if self.by == "group" or not np.count_nonzero(age <= 10):
            return accounts.levels
        frequency = platform["frequency"][accounts.rows]
        guess = frequency / (frequency.sum() / len(frequency)) if self.target == "equal" else 1.0
        trust = _GUESS_WEIGHT * np.exp(-age)
        levels: Floats = (age * accounts.levels + trust * guess) / (age + trust)
        return levels

    def held_at(self, strength: float) -> Self:
        """A copy that measures itself against the goal, and keeps to this strength."""
        return self.model_copy(update={"strength": strength})

    def is_met(self, standing: float) -> bool:
        """Whether this inequality, or this loss, meets the goal."""
        if self.at_most is not None:
            return standing <= self.at_most + TOLERANCE
        return self.max_loss is None or standing <= self.max_loss * _LOSS_TOLERANCE

    def measure(self, platform: Platform, block: Block) -> dict[str, Floats | float]:
        if not self.has_goal:
            return {}
        standing = float(platform.values["standing"])
        return {
            "strength": self._strength(platform),
            "goal_value": standing,
            "goal_met": self.is_met(standing),
        }
