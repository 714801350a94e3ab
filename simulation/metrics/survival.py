"""Waiting times of which some are cut short."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def kaplan_meier(ages: NDArray[Any], happened: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    """The share still `waiting` after each age from 1 (Kaplan and Meier 1958), and the counts behind it.

    `ages` holds the age at which the event happened, or else the last one observed.
    """
    ended = np.bincount(ages)[1:]
    events = np.bincount(ages[happened], minlength=len(ended) + 1)[1:]
    at_risk = ended[::-1].cumsum()[::-1]
    return {
        "age": np.arange(1, len(ended) + 1),
        "at_risk": at_risk,
        "events": events,
        "censored": ended - events,
        "waiting": np.cumprod(1 - events / at_risk),
    }
