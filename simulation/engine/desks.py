"""A block of requests that is scored and ranked once, and at which agents then browse one by one."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from exposim.simulation.core.arrays import NOBODY, Array, Ints, pick
from exposim.simulation.core.outcome import Impressions, Slates
from exposim.simulation.engine.serving import Server
from exposim.simulation.errors import InputError


class Seen(list[Any]):
    """The producers that a consumer examined, in order."""

    clicked: Sequence[Any] = ()
    """Those of them that the consumer clicked."""


class Desk:
    """Holds what each request's consumer would see of the policy's slate, until they bring another.

    `agents` has each producer's agent by row.
    """

    def __init__(self, server: Server, requests: Ints, agents: Array) -> None:
        self._server, self._requests, self._agents = server, requests, agents
        self.block, self.truth = server.score(requests)
        self.restless: set[int] = set()
        """Rows whose consumer's attention has changed since."""
        ranked, reach = server.rank(self.block), server.reach(self.block.consumers)
        self._positions = np.where(np.arange(ranked.shape[1]) < reach[:, None], ranked, np.int32(NOBODY))
        slates = server.slates(self.block, self.truth, self._positions)
        self._examined, self._browsed = server.examine(slates).copy(), np.zeros(len(requests), np.bool_)
        self._ranked, self._reach = ranked.tolist(), reach.tolist()
        self._slates = agents[pick(self.block.producers, ranked)].tolist()
        for row in np.flatnonzero(self.block.lengths < ranked.shape[1]).tolist():
            del self._slates[row][self.block.lengths[row] :]
        self._looks, self._clicks = self._examined.tolist(), server.clicks(slates, self._examined).tolist()

    def slate(self, row: int, among: list[Any] | None) -> list[Any]:
        """The policy's slate, of all the request's candidates or of those `among`."""
        if among is None:
            return list(self._slates[row])
        allowed = set(among)
        return [agent for agent in self._everyone(row)[0] if agent in allowed][: self._server.slate]

    def browse(self, row: int, slate: list[Any]) -> Seen:
        """What the request's consumer examines and clicks of this slate."""
        if slate == self._slates[row] and row not in self.restless:
            looks, clicks = self._looks[row], self._clicks[row]
        else:
            looks, clicks = self._browse_anew(row, slate)
        self._browsed[row] = True
        seen = Seen(compress(slate, looks))
        seen.clicked = list(compress(slate, clicks))
        return seen

    def impressions(self) -> Impressions:
        """What those who have browsed saw."""
        slates = self._server.slates(self.block, self.truth, self._positions)
        return self._server.impressions(
            self._requests, self.block, slates, self._positions, self._examined & self._browsed[:, None]
        )

    def _browse_anew(self, row: int, slate: list[Any]) -> tuple[list[bool], list[bool]]:
        try:
            chosen = _positions_of(slate, self._slates[row], self._ranked[row])
        except ValueError:
            try:
                chosen = _positions_of(slate, *self._everyone(row))
            except ValueError:
                raise InputError(
                    "browse() was given a producer twice, or one who is not among the consumer's "
                    "candidates(). To show others, add a source that proposes them."
                ) from None
        rows, width = slice(row, row + 1), self._positions.shape[1]
        consumers = self.block.consumers[rows]
        reach = self._server.reach(consumers)[0] if row in self.restless else self._reach[row]
        del chosen[max(min(reach, width), 0) :]
        self._positions[row] = chosen + [NOBODY] * (width - len(chosen))
        positions = self._positions[rows]
        producers, relevance, would_click, *posts = (
            column[row].take(positions) for column in self._by_candidate
        )
        slates = Slates(consumers, producers, positions >= 0, relevance, would_click, *posts)
        self._examined[rows] = examined = self._server.examine(slates)
        return examined[0].tolist(), self._server.clicks(slates, examined)[0].tolist()

    def _everyone(self, row: int) -> tuple[list[Any], list[int]]:
        """The agents of all the request's candidates in the policy's order, and their positions."""
        positions = self._whole_ranking[row, : self.block.lengths[row]]
        return self._agents[self.block.producers[row].take(positions)].tolist(), positions.tolist()

    @cached_property
    def _whole_ranking(self) -> Ints:
        return self._server.rank(self.block, slots=self.block.producers.shape[1])

    @cached_property
    def _by_candidate(self) -> list[Array]:
        """The fields of `Slates`, for every candidate."""
        every = np.tile(np.arange(self.truth.shape[1], dtype=np.int32), (len(self.truth), 1))
        slates = self._server.slates(self.block, self.truth, every)
        return [
            slates.producers,
            slates.relevance,
            slates.would_click,
            *([] if slates.posts is None else [slates.posts]),
        ]


def _positions_of(slate: list[Any], agents: list[Any], positions: list[int]) -> list[int]:
    """Each place in `agents` is used once, so a producer who comes twice stands for their two best posts."""
    free, chosen = list(agents), []
    for agent in slate:
        place = free.index(agent)
        free[place] = None
        chosen.append(positions[place])
    return chosen
