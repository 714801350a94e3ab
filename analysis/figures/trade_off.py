"""Figures that compare settings: utility against inequality, and paired differences."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.comparisons import pareto
from analysis.figures.style import (
    GREY,
    LITERAL,
    canvas,
    label_metric,
    legend,
    margins,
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
    ax, entries = canvas(ax, 4), []
    for kind, rows in summary.groupby("policy", sort=False):
        colour, marker = policy_style(str(kind))
        own, size = best[best["policy"] == kind], 6 if len(best) <= 30 else 4.5
        beaten = rows[~rows["setting"].isin(own["setting"])]
        ax.plot(beaten[metric], beaten[utility], marker, color=colour, ms=3.5, alpha=0.3, mew=0)
        for _, line in own.groupby("context"):
            if len(line) > 1:
                ax.plot(line[metric], line[utility], color=colour, linewidth=1.3)
        bars: dict[str, Any] = {
            "xerr": margins(own, metric),
            "yerr": margins(own, utility),
            "elinewidth": 0.8,
        }
        ax.errorbar(own[metric], own[utility], fmt="none", color=colour, alpha=0.45, **bars)
        (points,) = ax.plot(
            own[metric], own[utility], marker, color=colour, ms=size, mec="white", mew=0.5, zorder=3
        )
        entries.append((points, policy_name(str(kind))))
    if with_limit:
        entries += _draw_limit(ax, results)
    label_metric(ax, "x", metric)
    label_metric(ax, "y", utility)
    legend(ax, entries)
    return ax


def _draw_limit(ax: Axes, results: "Results") -> list[tuple[Any, str]]:
    """One curve if all settings met the same lists, and else one for each featured setting, in its colour."""
    points = results.labelled(results.limit)
    lists = points.groupby(["replicate", "run"])[["gini", "utility"]].first().round(6)
    shared = bool((lists.groupby("replicate").nunique() <= 1).all(axis=None))
    if not shared:
        points = points[points["setting"].isin(results.featured(6))]
    entries: list[tuple[Any, str]] = []
    for _, rows in points.groupby(np.zeros(len(points)) if shared else "setting", sort=False):
        colour = GREY if shared else policy_style(rows["policy"].iloc[0])[0]
        curve = mean_limit(rows)
        (line,) = ax.plot(
            curve["gini"], curve["utility"], color=colour, linestyle="--", linewidth=1.2, zorder=1
        )
        entries = entries or [(line, "the limit" if shared else "the limit of a setting's own lists")]
    if shared:
        floor = ax.axvline(results.runs["limit_floor"].mean(), color=GREY, linestyle=":", linewidth=1)
        entries.append((floor, "the candidates' floor"))
    return entries


def mean_limit(points: pd.DataFrame) -> pd.DataFrame:
    """The frontier of mean Gini and utility over runs: each run's best point at a common price, averaged."""
    points = points.dropna(subset="utility")
    prices = np.unique(np.quantile(points["price"], np.linspace(0, 1, 60)))
    worth = points["utility"].to_numpy()[:, None] - np.outer(points["gini"], prices)
    best = pd.DataFrame(worth).groupby(points["run"].to_numpy()).idxmax().to_numpy()
    return pd.DataFrame({name: points[name].to_numpy()[best].mean(axis=0) for name in ("gini", "utility")})


def differences(
    results: "Results", metric: str | None = None, baseline: Baseline = None, ax: Axes | None = None
) -> Axes:
    """Paired differences from the baseline, with their intervals. Hollow marks are not clear of 0."""
    metric = metric or results.leading.gini
    rows = results.differences(baseline, [metric])
    rows = rows[rows["setting"].isin(results.featured(20))]
    ax = canvas(ax, 1 + 0.26 * max(len(rows), 2), grid="x")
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
