"""A made-up platform with heavy-tailed audiences, where people follow what they like."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from exposim.simulation.config.settings import Probability
from exposim.simulation.core.arrays import Floats, Ints, Ragged, kernel, offsets_of
from exposim.simulation.core.draws import Draws
from exposim.simulation.core.world import World, unit_length
from exposim.simulation.worlds.base import Size, WorldBuilder
from exposim.simulation.worlds.made_up_groups import check_named, draw_groups

_DEGREE_SPREAD = 0.8
_TRIES = 20


class Synthetic(WorldBuilder):
    """Communities of taste, with Zipf audiences, log-normal numbers of follows, and homophily."""

    kind: str = "synthetic"
    consumers: int = Field(2000, ge=1, lt=2**31, description="How many consumers there are.")
    producers: int = Field(1000, ge=1, lt=2**31, description="How many producers there are.")
    dimensions: int = Field(16, ge=1, le=512, description="The length of taste and topic vectors.")
    communities: int = Field(10, ge=1, le=100_000, description="Clusters of taste and topic.")
    diversity: float = Field(0.8, ge=0, le=1000, description="How far members stray from their community.")
    mean_follows: float = Field(25, ge=0, le=1e6, description="Producers that each one follows, on average.")
    homophily: Probability = Field(
        0.8, description="The chance that a follow is sought in one's own community."
    )
    audience_skew: float = Field(0.8, ge=0, le=5, description="The Zipf exponent of producers' appeal.")
    quality_spread: float = Field(
        0.3, ge=0, le=100, description="Standard deviation of quality, in log-odds."
    )
    sharpness: float = Field(
        4.0, ge=0, le=100, description="Log-odds of a click per unit of taste-topic cosine."
    )
    offset: float = Field(-2.0, ge=-100, le=100, description="Log-odds of a click on an unrelated producer.")
    groups: dict[str, PositiveFloat] = Field(
        {"majority": 0.8, "minority": 0.2}, min_length=1, description="Each producer group's relative size."
    )
    group_appeal: dict[str, PositiveFloat] = Field(
        {}, description="Multiplies a group's chance of being followed at the start."
    )

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        check_named("group_appeal", self.group_appeal, self.groups)
        return self

    def size(self) -> Size:
        follows = (self.consumers + self.producers) * min(self.mean_follows, self.producers)
        return Size(self.consumers, self.producers, int(follows), self.dimensions)

    def build(self, draws: Draws) -> World:
        def rng(name: str) -> np.random.Generator:
            return draws.stream(f"synthetic {name}").generator()

        centres = unit_length(rng("centres").standard_normal((self.communities, self.dimensions)))
        homes, tastes = self._members(self.consumers, centres, rng("tastes"))
        producer_homes, topics = self._members(self.producers, centres, rng("topics"))
        names, groups = sorted(self.groups), draw_groups(self.groups, self.producers, rng("groups"))
        appeal = (rng("appeal").permutation(self.producers) + 1.0) ** -self.audience_skew
        appeal *= np.array([self.group_appeal.get(name, 1.0) for name in names])[groups]
        members = Ragged.from_pairs(producer_homes, np.arange(self.producers), self.communities)
        return World(
            consumers=self.consumers,
            producers=self.producers,
            groups=groups,
            group_names=tuple(names),
            tastes=tastes,
            topics=topics,
            quality=rng("quality").normal(0, self.quality_spread, self.producers),
            sharpness=self.sharpness,
            offset=self.offset,
            follows=self._follows(homes, members, appeal, rng("follows"), are_producers=False),
            producer_follows=self._follows(producer_homes, members, appeal, rng("peers"), are_producers=True),
        )

    def _members(self, count: int, centres: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
        homes = rng.integers(self.communities, size=count, dtype=np.int32)
        vectors = rng.standard_normal((count, self.dimensions), dtype=np.float32)
        vectors *= self.diversity / np.sqrt(self.dimensions)
        vectors += centres[homes]
        return homes, unit_length(vectors)

    def _follows(
        self, homes: Ints, members: Ragged, appeal: Floats, rng: np.random.Generator, are_producers: bool
    ) -> Ragged:
        wanted = self.mean_follows * rng.lognormal(-(_DEGREE_SPREAD**2) / 2, _DEGREE_SPREAD, len(homes))
        degrees = np.minimum(wanted + rng.random(len(homes)), self.producers - are_producers).astype(np.int64)
        offsets = offsets_of(degrees)
        # Producers lie by community along [0, 1), as wide as their appeal. The guide finds a point's owner.
        edges = np.concatenate([[0], np.cumsum(appeal[members.values])])
        edges /= edges[-1]
        guide = np.searchsorted(edges, np.arange(2 * self.producers + 1) / (2 * self.producers), "right") - 1
        line = members.values, edges, guide.clip(max=self.producers - 1), edges[members.offsets]
        targets, taken_by = np.empty(offsets[-1], np.int32), np.full(self.producers, -1, np.int32)
        _draw_follows(rng, offsets, homes, *line, self.homophily, are_producers, taken_by, targets)
        return Ragged(offsets, targets)


@kernel
def _draw_follows(
    rng: np.random.Generator,
    offsets: Ints,
    homes: Ints,
    producers: Ints,
    edges: Floats,
    guide: Ints,
    borders: Floats,
    homophily: float,
    are_producers: bool,
    taken_by: Ints,
    targets: Ints,
) -> None:
    """Fill `targets` with distinct producers for each row. A search that keeps meeting taken ones widens."""
    for row in range(len(homes)):
        if are_producers:
            taken_by[row] = row
        low, high = borders[homes[row]], borders[homes[row] + 1]
        for place in range(offsets[row], offsets[row + 1]):
            attempt = 0 if rng.random() < homophily and high > low else _TRIES
            while True:
                point = low + rng.random() * (high - low) if attempt < _TRIES else rng.random()
                if attempt < 2 * _TRIES:
                    owner = guide[int(point * (len(guide) - 1))]
                    while edges[owner + 1] <= point and owner < len(producers) - 1:
                        owner += 1
                else:
                    owner = int(point * len(producers))
                if taken_by[producers[owner]] != row:
                    break
                attempt += 1
            targets[place] = producers[owner]
            taken_by[producers[owner]] = row
