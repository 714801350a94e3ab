"""A scenario: every setting of a run, or of a sweep of runs."""

from collections.abc import Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from exposim.simulation.agent_classes import AgentClasses
from exposim.simulation.attention.base import Attention
from exposim.simulation.attention.cascade import Cascade
from exposim.simulation.candidates.generator import Generator
from exposim.simulation.config import sweep as sweeps
from exposim.simulation.config.calibration import Calibrate
from exposim.simulation.config.component import Component, check_distinct, require_copyable
from exposim.simulation.config.nested import require_within_limits
from exposim.simulation.config.settings import Settings, folder_of, key_error, plain
from exposim.simulation.errors import InputError, suggest
from exposim.simulation.feed.posts import Posts
from exposim.simulation.feed.traffic import Traffic
from exposim.simulation.feedback.base import Feedback
from exposim.simulation.observers.own import Metric
from exposim.simulation.policies.ab_test import AbTest
from exposim.simulation.policies.base import Policy
from exposim.simulation.policies.pl_icf import PlIcf
from exposim.simulation.relevance.base import Relevance
from exposim.simulation.relevance.known import Oracle
from exposim.simulation.worlds.base import WorldBuilder
from exposim.simulation.worlds.synthetic import Synthetic

MOST_ROUNDS = 10_000_000
CHANGEABLE = ("candidates", "relevance", "policy", "attention", "feedback")
"""The tables that an intervention can change."""


class Intervention(Settings):
    """A change of settings that holds from a round on."""

    round: int = Field(ge=1, description="The first round with the new settings.")
    set: dict[str, Any] = Field(description="Dotted keys and their new values, as for `--set`.")

    @field_validator("set")
    @classmethod
    def _spell_out(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """A component such as `PlIcf()` must not pass for a table of `kind` alone, which keeps old keys."""
        bare = {
            key: value
            for key, value in changes.items()
            if isinstance(value, Component) and value.model_fields_set <= {"kind"}
        }
        require_copyable(bare)
        return changes | {key: component.dump() for key, component in bare.items()}


class Record(Settings):
    """What is stored beyond the usual tables."""

    snapshot_every: int | None = Field(
        None, ge=1, description="Rounds between rows of `snapshots`, which has every producer's counts."
    )
    impressions: bool = Field(
        False, description="Stores the table `impressions`, with a row per examined slot."
    )
    consumers: bool = Field(False, description="Stores the table `consumers`, with a row per consumer.")
    metrics: tuple[Metric, ...] = Field((), description='Your own metrics, each as "file.py:Class".')

    @model_validator(mode="after")
    def _check_metrics(self) -> Self:
        check_distinct("metrics", self.metrics)
        return self


class LimitOptions(Settings):
    """Asks for the best frontier of utility against Gini that any ranking of one round's lists can reach."""

    round: int = Field(1, ge=1, description="The round whose candidate lists are used.")
    points: int = Field(16, ge=2, le=200, description="How many points of the frontier are computed.")


class Scenario(Settings):
    """The settings in a scenario file."""

    name: str = Field("scenario", description="Names the results folder. By default, the file's name.")
    description: str = Field("", description="The question that the scenario asks.")
    seed: int = Field(1, ge=0, description="Decides the world and every draw.")
    rounds: int = Field(20, ge=1, le=MOST_ROUNDS, description="How many rounds are run.")
    world: WorldBuilder = Field(Synthetic(), description="Consumers, producers and the follow graph.")
    posts: Posts | None = Field(None, description="Posts, which take the producers' place in a slate.")
    traffic: Traffic | None = Field(None, description="Consumers who make different numbers of requests.")
    candidates: Generator = Field(Generator(), description="The first stage.")
    relevance: Relevance = Field(Oracle(), description="The platform's estimate of relevance.")
    policy: Policy = Field(PlIcf(), description="The second stage.")
    attention: Attention = Field(Cascade(), description="Which slots are examined.")
    feedback: tuple[Feedback, ...] = Field((), description="How the world reacts, in this order.")
    agents: AgentClasses = Field(AgentClasses(), description="Your own classes of agents.")
    interventions: tuple[Intervention, ...] = Field((), max_length=10_000, description="Changes mid-run.")
    ab_test: AbTest | None = Field(None, description="A test of another policy, beside its true effect.")
    record: Record = Field(Record(), description="Extra tables.")
    limit: LimitOptions | None = Field(None, description="The limit that no ranking can beat.")
    sweep: dict[str, Any] | None = Field(None, description="Replicates, and the keys to vary.")
    calibrate: Calibrate | None = Field(None, description="Keys to fit, and the targets to fit them to.")

    __iter__ = None  # type: ignore[assignment]
    """Else `mesa.batch_run` would take a scenario for a list of values to try."""

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _phases: dict[int, "Scenario"] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _check_whole(self, info: ValidationInfo) -> Self:
        self._folder = folder_of(info)
        require_within_limits({"sweep": self.sweep})
        check_distinct("feedback", self.feedback)
        if self.world.fixed_lists and self.candidates.dump() != Generator().dump():
            raise key_error(
                "candidates", f"the world '{self.world.kind}' has its own lists. Remove this table."
            )
        if self.limit and self.limit.round > self.rounds:
            raise key_error("limit.round", f"the run has only {self.rounds} rounds. Choose one of them.")
        if (test := self.ab_test) and test.start > self.rounds:
            raise key_error(
                "ab_test.start",
                f"the test would start in round {test.start}, but the run has only {self.rounds}. Start it "
                "earlier, or run more rounds.",
            )
        current = self
        for place, change in sorted(enumerate(self.interventions), key=lambda entry: entry[1].round):
            try:
                current = self._phases[change.round] = current._after(change)
            except InputError as error:
                raise key_error(f"interventions.{place}.set", str(error)) from None
        return self

    def with_intervention(self, start: int, overrides: Mapping[str, Any]) -> Self:
        """A checked copy with one more intervention. Phases before its round are not worked out again."""
        require_copyable(list(overrides.values()))
        added = Intervention(round=start, set=dict(overrides))
        added = added.model_copy(update={"set": plain(added.set, defaults=False)})
        changed = self.model_copy(update={"interventions": (*self.interventions, added)})
        changed._phases = {number: phase for number, phase in self._phases.items() if number < start}
        current = next(reversed(changed._phases.values()), self)
        later = [change for change in changed.interventions if change.round >= start]
        for change in sorted(later, key=lambda change: change.round):
            try:
                current = changed._phases[change.round] = current._after(change)
            except InputError as error:
                clash = f"This does not fit the intervention of round {change.round}: "
                raise InputError(f"{'' if change is added else clash}{error}") from None
        return changed

    def _after(self, change: Intervention) -> Self:
        for key in change.set:
            if (table := key.split(".")[0]) not in CHANGEABLE and not key.startswith("agents.parameters."):
                remedy = suggest(table, CHANGEABLE)
                if table == "agents":
                    remedy = 'Its parameters can, each as a key in quotes, such as "agents.parameters.rate".'
                raise InputError(f"'{table}' cannot change during a run. {remedy}")
        # TOML reads an unquoted attention.kind = "top_k" as a table, which would drop the other keys.
        changes = {
            key: value["kind"] if isinstance(value, dict) and list(value) == ["kind"] else value
            for key, value in change.set.items()
        }
        after = self.with_overrides({**changes, "interventions": [], "sweep": None})
        if (
            (test := self.ab_test)
            and change.round >= test.start
            and after.policy.dump() != self.policy.dump()
        ):
            raise InputError(
                f"the policy cannot change during the test, which starts in round {test.start}. "
                "Change it earlier, or make the change the test's treatment."
            )
        return after

    @property
    def folder(self) -> Path:
        """Where relative paths start from."""
        return self._folder

    @property
    def phases(self) -> Mapping[int, "Scenario"]:
        """The settings from each intervention's round on, in order of round."""
        return self._phases

    @cached_property
    def generator(self) -> Generator:
        """`candidates`, with default sources that suit the world."""
        if "sources" in self.candidates.model_fields_set:
            return self.candidates
        return Generator.parse({**dict(self.candidates), "sources": self.world.default_sources})

    def users_classes(self) -> dict[str, type]:
        """Every class of a user's that a run of these settings calls, by the text that names it."""
        tables = [table for phase in [self, *self.phases.values()] for table in phase.walk()]
        return {name: named for table in tables for name, named in table.named_classes().items()}

    def with_overrides(self, overrides: Mapping[str, Any], place: str = "") -> Self:
        """A checked copy in which these dotted keys have new values. Errors name `place`."""
        require_copyable([self, self.sweep])
        data = sweeps.with_overrides(type(self), self.dump(defaults=False), overrides, self.folder)
        return self.parse(data, self.folder, place)

    def dump(self, defaults: bool = True) -> dict[str, Any]:
        data = super().dump(defaults)
        if defaults:
            data["candidates"] = self.generator.dump()
        return data

    def _repr_html_(self) -> str:
        """In a notebook, a row for each table, with every key as it is resolved."""
        rows = "".join(
            f"<tr><th>{key}</th><td style='text-align: left'>{escape(_in_words(value))}</td></tr>"
            for key, value in self.dump().items()
            if _in_words(value)
        )
        return f"<table>{rows}</table>"


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        keys = ", ".join(
            f"{key} = {text}" for key in value if key != "kind" and (text := _in_words(value[key]))
        )
        kind = _in_words(value.get("kind"))
        return f"{kind} ({keys})" if kind and keys else kind or keys
    if isinstance(value, list):
        return f"[{'; '.join(map(_in_words, value))}]" if value else ""
    if isinstance(value, str | int | float | Path):
        return str(value)
    return "" if value is None else f"a {type(value).__name__}"
