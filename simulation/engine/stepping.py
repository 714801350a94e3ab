"""The agents' path through a round: consumers who browse one by one, and changes that wait for its end."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from exposim.simulation.core.arrays import Array, Ints
from exposim.simulation.core.outcome import Impressions
from exposim.simulation.engine.desks import Desk, Seen
from exposim.simulation.engine.joining import join_impressions
from exposim.simulation.engine.run import Run
from exposim.simulation.engine.serving import Server
from exposim.simulation.errors import InputError

_AT_ONCE = 2048
"""How many requests are scored and ranked before their consumers step."""


class Stepping:
    """What agents can do in a run. Requests are ranked in blocks, and each agent reads its own part."""

    def __init__(self, run: Run, producers: Callable[[], Array]) -> None:
        self.run, self._producers = run, producers
        self.step_consumers: Callable[[Ints], None] | None = None
        """Steps these consumers' agents, if they have a step of their own."""
        self.step_producers: Callable[[], None] | None = None
        self._places: dict[int, tuple[Desk, int]] = {}
        """For each consumer whose request is ranked and waiting, where."""
        self._apart: list[Desk] = []
        """Desks that were set up outside a wave's own, and whose impressions are still to be counted."""
        self._browsed: set[int] = set()
        self._alone = False
        """An agent has changed what others' requests were scored on, so each is now scored at its turn."""
        self._follows: list[tuple[bool, int, int]] = []
        self._leaving: dict[str, list[int]] = defaultdict(list)
        self._early = Impressions()

    def serve(self, server: Server) -> Impressions:
        """Serve a pass, in which each of its consumers browses once."""
        seen = server.serve(partial(self._serve_wave, server))
        self._forget_desks()
        return seen

    def _forget_desks(self) -> None:
        self._places, self._apart, self._browsed, self._alone = {}, [], set(), False

    def _serve_wave(self, server: Server, requests: Ints) -> Iterator[Impressions]:
        """Let these requests' consumers browse, unless they have. Without a step, they do so in blocks."""
        consumers = server.candidates.consumers
        if self.step_consumers is None and not self._browsed:
            yield from server.serve_wave(requests)
        elif self.step_consumers is None:
            early = np.isin(consumers[requests], list(self._browsed))
            yield from server.serve_wave(requests[~early])
            for block in server.candidates.blocks(requests[early]):
                server.count_candidacies(*server.score(block))
        else:
            for part in np.split(requests, range(_AT_ONCE, len(requests), _AT_ONCE)):
                self._places.clear()
                self._alone, desks = False, self._seat(server, part)
                for desk in desks:
                    server.count_candidacies(desk.block, desk.truth)
                waiting = [row for row in consumers[part].tolist() if row not in self._browsed]
                self.step_consumers(np.array(waiting, np.int32))
                self._browsed.update(waiting)  # their turn is over
                yield from (desk.impressions() for desk in desks)
        self._places.clear()
        if self._apart or len(self._early):
            yield self._seen_apart(consumers[requests])

    def _seen_apart(self, consumers: Ints) -> Impressions:
        """What these consumers saw at desks of their own. The rest waits for later waves."""
        parts, self._apart = [self._early, *(desk.impressions() for desk in self._apart)], []
        seen = join_impressions(parts)
        theirs = np.isin(seen.consumers, consumers)
        self._early = seen[~theirs]
        return seen[theirs]

    def _seat(self, server: Server, requests: Ints) -> list[Desk]:
        desks = [Desk(server, block, self._producers()) for block in server.candidates.blocks(requests)]
        for desk in desks:
            rows = desk.block.consumers.tolist()
            self._places.update(zip(rows, zip(repeat(desk), range(len(rows))), strict=True))
        return desks

    def _place(self, consumer: int) -> tuple[Desk, int] | None:
        """Where the consumer's request waits, unless they make none or have no candidates."""
        if consumer not in self._places:
            server = self.run.open_round()
            if (request := _request_of(server, consumer)) is None:
                return None
            # Those who browse ahead of the model's step seldom come alone, so all are seated at once.
            everyone = not (self._alone or self._places or self._browsed)
            self._apart += self._seat(
                server, np.arange(len(server.candidates)) if everyone else np.array([request])
            )
        return self._places[consumer]

    def slate(self, consumer: int, among: list[Any] | None) -> list[Any]:
        """The slate that the policy serves to a consumer, of all their candidates or of those `among`."""
        place = self._places.get(consumer) or self._place(consumer)
        return place[0].slate(place[1], among) if place else []

    def browse(self, consumer: int, slate: list[Any]) -> Seen:
        """A consumer browses these producers, who must be candidates of theirs."""
        if consumer in self._browsed:
            raise InputError(
                "A consumer browses once for each request, so give browse() the whole slate. To end the "
                "round, call the model's step(), or super().step() in a subclass's own."
            )
        if (place := self._places.get(consumer) or self._place(consumer)) is None:
            return Seen()
        seen = place[0].browse(place[1], slate)
        self._browsed.add(consumer)
        return seen

    def changed(self, side: str, row: int, attention_only: bool) -> None:
        """An agent wrote to a column, so requests that were ranked on the old value are ranked anew."""
        if side == "producers" and self._places:
            self._places.clear()
            self._alone = True
        elif side == "consumers" and row in self._places and row not in self._browsed:
            if attention_only:
                self._places[row][0].restless.add(self._places[row][1])
            else:
                self.score_alone(row)

    def score_alone(self, consumer: int) -> None:
        """Have a consumer's request scored and ranked at their turn, apart from any other."""
        self._places.pop(consumer, None)
        self._alone = True

    def candidates(self, consumer: int) -> Ints:
        """The consumer's set in this round or, between rounds, in the next one as things stand."""
        if (server := self.run.server) is not None:
            request = _request_of(server, consumer)
            return np.zeros(0, np.int32) if request is None else server.candidates[request]
        clock = self.run.state.clock
        clock.round += 1
        try:
            return self.run.first_stage().generate(np.array([consumer], np.int32), Impressions())[0]
        finally:
            clock.round -= 1

    def follow(self, follows: bool, consumer: int, producer: int) -> None:
        """Add or remove a follow now or, during a round, once everyone has browsed."""
        self._follows.append((follows, consumer, producer))
        if self.run.passes is None:
            self._make_changes()

    def remove(self, side: str, row: int) -> None:
        """Take an agent out of the world now or, during a round, with the others at its end."""
        self._leaving[side].append(row)
        if self.run.passes is None:
            self._make_changes()

    def act(self) -> None:
        """Once everyone has browsed, step the producers, and make the changes that have waited."""
        if self.step_producers:
            self.step_producers()
        self._make_changes()
        self._forget_desks()

    def _make_changes(self) -> None:
        state, times = self.run.state, Counter[tuple[int, int]]()
        # Changes to different pairs are made together, and those to one pair in their order.
        together: dict[tuple[int, bool], list[tuple[int, int]]] = defaultdict(list)
        for follows, consumer, producer in self._follows:
            times[consumer, producer] += 1
            together[times[consumer, producer], follows].append((consumer, producer))
        for (_, follows), pairs in sorted(together.items()):
            (state.follow if follows else state.unfollow)(*np.array(pairs, np.int32).T)
        for side, rows in self._leaving.items():
            getattr(state, f"remove_{side}")(np.array(rows, np.int32))
        self._follows, self._leaving = [], defaultdict(list)


def _request_of(server: Server, consumer: int) -> int | None:
    """The consumer's request, unless they make none or have no candidates."""
    candidates = server.candidates
    request = int(np.searchsorted(candidates.consumers, np.int32(consumer)))
    asked = request < len(candidates) and candidates.consumers[request] == consumer
    return request if asked and candidates.lengths[request] else None
