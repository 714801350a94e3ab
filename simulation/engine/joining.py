"""Making one whole of what was served in blocks, waves and passes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from exposim.simulation.core.arrays import Array, Ints, offsets_of
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.outcome import Impressions

_MANY = 200_000
"""With room for more impressions than this, parts are copied as they come, so that none is held twice."""


def join_impressions(parts: Iterable[Impressions], most: int = 0) -> Impressions:
    """These as one, ordered by consumer, so that sums do not depend on how the work was split.

    `most` is the most that there can be, if that is known.
    """
    if most > _MANY:
        columns = _copied_in_turn(parts, most)
    else:
        filled = [part for part in parts if len(part)]
        if len(filled) == 1 and _ascend(filled[0].consumers):
            return filled[0]
        names = filled[0].columns() if filled else {}
        columns = {name: np.concatenate([vars(part)[name] for part in filled]) for name in names}
    if columns and not _ascend(columns["consumers"]):
        order = columns["consumers"].argsort(kind="stable")
        for name in columns:  # one at a time, to keep the peak down
            columns[name] = columns[name].take(order)
    return Impressions(**columns)


def _ascend(consumers: Ints) -> bool:
    return not np.count_nonzero(consumers[1:] < consumers[:-1])


def _copied_in_turn(parts: Iterable[Impressions], most: int) -> dict[str, Array]:
    columns, size = dict[str, Array](), 0
    for part in filter(len, parts):
        columns = columns or {name: np.empty(most, each.dtype) for name, each in part.columns().items()}
        for name, column in part.columns().items():
            columns[name][size : size + len(part)] = column
        size += len(part)
    return {name: column[:size] for name, column in columns.items()}


def join_candidates(passes: list[Candidates], counts: Ints) -> Candidates:
    """All the passes' sets as one, ordered by consumer and then by request. `counts` is the sum of theirs."""
    lists = {name: _end_to_end(passes, name) for name in ("producers", "posts", "scores", "relevance")}
    requests = {name: _end_to_end(passes, name) for name in ("consumers", "starts", "lengths", "source_ends")}
    requests["turns"] = np.arange(len(passes), dtype=np.int32).repeat([len(part) for part in passes])
    requests["starts"] += offsets_of(np.array([len(part.producers) for part in passes]))[requests["turns"]]
    order = requests["consumers"].argsort(kind="stable")
    return replace(
        passes[0], counts=counts, **lists, **{name: each[order] for name, each in requests.items()}
    )


def _end_to_end(passes: list[Candidates], name: str) -> Any:
    columns = [column for part in passes if (column := getattr(part, name)) is not None]
    return np.concatenate(columns) if columns else None
