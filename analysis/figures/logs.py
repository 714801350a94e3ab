"""Figures of a real log: its audit, and a backtest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter

from exposim.analysis.figures.distributions import frame_lorenz, held_by
from exposim.analysis.figures.style import GREY, INK, LITERAL, canvas, legend, shortened
from exposim.simulation.core.arrays import Array

MOST_GROUPS = 15
_BLUE, _ORANGE = "#0072B2", "#E69F00"
_LUCK: dict[str, Any] = {"color": GREY, "linestyle": (0, (4, 2)), "linewidth": 1.3}


def lorenz_of_log(impressions: Array) -> Axes:
    """The Lorenz curve, beside that of equal chances."""
    from scipy.stats import poisson

    ax, shares = canvas(None), 1 - np.linspace(1, 0, 201) ** 2
    by_luck = poisson.ppf((np.arange(1000) + 0.5) / 1000, impressions.mean())
    (observed,) = ax.plot(shares, held_by(impressions, shares), color=_BLUE, linewidth=1.9)
    (luck,) = ax.plot(shares, held_by(by_luck, shares), **_LUCK)
    return frame_lorenz(ax, [(observed, "the log"), (luck, "equal chances")])


def gini_by(table: pd.DataFrame, label: str) -> Axes:
    """The Gini within each row of a table of periods or positions, beside that of equal chances."""
    ax, places, names = canvas(None, grid="y"), np.arange(len(table)), table.iloc[:, 0].tolist()
    size = 4 * (len(table) <= 60)
    (observed,) = ax.plot(places, table["gini"], color=_BLUE, linewidth=1.7, marker="o", markersize=size)
    (luck,) = ax.plot(places, table["gini_noise_floor"], marker="o", markersize=size * 0.7, **_LUCK)
    legend(ax, [(observed, "the log"), (luck, "equal chances")])
    step = -(-len(table) * (max(map(len, names)) + 3) // 60)
    ax.set_xticks(places[::step], names[::step])
    ax.set(ylim=(0, 1.02), xlabel=label, ylabel="Gini of exposure")
    return ax


def group_shares(groups: pd.DataFrame) -> Axes:
    """The largest groups' shares of impressions and of producers."""
    sizes = groups[["exposure_share", "producer_share"]].max(axis=1)
    groups = groups.loc[sizes.nlargest(MOST_GROUPS).index]
    ax, places = canvas(None, max(2.2, 1.2 + 0.32 * len(groups)), grid="x"), np.arange(len(groups))
    bars = ax.barh(places, groups["exposure_share"], height=0.55, color=_BLUE)
    (heads,) = ax.plot(groups["producer_share"], places, "|", color=INK, markersize=18, markeredgewidth=2)
    legend(ax, [(bars, "share of impressions"), (heads, "share of producers")])
    ax.set_yticks(places, [shortened(name, 28) for name in groups["group"]], **LITERAL)
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def forecasts(counts: Mapping[str, Sequence[Array]], figures: Mapping[str, Mapping[str, float]]) -> Axes:
    """The share that the top producers hold: as observed, in the naive forecast, and as simulated."""
    ax, entries = canvas(None), []
    top = np.geomspace(1 / len(counts["observed"][0]), 1, 200)
    styles: dict[str, dict[str, Any]] = {
        "observed": {"color": INK, "linewidth": 2.2},
        "naive": {"color": _ORANGE, "linestyle": (0, (4, 2)), "linewidth": 1.7},
        "simulated": {"color": _BLUE, "linewidth": 1.7},
    }
    words = {
        "observed": "what happened later",
        "naive": "naive: the earlier counts",
        "simulated": "simulated",
    }
    for name, style in styles.items():
        curves = np.array([1 - held_by(each, 1 - top) for each in counts[name]])
        ax.fill_between(top, curves.min(axis=0), curves.max(axis=0), color=style["color"], alpha=0.16, lw=0)
        miss = f", distance {figures[name]['distance']:.3f}" if name != "observed" else ""
        label = f"{words[name]} (Gini {figures[name]['gini']:.3f}{miss})"
        entries.append((ax.plot(top, curves.mean(axis=0), **style)[0], label))
    legend(ax, entries)
    ax.set(
        xscale="log", ylim=(0, 1.02), xlabel="Top share of producers", ylabel="Their share of interactions"
    )
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.xaxis.set_minor_formatter("")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax
