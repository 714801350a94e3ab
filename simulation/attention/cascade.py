"""Attention that runs out on the way down the slate."""

import math
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from exposim.simulation.attention.base import MOST_SLOTS, Attention
from exposim.simulation.config.settings import Probability, key_error
from exposim.simulation.core.arrays import Array, Bools, Floats, Ints, kernel
from exposim.simulation.core.draws import Stream
from exposim.simulation.core.outcome import Slates
from exposim.simulation.core.scopes import Fill
from exposim.simulation.core.state import State
from exposim.simulation.errors import InputError


class Cascade(Attention):
    """The consumer starts at the top, and goes on after each slot with probability `patience`.

    Each consumer has their own `patience`, `satisfaction` and `budget`. With a spread, the first two are
    drawn from a beta distribution and the budget from a gamma distribution.
    """

    kind: str = "cascade"
    patience: Probability = Field(0.8, description="The chance of going on to the next slot.")
    satisfaction: Probability = Field(0.0, description="The chance of stopping after a click.")
    budget: int | None = Field(
        None, ge=1, le=MOST_SLOTS, description="The most slots examined in a round. By default, the slate."
    )
    patience_spread: float = Field(0.0, ge=0, description="Standard deviation of patience between consumers.")
    satisfaction_spread: float = Field(0.0, ge=0, description="The same, of satisfaction.")
    budget_spread: float = Field(0.0, ge=0, le=MOST_SLOTS, description="The same, of the budget.")

    @model_validator(mode="after")
    def _check_spreads(self) -> Self:
        for name in ("patience", "satisfaction"):
            mean, spread = getattr(self, name), getattr(self, f"{name}_spread")
            if spread > 0 and spread >= (widest := (mean * (1 - mean)) ** 0.5):
                raise key_error(
                    f"{name}_spread",
                    f"a probability with mean {mean} cannot vary that much. Keep it below {widest:.3g}.",
                )
        return self

    def setup(self, state: State) -> None:
        if self.satisfaction > 0:
            state.require_clicks("attention.satisfaction")
        traits = [
            ("patience", self.patience, self.patience_spread, _beta),
            ("satisfaction", self.satisfaction, self.satisfaction_spread, _beta),
            ("budget", self.budget or self.slate, self.budget_spread, _rounded_gamma),
        ]
        for name, mean, spread, draw in traits:
            fill: Fill = partial(draw, state.draws.stream(name), mean, spread) if spread > 1e-6 else mean
            # An intervention that leaves a trait alone keeps what was written through the agents.
            changed = list(state.values.get(name, ())) != [mean, spread]
            state.values[name] = np.array([mean, spread])
            dtype = np.int32 if name == "budget" else np.float64
            state.consumers.declare(name, fill, dtype, reset=changed, public=True)

    def reach(self, state: State, consumers: Ints) -> Ints:
        traits, luck = state.consumers, np.log(state.stream("cascade").uniform(consumers))
        reach = np.empty(len(consumers), np.int32)
        if not _reach(luck, traits["patience"], traits["budget"], consumers, reach):
            _refuse("patience")
        return reach

    def examine(self, state: State, slates: Slates) -> Bools:
        satisfaction = state.consumers["satisfaction"].take(slates.consumers)
        if not np.count_nonzero(satisfaction):
            return slates.filled
        if not (satisfaction.min() >= 0 and satisfaction.max() <= 1):
            _refuse("satisfaction")
        luck = state.stream("satisfied").uniform(slates.consumers, slates.items)
        stops = slates.would_click & (luck < satisfaction[:, None])
        examined: Bools = stops.cumsum(axis=1) == stops
        return examined

    def weights(self, state: State, consumers: Ints, slots: int) -> Floats | None:
        traits = state.consumers
        if np.count_nonzero(traits["satisfaction"].take(consumers)):
            return None
        return _chances_by_slot(
            traits["patience"], traits["budget"], consumers, np.zeros((len(consumers), slots))
        )


def _refuse(name: str) -> None:
    raise InputError(f"A consumer's {name} was set outside [0, 1]. It is a probability.")


@kernel
def _reach(log_luck: Floats, patience: Floats, budget: Ints, consumers: Ints, reach: Ints) -> bool:
    """Fill in a geometric number of slots for each consumer, unless a patience is no probability."""
    last, log = 1.0, 0.0
    for i in range(len(consumers)):
        chance = patience[consumers[i]]
        if chance != last:
            if not 0 <= chance <= 1:
                return False
            last, log = chance, math.log(chance)
        slots, most = abs(log_luck[i] / log) + 1, budget[consumers[i]]
        reach[i] = slots if slots < most else most
    return True


@kernel
def _chances_by_slot(patience: Floats, budget: Ints, consumers: Ints, chances: Floats) -> Floats:
    for i in range(len(consumers)):
        chance = 1.0
        for slot in range(min(chances.shape[1], budget[consumers[i]])):
            chances[i, slot] = chance
            chance *= patience[consumers[i]]
    return chances


def _beta(stream: Stream, mean: float, spread: float, rows: Ints) -> Array:
    from scipy.special import betaincinv

    concentration = mean * (1 - mean) / spread**2 - 1
    luck = stream.uniform(rows).astype(float)
    return np.asarray(betaincinv(mean * concentration, (1 - mean) * concentration, luck))


def _rounded_gamma(stream: Stream, mean: float, spread: float, rows: Ints) -> Array:
    from scipy.special import gammaincinv

    values = gammaincinv((mean / spread) ** 2, stream.uniform(rows).astype(float)) * spread**2 / mean
    return np.asarray(values.round().clip(1, MOST_SLOTS))
