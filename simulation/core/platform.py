"""What a policy knows: the platform's own records, and nothing of the truth."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from exposim.simulation.core.arrays import Array
from exposim.simulation.core.columns import Table
from exposim.simulation.core.draws import Clock, Stream
from exposim.simulation.core.scopes import Fill, Scope, Values, Writes
from exposim.simulation.errors import InputError

RANKER = Scope("the ranker", private=True, writes=Writes.OWN)
"""The owner of what outlasts a change of policy: W_v, round 1's requests and the scale of the scores."""
_TRUTH = frozenset({"topic", "quality", "earned_quality", "merit"})


class Scale(NamedTuple):
    """How the scores lay in the first round in which they differed."""

    spread: float
    """Their standard deviation within a candidate set, or 1 while they are all alike."""
    high: float
    """The score that a tenth of the candidacies exceed."""
    lowest: float


class Platform:
    """The part of the state that a real platform would know.

    `platform[name]` is a producer column. Only those that the policy declared can be written to.
    """

    def __init__(self, producers: Table, values: Values, clock: Clock, groups: int, scope: Scope) -> None:
        self._producers, self._clock, self._scope = producers.within(scope), clock, scope
        self.groups = groups
        """How many groups there are."""
        self.values = values.within(scope)
        """The policy's own named arrays, which last from round to round."""
        self.values.own_only = True
        self._ranker = values.within(RANKER.in_arm(scope.arm))

    def within(self, scope: Scope) -> "Platform":
        """The same platform, as another owner in the same arm sees it."""
        return Platform(self._producers, self.values, self._clock, self.groups, scope.in_arm(self._scope.arm))

    def copy_to(self, arm: str) -> None:
        """Give the owner's counterpart in an arm of a test a copy of its records."""
        self._producers.copy_to(arm)
        self.values.copy_to(arm)

    def release(self) -> None:
        """Give up the owner's names, when its component is retired."""
        self._producers.release()
        self.values.release()

    def undoer(self) -> Callable[[], None]:
        """A function that puts the owner's columns and values back as they are now."""
        columns, values = self._producers.copies(), self.values.copies()

        def undo() -> None:
            self._producers.put_back(columns)
            self.values.put_back(values)

        return undo

    @property
    def round(self) -> int:
        return self._clock.round

    @property
    def producers(self) -> int:
        """How many producers there have been."""
        return len(self._producers)

    @property
    def first_requests(self) -> float:
        """The number of requests in round 1, to which counts are scaled."""
        return float(self._ranker.number("first_requests"))

    @property
    def scale(self) -> Scale:
        """The scale of the scores, for defaults that mean the same in any world."""
        spread, high, lowest = self._ranker["score_scale"].tolist()
        return Scale(spread or 1.0, high, lowest)

    def require_groups(self) -> None:
        """Refuse a policy that steers groups, in a world that has only one."""
        if self.groups < 2:
            raise InputError(
                'policy.by = "group" needs two or more producer groups. Give producers groups, or remove it.'
            )

    def declare(
        self,
        name: str,
        fill: Fill = 0,
        dtype: DTypeLike = np.float64,
        width: int | None = None,
        *,
        guarded: bool = False,
    ) -> Array:
        """Add a producer column, unless it is there already. Newcomers start from `fill`."""
        return self._producers.declare(_knowable(name), fill, dtype, width, guarded=guarded)

    def stream(self, name: str) -> Stream:
        """This round's draws for one kind of decision."""
        return self._clock.stream(name)

    def __getitem__(self, name: str) -> Array:
        return self._producers[_knowable(name)]

    def __setitem__(self, name: str, values: Any) -> None:
        self._producers[_knowable(name)] = values


def _knowable(name: str) -> str:
    if name in _TRUTH:
        raise InputError(f"The column '{name}' holds the truth, which policies cannot see. Use another.")
    return name
