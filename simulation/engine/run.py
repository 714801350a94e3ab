"""One run's passage from round to round. `Run.step` is the model."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from exposim.simulation.candidates.generator import FirstStage
from exposim.simulation.config.component import Component
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.draws import Draws
from exposim.simulation.core.outcome import Impressions, Outcome
from exposim.simulation.core.split import ARMS
from exposim.simulation.core.state import State
from exposim.simulation.core.threads import Threads
from exposim.simulation.core.world import World
from exposim.simulation.engine import checkpoint, fingerprints, format_1
from exposim.simulation.engine.arms import ArmsServer
from exposim.simulation.engine.building import build_world
from exposim.simulation.engine.memory import require_memory, size_of
from exposim.simulation.engine.passes import Passes
from exposim.simulation.engine.recorder import Recorder, observers_of
from exposim.simulation.engine.scoring import Scorer
from exposim.simulation.engine.serving import Server
from exposim.simulation.errors import InputError
from exposim.simulation.feed.traffic import Traffic
from exposim.simulation.policies.ab_test import AbTest
from exposim.simulation.policies.ranker import Ranker
from exposim.simulation.scenario import Scenario


class Agents(Protocol):
    """Mesa agents' part in a round, which `stepping.py` implements."""

    def serve(self, server: Server) -> Impressions: ...

    def act(self) -> None: ...


class Run:
    """A scenario being run, with no agents. `FeedModel` adds those."""

    def __init__(
        self,
        scenario: Scenario,
        *,
        replicate: int = 0,
        world: World | None = None,
        threads: int | None = None,
    ) -> None:
        self.scenario = self.config = self._given = scenario
        self._began_in = checkpoint.FORMAT
        world = world or build_world(scenario, replicate)
        self.state = State(world, Draws(scenario.seed, replicate))
        self._worlds = {1: format_1.fingerprint(world), 2: fingerprints.of_world(world)}
        self._code = fingerprints.of_code(scenario.users_classes().values())
        self.threads = Threads(threads)
        self.passes: Passes | None = None
        """The round in progress."""
        self.server: Server | None = None
        """Its pass in progress."""
        self._first: Server | None = None
        self.traffic = scenario.traffic or (None if self.state.world.activity is None else Traffic())
        for part in (scenario.posts, self.traffic):
            if part:
                part.setup(self.state)
        self.recorder = Recorder(observers_of(scenario), self.state)
        self.ranker = Ranker(scenario.policy, self.state.platform())
        self.rankers = [self.ranker]
        """Those that serve. From the start of an A/B test, the treatment's is one of them."""
        self._set_up([])

    def step(self, agents: Agents | None = None, pause: bool = False) -> None:
        """One round. With `pause` it stops before anyone is served, and the next call goes on from there."""
        passes = self.passes = self.passes or self.begin()  # interventions; who posts, and who asks how often
        while passes.waiting is not None:  # everyone's first request, then the second ones, and so on
            if self.server is None:
                candidates = passes.find_candidates()  # sources, then backfill, less what is excluded
                for ranker in self.rankers:
                    ranker.observe_candidates(candidates, passes.requests)  # W_v
                self.server = self.prepare(candidates, passes.requests)  # the scale of scores; first prices
            if pause:
                return
            seen = agents.serve(self.server) if agents else self.server.serve()  # score, rank, browse
            passes.add(self.server.candidates, seen)
            self.server = None
        outcome = passes.outcome()
        self.recorder.inspect(self._whole_round(outcome), outcome)
        if agents:
            agents.act()  # producers step
        self.react(outcome)  # feedback rules; popularity and relevance learn
        self.recorder.record(outcome)
        self.passes = self.server = self._first = None

    def begin(self) -> Passes:
        """Move to the next round, under its settings. Whoever joins from then on waits for another."""
        state = self.state
        if (number := state.clock.upcoming) in self.scenario.phases:
            self.switch_to(self.scenario.phases[number])
        if self.scenario.ab_test and number == self.scenario.ab_test.start:
            self._start_test(self.scenario.ab_test)
        state.clock.round = number
        for rule in self.config.feedback:
            rule.prepare(state.of(rule))
        if self.config.posts:
            self.config.posts.publish(state)
        passes = Passes(state, self.first_stage(), self.traffic.wanted(state) if self.traffic else None)
        state.clock.upcoming += 1
        return passes

    def _start_test(self, test: AbTest) -> None:
        if test.share > 0:
            self.rankers = [*self.rankers * test.is_mixed, self.ranker.fork(test.treatment, ARMS[1])]

    def first_stage(self) -> FirstStage:
        return FirstStage(self.config.generator, self.state, Scorer(self.config, self.state), self.threads)

    def prepare(self, candidates: Candidates, requests: int) -> Server:
        """A pass's second stage, ready to serve."""
        parts = self.config, self.state, self.rankers[0], candidates, self.threads, requests
        server = ArmsServer(self.rankers, *parts) if len(self.rankers) > 1 else Server(*parts)
        server.prepare(self._first.sample if self._first else [])
        server.watchers += self.recorder.watchers()
        self._first = self._first or server
        return server

    def _whole_round(self, outcome: Outcome) -> Server:
        """The first pass's server, which now stands for all the round's requests."""
        assert self._first is not None
        self._first.candidates, self.server = outcome.candidates, self._first
        return self._first

    def react(self, outcome: Outcome) -> None:
        """Let the world answer what was seen, and the platform learn from it."""
        for rule in self.config.feedback:
            rule.apply(self.state.of(rule), outcome)
        self.config.generator.observe(self.state, outcome)
        self.config.relevance.observe(self.state.of(self.config.relevance), outcome)

    def open_round(self) -> Server:
        """The round in progress, which is started if there is none."""
        if self.server is None:
            self.step(pause=True)
        assert self.server is not None
        return self.server

    def intervene(self, overrides: Mapping[str, Any]) -> None:
        """Add an intervention at the next round that starts."""
        scenario, start = self.rehearse(overrides), self.state.clock.upcoming
        self._given = (
            scenario if self._given is self.scenario else self._given.with_intervention(start, overrides)
        )
        self.scenario = scenario
        self._code |= fingerprints.of_code(self.scenario.users_classes().values())

    def rehearse(self, overrides: Mapping[str, Any]) -> Scenario:
        """The scenario with such an intervention, once its components were set up on a copy of the state."""
        scenario = self.scenario.with_intervention(self.state.clock.upcoming, overrides)
        phase, double = scenario.phases[self.state.clock.upcoming], copy(self)
        for name, kind in phase.users_classes().items():
            if self.config.users_classes().get(name, kind) is not kind:
                raise InputError(f"{name} was edited during this run. Undo the edit, or start a new run.")
        require_memory(phase, size_of(self.state.world))
        shared = (self.state.world, *self.state.cached(), *self.config.walk(), self.ranker.policy)
        double.state, double.ranker = deepcopy((self.state, self.ranker), {id(part): part for part in shared})
        double.switch_to(phase)
        return scenario

    def switch_to(self, config: Scenario) -> None:
        """Go on under other settings, retiring the components that they lack."""
        old, relevance, self.config = self._components(), self.config.relevance, config
        staying = {type(component) for component in self._components()}
        for component in old:
            if type(component) not in staying:
                if hasattr(component, "retire"):
                    component.retire(self.state.of(component))
                self.state.of(component).release()
        if type(relevance) is not type(config.relevance):
            self.state.forget_score_scale()
        self.ranker.switch_to(config.policy)
        self._set_up(old)

    def _components(self) -> list[Any]:
        config = self.config
        return [*config.generator.proposers(self.state), config.relevance, config.attention, *config.feedback]

    def _set_up(self, old: list[Any]) -> None:
        unchanged = [(type(component), component.dump()) for component in old]
        for component in self._components():
            if (type(component), component.dump()) not in unchanged:
                component.setup(self.state.of(component))

    @property
    def ended(self) -> str | None:
        """Why the run is over, or None while it is not."""
        if self.state.round >= self.scenario.rounds and self.passes is None:
            return "finished"
        return f"all {side} left" if (side := self.state.emptied()) else None

    def tables(self) -> dict[str, pa.Table]:
        """The results so far, by table, without the columns that name the run."""
        return self.whole_tables() | dict(self.recorder.spool.tables())

    def whole_tables(self) -> dict[str, pa.Table]:
        """Those of `tables` that do not grow each round. The rest are in `recorder.spool`."""
        self._require_between_rounds()
        return self.recorder.tables(
            rounds_run=self.state.round,
            ended=self.ended or "stopped early",
            consumers=self.state.world.consumers,
            producers=self.state.world.producers,
        )

    def save(self, folder: Path, mesa: bytes = b"", **more: Any) -> None:
        """Write a checkpoint, between rounds. A run that takes it up must agree on `more` too."""
        self._require_between_rounds()
        identity = self._identity(checkpoint.FORMAT) | more | {"began_in": self._began_in}
        checkpoint.save(folder, identity, self.state, self.recorder, mesa)

    def restore(self, folder: Path, **more: Any) -> bytes:
        """Go on from a checkpoint, in place of starting. Returns what `FeedModel` added to it."""
        if self.state.round:
            raise InputError(f"{folder}: this run has started already. Load the checkpoint into a new one.")
        stored = checkpoint.read(folder, lambda version: self._identity(version) | more)
        self._began_in = stored.header.get("began_in", stored.header["format"])
        if self._began_in == 1 and self.scenario.world.kind == "interactions":
            self.scenario, self.traffic = format_1.as_it_began(self.scenario, self.state), None
            self.switch_to(self.scenario)
        for start, phase in self.scenario.phases.items():
            if start <= stored.header["round"]:
                self.switch_to(phase)
        if self.scenario.ab_test and self.scenario.ab_test.start <= stored.header["round"]:
            self._start_test(self.scenario.ab_test)
        checkpoint.put_back(stored, self.scenario, self.state, self.recorder)
        if self.config.posts:
            self.config.posts.index(self.state)
        return stored.mesa

    def _identity(self, version: int) -> dict[str, Any]:
        settings = fingerprints.of_settings(self._given, self.state.draws.replicate)
        return {"settings": settings, "world": self._worlds[version], "code": self._code}

    def _require_between_rounds(self) -> None:
        if self.passes is not None:
            raise InputError(
                "A round is in progress, as after a consumer's slate() or browse(). End it with step()."
            )


def trial(scenario: Scenario, replicate: int) -> list[float]:
    """The first two rounds' figures under each phase that has a plug-in.

    No reading of a plug-in's code can tell all that it depends on, but running it shows a change.
    """
    figures: list[float] = []
    world = None
    for phase in [scenario, *scenario.phases.values()]:
        if any(isinstance(each, Component) and not each.is_built_in for each in phase.walk()):
            world = world or build_world(scenario, replicate)
            alone = phase.with_overrides(
                {"interventions": []} | ({"ab_test.start": 1} if phase.ab_test else {})
            )
            with suppress(Exception):  # it may need what an agent or an earlier phase sets up
                run = Run(alone, replicate=replicate, world=world, threads=1)
                run.step()
                run.step()
                figures += [
                    run.recorder.latest[name] for name in ("impressions", "utility", "gini", "follows")
                ]
    return figures
