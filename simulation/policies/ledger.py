"""The base of policies that steer by the exposure that each producer has had."""

import math
from abc import abstractmethod
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from exposim.simulation.core.arrays import Array, Floats, Ints, kernel
from exposim.simulation.core.block import Block, Wave
from exposim.simulation.core.platform import Platform
from exposim.simulation.policies.base import GroupablePolicy

LARGEST_GAIN = 1e30
_LEAST_DUE = 1e-4
"""The least that anyone is due, as a share of the mean, so that a merit of 0 divides nothing."""


class Accounts(NamedTuple):
    """What the producers in the world, or their groups, have had and deserved. One entry each."""

    shown: Floats
    """Impressions."""
    due: Floats
    """Above 0. Summed over the requests since entry: 1 for an equal target, or else the merit earned."""
    requests: float
    rows: Ints
    """The producers in the world."""
    owners: Ints
    """The account of each of those."""

    @property
    def levels(self) -> Floats:
        """Impressions for what is due, where 1 is a fair share. All are 1 before anyone is seen."""
        return _levels(self.shown, self.due)


@kernel
def _levels(shown: Floats, due: Floats) -> Floats:
    levels, all_shown, all_due = np.empty(len(shown)), 0.0, 0.0
    for i in range(len(shown)):
        all_shown, all_due = all_shown + shown[i], all_due + due[i]
    for i in range(len(shown)):
        levels[i] = shown[i] / all_shown / (due[i] / all_due) if all_shown else 1.0
    return levels


@kernel
def _raise_to_least(due: Floats) -> None:
    total = 0.0
    for i in range(len(due)):
        total += due[i]
    for i in range(len(due)):
        due[i] = max(due[i], _LEAST_DUE * (total / len(due)) if total else 1.0)


def merit_of(block: Block) -> Floats:
    """Each candidate's score, with nothing for a negative one.

    Where nearly all are negative, as logarithms are, they count from the lowest instead.
    """
    scale = block.platform.scale
    merit: Floats = np.maximum(block.scores if scale.high > 0 else block.scores - scale.lowest, 0)
    return merit


class LedgerPolicy(GroupablePolicy):
    """Sorts by score less a price, which it sets anew from the accounts after each wave of requests."""

    target: Literal["equal", "merit"] = Field(
        "equal", description="Aims at equal exposure, or at exposure in proportion to summed scores."
    )
    waves: int = Field(20, ge=1, le=10_000, description="How many times a round it learns what was seen.")

    @abstractmethod
    def prices(self, platform: Platform, accounts: Accounts) -> Floats:
        """What is taken off the scores, for each account."""

    def memory(self, rounds: float) -> float:
        """The share of the accounts that outlasts so many rounds."""
        return 1.0

    def setup(self, platform: Platform) -> None:
        super().setup(platform)
        for name in ("shown", "due"):
            platform.declare(self._own(name))
        platform.declare("price")
        platform.values.setdefault(self._own("requests"), np.array(0.0))

    def prepare(self, platform: Platform, sample: list[Block]) -> None:
        self._reprice(platform)

    def keys(self, block: Block) -> Floats:
        prices = block.column("price")
        return np.subtract(block.scores, prices, out=prices)

    def wave_count(self, requests: int) -> int:
        return self.waves

    def credit(self, block: Block) -> Floats | None:
        if self.target == "equal":
            return None
        credit = merit_of(block)
        credit /= self.credit_unit(block.platform)
        return np.minimum(credit, 1, out=credit)

    def credit_unit(self, platform: Platform) -> float:
        """The merit that a credit of 1 stands for: far above any usual score."""
        scale = platform.scale
        return 1e4 * (max(scale.high, 0) + scale.spread)

    def observe(self, platform: Platform, wave: Wave) -> None:
        kept, shown, due = self.memory(wave.share), platform[self._own("shown")], platform[self._own("due")]
        shown *= kept
        if wave.delay and (fading := -math.log(self.memory(1) or 1e-300) * wave.delay):
            shown += wave.impressions * (-math.expm1(-fading) / fading)  # what it corrects has faded so far
        else:
            shown += wave.impressions
        if wave.delay:
            shown.clip(0, out=shown)
        due *= kept
        due += self._earned(platform, wave)
        requests = self._own("requests")
        platform.values[requests] = np.asarray(kept * platform.values.number(requests) + wave.requests)
        self._reprice(platform)

    def _earned(self, platform: Platform, wave: Wave) -> Floats | int:
        return wave.requests if self.target == "equal" else wave.credit * self.credit_unit(platform)

    def _reprice(self, platform: Platform) -> None:
        present = platform["active"].nonzero()[0]
        accounts = self._accounts(platform, present, platform[self._own("shown")], platform[self._own("due")])
        platform["price"][present] = self.prices(platform, accounts).take(accounts.owners)

    def _accounts(self, platform: Platform, rows: Ints, shown: Floats, due: Floats) -> Accounts:
        """The accounts of these producers, from two columns."""
        amounts: list[Array] = [shown[rows], due[rows]]
        owners = np.arange(len(rows))
        if self.by == "group":
            owners = np.unique_inverse(platform["group"][rows]).inverse_indices
            amounts = [np.bincount(owners, each) for each in amounts]
            if not self.per_member:
                amounts[1] = amounts[1] / np.bincount(owners)
        shown, due = amounts
        _raise_to_least(due)
        return Accounts(shown, due, platform.values.number(self._own("requests")), rows, owners)

    def _own(self, name: str) -> str:
        """Accounts go on when an intervention retunes the policy, and start anew for another aim."""
        return f"{self.target} {name}"
