"""Ways to top up a candidate set."""

import numpy as np
from pydantic import Field

from exposim.simulation.candidates.base import Backfill
from exposim.simulation.candidates.sources import sample_available, shuffle_available
from exposim.simulation.core.arrays import Ints
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State


class Popular(Backfill):
    """The most popular producers, the same for everyone.

    Popularity starts at the number of followers. Each round it fades, and gains the round's clicks and
    new follows.
    """

    kind: str = "popular"
    half_life: float = Field(10.0, gt=0, description="Rounds after which a click or follow counts half.")
    follow_weight: float = Field(1.0, ge=0, le=1e9, description="What a new follow counts, in clicks.")

    @classmethod
    def owner_name(cls) -> str:
        """Popularity goes on when an intervention swaps one backfill that keeps it for another."""
        return "the backfill 'popular'" if cls in cls.built_in.values() else super().owner_name()

    def goes_deeper(self, filtered: bool) -> bool:
        return False  # it offers everyone at once

    def setup(self, state: State) -> None:
        producers, given = state.producers, state.world.popularity
        if "popularity" not in producers:
            producers.declare("popularity")[:] = producers["followers"]
            if given is not None:
                producers["popularity"][: len(given)] = given
            producers.declare("follows_counted", 0, np.int64)[:] = producers["follows_gained"]

    def most_popular(self, state: State, count: int) -> Ints:
        """Up to `count` available producers, most popular first. A seeded draw breaks ties."""
        pool = state.retrieval.available.nonzero()[0].astype(np.int32)
        popularity = state.producers["popularity"][pool]
        if count < len(pool):
            enough = popularity >= np.partition(popularity, -count)[-count]
            pool, popularity = pool[enough], popularity[enough]
        return pool[np.lexsort((state.stream("popular").bits(pool), -popularity))[:count]]

    def prepare(self, state: State) -> None:
        depth = len(state.producers) if state.retrieval.filtered else state.retrieval.size + 1
        state.cache["popular"] = self.most_popular(state, depth)[None, :]

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        popular: Ints = state.cache["popular"]
        return popular

    def observe(self, state: State, outcome: Outcome) -> None:
        producers = state.producers
        popularity = producers["popularity"]
        popularity *= 0.5 ** (1 / self.half_life)
        popularity += self.follow_weight * (producers["follows_gained"] - producers["follows_counted"])
        popularity[: len(outcome.clicks)] += outcome.clicks
        producers["follows_counted"] = producers["follows_gained"]


class RandomBackfill(Backfill):
    """Any available producers, with equal chances."""

    kind: str = "random"

    def prepare(self, state: State) -> None:
        shuffle_available(state, "random backfill")

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        return sample_available(state, "random backfill", consumers, count)


class NoBackfill(Backfill):
    """Leaves each set as the sources made it."""

    kind: str = "none"

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        return np.zeros((1, 0), np.int32)
