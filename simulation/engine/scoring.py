"""True relevance as the rules change it, and the platform's estimate of it."""

import numpy as np

from exposim.simulation.core.arrays import Floats, Ints, read_only
from exposim.simulation.core.scopes import Writes
from exposim.simulation.core.state import State
from exposim.simulation.core.truth import true_relevance
from exposim.simulation.core.views import Context, Embeddings
from exposim.simulation.scenario import Scenario


class Scorer:
    """Scores for `producers` shaped (consumers, k). It only reads, so blocks can use it side by side."""

    def __init__(self, config: Scenario, state: State) -> None:
        self._state, self._relevance = state, config.relevance
        self._knowledge = state.of(config.relevance, Writes.NOTHING)
        self._rules = [(rule, state.of(rule, Writes.NOTHING)) for rule in config.feedback]

    def truth(self, consumers: Ints, producers: Ints, posts: Ints | None = None) -> Floats:
        """The chance of a click once examined, in a world of tastes and topics."""
        truth = read_only(true_relevance(self._state, consumers, producers, posts))
        for rule, view in self._rules:
            if (adjusted := rule.adjust(view, consumers, producers, truth)) is not truth:
                adjusted = rule.checked("adjust", adjusted, truth.shape).clip(0, 1)
                truth = read_only(adjusted.astype(np.float32, copy=False))
        return truth

    def estimate(
        self, consumers: Ints, producers: Ints, known: Floats | None = None, context: Context | None = None
    ) -> Floats:
        """The platform's scores. `known` is the truth or, with fixed lists, their scores."""
        known = self.truth(consumers, producers) if known is None else known
        given = self._knowledge, consumers, producers, known
        scores = self._relevance.estimate_in(*given, context) if context else self._relevance.estimate(*given)
        if scores is known:
            return known
        return np.ascontiguousarray(self._relevance.checked("estimate", scores, known.shape), known.dtype)

    def embeddings(self) -> Embeddings | None:
        """The vectors behind the platform's scores, if it has any, as the compiled loops take them."""
        relevance, vectors = self._relevance, self._relevance.embeddings(self._knowledge)
        if vectors is None or relevance.is_built_in:
            return vectors
        consumers, producers = len(self._state.consumers), len(self._state.producers)
        width = np.shape(vectors[0])[-1]
        shapes = (consumers, width), (producers, width), (producers,)
        return Embeddings._make(
            np.ascontiguousarray(relevance.checked("embeddings", each, shape), np.float32)
            for each, shape in zip(vectors, shapes, strict=True)
        )
