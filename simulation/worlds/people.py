"""A made-up social network, in which groups and popularity shape who follows whom."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from exposim.simulation.config.settings import Probability
from exposim.simulation.core.arrays import Floats, Ints, Ragged, kernel
from exposim.simulation.core.draws import Draws
from exposim.simulation.core.world import World, unit_length
from exposim.simulation.worlds.base import Size, WorldBuilder
from exposim.simulation.worlds.made_up_groups import check_named, draw_groups

_TRIES = 200
_MOST_GROUPS = 1000


class People(WorldBuilder):
    """People who are each a consumer and a producer, in groups that each have their own homophily.

    They join one by one, and follow some of those before them. Each is chosen in proportion to 1 plus their
    followers, times the follower's `homophily` if they share a group, and otherwise times 1 less that.
    """

    kind: str = "people"
    people: int = Field(1000, ge=2, lt=2**31, description="How many there are.")
    follows: int = Field(10, ge=0, le=100_000, description="How many each follows on joining.")
    groups: dict[str, PositiveFloat] = Field(
        {"majority": 0.7, "minority": 0.3},
        min_length=1,
        max_length=_MOST_GROUPS,
        description="Each group's relative size.",
    )
    homophily: dict[str, Probability] = Field(
        {},
        description="By group: 1 follows only within it and 0 only outside. One left out has 0.5, no "
        "preference.",
    )
    preferential: bool = Field(True, description="Those with more followers are more likely to be followed.")
    reciprocity: Probability = Field(0.0, description="The chance that a follow is returned.")
    dimensions: int = Field(16, ge=1, le=512, description="The length of taste and topic vectors.")
    group_taste: float = Field(
        0.0,
        ge=0,
        le=1000,
        description="How far a group's tastes and topics lean one way, against their noise.",
    )
    quality_spread: float = Field(
        0.3, ge=0, le=100, description="Standard deviation of quality, in log-odds."
    )
    sharpness: float = Field(
        4.0, ge=0, le=100, description="Log-odds of a click per unit of taste-topic cosine."
    )
    offset: float = Field(-2.0, ge=-100, le=100, description="Log-odds of a click on an unrelated producer.")

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        check_named("homophily", self.homophily, self.groups)
        return self

    def size(self) -> Size:
        follows = self.people * min(self.follows, self.people) * (1 + self.reciprocity)
        return Size(self.people, self.people, int(4 * follows), self.dimensions)  # growing takes more room

    def build(self, draws: Draws) -> World:
        def rng(name: str) -> np.random.Generator:
            return draws.stream(f"people {name}").generator()

        names, count = sorted(self.groups), self.people
        groups = draw_groups(self.groups, count, rng("groups")).astype(np.int32)
        own = np.array([self.homophily.get(name, 0.5) for name in names])[:, None]
        liking = np.where(np.eye(len(names), dtype=bool), own, 1 - own)
        follows = min(self.follows, count - 1)
        followers, followed = _grow(
            rng("follows"), groups, liking, follows, self.preferential, self.reciprocity
        )
        centres = unit_length(rng("centres").standard_normal((len(names), self.dimensions)))
        noise = rng("tastes").standard_normal((count, self.dimensions), np.float32) / np.sqrt(self.dimensions)
        vectors = unit_length(noise + self.group_taste * centres[groups])
        return World(
            consumers=count,
            producers=count,
            same_nodes=True,
            groups=groups,
            group_names=tuple(names),
            tastes=vectors,
            topics=vectors,
            quality=rng("quality").normal(0, self.quality_spread, count),
            sharpness=self.sharpness,
            offset=self.offset,
            follows=Ragged.from_pairs(followers, followed, count),
        )


@kernel
def _grow(
    rng: np.random.Generator,
    groups: Ints,
    liking: Floats,
    follows: int,
    preferential: bool,
    reciprocity: float,
) -> tuple[Ints, Ints]:
    """Followers and followed. A group's urn holds a ball for each member, and one for each follow of them."""
    urns = [[np.int32(0) for _ in range(0)] for _ in range(len(liking))]
    balls, taken_by = np.zeros(len(liking)), np.full(len(groups), -1, np.int32)
    followers, followed = [np.int32(0) for _ in range(0)], [np.int32(0) for _ in range(0)]
    for person in range(len(groups)):
        edges, first = np.cumsum(liking[groups[person]] * balls), len(followed)
        for _ in range(_TRIES * follows if edges[-1] > 0 else 0):
            urn = urns[np.searchsorted(edges, rng.random() * edges[-1], "right")]
            chosen = urn[int(rng.random() * len(urn))]
            if taken_by[chosen] != person:
                taken_by[chosen] = person
                followers.append(np.int32(person))
                followed.append(chosen)
                if len(followed) - first == min(follows, person):
                    break
        for place in range(first, len(followed)):
            if rng.random() < reciprocity:
                followers.append(followed[place])
                followed.append(np.int32(person))
        gainers = followed[first if preferential else len(followed) :]
        gainers.append(np.int32(person))
        for each in gainers:
            urns[groups[each]].append(each)
            balls[groups[each]] += 1
    return np.array(followers), np.array(followed)
