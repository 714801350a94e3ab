"""What the runs of an A/B test found, in sentences and as a table."""

import math
from collections import defaultdict
from typing import Any

import pandas as pd

from exposim.analysis.designs import DESIGN_KEYS
from exposim.analysis.evidence import Finding
from exposim.analysis.statistics import Statistics
from exposim.analysis.vocabulary import capitalised, change, span
from exposim.simulation.core.split import Split
from exposim.simulation.experiments.planning.labels import labels, varying
from exposim.simulation.observers.ab_test import ESTIMATED

_MOST_CASES = 4
_DESIGNS = {"consumers": "a consumer split", "interleaved": "interleaving", "switchback": "a switchback"}
_TRUSTED = 0.8
"""Of 20 sound intervals, a smaller share covers the truth once in 400 times."""


def named(results: Statistics) -> pd.DataFrame:
    """`designs()`, with each row's design in words as `name`, and what else was swept as `case`."""
    rows, given = results.designs(), Split().dump() | (results.manifest["scenario"].get("ab_test") or {})
    design, share, block = (
        column.astype(object).where(column.notna(), given[str(key).removeprefix("ab_test.")])
        for key, column in rows.reindex(columns=DESIGN_KEYS).items()
    )
    rows["name"] = [_name(*keys) for keys in zip(design, share, block, strict=True)]
    others = [key for key in varying(rows, results.keys) if key not in ("ab_test", *DESIGN_KEYS)]
    if not others:
        return rows.assign(case="")
    cases = rows.drop_duplicates(others)
    return rows.merge(cases[others].assign(case=labels(cases, others)), on=others, how="left")


def _name(design: str, share: float, block: float) -> str:
    if design == "switchback" and share not in (0, 1):
        return f"a switchback every {block:.0f} rounds" if block != 1 else "a switchback every round"
    return f"{_DESIGNS[design]} at {100 * share:.3g}%"


def findings(results: Statistics) -> list[Finding]:
    """For each case: which design to use, and then each metric's truth beside the estimates."""
    cases = list(named(results).groupby("case", sort=False))
    told = []
    for case, rows in cases[:_MOST_CASES]:
        each = [_advice(rows), *(_metric(part) for _, part in rows.groupby("metric", sort=False))]
        told += [Finding(f"{title}, with {case!s}" if case else title, details) for title, details in each]
    more = Finding(f"{len(cases) - _MOST_CASES} more cases", ["`Results.designs()` has them all."])
    return told + [more] * (len(cases) > _MOST_CASES)


def _advice(rows: pd.DataFrame) -> Finding:
    rows = rows.assign(misleads=~(rows["coverage"] >= _TRUSTED))
    ranked = rows.dropna(subset="error").sort_values(["misleads", "error"], kind="stable")
    best = (
        ranked.drop_duplicates("metric")
        .set_index("metric")
        .reindex(list(ESTIMATED))
        .dropna(subset="error")
        .reset_index()
    )
    if best.empty:
        return Finding("No design gives an estimate", [])
    suits, details = defaultdict(list), []
    for row in best.to_dict("records"):
        metric, words = row["metric"], ESTIMATED[row["metric"]].words
        suits[row["name"]].append(words)
        details.append(
            f"For {words}, {row['name']} is typically off by {change(metric, row['error']).lstrip('+')}, "
            f"where the truth is {change(metric, row['truth'])}."
        )
        if row["misleads"]:
            details[-1] += (
                " It has no interval."
                if math.isnan(row["coverage"])
                else f" But only {row['coverage']:.0%} of its intervals hold the truth."
            )
    if rows["setting"].nunique() == 1:
        return Finding(f"How close {rows['name'].iloc[0]} comes to the rollout", details)
    advice = "; ".join(f"{name} for {' and '.join(metrics)}" for name, metrics in suits.items())
    basis = "Designs whose intervals mostly hold the truth are preferred, and then the least typical error."
    if (replicates := rows["replicates"].min()) < 10:
        basis += f" With so few replicates ({replicates}), luck may have decided."
    return Finding(f"Use {advice}", [*details, basis])


def _metric(rows: pd.DataFrame) -> Finding:
    metric, truth = rows["metric"].iloc[0], rows["truth"].mean()
    effect = "not defined" if math.isnan(truth) else change(metric, truth)
    title = f"{capitalised(ESTIMATED[metric].words)} under a full rollout: {effect}"
    return Finding(title, [_told(row) for row in rows.to_dict("records")])


def _told(row: dict[Any, Any]) -> str:
    name, metric = capitalised(row["name"]), row["metric"]
    if not row["estimated"]:
        return f"{name} gives no estimate, as {row['reason']}."
    text = f"{name} finds {change(metric, row['estimate'])}"
    if row["bias_low"] > 0 or row["bias_high"] < 0:
        text += (
            f", which is biased (95% interval of the bias {span(metric, row['bias_low'], row['bias_high'])})"
        )
    if math.isnan(row["coverage"]):
        return f"{text}. It has no interval, as {row['reason']}." if pd.notna(row["reason"]) else f"{text}."
    text += f". Its intervals cover the truth in {row['coverage']:.0%} of runs"
    text += f", and leave out 0 in {row['power']:.0%}."
    if row["wrong_sign"] > 0:
        text += f" The sign is wrong in {row['wrong_sign']:.0%}."
    missing = row["replicates"] - row["estimated"]
    return f"{text} {missing} runs have no estimate, as {row['reason']}." if missing else text


def table(results: Statistics) -> pd.DataFrame:
    """As text, one row per metric and design."""
    rows = named(results)
    rows = rows.iloc[pd.factorize(rows["metric"])[0].argsort(kind="stable")]
    names = rows["name"] + rows["case"].map(lambda case: f", {case}" if case else "")
    subjects = [capitalised(ESTIMATED[metric].words) for metric in rows["metric"]]
    columns = {
        "Metric and design": [f"{subject}: {name}" for subject, name in zip(subjects, names, strict=True)]
    }
    for name in ("truth", "estimate"):
        columns[name.capitalize()] = list(map(change, rows["metric"], rows[name]))
    for name in ("coverage", "power", "wrong_sign"):
        shares = ["n/a" if math.isnan(share) else f"{share:.0%}" for share in rows[name]]
        columns[name.replace("_", " ").capitalize()] = shares
    return pd.DataFrame(columns)
