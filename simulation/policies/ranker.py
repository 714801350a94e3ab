"""A policy at work, with its W_v, the scale of its scores and its own records."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from exposim.simulation.core.arrays import Array, Bools, Floats, Ints
from exposim.simulation.core.block import Block, Showing, Wave
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.platform import RANKER, Platform
from exposim.simulation.core.scopes import Scope, Writes
from exposim.simulation.errors import InputError
from exposim.simulation.policies.base import Policy
from exposim.simulation.policies.frequency import Ema
from exposim.simulation.policies.ranking import rank
from exposim.simulation.policies.scale import measure_scale
from exposim.simulation.policies.simple import SORT
from exposim.simulation.policies.slates import capped


class Ranker:
    """The second stage. It knows the platform's records and nothing of a world.

    In each round, call `observe_candidates` and `prepare`. Then, for each of `waves`, `rank` its blocks and
    `observe` what came of them.
    """

    def __init__(self, policy: Policy, platform: Platform, per_producer: int | None = None) -> None:
        self.per_producer = per_producer
        """The most items of one producer in a slate."""
        self._records = platform.within(RANKER)
        self._records.declare("frequency", guarded=True)
        self._unfinished: tuple[Callable[[], None], Ints, int] | None = None
        self.reviews: list[dict[str, float]] = []
        """What the policy made of each block of the wave so far."""
        self._take_up(policy)

    def switch_to(self, policy: Policy) -> None:
        """Go on under other settings. The scale stays, and so do the records of any component that does."""
        if type(policy) is not type(self.policy):
            self._platform.release()
        if type(policy.frequency) is not type(self.policy.frequency):
            self._counting.release()
        if (type(policy), policy.dump()) != (type(self.policy), self.policy.dump()):
            self._take_up(policy)

    def fork(self, policy: Policy, arm: str) -> "Ranker":
        """A second ranker, which goes on from this one's records as if it had switched to that policy."""
        twin = Ranker(self.policy, self._records.within(RANKER.in_arm(arm)), self.per_producer)
        for records in (self._records, self._platform, self._counting):
            records.copy_to(arm)
        twin.switch_to(policy)
        return twin

    def _take_up(self, policy: Policy) -> None:
        self.policy, self.learns = policy, type(policy).observe is not Policy.observe
        """A policy with no `observe` of its own does not learn, and its `review` is not called."""
        self._platform = self._records.within(Scope.of(type(policy), Writes.OWN))
        self._counting = self._records.within(Scope.of(type(policy.frequency), Writes.OWN))
        self.platform = self._records.within(Scope.of(type(policy), Writes.NOTHING))
        """The platform as the policy sees it in a block."""
        self.take_over()

    def take_over(self) -> None:
        """Let the policy add its own records to those that are there."""
        self.policy.setup(self._platform)

    def observe_candidates(self, candidates: Candidates, expected: int | None = None) -> None:
        """Update W_v. Until the `expected` requests of a round are in, each further pass revises it."""
        frequency, counts, requests = self.policy.frequency, candidates.candidacies, len(candidates)
        if self._unfinished:
            undo, earlier_counts, earlier_requests = self._unfinished
            counts, requests = counts + earlier_counts, requests + earlier_requests
            undo()
        elif requests < (expected or 0):
            undo = self._counting.undoer()
        self._unfinished = (undo, counts, requests) if requests < (expected or 0) else None
        scaled = np.zeros(self._records.producers)
        if requests:
            first = self._records.values.setdefault("first_requests", np.array(expected or requests))
            scaled[: len(counts)] = counts
            scaled *= first.item() / requests
        self._records["frequency"] = frequency.checked(
            "update", frequency.update(self._counting, scaled), scaled.shape
        )

    def follow_counts(self, counts: Floats, requests: int, round_size: int) -> None:
        """The same for any number of requests, where `round_size` of them make a round."""
        assert isinstance(self.policy.frequency, Ema)
        self._records.values["first_requests"] = np.array(round_size)
        self._records["frequency"] = self.policy.frequency.follow(
            self._counting, counts, requests / round_size
        )

    def measure_scale(self, sample: list[Block]) -> None:
        """Take the scale of the scores from these."""
        self._records.values["score_scale"] = np.array(measure_scale(sample))

    def prepare(self, sample: list[Block], whole_round: list[Block] | None = None) -> None:
        """Note the scale of the scores, unless it is known, and let the policy get ready."""
        values = self._records.values
        if sample and sample[0].platform is not self.platform:  # they were scored for another arm
            sample, whole_round = (
                [replace(each, platform=self.platform) for each in blocks]
                for blocks in (sample, whole_round or [])
            )
        if sample and ("score_scale" not in values or values["score_scale"][0] == 0):
            self.measure_scale(sample)
        self.policy.prepare(self._platform, whole_round or sample)

    def waves(self, count: int, in_round: int | None = None) -> list[Ints]:
        """A seeded split of so many of a round's requests into parts, between which the policy learns."""
        in_round = in_round or count or 1
        requests = np.arange(count)
        parts = min(-(-self.policy.wave_count(in_round) * count // in_round), count)
        if parts < 2:
            return [requests]
        order = self.platform.stream("waves").generator().permutation(requests)
        size, larger = divmod(count, parts)
        longer, shorter = np.split(order, [larger * (size + 1)])
        return [*np.sort(longer.reshape(-1, size + 1)), *np.sort(shorter.reshape(-1, size))]

    def rank(self, block: Block, depths: Ints, slots: int) -> Ints:
        """Each set's best positions in order, shaped (requests, slots), with NOBODY past its depth."""
        return self._rank_by(self.policy, block, depths, slots)

    def _rank_by(self, policy: Policy, block: Block, depths: Ints, slots: int) -> Ints:
        if self.per_producer is None:
            return rank(policy, block, depths, slots)
        order = rank(policy, block, block.lengths, block.producers.shape[1])
        return capped(order, block.producers, depths, slots, self.per_producer)

    def credit(self, block: Block) -> Floats | None:
        """What each candidacy earns, from 0 to 1, if the policy keeps count of that."""
        if (given := self.policy.credit(block)) is None:
            return None
        credit = self.policy.checked("credit", given, block.scores.shape).astype(
            block.scores.dtype, copy=False
        )
        if not _are_shares(credit) and not _are_shares(credit[block.mask]):  # padding may hold anything
            raise InputError(f"{self.policy.kind}: credit() must return numbers from 0 to 1. Scale them.")
        return credit

    def review(self, block: Block, positions: Ints, seen: Array, clicked: Bools | None = None) -> None:
        """Show the policy what came of a ranked block. Any thread may call it."""

        def by_score() -> Ints:
            return self._rank_by(SORT, block, (positions >= 0).sum(axis=1), positions.shape[1])

        if self.learns and (
            figures := self.policy.review(block, Showing(positions, seen, clicked, by_score))
        ):
            self.reviews.append(figures)

    def review_log(self, block: Block, clicked: Bools) -> None:
        """The same for real impressions, each as a set of one, whose rivals are no longer known."""
        top = np.zeros(clicked.shape, np.int32)
        self.reviews.append(self.policy.review(block, Showing(top, top == 0, clicked, None)))

    def observe(self, wave: Wave) -> None:
        """Let the policy learn from a wave."""
        if self.reviews:
            parts = defaultdict(list)
            while self.reviews:
                for name, figure in self.reviews.pop().items():
                    parts[name].append(figure)
            # An exact sum does not depend on the order in which threads finished.
            wave = wave.having(reviews={name: math.fsum(each) for name, each in parts.items()})
        self.policy.observe(self._platform, wave)


def _are_shares(values: Floats) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1.0001)
