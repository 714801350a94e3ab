"""What a service is given, once it is checked: lists to rank, and logs of real impressions."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from exposim.simulation.core.arrays import Floats, Ints
from exposim.simulation.data.files import Input
from exposim.simulation.data.lists import PRODUCER_NAMES, SCORE_NAMES, Lists
from exposim.simulation.data.logs import clicks_in
from exposim.simulation.data.reading import read_cells
from exposim.simulation.data.roles import Roles
from exposim.simulation.errors import InputError
from exposim.simulation.reranking.catalogue import luck_of


class Call(NamedTuple):
    """Lists laid end to end: `consumers[i]` has the entries from `offsets[i]` to `offsets[i + 1]`."""

    consumers: Sequence[str]
    offsets: Ints
    scores: Floats
    producer_ids: Sequence[str]
    producers: Ints | slice
    """Each entry's place in `producer_ids`."""
    are_integers: bool
    """Whether the producers' ids were given as integers."""
    groups: Sequence[str] | None
    """Along `producer_ids`."""
    items: Ints | None
    """The luck of each entry's item."""

    @classmethod
    def of_lists(cls, lists: Lists) -> Self:
        table, groups = lists.table, lists.groups
        return cls(
            lists.consumer_ids.tolist(),
            lists.offsets,
            lists.scores,
            lists.producer_ids.tolist(),
            lists.producers,
            pa.types.is_integer(table.cells(table.places["producer"]).type),
            None if groups is None else groups.names[groups.codes].tolist(),
            None if lists.items is None else luck_of(lists.item_ids.tolist())[lists.items],
        )

    @classmethod
    def of_arrays(cls, consumer: Any, producers: Any, scores: Any, items: Any, groups: Any) -> Self:
        """One list."""
        try:
            scores = np.array(scores, float)
        except (TypeError, ValueError):
            scores = np.array(np.nan)
        if scores.ndim != 1 or not np.isfinite(scores).all():
            raise InputError("scores must be a flat array of finite numbers. Leave out candidates with none.")
        ids, are_integers = _texts("producers", producers, len(scores))
        items = None if items is None else _texts("items", items, len(scores))[0]
        if len(set(ids if items is None else zip(ids, items, strict=True))) < len(ids):
            raise InputError(
                "A candidate is listed twice. To rank several items of a producer, give `items`."
            )
        return cls(
            [str(consumer)],
            np.array([0, len(ids)]),
            scores,
            ids,
            slice(None),
            are_integers,
            None if groups is None else _texts("groups", groups, len(ids))[0],
            None if items is None else luck_of(items),
        )


def _texts(name: str, given: Any, length: int) -> tuple[list[str], bool]:
    """Ids as text, and whether they were all integers."""
    values = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(values, list | tuple) or len(values) != length:
        raise InputError(f"{name} must be an array or a list, with one id for each of the {length} scores.")
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "iu":
        return list(map(repr, values)), True
    kinds = set(map(type, values))
    if not all(issubclass(kind, str | int | np.integer) for kind in kinds):
        raise InputError(f"{name}: an id is text or an integer. Convert these, such as with astype(int).")
    return list(map(str, values)), not any(issubclass(kind, str) for kind in kinds)


class Log(NamedTuple):
    """Real impressions. The arrays have one entry per row."""

    producer_ids: Sequence[str]
    producers: Ints
    impressions: Floats
    clicks: Floats | None
    scores: Floats | None

    @classmethod
    def read(cls, given: Input, has_items: bool) -> Self:
        """Where lists have both items and producers, an item's id is not taken for a producer's."""
        if given.path is None and not len(given.source):
            return cls([], np.zeros(0, np.int32), np.zeros(0), None, None)
        names = {
            "producer": PRODUCER_NAMES.partition(";")[0] if has_items else PRODUCER_NAMES,
            "impressions": "impression views count seen examined",
            "click": "clicks clicked isclick",
            "score": SCORE_NAMES,
        }
        table = read_cells(Roles(names, given)).with_places()
        if "producer" not in table.places or not (table.header or "producer" in given.columns):
            raise table.question("no column is recognised as the producer. Name one so, or add `columns`.")
        numbers = {
            role: clicks_in(table) if role == "click" else table.numbers(role)
            for role in list(names)[1:]
            if role in table.places and (table.header or role in given.columns)
        }
        for role in numbers.keys() - {"score"}:
            if (is_negative := numbers[role] < 0).any():
                raise table.error(is_negative.argmax(), f"the {role} cannot be below 0. Correct the row.")
        ids, codes = table.ids("producer")
        impressions = numbers.get("impressions", np.ones(table.rows))
        return cls(ids.tolist(), codes, impressions, numbers.get("click"), numbers.get("score"))
