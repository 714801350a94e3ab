"""Metrics in words, and their values as text."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    """How a column is shown."""

    words: str
    is_share: bool = False
    more_is_better: bool = False


_METRICS = {
    "utility": Metric("utility per impression", more_is_better=True),
    "utility_per_request": Metric("utility per request", more_is_better=True),
    "gini": Metric("Gini of exposure"),
    "tenure_gini": Metric("Gini of exposure per round since entry"),
    "gini_noise_floor": Metric("Gini from luck alone"),
    "merit_gini": Metric("Gini relative to merit"),
    "gini_among_candidates": Metric("Gini among candidates"),
    "candidate_gini": Metric("Gini of candidacies"),
    "follower_gini": Metric("Gini of followers"),
    "atkinson": Metric("Atkinson index"),
    "top1_share": Metric("top 1% share", is_share=True),
    "max_share": Metric("largest share", is_share=True),
    "coverage": Metric("share of producers seen", is_share=True, more_is_better=True),
    "never_candidate_share": Metric("share never a candidate", is_share=True),
    "backfill_share": Metric("backfill's share of candidacies", is_share=True),
    "group_gap": Metric("gap between groups", is_share=True),
    "request_disparity": Metric("disparity within a request"),
    "round_gini": Metric("Gini within the round"),
    "late_gini": Metric("Gini per round late in the run"),
    "round_gini_noise_floor": Metric("Gini within the round from luck alone"),
    "round_top1_share": Metric("top 1% share within the round", is_share=True),
    "round_max_share": Metric("largest share within the round", is_share=True),
    "present_gini": Metric("Gini among those present"),
    "producer_survival": Metric("share of first producers still there", is_share=True, more_is_better=True),
    "consumer_retention": Metric("share of first consumers still there", is_share=True, more_is_better=True),
    "newcomer_audience_share": Metric(
        "share of newcomers who find a follower", is_share=True, more_is_better=True
    ),
    "worst_off_utility": Metric("utility of the worst-off consumers", more_is_better=True),
    "round_worst_off_utility": Metric("utility of the worst-off in the round", more_is_better=True),
    "quality_correlation": Metric("correlation of exposure with quality", more_is_better=True),
    "round_quality_correlation": Metric("correlation with quality in the round", more_is_better=True),
    "time_to_audience": Metric("rounds until a first follower"),
    "rank_mobility": Metric("rank mobility", more_is_better=True),
    "active_producers": Metric("producers present", more_is_better=True),
    "active_consumers": Metric("consumers present", more_is_better=True),
    "limit_expected_gini": Metric("Gini of expected exposure in one round"),
    "limit_expected_utility": Metric("expected utility per impression", more_is_better=True),
    "icf_share": Metric("ICF term's share of the weight", is_share=True),
}


def describe(name: str) -> Metric:
    """The column's entry. One that is not listed, as from a user's component, is named by its own words."""
    return _METRICS.get(name) or Metric(name.replace("_", " "), is_share=name.endswith("_share"))


def heading(name: str) -> str:
    """The metric's words, to head a column or an axis."""
    return capitalised(describe(name).words)


def capitalised(text: str) -> str:
    """With a capital first letter, and the rest untouched."""
    return text[:1].upper() + text[1:]


def number(name: str, value: float, margin: float = math.nan) -> str:
    """The value as "0.512" or "11.2%", and with a margin as "0.512 ± 0.004"."""
    if not math.isfinite(value):
        return "n/a"
    scale, unit = (100, "%") if describe(name).is_share else (1, "")
    style = f",.{_decimals(value * scale, 1 if unit else 3)}f"
    if not math.isfinite(margin):
        return f"{value * scale:{style}}{unit}"
    return f"{value * scale:{style}}{unit} ± {margin * scale:{style}}"


def span(name: str, low: float, high: float) -> str:
    """An interval of a difference, with enough digits to show on which side of 0 each end lies."""
    scale, unit = (100, " points") if describe(name).is_share else (1, "")
    decimals = max(_decimals(end * scale, 1 if unit else 3) for end in (low, high))
    return f"{low * scale:+,.{decimals}f} to {high * scale:+,.{decimals}f}{unit}"


def _decimals(value: float, usual: int) -> int:
    """None for large values, and enough for one significant digit of small ones."""
    if abs(value) >= 1000:
        return 0
    if abs(value) < 1e-12:
        return usual
    return max(usual if abs(value) < 10 else 1, -math.floor(math.log10(abs(value))))
