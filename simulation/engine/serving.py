"""Serving requests in blocks: scores, a ranking, and a consumer who browses it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from exposim.simulation.core.arrays import Bools, Floats, Ints, evenly_spaced, kernel, pick, read_only
from exposim.simulation.core.block import Block, Wave
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.outcome import Impressions, Slates
from exposim.simulation.core.scopes import Writes
from exposim.simulation.core.state import State
from exposim.simulation.core.threads import Tally, Threads
from exposim.simulation.core.views import Context, Watcher
from exposim.simulation.engine.joining import join_impressions
from exposim.simulation.engine.scoring import Scorer
from exposim.simulation.policies.ranker import Ranker
from exposim.simulation.policies.scale import FIRST_SAMPLE, SAMPLE
from exposim.simulation.scenario import Scenario


class Server:
    """The second stage of one pass, in a round of so many `requests`.

    Its methods work on any block of the pass's requests, down to a single one.
    """

    def __init__(
        self,
        config: Scenario,
        state: State,
        ranker: Ranker,
        candidates: Candidates,
        threads: Threads,
        requests: int,
    ) -> None:
        self.config, self.state, self.ranker, self.threads = config, state, ranker, threads
        self.candidates, self.slate = candidates, config.attention.slate
        self.turn, self._requests = state.clock.turn, requests
        self.sample: list[Block] = []
        self.watchers: list[Watcher] = []
        self._scorer, self._attending = Scorer(config, state), state.of(config.attention, Writes.NOTHING)
        self._narrow = np.min_scalar_type(candidates.lengths.max(initial=0))
        """The smallest type that holds a position in any set."""
        # Sums of fractions are kept as integers, in which this stands for 1, so their order cannot matter.
        self._one = 2.0 ** (62 - (len(candidates) * max(state.posts.per_producer, 1)).bit_length())
        self._size = candidates.counts.shape[1]
        self._merit, self._credit = Tally(self._size), Tally(self._size)

    def prepare(self, sample: list[Block]) -> None:
        """Let the ranker get ready on a sample of the requests: that of the first pass, if it had one."""
        self.sample, lengths = sample, self.candidates.lengths
        if not sample:
            usable, phase = lengths.nonzero()[0], self.state.stream("sample").key / 2**64 % 1
            most = FIRST_SAMPLE if self.state.round == 1 else SAMPLE
            self.sample = self._scored(usable[evenly_spaced(len(usable), most, phase)])
        for ranker in self.rankers if self.sample else ():
            ranker.prepare(
                self.sample, self._scored(lengths.nonzero()[0]) if ranker.policy.sees_whole_round else []
            )

    def _scored(self, requests: Ints) -> list[Block]:
        return [self.score(block)[0] for block in self.candidates.blocks(requests)]

    @property
    def rankers(self) -> list[Ranker]:
        """Those that serve: one, or an A/B test's two."""
        return [self.ranker]

    def waves(self) -> list[Ints]:
        """The requests, in the parts between which the policy learns."""
        return self.ranker.waves(len(self.candidates), self._requests)

    def serve(self, serve_wave: Callable[[Ints], Iterable[Impressions]] | None = None) -> Impressions:
        """Serve every request, and add what was seen to the totals. Agents bring their own `serve_wave`."""
        waves, most = [], int(np.minimum(self.candidates.lengths, self.slate).sum())
        for requests in self.waves():
            parts = (serve_wave or self.serve_wave)(requests)
            waves.append(join_impressions(parts, min(most, len(requests) * self.slate)))
            if self.sample:
                self.learn(len(requests), waves[-1])
        seen = waves[0] if len(waves) == 1 else join_impressions(waves)
        self._add_to_totals(seen)
        return seen

    def learn(self, requests: int, seen: Impressions) -> None:
        """Tell the ranker what came of a wave of so many requests."""
        if self.ranker.learns:
            self.ranker.observe(self.wave(requests, seen, self._credit))

    def wave(self, requests: int, seen: Impressions, credit: Tally) -> Wave:
        """A wave as a policy sees it."""
        size, credits = len(self.state.producers), credit.take() / self._one
        if size > len(credits):  # an agent has added producers since the round began
            credits = np.pad(credits, (0, size - len(credits)))
        impressions, clicks = np.zeros(size, np.int64), np.zeros(size, np.int64)
        seen.add_to(impressions, clicks)
        each = seen.consumers, seen.producers, seen.slots, seen.clicked
        return Wave(requests, requests / self._requests, impressions, clicks, credits, *each)

    def serve_wave(self, requests: Ints) -> Iterable[Impressions]:
        """Serve these requests in blocks, side by side."""
        if 0 < len(requests) < len(self.candidates) and self._scored_ahead:
            block, truth, reach = self._scored_ahead
            truth = read_only(truth.take(requests, axis=0))
            return [self._serve_scored(requests, block.part(requests), truth, reach[requests])]
        return self.threads.map(self.serve_block, self.candidates.blocks(requests))

    @cached_property
    def _scored_ahead(self) -> tuple[Block, Floats, Ints] | None:
        """The whole pass's block, truth and reach, worked out once for all its waves, if it fits one block.

        A plug-in's scores or reach might change from wave to wave, so with one there is nothing ahead.
        """
        config, everyone = self.config, np.arange(len(self.candidates))
        is_ours = all(part.is_built_in for part in (config.relevance, config.attention, *config.feedback))
        if not is_ours or list(map(len, self.candidates.blocks(everyone))) != [len(everyone)]:
            return None
        block, truth = self.score(everyone)
        return block, truth, self.reach(block.consumers)

    def serve_block(self, requests: Ints) -> Impressions:
        """The second stage from end to end: score, rank and examine."""
        block, truth = self.score(requests)
        return self._serve_scored(requests, block, truth, self.reach(block.consumers))

    def _serve_scored(self, requests: Ints, block: Block, truth: Floats, reach: Ints) -> Impressions:
        self.count_candidacies(block, truth)
        positions = self.rank(block, reach)
        slates = self.slates(block, truth, positions)
        return self.impressions(requests, block, slates, positions, self.examine(slates))

    def score(self, requests: Ints) -> tuple[Block, Floats]:
        """The block that the policy sees, and the true relevance that it does not."""
        candidates = self.candidates
        consumers = read_only(candidates.consumers[requests])
        producers = candidates.padded(candidates.producers, requests)
        posts = None if candidates.posts is None else candidates.padded(candidates.posts, requests)
        if candidates.scores is None:
            known = truth = self._scorer.truth(consumers, producers, posts)
        else:
            known = truth = candidates.padded(candidates.scores, requests)
            if candidates.relevance is not None:
                truth = candidates.padded(candidates.relevance, requests)
        context = Context(posts, candidates.sources, candidates.source_ends.take(requests, axis=0))
        scores = self._scorer.estimate(consumers, producers, known, context)
        lengths = candidates.lengths[requests]
        return Block(self.ranker.platform, consumers, producers, lengths, scores, posts=posts), truth

    def reach(self, consumers: Ints) -> Ints:
        """How many slots each consumer can get to."""
        reach = self.config.attention.reach(self._attending, consumers)
        return self.config.attention.checked("reach", reach, consumers.shape, "integers")

    def rank(self, block: Block, depths: Ints | None = None, slots: int | None = None) -> Ints:
        """Positions in each set, best first, shaped (requests, slots): whole slates, or down to `depths`."""
        depths = block.lengths if depths is None else depths
        return self.ranker.rank(block, depths, slots or self.slots(block))

    def slots(self, block: Block) -> int:
        """How many slots the block's longest slate has."""
        return int(min(self.slate, block.producers.shape[1]))

    def slates(self, block: Block, truth: Floats, positions: Ints) -> Slates:
        """What lies in each slot, for these positions, and whether it would be clicked."""
        producers, relevance = pick(block.producers, positions), pick(truth, positions)
        posts = None if block.posts is None else pick(block.posts, positions)
        luck = self.state.stream("click").uniform(block.consumers, producers if posts is None else posts)
        would_click = luck < relevance if self.state.has_clicks else np.zeros(luck.shape, np.bool_)
        return Slates(block.consumers, producers, positions >= 0, relevance, would_click, posts)

    def examine(self, slates: Slates) -> Bools:
        """The slots that consumers examine."""
        attention = self.config.attention
        if (examined := attention.examine(self._attending, slates)) is slates.filled:
            return examined
        examined = attention.checked("examine", examined, slates.filled.shape, "booleans")
        return slates.filled & examined

    def clicks(self, slates: Slates, examined: Bools) -> Bools:
        """The slots that consumers click."""
        clicks: Bools = slates.would_click & examined
        if self.config.attention.one_click:
            best = np.where(clicks, slates.relevance, -1).argmax(axis=1)
            clicks &= np.arange(clicks.shape[1]) == best[:, None]
        return clicks

    def impressions(
        self, requests: Ints, block: Block, slates: Slates, positions: Ints, examined: Bools
    ) -> Impressions:
        """The examined slots, as a list. The policy is shown them too."""
        clicks = self.clicks(slates, examined)
        self.review(block, positions, examined, clicks)
        return self.listed(requests, slates, positions, examined, clicks)

    def listed(
        self, requests: Ints, slates: Slates, positions: Ints, examined: Bools, clicks: Bools
    ) -> Impressions:
        """The same list, of which the policy is told nothing."""
        cells = examined.ravel().nonzero()[0]
        shown = slates.consumers, slates.producers, positions, slates.relevance, clicks
        types = np.int32, np.int32, np.int32, self._narrow, np.int8, slates.relevance.dtype, np.bool_
        listed: list[Any] = [np.empty(len(cells), each) for each in types]
        _list_examined(cells, *shown, self.candidates.source_ends, requests, tuple(listed))
        listed.append(None if slates.posts is None else slates.posts.take(cells))
        return Impressions(*listed)

    def review(self, block: Block, positions: Ints, examined: Bools, clicks: Bools) -> None:
        """Show the policy what came of its slates."""
        self.ranker.review(block, positions, examined, clicks)

    def weights(self, consumers: Ints, width: int) -> Floats | None:
        """The chance of examining each slot, for sets of this width, unless it depends on what they hold."""
        attention, slots = self.config.attention, min(self.slate, width)
        weights = attention.weights(self._attending, read_only(consumers), slots)
        if weights is None or attention.is_built_in:
            return weights
        return attention.checked("weights", weights, (len(consumers), slots))

    def figures(self, block: Block) -> dict[str, Floats | float]:
        """The policy's own columns of `rounds`."""
        return self.ranker.policy.measure(block.platform, block)

    def count_candidacies(self, block: Block, truth: Floats) -> None:
        """Add a block to the round's merit and the wave's credit, and show it to the watchers."""
        lowest, highest = self.state.relevance_range
        if lowest >= 0 and highest > 0:
            _add_up(block.producers, block.lengths, truth, self._one / highest, self._merit.mine())
        self.count_credit(block, truth)
        for watch in self.watchers:
            watch(self, block, truth)

    def count_credit(self, block: Block, truth: Floats) -> None:
        """Add a block to what the ranker is to learn of the wave."""
        self.add_credit(self.ranker, block, self._credit)

    def add_credit(self, ranker: Ranker, block: Block, totals: Tally) -> None:
        """Add what a block's candidacies earn under a ranker's policy, if it keeps count of that."""
        if (credit := ranker.credit(block)) is not None:
            _add_up(block.producers, block.lengths, read_only(credit), self._one, totals.mine())

    def _add_to_totals(self, seen: Impressions) -> None:
        (lowest, highest), producers = self.state.relevance_range, self.state.producers
        seen.add_to(producers["impressions"], producers["clicks"])
        producers["candidacies"][: self._size] += self.candidates.candidacies
        unit = (highest if lowest >= 0 else np.nan) / self._one
        producers["merit"][: self._size] += self._merit.take() * unit


@kernel
def _add_up(producers: Ints, lengths: Ints, values: Floats, scale: float, totals: Ints) -> None:
    for i in range(len(lengths)):
        for j in range(lengths[i]):
            totals[np.uint32(producers[i, j])] += np.int64(values[i, j] * scale)


@kernel
def _list_examined(
    cells: Ints,
    consumers: Ints,
    producers: Ints,
    positions: Ints,
    relevance: Floats,
    clicks: Bools,
    source_ends: Ints,
    requests: Ints,
    listed: tuple[Ints, Ints, Ints, Ints, Ints, Floats, Bools],
) -> None:
    """Fill `listed` with the fields of `Impressions` for these cells of the slates."""
    viewers, seen, slots, places, sources, truth, clicked = listed
    width = np.uint32(producers.shape[1])
    for k in range(len(cells)):
        row, slot = np.uint32(cells[k]) // width, np.uint32(cells[k]) % width
        viewers[k], seen[k], slots[k] = consumers[row], producers[row, slot], slot
        truth[k], clicked[k] = relevance[row, slot], clicks[row, slot]
        position, request, source = positions[row, slot], np.uint64(requests[row]), 0
        for earlier in range(source_ends.shape[1] - 1):
            source += position >= source_ends[request, earlier]
        places[k], sources[k] = position, source
