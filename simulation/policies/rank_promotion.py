"""Randomised rank promotion (Pandey et al. 2005)."""

import numpy as np
from pydantic import Field

from exposim.simulation.config.settings import Probability
from exposim.simulation.core.arrays import NOBODY, Array, Bools, Floats, Ints, kernel
from exposim.simulation.core.block import Block
from exposim.simulation.core.platform import Platform
from exposim.simulation.policies.ledger import Accounts, LedgerPolicy
from exposim.simulation.policies.ranking import rank
from exposim.simulation.policies.simple import SORT


class RankPromotion(LedgerPolicy):
    """Sorts by score, but now and then gives a slot to a rarely seen candidate (Pandey et al. 2005)."""

    kind: str = "rank_promotion"
    chance: Probability = Field(0.25, description="The chance that a slot goes to a rarely seen candidate.")
    protected: int = Field(1, ge=0, description="How many top slots always go by score.")
    depth: int = Field(10, ge=1, le=1000, description="How many slots below those can be given away.")
    rare: float = Field(
        1.0, ge=0, description="Producers with at most this many fair shares of exposure are rarely seen."
    )

    def prices(self, platform: Platform, accounts: Accounts) -> Floats:
        """-1 marks the rarely seen."""
        return np.where((accounts.levels <= self.rare) | (accounts.shown == 0), -1.0, 0.0)

    def keys(self, block: Block) -> Floats:
        slots = min(self.protected + self.depth, block.scores.shape[1])
        promotes = block.stream("promotion").uniform(block.consumers, slots) < self.chance
        promotes[:, : self.protected] = False
        luck = block.stream("promoted").bits(block.consumers, block.items)
        # Below the last promotion the order is by score, so those slots need no keys of their own.
        depths = (promotes * np.arange(1, slots + 1)).max(axis=1)
        best = rank(SORT, block, depths, slots)
        keys = block.scores.copy()
        step = max(block.platform.scale.spread, float(np.abs(keys).max()))
        _promote(keys, step, best, promotes, block.column("price"), luck, block.lengths)
        return keys


@kernel
def _promote(
    keys: Floats, step: float, best: Ints, promotes: Bools, prices: Floats, luck: Array, lengths: Ints
) -> None:
    """Fill each row's top slots in turn, by raising their keys above `step`, which no score passes."""
    slots = best.shape[1]
    for i in range(len(keys)):
        next_best = 0
        for slot in range(slots):
            if best[i, slot] == NOBODY:
                break
            chosen = NOBODY
            if promotes[i, slot]:
                for j in range(lengths[i]):
                    if prices[i, j] < 0 and (chosen == NOBODY or luck[i, j] > luck[i, chosen]):
                        chosen = j
            if chosen == NOBODY:
                while prices[i, best[i, next_best]] > 0:
                    next_best += 1
                chosen = best[i, next_best]
            prices[i, chosen] = 1  # placed
            keys[i, chosen] = step * (1 + slots - slot)
