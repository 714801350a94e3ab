"""Fixed candidate lists: a table of consumer, producer and score, or a TREC run with its qrels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposim.simulation.data.files import Input
from exposim.simulation.data.groups import GROUP_NAMES, Groups, groups_in, no_match
from exposim.simulation.data.ids import Codes, Ids, locate, look_alikes, pair_keys
from exposim.simulation.data.reading import read_table
from exposim.simulation.data.roles import CONSUMERS, ITEMS, PRODUCERS, Roles
from exposim.simulation.data.table import Table

_PAIR = {"consumer": CONSUMERS, "producer": f"{PRODUCERS} {ITEMS} corpus"}
_TRUTH = "truerelevance truth label rel rating"
SCORE_NAMES = "prediction pred predictedscore estimate est prob proba probability"
PRODUCER_NAMES = f"{PRODUCERS}; {ITEMS} corpus"
"""An item stands for the producer where the table names no other."""
_LISTS = _PAIR | {"producer": PRODUCER_NAMES, "item": ITEMS}
_LISTS |= {"score": SCORE_NAMES, "relevance": _TRUTH, "group": GROUP_NAMES}
_TREC_RUN = {6: {"consumer": 0, "producer": 2, "score": 4}}
_TREC_QRELS = {4: {"consumer": 0, "producer": 2, "relevance": 3}, 3: {"relevance": 2}}
_QRELS = _PAIR | {"relevance": f"{_TRUTH} score grade"}


@dataclass(frozen=True)
class Lists:
    """Ragged lists: consumer c has the entries `offsets[c]:offsets[c + 1]`, in order of producer code."""

    consumer_ids: Ids
    producer_ids: Ids
    offsets: NDArray[np.int64]
    producers: Codes
    scores: NDArray[np.float64]
    relevance: NDArray[np.float64] | None
    """True relevance of each entry, where the data tell it apart from the score."""
    groups: Groups | None
    rows: NDArray[np.int64]
    """Each entry's row in `table`."""
    notes: dict[str, Any]
    table: Table
    item_ids: Ids
    items: Codes | None
    """Each entry's item, where the table has items beside producers."""
    popularity: NDArray[np.float64] | None
    """Each producer's count before round 1, where it was asked for and the table has it."""

    @property
    def repeats_producers(self) -> bool:
        """Whether some list holds several items of one producer."""
        if self.items is None:
            return False
        repeats = np.diff(self.producers) == 0
        repeats[self.offsets[1:-1] - 1] = False
        return bool(repeats.any())


def read_lists(
    source: Any, columns: dict[str, Any] | None = None, qrels: Input | None = None, popularity: bool = False
) -> Lists:
    """Reads and checks a path, a DataFrame or an `Input`. Rows that repeat exactly are merged and counted."""
    given = source if isinstance(source, Input) else Input(source, columns or {})
    table = read_table(Roles(_LISTS | ({"popularity": ""} if popularity else {}), given), _TREC_RUN)
    example = table.roles.example("score")
    by_place = table.header is None and table.width == 3 and not given.columns
    # Beside other numbers, which may be the scores, a label or a rating is more likely the truth.
    is_alone = "score" not in table.places and not any(map(table.is_numeric, table.unused))
    table.places |= {"score": 2} if by_place else {}
    if is_alone and "relevance" in table.places.keys() - given.columns.keys():
        table.places["score"] = table.places.pop("relevance")
    if "score" not in table.places:
        raise table.question(f"no column is recognised as the score. Say which, as in {example}.")
    consumer_ids, consumers, producer_ids, producers = table.pair()
    values = {str(role): table.numbers(role) for role in ("score", "relevance") if role in table.places}
    item_ids, items, ranked = producer_ids[:0], None, producers
    if "item" in table.places:
        item_ids, items = table.ids("item", may_be_empty=True)
        ranked = np.unique_inverse(pair_keys(producers, items)).inverse_indices.astype(np.int32)
    rows = _distinct_rows(table, consumers, ranked, values)
    offsets = np.append(0, np.bincount(consumers[rows]).cumsum())
    scores, relevance = values["score"][rows], values["relevance"][rows] if "relevance" in values else None
    if by_place and _are_ranks(scores, offsets):
        raise table.question(
            "column 3 counts 1, 2, 3 in every list, like a rank. Higher scores come first, so give minus "
            f"the rank. If these are scores, add {example}."
        )
    notes = table.notes() | {"duplicates": table.rows - len(rows)}
    notes |= look_alikes(consumer_ids) | look_alikes(producer_ids)
    if qrels is not None:
        entries = pair_keys(consumers[rows], producers[rows])
        relevance, notes["qrels"] = _read_qrels(qrels, consumer_ids, producer_ids, entries)
    groups = groups_in(table, producer_ids, producers) if "group" in table.places else None
    notes |= {"groups": groups.notes} if groups else {}
    return Lists(
        consumer_ids=consumer_ids,
        producer_ids=producer_ids,
        offsets=offsets,
        producers=producers[rows],
        scores=scores,
        relevance=relevance,
        groups=groups,
        rows=rows,
        notes=notes,
        table=table,
        item_ids=item_ids,
        items=None if items is None else items[rows],
        popularity=_popularity(table, producer_ids, producers) if "popularity" in table.places else None,
    )


def _popularity(table: Table, producer_ids: Ids, producers: Codes) -> NDArray[np.float64]:
    given, counts = table.numbers("popularity"), np.zeros(len(producer_ids))
    counts[producers[::-1]] = given[::-1]
    if (wrong := (given < 0) | (given != counts[producers])).any():
        row = wrong.argmax()
        raise table.error(
            row,
            f"'{producer_ids[producers[row]]}' has the popularity {given[row]:g}. Give a producer one count, "
            "of 0 or more, on all its rows, or ignore the column with columns = { popularity = 0 }.",
        )
    return counts


def _are_ranks(scores: NDArray[np.float64], offsets: NDArray[np.int64]) -> bool:
    lengths = np.diff(offsets)
    low, high = np.minimum.reduceat(scores, offsets[:-1]), np.maximum.reduceat(scores, offsets[:-1])
    counts = np.isin(low, (0, 1)).all() and (high - low + 1 == lengths).all() and (scores % 1 == 0).all()
    return bool(counts and lengths.max() > 2)


def _distinct_rows(
    table: Table, consumers: Codes, producers: Codes, values: dict[str, NDArray[np.float64]]
) -> NDArray[np.int64]:
    """The first row of each pair, in order of consumer and producer. Repeats must agree in their values."""
    keys = consumers.astype(np.int64) * (int(producers.max()) + 1) + producers
    row_bits = table.rows.bit_length()
    if int(keys.max()).bit_length() + row_bits < 64:
        # Sorting keys that carry their row is several times faster than an argsort.
        keys <<= row_bits
        keys |= np.arange(table.rows)
        keys.sort()
        order, keys = keys & ((1 << row_bits) - 1), keys >> row_bits
    else:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
    first = np.diff(keys, prepend=-1) > 0
    repeats = np.flatnonzero(~first)
    for role, column in values.items():
        if (clashes := repeats[column[order[repeats]] != column[order[repeats - 1]]]).size:
            clash = clashes[order[clashes].argmin()]
            row, earlier = int(order[clash]), int(order[clash - 1])
            sides = [side for side in (*_PAIR, "item") if side in table.places]
            pair = " and ".join(f"{side} '{table.cells(table.places[side])[row].as_py()}'" for side in sides)
            problem = f"{pair} are listed twice, with the {role} {column[row]} here and {column[earlier]}"
            other = ", or name the column of the `item`" * ("item" in table.roles.names.keys() - sides)
            raise table.error(row, f"{problem} on {table.where(earlier)}. Keep one of the rows{other}.")
    return order[first] if repeats.size else order


def _read_qrels(
    given: Input, consumer_ids: Ids, producer_ids: Ids, entries: NDArray[np.int64]
) -> tuple[NDArray[np.float64], dict[str, Any]]:
    """Each entry's grade as a share of the top grade. Unjudged entries count as 0, as in trec_eval."""
    table = read_table(roles := Roles(_QRELS, given), _TREC_QRELS)
    if "relevance" not in table.places:
        raise table.question(f"which column is the relevance? Say so, as in {roles.example('relevance')}.")
    queries, consumers, documents, producers = table.pair()
    grades = table.numbers("relevance")
    rows = _distinct_rows(table, consumers, producers, {"relevance": grades})
    ends = locate(queries, consumer_ids)[consumers], locate(documents, producer_ids)[producers]
    keys = pair_keys(*ends)[rows]
    places = np.searchsorted(entries, keys).clip(max=len(entries) - 1)
    if not (judged := entries[places] == keys).any():
        raise no_match(table, f"{queries[0]}, {documents[0]}", f"{consumer_ids[0]}, {producer_ids[0]}")
    top = max(float(grades.max()), 1.0)
    relevance = np.zeros(len(entries))
    relevance[places[judged]] = grades[rows[judged]].clip(min=0) / top
    return relevance, table.notes() | {"top_grade": top, "unjudged": len(entries) - int(judged.sum())}
