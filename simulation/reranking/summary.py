"""What a ranking of given lists comes to: inequality, utility, groups' shares and the policy's figures."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from exposim.simulation.core.arrays import Floats, evenly_spaced
from exposim.simulation.core.block import Block
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.data.lists import Lists
from exposim.simulation.metrics.inequality import Distribution, gini_noise_floor, ratio
from exposim.simulation.observers.sampled import disparity, mean_figures
from exposim.simulation.policies.ledger import LedgerPolicy
from exposim.simulation.policies.scale import FIRST_SAMPLE
from exposim.simulation.reranking.server import ListServer, Ranking, as_candidates
from exposim.simulation.reranking.service import Service


def summarise(given: Lists, server: ListServer, lists: Candidates, ranking: Ranking) -> dict[str, Any]:
    """The `metrics`, `groups` and `figures` of these lists alone. `lists` is `given` as the server saw it."""
    is_seen = ranking.slots < len(server.chances)
    entries, seen = ranking.entries[is_seen], server.chances[ranking.slots[is_seen]]
    truth = given.scores if given.relevance is None else given.relevance
    shown: Any = np.bincount(given.producers[entries], seen, len(given.producer_ids))
    exposure, sample = Distribution(shown), server.blocks(lists, evenly_spaced(len(lists), FIRST_SAMPLE))
    parts = [
        disparity(
            server.top, block, np.tile(server.chances[: block.scores.shape[1]], (len(block.lengths), 1))
        )
        for block in sample
    ]
    metrics = {
        "utility": ratio((truth[entries] * seen).sum(), seen.sum()),
        "gini": exposure.gini(),
        "gini_noise_floor": gini_noise_floor(seen.sum(), exposure.size),
        "top1_share": exposure.top_share(0.01),
        "max_share": exposure.max_share(),
        "coverage": exposure.coverage(),
        "request_disparity": ratio(*np.sum(parts, axis=0)),
    }
    return {
        "metrics": metrics,
        "groups": _groups(given, shown, truth),
        "figures": _figures(server, sample),
    }


def _figures(server: ListServer, sample: list[Block]) -> dict[str, float | None]:
    figures = mean_figures([server.options.policy.measure(block.platform, block) for block in sample])
    return {name: None if math.isnan(value) else value for name, value in figures.items()}


def weights_of(service: Service) -> pd.DataFrame:
    """Each producer's W_v and price, with all that was served taken in. This ends the service's wave."""
    ids, server = list(service.catalogue.rows), service.server
    if not service.progress.served:
        return pd.DataFrame(columns=["producer", "frequency", "price", "impressions"])
    service.catch_up()
    policy, platform = service.options.policy, server.ranker.platform
    is_whole = service.progress.are_integers and all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in ids)
    weights = pd.DataFrame(
        {
            "producer": list(map(int, ids)) if is_whole else ids,
            "frequency": platform["frequency"][1:],
            "price": platform["price"][1:] if isinstance(policy, LedgerPolicy) else np.nan,
            "impressions": platform["impressions"][1:],
        }
    )
    first = np.ones(1, np.int32)
    anyone = server.blocks(as_candidates(first, np.arange(2), first, None, np.zeros(1)), np.arange(1))
    weights.attrs["policy"] = {
        name: value for name, value in _figures(server, anyone).items() if name != "icf_share"
    }
    return weights


def _groups(given: Lists, shown: Floats, truth: Floats) -> dict[str, dict[str, float]]:
    """A producer's relevance is their mean over the lists, whatever the number of those."""
    if given.groups is None:
        names, codes = ["all"], np.zeros(len(shown), np.int32)
    else:
        names, codes = given.groups.names.tolist(), given.groups.codes
    relevance = np.bincount(given.producers, truth) / np.bincount(given.producers)
    amounts = {
        "exposure_share": shown,
        "producer_share": np.ones(len(shown)),
        "relevance_share": relevance if truth.min() >= 0 else relevance * np.nan,
    }
    totals = {share: np.bincount(codes, amount, len(names)) for share, amount in amounts.items()}
    return {
        name: {share: ratio(total[code], total.sum()) for share, total in totals.items()}
        for code, name in enumerate(names)
    }
