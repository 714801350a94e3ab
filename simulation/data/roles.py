"""Which column plays which role: the header names usual in this field, and the user's `columns`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from exposim.simulation.data.files import Input
from exposim.simulation.errors import InputError, suggest

CONSUMERS = "consumer user u uid query qid request session viewer customer reviewer member listener visitor"
ITEMS = "item i iid movie film doc docno document product asin parentasin book isbn track song video article"
ITEMS += " post tweet business anime game"
PRODUCERS = "producer creator author artist provider seller channel publisher candidate"
TIMES = "timestamp; datetime eventtime createdat unixreviewtime unixtime epoch ts; date; day; round"
POSITIONS = "slot; rank pos"
CLICKS = "clicked isclick isclicked; clicks; label liked like"
THINGS = [name for name in ITEMS.split() if len(name) > 1] + ["artist"]
"""What is followed and cannot follow: beside a column of consumers, one of these makes a graph two-sided."""
_AMOUNTS = ("weight", "score", "relevance", "click", "impressions", "popularity")
"""Roles that a column of ids does not have by its name: `like_id` is no number of likes."""


def plain(name: str) -> str:
    """A header name less its case, punctuation, `id` and RecBole type: `User_ID:token` is `user`."""
    name = _letters(name)
    return name.removesuffix("id") if len(name) > 3 else name


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r":(token|float)(_seq)?$", "", name.strip().casefold()))


@dataclass(frozen=True)
class Roles:
    """The roles in one kind of table. The first two are the pair, which every such table has."""

    names: Mapping[str, str]
    """Each role's usual header names besides its own. Those after a semicolon count if none before does."""
    given: Input
    is_lookup: bool = False
    """Each row gives one id's value, and a row for any other id does no harm."""

    @property
    def pair(self) -> list[str]:
        return list(self.names)[:2] if len(self.names) > 1 else []

    @property
    def pair_is_chosen(self) -> bool:
        return not self.given.columns.keys().isdisjoint(self.pair)

    def is_chosen(self, cell: str) -> bool:
        """Whether the user has named a column so."""
        return plain(cell) in [plain(name) for name in self.given.columns.values() if isinstance(name, str)]

    def knows(self, cell: str) -> bool:
        """Whether this is a name for a column. Single letters are too likely to be ids."""
        name = plain(cell)
        usual = " ".join([*self.names, *self.names.values()]).replace(";", "").split()
        return (len(name) > 1 and name in usual) or self.is_chosen(cell)

    def example(self, *more: str, columns: Sequence[object] = (1, 2, 3)) -> str:
        """The setting as a user would type it."""
        entries = zip([*self.pair, *more], map(json.dumps, columns), strict=False)
        return f"{self.given.key} = {{ {', '.join(map(' = '.join, entries))} }}"

    def assign(self, header: Sequence[str] | None, width: int) -> dict[str, int]:
        """The place, from 0, of each role that the table has. The caller adds the file to any error."""
        key = self.given.key
        places = {
            role: self._place(role, column, header, width)
            for role, column in self.given.columns.items()
            if column != 0 or role not in self.names or role in self.pair
        }
        if len(set(places.values())) < len(places):
            raise InputError(f"`{key}` gives one column two roles. Give each role its own column.")
        for role in (role for role in self.names if role not in self.given.columns):
            spell = _letters if role in _AMOUNTS else plain
            free = {at: spell(name) for at, name in enumerate(header or []) if at not in places.values()}
            for usual in (role, *self.names[role].split(";")):
                found = [place for place, name in free.items() if name in usual.split()]
                if len(found) > 1:
                    doubt = f"columns {found[0] + 1} and {found[1] + 1} could each be the {role}."
                    raise InputError(f"{doubt} Choose one, as in {key} = {{ {role} = {found[0] + 1} }}.")
                if found:
                    places[role] = found[0]
                    break
        if header is None or (self.is_lookup and width == 2):
            unnamed = [place for place in range(min(width, 2)) if place not in places.values()]
            places |= dict(zip([role for role in self.pair if role not in places], unnamed, strict=False))
        return places

    def _place(self, role: str, column: str | int, header: Sequence[str] | None, width: int) -> int:
        key = self.given.key
        if role not in self.names:
            raise InputError(f"`{key}` has no role '{role}' here. {suggest(role, self.names)}")
        if isinstance(column, int):
            if not 1 <= column <= width:
                raise InputError(f"{key}.{role} is {column}, but the columns run from 1 to {width}.")
            return column - 1
        for spell in (str.strip, lambda name: name.strip().casefold(), plain):
            found = [place for place, name in enumerate(header or []) if spell(name) == spell(column)]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(f"several columns are named '{column}'. Give {key}.{role} as a number.")
        remedy = suggest(column, header) if header else "There is no header, so give a number from 1."
        raise InputError(f"there is no column '{column}' for {key}.{role}. {remedy}")
