"""Serving a round of an A/B test, in which two rankers share one world."""

from dataclasses import replace
from typing import Any

import numpy as np

from exposim.simulation.core.arrays import Bools, Floats, Ints
from exposim.simulation.core.block import Block
from exposim.simulation.core.outcome import Impressions
from exposim.simulation.core.threads import Tally
from exposim.simulation.engine.joining import join_impressions
from exposim.simulation.engine.serving import Server
from exposim.simulation.policies.interleaving import interleave
from exposim.simulation.policies.ranker import Ranker

_SPARE_PLACES = 4
"""How much deeper than a slate both arms rank at first. Few interleavings need more."""


class _Arm:
    """A ranker, and what it is yet to learn of its own wave in progress."""

    def __init__(self, ranker: Ranker, producers: int) -> None:
        self.ranker = ranker
        self.sizes: list[int] = []
        """Of its waves to come."""
        self.served, self.credit, self.seen = 0, Tally(producers), list[Impressions]()

    def view(self, block: Block, rows: Ints | None = None) -> Block:
        """These rows of a block, as its policy sees them."""
        return replace(block if rows is None else block.part(rows), platform=self.ranker.platform)


class ArmsServer(Server):
    """Each arm learns from all traffic, in its own waves.

    Under interleaving, it learns what its own rankings would have shown.
    """

    def __init__(self, rankers: list[Ranker], *parts: Any) -> None:
        super().__init__(*parts)
        assert self.config.ab_test is not None
        producers, split = self.candidates.counts.shape[1], self.config.ab_test
        self._share = split.share
        self._arms = [_Arm(ranker, producers) for ranker in rankers]
        self._learners = [arm for arm in self._arms if arm.ranker.learns]
        self._interleaves = split.design == "interleaved"
        rows = np.arange(producers if self._interleaves else len(self.state.consumers), dtype=np.int32)
        self._treated = split.treats(self.state.clock, rows)

    @property
    def rankers(self) -> list[Ranker]:
        return [arm.ranker for arm in self._arms]

    def waves(self) -> list[Ints]:
        """Both arms cut one order of the requests, so each one's wave is a run of the joint ones."""
        joint = np.zeros(len(self.candidates), np.int32)
        for arm in self._arms:
            waves = arm.ranker.waves(len(joint), self._requests)
            arm.sizes = [len(wave) for wave in waves]
            joint[np.concatenate(waves)] += np.repeat(np.arange(len(waves), dtype=np.int32), arm.sizes)
        order = np.argsort(joint, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(joint[order])) + 1)

    def rank(self, block: Block, depths: Ints | None = None, slots: int | None = None) -> Ints:
        slots = slots or self.slots(block)
        depths = block.lengths if depths is None else np.minimum(depths, block.lengths)
        if self._interleaves:
            positions, short = self._interleave(block, depths, slots, _SPARE_PLACES)
            if len(short):
                whole = block.producers.shape[1]
                positions[short] = self._interleave(block.part(short), depths[short], slots, whole)[0]
            return positions
        positions = np.empty((len(depths), slots), np.int32)
        for arm, rows in self._by_arm(block):
            positions[rows] = arm.ranker.rank(arm.view(block, rows), depths[rows], slots)
        return positions

    def _interleave(self, block: Block, depths: Ints, slots: int, spare: int) -> tuple[Ints, Ints]:
        places = min(slots + spare, block.producers.shape[1])
        control, treatment = (arm.ranker.rank(arm.view(block), depths + spare, places) for arm in self._arms)
        luck = block.stream("interleaving").uniform(block.consumers, places)
        draw = self._treated, self._share, luck
        return interleave(control, treatment, block.producers, *draw, depths.astype(np.int32), slots)

    def _by_arm(self, block: Block) -> list[tuple[_Arm, Ints]]:
        treated = self._treated[block.consumers]
        parts = zip(self._arms, (np.flatnonzero(~treated), np.flatnonzero(treated)), strict=True)
        return [(arm, rows) for arm, rows in parts if len(rows)]

    def figures(self, block: Block) -> dict[str, Floats | float]:
        treatment = self._arms[1]
        own = treatment.ranker.policy.measure(treatment.ranker.platform, treatment.view(block))
        return super().figures(block) | {f"treatment_{name}": figure for name, figure in own.items()}

    def count_credit(self, block: Block, truth: Floats) -> None:
        for arm in self._learners:
            own = arm.view(block)
            self.add_credit(arm.ranker, own, arm.credit)
            if self._interleaves:
                positions = arm.ranker.rank(own, self.reach(block.consumers), self.slots(block))
                slates = self.slates(block, truth, positions)
                clicks = self.clicks(slates, examined := self.examine(slates))
                arm.ranker.review(own, positions, examined, clicks)
                requests = self.candidates.consumers.searchsorted(block.consumers)
                arm.seen.append(self.listed(requests, slates, positions, examined, clicks))

    def review(self, block: Block, positions: Ints, examined: Bools, clicks: Bools) -> None:
        if self._learners and not self._interleaves:
            for arm, rows in self._by_arm(block):
                if arm.ranker.learns:
                    arm.ranker.review(arm.view(block, rows), positions[rows], examined[rows], clicks[rows])

    def learn(self, requests: int, seen: Impressions) -> None:
        for arm in self._learners:
            arm.served += requests
            arm.seen += [] if self._interleaves else [seen]
            if arm.served == arm.sizes[0]:
                arm.ranker.observe(self.wave(arm.sizes.pop(0), join_impressions(arm.seen), arm.credit))
                arm.served, arm.seen = 0, []
