"""A log of who consumed what, with tastes fitted to it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from exposim.simulation.core.arrays import Array, Floats, Ragged
from exposim.simulation.core.draws import Draws
from exposim.simulation.core.world import World
from exposim.simulation.errors import InputError
from exposim.simulation.worlds.embeddings import embed, standing
from exposim.simulation.worlds.fitting import calibrated_offset, fit_tastes, fit_weights
from exposim.simulation.worlds.from_data import Columns, Data, grouped
from exposim.simulation.worlds.log_keys import LogWorld
from exposim.simulation.worlds.own_model import Model, Topics, read_own_model

if TYPE_CHECKING:
    from exposim.simulation.data.logs import Log
    from exposim.simulation.worlds.habits import Habits

_FITTED = "fitted to the log (popularity and factors that predict unseen pairs), not observed"


class Interactions(LogWorld):
    """Your own log of who consumed what. Consumers start by following the producers whom they consumed."""

    kind: str = "interactions"
    social: Data = Field(None, description="Who follows whom among the consumers, for the source `friends`.")
    social_columns: Columns = Field(
        {}, description="The columns of `follower`, `followed` and `weight` there."
    )
    undirected: bool | None = Field(None, description="Social edges hold both ways. Unset, the file says.")
    reverse: bool = Field(False, description="Social edges run from the followed to the follower.")
    dimensions: int = Field(
        16, ge=1, le=512, description="The length of taste and topic vectors, and the most factors."
    )
    sharpness: float | None = Field(
        None, ge=0, le=100, description="Log-odds of a click per unit of cosine. Unset, it is fitted."
    )
    quality_from_popularity: float | None = Field(
        None,
        ge=-100,
        le=100,
        description="Log-odds per standard deviation of log audience. Unset, it is fitted.",
    )
    click_rate: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The mean chance of a click on the log's own pairs. Unset, it is 0.5 or, where the log "
        "has impressions, its own click rate on those.",
    )
    tastes: Data = Field(None, description="A table of consumers' vectors from your own model.")
    topics: Topics = None

    @property
    def default_sources(self) -> list[str | dict[str, Any]]:
        friends = [] if self.social is None else ["friends"]
        if self.is_consumed_once():  # all that a consumer follows is excluded, so walks take its room
            return [*friends, {"kind": "co_follow", "quota": 80}]
        return ["followed", *friends, "co_follow"]

    def build(self, draws: Draws) -> World:
        return self.worlds(draws)(self)

    def worlds(
        self, draws: Draws, rows: "tuple[Log, Floats | None] | None" = None
    ) -> Callable[["Interactions"], World]:
        """Reads, unless given the `rows`, and fits once. The result builds the world with other weights."""
        from exposim.simulation.worlds.habits import habits_of, read_rows

        log, later = rows or read_rows(self)
        groups = self.read_groups(log.followed_ids) or log.groups
        friends, social_notes = self._read_friends(log.follower_ids)
        first = habits_of(self, log, later)
        if rows is None:
            self.remember(first.once)
        standings = standing(np.bincount(first.consumed.values, first.strengths, len(log.followed_ids)))
        model, fitted = self._model(log, first, standings, draws)

        def world(keys: Interactions) -> World:
            habits = first if keys is self else habits_of(keys, log, later)
            weights = {
                name: weight if getattr(keys, name) is None else getattr(keys, name)
                for name, weight in fitted.items()
            }
            sharpness = weights["sharpness"] * model.scale
            quality = weights["quality_from_popularity"] * standings + model.quality
            pairs, rate = habits.consumed, keys.click_rate or 0.5
            if habits.shown and keys.click_rate is None:
                pairs, rate = habits.shown
            offset = calibrated_offset(pairs, sharpness * model.tastes, model.topics, quality, rate)
            notes = {"relevance": _FITTED, "weights": weights | {"offset": round(offset, 4)}} | model.notes
            return World(
                consumers=len(log.follower_ids),
                producers=len(log.followed_ids),
                consumer_ids=log.follower_ids,
                producer_ids=log.followed_ids,
                tastes=model.tastes,
                topics=model.topics,
                quality=quality,
                sharpness=sharpness,
                offset=offset,
                follows=habits.consumed,
                friends=friends,
                consumed=habits.consumed,
                seen=habits.seen,
                consumed_once=habits.once,
                activity=habits.activity,
                popularity=habits.popularity,
                **grouped(groups, log.notes | social_notes | habits.notes | notes),
            )

        return world

    def _model(
        self, log: "Log", habits: "Habits", standings: Floats, draws: Draws
    ) -> tuple[Model, dict[str, float]]:
        """Tastes and topics, the user's own or fitted, and the weights that suit them."""
        follows, ids = habits.consumed, (log.follower_ids, log.followed_ids)
        if model := read_own_model(self, self.tastes, self.topics, *ids, needed=follows.lengths > 0):
            sharpness, popularity = fit_weights(
                follows, model.scale * model.tastes, model.topics, standings, draws
            )
            popularity = 0.0 if model.quality.any() else popularity
        else:
            fit = fit_tastes(
                follows,
                len(standings),
                self.dimensions,
                draws,
                sharpness=self.sharpness,
                popularity=self.quality_from_popularity,
            )
            vectors = embed(fit.factors, follows, self.dimensions, draws, habits.strengths)
            model = Model(*vectors, 1.0, np.zeros(len(standings)), fit.notes)
            sharpness, popularity = fit.sharpness, fit.popularity
        return model, {"sharpness": sharpness, "quality_from_popularity": popularity}

    def _read_friends(self, consumer_ids: Array) -> tuple[Ragged | None, dict[str, Any]]:
        """The social graph among the log's consumers, and a note that counts what lies outside it."""
        from exposim.simulation.data.graphs import as_follows, read_edges
        from exposim.simulation.data.ids import locate

        if self.social is None:
            if self.undirected or self.reverse or self.social_columns:
                raise InputError(
                    "world: undirected, reverse and social_columns describe the `social` graph, and there "
                    "is none. To swap consumers and producers in the log, use `columns`."
                )
            return None, {}
        social = self.declared(self.social, "social_columns")
        graph = as_follows(read_edges(social), False, self.undirected, self.reverse)
        rows = locate(graph.follower_ids, consumer_ids)
        followers, followed = rows[graph.followers], rows[graph.followed]
        inside = (followers >= 0) & (followed >= 0)
        if not inside.any():
            raise InputError(
                "world.social: no edge joins two consumers of the log. Its ids are like "
                f"'{graph.follower_ids[0]}' and the log's like '{consumer_ids[0]}'. Write them alike."
            )
        counts = {
            "edges": len(inside),
            "edges_among_consumers": int(inside.sum()),
            "people_not_in_the_log": int((rows < 0).sum()),
        }
        friends = Ragged.from_pairs(followers[inside], followed[inside], len(consumer_ids))
        return friends, {"social": graph.notes | counts}
