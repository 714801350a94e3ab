"""Getting a run's components ready."""

from typing import Any

from simulation.core.block import Platform
from simulation.core.state import State
from simulation.scenario import Scenario


def set_up(config: Scenario, state: State, before: Scenario | None = None) -> None:
    """Set up the components of `config`, but for those that were the same `before`."""
    kept = [] if before is None else [(type(each), each.dump()) for each in _stages(before, state)]
    for component in _stages(config, state):
        if (type(component), component.dump()) not in kept:
            component.setup(Platform(state) if component is config.policy else state)


def _stages(config: Scenario, state: State) -> list[Any]:
    return [
        *config.generator.proposers(state),
        config.relevance,
        config.policy,
        config.attention,
        *config.feedback,
    ]
