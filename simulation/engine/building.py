"""Building a scenario's world."""

from simulation.core.draws import Draws
from simulation.core.world import World
from simulation.engine.memory import require_memory, size_of
from simulation.scenario import Scenario


def build_world(config: Scenario, replicate: int = 0) -> World:
    """The replicate's world, which depends on the seed and the `[world]` table alone."""
    require_memory(config, config.world.size())
    world = config.world.build(Draws(config.seed, replicate))
    require_memory(config, size_of(world))
    return world
