"""Sources that follow the graph, and one that does not."""

from abc import abstractmethod

import numpy as np

from exposim.simulation.candidates.base import Source
from exposim.simulation.candidates.walks import sample_pool, sample_rows, step
from exposim.simulation.core.arrays import Ints, read_only
from exposim.simulation.core.graph import Adjacency, adjacency
from exposim.simulation.core.paths import Measure, best_by_paths, require_two_hops, two_hops
from exposim.simulation.core.state import State


class Followed(Source):
    """Producers whom the consumer follows: all of them, or a fresh sample each round."""

    kind: str = "followed"

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        bits = state.stream("followed").bits(consumers, 2)
        return sample_rows(*adjacency(state.follows), consumers, state.retrieval.available, bits, count)


class Walk(Source):
    """Makes one random walk per place in its quota. Walks that end alike give one candidate."""

    def goes_deeper(self, filtered: bool) -> bool:
        return False

    @abstractmethod
    def graphs(self, state: State) -> list[Adjacency]:
        """The graph for each step."""

    def prepare(self, state: State) -> None:
        state.cache[self.label] = [tuple(map(read_only, graph)) for graph in self.graphs(state)]

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        at, label = consumers.reshape(-1, 1).copy(), self.label
        for hop, (starts, degrees, targets) in enumerate(state.cache[label]):
            at = step(starts, degrees, targets, at, state.stream(f"{label} {hop}").bits(consumers, count))
        return at


class TwoHop(Walk):
    """Producers followed by the producers whom the consumer follows, from `quota` random walks."""

    kind: str = "two_hop"

    def setup(self, state: State) -> None:
        require_two_hops(state, "candidates.sources: two_hop")

    def graphs(self, state: State) -> list[Adjacency]:
        return two_hops(state)


class PathsSource(Source):
    """The producers with the highest scores under the relevance `paths`, for who-to-follow."""

    kind: str = "paths"
    measure: Measure = "adamic_adar"

    def setup(self, state: State) -> None:
        require_two_hops(state, "candidates.sources: paths")

    def goes_deeper(self, filtered: bool) -> bool:
        return True

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        return best_by_paths(state, self.measure, consumers, max(count, state.retrieval.size) + 1)


class CoFollow(Walk):
    """Producers followed by consumers who share a follow with this one, from `quota` random walks."""

    kind: str = "co_follow"

    def graphs(self, state: State) -> list[Adjacency]:
        follows = adjacency(state.follows)
        return [follows, adjacency(state.follows.followers(len(state.producers))), follows]


class RandomSource(Source):
    """Any available producers, with equal chances."""

    kind: str = "random"

    def prepare(self, state: State) -> None:
        shuffle_available(state, "random source")

    def propose(self, state: State, consumers: Ints, count: int) -> Ints:
        return sample_available(state, "random source", consumers, count)


def shuffle_available(state: State, name: str) -> None:
    """Keep this round's available producers, in a seeded order, under that name."""
    pool = np.flatnonzero(state.retrieval.available).astype(np.int32)
    state.cache[name] = state.stream(f"{name} order").generator().permutation(pool)


def sample_available(state: State, name: str, consumers: Ints, count: int) -> Ints:
    """Distinct producers from that pool: `count`, and enough to fill a set whatever it holds already."""
    return sample_pool(
        state.cache[name], state.stream(name).bits(consumers, 2), max(count, state.retrieval.size) + 1
    )
