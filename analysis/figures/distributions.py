"""Figures of exposure across producers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from exposim.analysis.figures.style import REFERENCE, canvas, draw_settings, legend, log_scale
from exposim.analysis.intervals import mean_intervals
from exposim.analysis.statistics import Statistics
from exposim.simulation.core.arrays import Array

MOST_SETTINGS = 6
MOST_ROWS = 4_000_000
"""Of `producers`, for one figure. Past it, the later replicates are left out."""


def held_by(counts: Array, shares: Array) -> Array:
    """The share of the counts that each share of the producers holds, the least first."""
    held = np.r_[0, np.sort(counts).cumsum()]
    return np.asarray(np.interp(shares, np.linspace(0, 1, len(held)), held / (held[-1] or np.nan)))


def lorenz_points(producers: pd.DataFrame) -> pd.DataFrame:
    """For shares `x` of the producers, least seen first, their share `y` of the impressions."""
    shares = 1 - np.linspace(1, 0, 121) ** 2  # finest at the top, where the curve is steepest
    return pd.DataFrame({"x": shares, "y": held_by(producers["impressions"].to_numpy(float), shares)})


def frame_lorenz(ax: Axes, entries: list[tuple[Any, str]]) -> Axes:
    """Give Lorenz curves their diagonal, their legend and their axes."""
    (equal,) = ax.plot([0, 1], [0, 1], **REFERENCE)
    legend(ax, [*entries, (equal, "equal exposure")])
    ax.set(
        xlim=(0, 1), ylim=(0, 1), xlabel="Share of producers, least seen first", ylabel="Share of impressions"
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def frequency_bins(producers: pd.DataFrame) -> pd.DataFrame:
    """The number and the totals of the producers who were candidates about equally often."""
    producers = producers[producers["candidacies"] > 0]
    steps = np.floor(2 * np.log2(producers["candidacies"])).rename("step")
    totals = producers.groupby(steps)[["candidacies", "impressions"]].sum()
    bins: pd.DataFrame = totals.assign(producers=steps.value_counts()).reset_index()
    return bins


def lorenz(results: Statistics, ax: Axes | None = None) -> Axes:
    """Lorenz curves of total impressions, over every producer who has been in the world."""
    points = _per_run(results, ["impressions"], lorenz_points)
    curves = mean_intervals(points, ["setting", "x"], ["y"], shares=["y"])
    ax = canvas(ax)
    return frame_lorenz(ax, draw_settings(ax, results, curves, "y"))


def exposure_by_frequency(results: Statistics, ax: Axes | None = None) -> Axes:
    """Mean impressions of producers who were candidates about equally often, and at least once."""
    bins = _per_run(results, ["candidacies", "impressions"], frequency_bins)
    bins = bins.groupby(["setting", "step"]).sum()
    means = (
        bins[["candidacies", "impressions"]].div(bins["producers"], axis="index").set_axis(["x", "y"], axis=1)
    )
    ax = canvas(ax)
    curves = means.assign(y_low=np.nan, y_high=np.nan).reset_index()
    legend(ax, draw_settings(ax, results, curves, "y", marker="o", markersize=3))
    ax.set(xlabel="Times a producer was a candidate", ylabel="Mean impressions")
    if len(means):
        log_scale(ax, "x")
        if means["y"].max() >= 10:
            log_scale(ax, "y", with_zero=bool(means["y"].min() < 1))
        if means["y"].min() < 1:
            ax.set_ylim(bottom=0)
    return ax


def _per_run(
    results: Statistics, columns: list[str], reduce: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    """What `reduce` makes of each featured run's producers, with the run's `setting`."""
    runs = results.runs[results.runs["setting"].isin(results.featured(MOST_SETTINGS))]
    rows = runs.groupby("replicate")["producers"].sum().cumsum()
    first = runs.groupby("setting")["replicate"].transform("min") == runs["replicate"]
    runs = runs[first | (runs["replicate"].map(rows) <= MOST_ROWS)]
    settings = runs.set_index("run")["setting"]
    producers = results.table("producers", ["run", *columns], list(settings.index))
    return pd.concat(
        [
            reduce(part).assign(setting=settings[str(run)])
            for run, part in producers.groupby("run", observed=True)
        ],
        ignore_index=True,
    )
