"""Everything that changes during a run, as named arrays that each have an owner."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from exposim.simulation.config.component import Component
from exposim.simulation.core.arrays import NOBODY, Bools, Ints, Ragged, as_rows, offsets_of, shallow_copy
from exposim.simulation.core.columns import Table
from exposim.simulation.core.draws import Clock, Draws, Stream
from exposim.simulation.core.graph import FollowGraph
from exposim.simulation.core.platform import RANKER, Platform
from exposim.simulation.core.posts import LivePosts
from exposim.simulation.core.scopes import MODEL, Scope, Values, Writes
from exposim.simulation.core.split import ARMS
from exposim.simulation.core.views import Retrieval
from exposim.simulation.core.world import World
from exposim.simulation.errors import InputError


class State:
    """One run's store, as one component sees it: `consumers`, `producers`, `values` and `follows`.

    Rules can change a consumer's `taste`, and a producer's `topic`, `quality` and `group`. They can veto
    `online` (makes requests this round) and `posting` (has something new this round): each is false while
    any rule holds it false, and writing True lifts only the writer's own veto.

    The other columns are read-only. Both tables have `active`, `entered` (their first round), `left` (their
    last round, or -1) and `twin` (the same node's row on the other side, or -1). Producers have `followers`,
    `follows_gained`, the totals `candidacies`, `impressions`, `clicks` and `merit`, and `frequency` (W_v).
    """

    retrieval: Retrieval
    """Who can be a candidate, and how large a set is. Only sources and backfill have it."""

    def __init__(self, world: World, draws: Draws) -> None:
        if world.lists and world.consumer_ids is not None:
            # Lists are often ranked a few at a time, and each lot must meet its own luck.
            draws = replace(draws, salt=zlib.crc32("\n".join(world.consumer_ids).encode()))
        self.draws, self.clock = draws, Clock(draws)
        self.consumers = self._consumers = Table(world.consumers)
        self.producers = self._producers = Table(world.producers)
        self.values = Values()
        """Arrays that belong to the run, not to an agent."""
        self.cache: dict[str, Any] = {}
        """What the component works out in `prepare` for the round. It is not stored."""
        self._views: dict[tuple[type[Component], Writes], State] = {}
        self._caches: dict[str, dict[str, Any]] = {}
        follows = world.follows or Ragged(offsets_of(np.zeros(world.consumers, int)), np.zeros(0, np.int32))
        self.follows = FollowGraph(follows)
        self.posts = LivePosts()
        """False in a run without `[posts]`."""
        self._declare(world, follows)
        # What the columns took over is dropped, so that a large world is not held twice.
        self.world = replace(world, tastes=None, topics=None, quality=None, groups=None, follows=None)
        self.relevance_range = (0.0, 1.0)
        if world.lists is not None:
            truth = world.lists.scores if world.lists.relevance is None else world.lists.relevance
            self.relevance_range = (float(truth.min(initial=0)), float(truth.max(initial=0)))
        self.has_clicks = self.relevance_range[0] >= 0 and self.relevance_range[1] <= 1
        """False where given relevance leaves [0, 1], and so cannot be the chance of a click."""

    def _declare(self, world: World, follows: Ragged) -> None:
        consumers, producers = self.consumers, self.producers
        for table in (consumers, producers):
            table.declare("active", True, np.bool_, guarded=True)
            for name, fill in (("entered", 1), ("left", -1), ("twin", NOBODY)):
                table.declare(name, fill, np.int32, guarded=True)
            if world.same_nodes:
                table["twin"] = np.arange(len(table))
        consumers.declare("online", True, np.bool_)
        producers.declare("posting", True, np.bool_)
        producers.declare("group", 0, np.int32)[:] = 0 if world.groups is None else world.groups
        for name in ("candidacies", "impressions", "clicks", "followers", "follows_gained"):
            producers.declare(name, 0, np.int64, guarded=True)
        np.add.at(producers["followers"], follows.values, 1)
        producers.declare("merit", guarded=True)
        if world.tastes is not None and world.topics is not None:
            consumers.declare("taste", 0, np.float32, world.tastes.shape[1])[:] = world.tastes
            producers.declare("topic", 0, np.float32, world.topics.shape[1])[:] = world.topics
            producers.declare("quality", 0, np.float32)[:] = 0 if world.quality is None else world.quality

    def of(self, component: Component, writes: Writes = Writes.WORLD) -> "State":
        """The state as a component sees it."""
        if (view := self._views.get((type(component), writes))) is None:
            view = self._views[type(component), writes] = self.within(Scope.of(type(component), writes))
        return view

    def within(self, scope: Scope) -> "State":
        """The same state, as another owner sees it."""
        view = shallow_copy(self)
        view.consumers, view.producers = self.consumers.within(scope), self.producers.within(scope)
        view.values, view.cache = self.values.within(scope), self._caches.setdefault(scope.owner, {})
        view._views = {}
        return view

    def forget_views(self) -> None:
        """Have components' views made anew, after `world` was replaced."""
        self._views.clear()

    def release(self) -> None:
        """Give up the owner's names and lift its vetoes, when its component is retired."""
        for names in (self.consumers, self.producers, self.values):
            names.release()

    def cached(self) -> list[Any]:
        """What all owners hold in their `cache`."""
        return [value for cache in (self.cache, *self._caches.values()) for value in cache.values()]

    def platform(self) -> Platform:
        """The part that a real platform would know."""
        return Platform(self.producers, self.values, self.clock, len(self.world.group_names), MODEL)

    @property
    def round(self) -> int:
        """The round in progress, from 1, or else the last one finished."""
        return self.clock.round

    def stream(self, name: str) -> Stream:
        """This round's draws for one kind of decision. `draws.stream(name)` gives ones that last."""
        return self.clock.stream(name)

    def requesting(self) -> Ints:
        """The consumers who make a request this round."""
        return (self._consumers["active"] & self._consumers["online"]).nonzero()[0].astype(np.int32)

    def available(self) -> Bools:
        """Which producers can be candidates this round: those who are `posting`, or who have a live post."""
        has_something = self._producers["posting"]
        if self.posts:
            has_something = np.zeros(len(self._producers), np.bool_)
            has_something[: len(self.posts.by_producer)] = self.posts.by_producer.lengths > 0
        available: Bools = self._producers["active"] & has_something
        return available

    def emptied(self) -> str | None:
        """The side, if any, on which nobody is left."""
        for side in ("consumers", "producers"):
            if not np.count_nonzero(getattr(self, side)["active"]):
                return side
        return None

    def follow(self, consumers: Ints, producers: Ints) -> Bools:
        """Add follows, and tell which are new. Nobody follows themselves or across a departure."""
        self._require_agency("add follows")
        consumers, producers = as_rows(consumers), as_rows(producers)
        new: Bools = self.consumers["active"][consumers] & self.producers["active"][producers]
        new &= self.consumers["twin"][consumers] != producers
        new[new.copy()] = self.follows.add(consumers[new], producers[new])
        for name in ("followers", "follows_gained"):
            np.add.at(self._producers[name], producers[new], 1)
        return new

    def unfollow(self, consumers: Ints, producers: Ints) -> None:
        """Remove those of these follows that exist."""
        self._require_agency("remove follows")
        consumers, producers = as_rows(consumers), as_rows(producers)
        np.subtract.at(self._producers["followers"], producers[self.follows.remove(consumers, producers)], 1)

    def add_consumers(self, count: int, **columns: Any) -> Ints:
        """Add consumers who take part from the upcoming round, and return their rows."""
        rows = self._join(self.consumers, count, columns)
        self.follows.grow(count)
        return rows

    def add_producers(self, count: int, **columns: Any) -> Ints:
        """Add producers who take part from the upcoming round, and return their rows."""
        return self._join(self.producers, count, columns)

    def remove_consumers(self, rows: Ints) -> None:
        """These consumers leave for good, and their follows go with them."""
        if self._leave(self._consumers, rows):
            self.follows.prune(rows, np.zeros(len(self.producers), np.bool_), self._producers["followers"])

    def remove_producers(self, rows: Ints) -> None:
        """These producers leave for good, and nobody follows them any more."""
        if self._leave(self._producers, rows) and self.producers["followers"][rows].any():
            following = self.follows.possible_followers(as_rows(rows), len(self.producers))
            self.follows.prune(following, self._producers["active"], self._producers["followers"])

    def _join(self, table: Table, count: int, columns: dict[str, Any]) -> Ints:
        self._require_agency("add agents")
        rows = table.grow(count)
        table.within(MODEL)["entered"][rows] = self.clock.upcoming
        for name, values in columns.items():
            table.set(name, rows, values)
        return rows

    def _leave(self, table: Table, rows: Ints) -> bool:
        self._require_agency("remove agents")
        rows = as_rows(rows)[table["active"][rows]]
        table["active"][rows] = False
        table["left"][rows] = self.clock.upcoming - 1
        self.clock.departures += len(rows)
        return len(rows) > 0

    def _require_agency(self, what: str) -> None:
        if (scope := self.values.scope).writes is not Writes.WORLD:
            raise InputError(
                f"{scope.owner} cannot {what} in this method. Do it in a feedback rule's apply()."
            )

    def forget_score_scale(self) -> None:
        """Tell policies that scores now lie differently, so that they take their defaults anew."""
        for ranker in (RANKER, RANKER.in_arm(ARMS[1])):
            self.values.within(ranker).pop("score_scale", None)

    def require_clicks(self, what: str) -> None:
        """Refuse a component that is driven by clicks, in a world that has none."""
        if not self.has_clicks:
            raise InputError(
                f"{what} is driven by clicks, but this world's relevance leaves [0, 1] and cannot be the "
                "chance of a click. Remove it, or give relevance between 0 and 1."
            )

    def require_tastes(self, what: str) -> None:
        """Refuse a component that needs tastes and topics, in a world of fixed lists."""
        if "taste" not in self.consumers:
            raise InputError(
                f"{what} needs tastes and topics, but this world has fixed candidate lists. "
                "Remove it, or use a synthetic, graph or interactions world."
            )
