"""What is measured on each round's sample of requests."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from exposim.simulation.core.arrays import NOBODY, Floats, Ints, kernel
from exposim.simulation.core.block import Block
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.core.views import Served
from exposim.simulation.metrics.inequality import ratio
from exposim.simulation.observers.base import Label, Observer


class Sampled(Observer):
    """The policy's own figures, and expected-exposure disparity within a request (Diaz et al. 2020).

    Disparity is the sum of a request's squared expected exposures, scaled so that a shuffle gives 0 and
    any fixed order 1.
    """

    kind: str = "sampled"
    columns: ClassVar = {
        "request_disparity": Label("disparity within a request"),
        "icf_share": Label("ICF term's share of the weight", is_share=True),
    }

    def inspect(self, state: State, served: Served, outcome: Outcome) -> dict[str, float]:
        sums = np.zeros(2)
        for block in served.sample:
            weights = served.weights(block.consumers, block.producers.shape[1])
            if weights is None:
                state.values["attention varies"] = np.array(True)
            else:
                sums += disparity(served.rank, block, weights)
        excess, room = sums.tolist()
        # Rounds weigh by their requests, however large their samples are.
        stands_for = len(served.candidates) / max(1, sum(len(block.consumers) for block in served.sample))
        state.values.add("disparity excess", excess * stands_for)
        state.values.add("disparity room", room * stands_for)
        row = mean_figures([served.figures(block) for block in served.sample])
        return {"request_disparity": ratio(excess, room), **row}

    def summary(self, state: State) -> dict[str, Any]:
        return {
            "request_disparity": ratio(
                state.values.number("disparity excess"), state.values.number("disparity room")
            ),
            "fixed_attention": "attention varies" not in state.values,
        }


def mean_figures(by_block: list[dict[str, Floats | float]]) -> dict[str, float]:
    """A policy's figures over several blocks. Those that it gives per request are averaged."""
    figures = defaultdict(list)
    for each in by_block:
        for name, values in each.items():
            figures[name].append(values)
    return {name: _mean(parts) for name, parts in figures.items()}


def _mean(parts: list[Any]) -> float:
    if isinstance(parts[0], int | float) or not np.ndim(parts[0]):
        return float(parts[0])
    return float(np.concatenate(parts).mean())


def disparity(rank: Callable[[Block], Ints], block: Block, weights: Floats) -> tuple[float, float]:
    """Summed over requests: squared expected exposure above a shuffle's, and a fixed order's above it."""
    first, second = rank(block.having(repeat=1)), rank(block.having(repeat=2))
    return _disparity(
        first, second, np.array(weights, float, order="C"), block.lengths, np.zeros(block.producers.shape[1])
    )


@kernel
def _disparity(
    first: Ints, second: Ints, weights: Floats, lengths: Ints, exposure: Floats
) -> tuple[float, float]:
    """The product of two independent rankings' exposures estimates the square without bias."""
    excess = room = 0.0
    for i in range(len(lengths)):
        slots, total, fixed, squared = range(min(weights.shape[1], lengths[i])), 0.0, 0.0, 0.0
        for slot in slots:
            if first[i, slot] != NOBODY:
                exposure[first[i, slot]] = weights[i, slot]
            total += weights[i, slot]
            fixed += weights[i, slot] * weights[i, slot]
        for slot in slots:
            if second[i, slot] != NOBODY:
                squared += exposure[second[i, slot]] * weights[i, slot]
        for slot in slots:
            exposure[first[i, slot]] = 0
        excess += squared - total * total / lengths[i]
        room += fixed - total * total / lengths[i]
    return excess, room
