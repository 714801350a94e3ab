"""An agent-based simulator of who gets seen in a two-stage recommender.

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.results import Results as Results
    from analysis.results import load_results as load_results
    from exposim.reranking import rerank as rerank
    from exposim.running import run as run
    from simulation.agents import Consumer as Consumer
    from simulation.agents import Producer as Producer
    from simulation.attention.base import Attention as Attention
    from simulation.candidates.base import Backfill as Backfill
    from simulation.candidates.base import Source as Source
    from simulation.core.arrays import Ragged as Ragged
    from simulation.core.block import Block as Block
    from simulation.core.block import Platform as Platform
    from simulation.core.block import Wave as Wave
    from simulation.core.outcome import Outcome as Outcome
    from simulation.core.outcome import Slates as Slates
    from simulation.core.state import State as State
    from simulation.core.world import FixedLists as FixedLists
    from simulation.core.world import World as World
    from simulation.errors import InputError as InputError
    from simulation.errors import RunError as RunError
    from simulation.feedback.base import Feedback as Feedback
    from simulation.loading import load_scenario as load_scenario
    from simulation.model import FeedModel as FeedModel
    from simulation.policies.base import Policy as Policy
    from simulation.policies.base import SamplingPolicy as SamplingPolicy
    from simulation.policies.frequency import Frequency as Frequency
    from simulation.relevance.base import Relevance as Relevance
    from simulation.scenario import Scenario as Scenario
    from simulation.worlds.base import WorldBuilder as WorldBuilder

_MODULES = {
    "Results": "analysis.results",
    "load_results": "analysis.results",
    "rerank": "exposim.reranking",
    "run": "exposim.running",
    "Consumer": "simulation.agents",
    "Producer": "simulation.agents",
    "Attention": "simulation.attention.base",
    "Backfill": "simulation.candidates.base",
    "Source": "simulation.candidates.base",
    "Ragged": "simulation.core.arrays",
    "Block": "simulation.core.block",
    "Platform": "simulation.core.block",
    "Wave": "simulation.core.block",
    "Outcome": "simulation.core.outcome",
    "Slates": "simulation.core.outcome",
    "State": "simulation.core.state",
    "FixedLists": "simulation.core.world",
    "World": "simulation.core.world",
    "InputError": "simulation.errors",
    "RunError": "simulation.errors",
    "Feedback": "simulation.feedback.base",
    "load_scenario": "simulation.loading",
    "FeedModel": "simulation.model",
    "Policy": "simulation.policies.base",
    "SamplingPolicy": "simulation.policies.base",
    "Frequency": "simulation.policies.frequency",
    "Relevance": "simulation.relevance.base",
    "Scenario": "simulation.scenario",
    "WorldBuilder": "simulation.worlds.base",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'exposim' has no attribute '{name}'")
    _check_not_shadowed()
    globals()[name] = getattr(import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


def _check_not_shadowed() -> None:
    """Two of our packages have names that researchers often give their own files."""
    for package in ("analysis", "simulation"):
        spec = find_spec(package)
        found = Path(spec.origin) if spec and spec.origin else None
        if found and found.resolve() != (Path(__file__).parents[1] / package / "__init__.py").resolve():
            raise ImportError(
                f"{found} hides exposim's own '{package}' package. Rename it, say to my_{package}.py."
            )
