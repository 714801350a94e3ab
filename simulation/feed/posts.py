"""Posts: what producers publish, and how it ages."""

from functools import partial

import numpy as np
from pydantic import Field

from exposim.simulation.config.settings import Settings
from exposim.simulation.core.arrays import Ints, Ragged, offsets_of, read_only
from exposim.simulation.core.posts import LONGEST_LIFE
from exposim.simulation.core.scopes import Scope
from exposim.simulation.core.state import State
from exposim.simulation.errors import InputError

POSTS = Scope("the posts", private=True)
_WINDOW = {"owners": np.int32, "born": np.int32, "appeal": np.float32}


class Posts(Settings):
    """With this table a slot holds a post, which a consumer sees once. Exposure still counts by producer."""

    rate: float = Field(0.5, gt=0, le=1000, description="A producer's mean number of new posts in a round.")
    spread: float = Field(1.0, ge=0, le=3, description="Standard deviation of the log of producers' rates.")
    lifetime: int = Field(7, ge=1, le=LONGEST_LIFE, description="How many rounds a post can be a candidate.")
    per_producer: int = Field(
        2, ge=1, le=1000, description="The most posts of one producer in a candidate set."
    )
    appeal_spread: float = Field(
        0.5, ge=0, le=100, description="Standard deviation of a post's own appeal, in log-odds."
    )
    decay: float = Field(
        0.1, ge=0, le=100, description="The log-odds of a click that a post loses in each round of age."
    )

    def setup(self, state: State) -> None:
        """Give producers their rates, and the posts that they made before round 1 and that are live in it."""
        state.require_tastes("[posts]")
        own = state.within(POSTS)
        rates = partial(state.draws.stream("post rate").log_normal, self.rate, self.spread)
        own.producers.declare("post_rate", rates, public=True)
        own.values.update({name: np.zeros(0, dtype) for name, dtype in _WINDOW.items()}, first=np.array(0))
        for number in range(2 - self.lifetime, 1):
            self._add(own, number)
        self.index(state)

    def publish(self, state: State) -> None:
        """Let the oldest posts expire, and add this round's. A producer who is not `posting` adds none."""
        values = state.values.within(POSTS)
        expired = int(np.searchsorted(values["born"], state.round - self.lifetime, "right"))
        values.update({name: values[name][expired:] for name in _WINDOW})
        values.add("first", expired)
        self._add(state.within(POSTS), state.round)
        self.index(state)

    def index(self, state: State) -> None:
        """Bring `state.posts` up to date."""
        values, live = state.values.within(POSTS), state.posts
        owners, live.first, live.per_producer = values["owners"], values.number("first"), self.per_producer
        live.owners = read_only(owners)
        live.ages = read_only(np.int32(state.round) - values["born"])
        live.appeal = read_only(values["appeal"] - np.float32(self.decay) * live.ages.astype(np.float32))
        live.by_producer = Ragged.from_pairs(owners[::-1], np.arange(len(owners))[::-1], len(state.producers))

    def _add(self, own: State, number: int) -> None:
        producers, values = own.producers, own.values
        rows = np.flatnonzero(producers["active"] & producers["posting"]).astype(np.int32)
        counts = own.draws.stream("posts", number).poisson(rows, producers["post_rate"][rows], "post_rate")
        if values.number("first") + len(values["owners"]) + int(counts.sum(dtype=np.int64)) >= 2**31:
            raise InputError("A run can have up to 2 billion posts. Lower posts.rate, or run fewer rounds.")
        owners = np.repeat(rows, counts)
        nth: Ints = np.arange(len(owners)) - np.repeat(offsets_of(counts)[:-1], counts)
        appeal = self.appeal_spread * own.draws.stream("post appeal", number).normal(owners, nth)
        for name, new in {"owners": owners, "born": np.full(len(owners), number), "appeal": appeal}.items():
            values[name] = np.concatenate([values[name], new.astype(_WINDOW[name])])
