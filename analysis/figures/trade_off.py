"""Figures that compare settings: utility against inequality, and paired differences."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from analysis.comparisons import pareto
from analysis.figures.style import (
    GREY,
    LITERAL,
    REFERENCE,
    canvas,
    label_metric,
    legend,
    margins,
    point_styles,
    policy_style,
    shortened,
)
from analysis.settings import Baseline, context_keys, group_numbers, policy_name
from analysis.vocabulary import describe

if TYPE_CHECKING:
    from analysis.results import Results


def frontier(
    results: "Results", metric: str | None = None, utility: str | None = None, ax: Axes | None = None
) -> Axes:
    """Utility against inequality. Lines join each policy's best settings, and the others are faint.

    Where there is a limit and no metric is named, it is drawn too. The points are then the expected
    exposure of the limit's round, as the limit says nothing of a whole run's totals.
    """
    with_limit = metric is None and utility is None and results.has_limit
    if with_limit:
        metric, utility = "limit_expected_gini", "limit_expected_utility"
    metric, utility = metric or results.leading.gini, utility or results.leading.utility
    summary = results.summary([metric, utility])
    contexts = context_keys(results.settings, results.keys)
    summary["context"] = group_numbers(summary, contexts)
    best = pareto(summary, metric, utility, ["policy", *contexts])
    ax = canvas(ax, 4)
    is_best = summary["setting"].isin(best["setting"])
    for (kind, _), line in best.groupby(["policy", "context"]):
        if len(line) > 1:
            ax.plot(line[metric], line[utility], color=policy_style(str(kind))[0], linewidth=1.3)
    # A few settings are each named in the legend. Of many, only the policies are.
    few, entries = len(summary) <= 6, []
    parts = [rows for _, rows in summary.groupby("setting" if few else "policy", sort=False)]
    for rows, style in zip(
        parts, point_styles(pd.Series([rows["policy"].iloc[0] for rows in parts])), strict=True
    ):
        beaten = ~is_best[rows.index] & (not few)
        ax.plot(rows[metric][beaten], rows[utility][beaten], **style, markersize=3.5, alpha=0.25, mew=0)
        own, size = rows[~beaten], 7 if few else 5.5 if len(best) <= 30 else 4
        if len(best) <= 30:
            errors = margins(own, utility), margins(own, metric)
            ax.errorbar(
                own[metric], own[utility], *errors, fmt="none", color=style["color"], lw=0.8, alpha=0.5
            )
        (points,) = ax.plot(
            own[metric], own[utility], **style, markersize=size, mew=1 if few else 0, zorder=3
        )
        entries.append((points, rows["label"].iloc[0] if few else policy_name(rows["policy"].iloc[0])))
    if with_limit:
        entries += _draw_limit(ax, results, summary[metric].max())
    label_metric(ax, "x", metric)
    label_metric(ax, "y", utility)
    legend(ax, entries)
    return ax


def _draw_limit(ax: Axes, results: "Results", widest: float) -> list[tuple[Any, str]]:
    """The certified bound. Where settings met different lists, it is the highest of theirs."""
    points = results.labelled(results.limit).merge(results.runs[["run", "limit_floor"]])
    floor = results.runs.groupby("setting")["limit_floor"].mean().min()
    ginis = floor + (max(widest, points["gini"].max()) - floor) * np.linspace(0, 1, 101) ** 2
    bounds = pd.DataFrame([utility_bound(rows, ginis) for _, rows in points.groupby("setting")])
    same = np.allclose(bounds, bounds.iloc[0], equal_nan=True)
    (line,) = ax.plot(ginis, bounds.max(), color=GREY, linestyle="--", linewidth=1.3, zorder=1)
    return [
        (line, "the limit" if same else "the highest limit"),
        (ax.axvline(floor, **REFERENCE), "the floor" if same else "the lowest floor"),
    ]


def utility_bound(points: pd.DataFrame, ginis: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean utility over these runs that no ranking exceeds at each mean Gini. NaN below the mean floor.

    Each point caps utility - price * Gini. The true cap is convex in the price, so a chord between two
    points caps it too, and at a common price the caps of runs can be averaged.
    """
    points = points.dropna(subset="utility")
    prices = np.unique(np.quantile(points["price"], np.linspace(0, 1, 200), method="nearest"))
    caps, floors = [], []
    for _, run in points.groupby("run"):
        price, gini, utility, gap, floor = (
            run[["price", "gini", "utility", "gap", "limit_floor"]].to_numpy().T
        )
        beyond = np.maximum(prices - price[-1], 0)
        caps.append(np.interp(prices, price, utility - price * (gini - gap)) - beyond * floor[0])
        floors.append(floor[0])
    bound = (np.mean(caps, axis=0) + np.outer(ginis, prices)).min(axis=1)
    return np.where(ginis >= np.mean(floors) - 1e-12, bound, np.nan)


def differences(
    results: "Results", metric: str | None = None, baseline: Baseline = None, ax: Axes | None = None
) -> Axes:
    """Paired differences from the baseline, with their intervals. Hollow marks are not clear of 0."""
    metric = metric or results.leading.gini
    rows = results.differences(baseline, [metric])
    rows = rows[rows["setting"].isin(results.featured(20))]
    ax = canvas(ax, 1.5 + 0.24 * max(len(rows), 2), grid="x")
    ax.axvline(0, color=GREY, linewidth=1)
    for height, row in enumerate(rows.to_dict("records")):
        colour, marker = policy_style(row["policy"])
        ax.plot([row["low"], row["high"]], [height, height], color=colour, linewidth=1.5)
        ax.plot(row["difference"], height, marker, color=colour, mfc=colour if row["clear"] else "white")
    ax.set_yticks(range(len(rows)), [shortened(label, 44) for label in rows["label"]], **LITERAL)
    ax.set_ylim(max(len(rows), 1) - 0.4, -0.6)
    against = shortened(rows["baseline"].iloc[0], 30) if rows["baseline"].nunique() == 1 else "the baseline"
    label_metric(ax, "x", metric, f"Change in {describe(metric).words}\nagainst {against}")
    return ax
