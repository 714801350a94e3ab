"""A platform that learns relevance from its own log."""

from functools import partial

import numpy as np
from pydantic import Field

from exposim.simulation.config.component import Footprint
from exposim.simulation.core.affinity import affinity
from exposim.simulation.core.arrays import Floats, Ints, Ragged, evenly_spaced, kernel
from exposim.simulation.core.draws import Stream
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.posts import LONGEST_LIFE
from exposim.simulation.core.state import State
from exposim.simulation.core.truth import logistic
from exposim.simulation.core.views import Context, Embeddings
from exposim.simulation.relevance.base import Relevance
from exposim.simulation.relevance.descent import descend, interleaved

_LOG = "log "
_SOURCES = 256
"""The first so many `terms` are for sources, and the rest for the ages of posts."""
_LARGEST_WEIGHT = 10.0
"""Caps a slot's inverse propensity, so that a rarely examined slot cannot throw the fit."""
_STAND_INS = 3
"""Random producers for each pair of a log that holds only what was consumed."""
_FIRST_EPOCHS, _MOST_FIRST_STEPS = 30, 30_000_000


class Learned(Relevance):
    """Logistic matrix factorisation of the run's own impressions and clicks. A score is a chance of a click.

    score = logistic(intercept + bias_v + x_u . y_v), with a further term for a post's age. Each refit goes on
    from the last, by stochastic gradient descent over the log. Pairs that were never examined are left out:
    they are not dislikes.
    """

    kind: str = "learned"
    every: int = Field(
        5, ge=1, description="Rounds between refits. With no log to start from, the first follows round 1."
    )
    memory: int = Field(50, ge=1, le=10_000, description="How many rounds of impressions the log keeps.")
    dimensions: int = Field(16, ge=1, le=512, description="The length of the embeddings.")
    epochs: int = Field(2, ge=1, le=1000, description="Passes over the log in a refit.")
    learning_rate: float = Field(0.03, gt=0, le=0.2, description="The size of a gradient step.")
    regularisation: float = Field(0.01, ge=0, le=1, description="The L2 penalty, per impression.")
    correct_position: bool = Field(
        False, description="Weighs an impression by the inverse of how often its slot is examined."
    )

    by_source: bool = Field(False, description="Also learns how much each source's candidates are clicked.")
    warm_start: bool = Field(True, description="In a world made from a log, fits to that log before round 1.")

    def footprint(self, rounds: int) -> Footprint:
        vector = 4 * self.dimensions
        return Footprint(
            per_consumer=vector,
            per_producer=vector,
            per_impression=(16 + 4 * self.by_source) * min(self.memory, rounds),
        )

    def setup(self, state: State) -> None:
        state.require_clicks("relevance 'learned'")
        start = partial(_first_embeddings, state.draws.stream("learned"), self.dimensions)
        is_new = (
            "embedding" not in state.consumers or state.consumers["embedding"].shape[1] != self.dimensions
        )
        # Consumers start at 0, so all scores are alike until something has been learned.
        state.consumers.declare("embedding", 0, np.float32, self.dimensions)
        state.producers.declare("embedding", start, np.float32, self.dimensions)
        state.producers.declare("bias", 0, np.float32)
        if is_new and self.warm_start and (consumed := state.world.consumed) and len(consumed.values):
            self._fit_to_log(state, consumed, state.world.seen)

    def _fit_to_log(self, state: State, consumed: Ragged, seen: Ragged | None) -> None:
        """The first fit. Where a log does not say what was passed over, random producers stand in."""
        rng, model = state.draws.stream("learned log").generator(), self.embeddings(state)
        clicks = np.stack([consumed.rows, consumed.values, np.ones_like(consumed.values)])
        if seen:
            log = np.stack([seen.rows, seen.values, np.zeros_like(seen.values)])
            log[2] = np.isin(*(each[0].astype(np.int64) << 32 | each[1] for each in (log, clicks)))
        else:
            log = np.tile(clicks, 1 + _STAND_INS)
            log[2, clicks.shape[1] :] = 0
        log = log.take(rng.permutation(log.shape[1]), axis=1)
        missed = np.flatnonzero(log[2] == 0)
        intercept = np.float32(np.log((clicks.shape[1] + 0.5) / (len(missed) + 0.5)))
        steps, terms = np.full(1, self.learning_rate, np.float32), np.zeros(0, np.float32)
        for _ in range(int(np.clip(_MOST_FIRST_STEPS / log.shape[1], 3, _FIRST_EPOCHS))):
            if not seen:
                log[1, missed] = rng.integers(state.world.producers, size=len(missed))
            descend(model, terms, float(intercept), log, steps, self.regularisation)
        # Later fits set the intercept to the click rate of what is shown, so the rest must average 0 there.
        shown = log if seen else clicks
        sample = shown[:, evenly_spaced(shown.shape[1], 100_000)]
        usual = self._logits(state, sample[0], np.ascontiguousarray(sample[1, :, None])).mean()
        state.producers["bias"] -= usual
        state.values["intercept"] = np.asarray(float(intercept + usual))
        state.forget_score_scale()

    def retire(self, state: State) -> None:
        """Forget the model and the log, when an intervention puts another estimate in their place."""
        state.consumers.drop("embedding")
        state.producers.drop("embedding", "bias")
        for name in [
            name
            for name in state.values
            if name in ("intercept", "terms", "sources") or name.startswith(_LOG)
        ]:
            del state.values[name]

    def embeddings(self, state: State) -> Embeddings:
        return Embeddings(state.consumers["embedding"], state.producers["embedding"], state.producers["bias"])

    def estimate(self, state: State, consumers: Ints, producers: Ints, known: Floats) -> Floats:
        return logistic(self._logits(state, consumers, producers), state.values.number("intercept"))

    def estimate_in(
        self, state: State, consumers: Ints, producers: Ints, known: Floats, context: Context
    ) -> Floats:
        logits, terms = self._logits(state, consumers, producers), state.values.get("terms")
        if terms is not None and self.by_source:
            _add_by_source(logits, context.source_ends, terms[_places(state, context.sources)])
        if terms is not None and state.posts and context.posts is not None:
            logits += terms[_SOURCES:].take(state.posts.ages_of(context.posts))
        return logistic(logits, state.values.number("intercept"))

    def _logits(self, state: State, consumers: Ints, producers: Ints) -> Floats:
        vectors, embeddings, bias = self.embeddings(state)
        return affinity(vectors.take(consumers, axis=0), embeddings, bias, producers)

    def observe(self, state: State, outcome: Outcome) -> None:
        seen, values = outcome.impressions, state.values
        if len(seen):
            entries = [seen.consumers, seen.producers, 2 * seen.slots + seen.clicked]
            if self.by_source:
                known = dict.fromkeys(
                    [*values.get("sources", np.zeros(0, str)).tolist(), *outcome.candidates.sources]
                )
                values["sources"] = np.array(list(known))
                entries.append(_places(state, outcome.candidates.sources)[seen.sources])
            if state.posts:
                entries.append(_SOURCES + state.posts.ages_of(seen.items))
            values[f"{_LOG}{state.round}"] = interleaved(
                np.stack(entries, dtype=np.int32), self.embeddings(state)
            )
        logged = {int(name.removeprefix(_LOG)): name for name in values if name.startswith(_LOG)}
        for number in [number for number in logged if number <= state.round - self.memory]:
            del values[logged.pop(number)]
        if logged and (state.round % self.every == 0 or "intercept" not in values):
            self._refit(state, [values[logged[number]] for number in sorted(logged)])
            state.forget_score_scale()

    def _refit(self, state: State, log: list[Ints]) -> None:
        slots = 1 + max(int(part[2].max()) for part in log) // 2
        counts = np.zeros((slots, 2), np.int64)
        for part in log:
            _count_outcomes(part[2], counts.ravel())
        examined, weights = counts.sum(axis=1), np.ones(slots)
        if self.correct_position:
            weights = np.minimum(examined.max() / np.maximum(examined, 1), _LARGEST_WEIGHT)
            weights *= examined.sum() / (weights * examined).sum()
        # The intercept is the log-odds of the click rate: the score of a pair of whom nothing is known.
        misses, clicks = (weights[:, None] * counts).sum(axis=0) + 0.5
        intercept = state.values["intercept"] = np.asarray(np.log(clicks / misses))
        model = self.embeddings(state)
        terms = state.values.setdefault("terms", np.zeros(_SOURCES + LONGEST_LIFE, np.float32))
        steps = (self.learning_rate * weights).astype(np.float32)
        order = state.stream("learned order").generator()
        for _ in range(self.epochs):
            for place in order.permutation(len(log)):
                descend(model, terms, float(intercept), log[place], steps, self.regularisation)


def _places(state: State, sources: tuple[str, ...]) -> Ints:
    """Each source's lasting place in `terms`. One that has not been seen yet has an unused place."""
    known = state.values.get("sources", np.zeros(0, str)).tolist()[: _SOURCES - 1]
    return np.array([known.index(source) if source in known else _SOURCES - 1 for source in sources])


def _first_embeddings(stream: Stream, dimensions: int, rows: Ints) -> Floats:
    embeddings: Floats = stream.normal(rows, dimensions) * (0.5 / np.sqrt(dimensions))
    return embeddings


@kernel
def _add_by_source(logits: Floats, ends: Ints, terms: Floats) -> None:
    """Padding, which copies a set's first candidate, gets that one's log-odds."""
    for i in range(len(logits)):
        start = 0
        for source in range(len(terms)):
            logits[i, start : ends[i, source]] += terms[source]
            start = ends[i, source]
        logits[i, start:] = logits[i, 0]


@kernel
def _count_outcomes(outcomes: Ints, counts: Ints) -> None:
    for i in range(len(outcomes)):
        counts[np.uint32(outcomes[i])] += 1
