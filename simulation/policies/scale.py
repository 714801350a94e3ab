"""The scale of the scores, from which policies take defaults that mean the same in any world."""

from typing import NamedTuple

import numpy as np

from simulation.core.block import Block, Platform


class Scale(NamedTuple):
    """How the scores lay in the first round in which they differed."""

    spread: float
    """Their standard deviation within a candidate set, or 1 while they are all alike."""
    high: float
    """The score that a tenth of the candidacies exceed."""
    lowest: float


def measure_scale(platform: Platform, sample: list[Block]) -> None:
    """Note the scale, unless it is known."""
    if "score_scale" in platform.values and platform.values["score_scale"][0] > 0:
        return
    scores = np.concatenate([block.scores[block.mask] for block in sample], dtype=float)
    unit = np.abs(scores).max() or 1.0  # squares of huge scores would overflow
    deviations = []
    for block in sample:
        scaled = block.scores.astype(float) / unit
        scaled = scaled - scaled[:, :1]
        deviations.append((scaled - scaled.mean(axis=1, keepdims=True, where=block.mask))[block.mask])
    spread = unit * np.sqrt(np.mean(np.concatenate(deviations) ** 2))
    platform.values["score_scale"] = np.array(
        [spread, np.quantile(scores, 0.9, method="lower"), scores.min()]
    )


def scale_of(platform: Platform) -> Scale:
    spread, high, lowest = platform.values["score_scale"].tolist()
    return Scale(spread or 1.0, high, lowest)
