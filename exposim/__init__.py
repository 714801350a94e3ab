"""An agent-based simulator of who gets seen in a two-stage recommender.

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exposim.analysis.results import Results as Results
    from exposim.analysis.results import load_results as load_results
    from exposim.auditing import audit as audit
    from exposim.backtesting import backtest as backtest
    from exposim.calibration.fitting import calibrate as calibrate
    from exposim.calibration.verdict import Calibration as Calibration
    from exposim.contract import check_component as check_component
    from exposim.reranker import Reranker as Reranker
    from exposim.reranking import rerank as rerank
    from exposim.running import run as run
    from exposim.simulation.agents import Consumer as Consumer
    from exposim.simulation.agents import Producer as Producer
    from exposim.simulation.attention.base import Attention as Attention
    from exposim.simulation.candidates.base import Backfill as Backfill
    from exposim.simulation.candidates.base import Source as Source
    from exposim.simulation.core.arrays import Ragged as Ragged
    from exposim.simulation.core.block import Block as Block
    from exposim.simulation.core.block import Wave as Wave
    from exposim.simulation.core.outcome import Outcome as Outcome
    from exposim.simulation.core.outcome import Slates as Slates
    from exposim.simulation.core.platform import Platform as Platform
    from exposim.simulation.core.state import State as State
    from exposim.simulation.core.world import FixedLists as FixedLists
    from exposim.simulation.core.world import World as World
    from exposim.simulation.errors import InputError as InputError
    from exposim.simulation.errors import RunError as RunError
    from exposim.simulation.feedback.base import Feedback as Feedback
    from exposim.simulation.loading import load_scenario as load_scenario
    from exposim.simulation.model import FeedModel as FeedModel
    from exposim.simulation.observers.own import Metric as Metric
    from exposim.simulation.policies.base import Policy as Policy
    from exposim.simulation.policies.base import SamplingPolicy as SamplingPolicy
    from exposim.simulation.policies.frequency import Frequency as Frequency
    from exposim.simulation.relevance.base import Relevance as Relevance
    from exposim.simulation.scenario import Scenario as Scenario
    from exposim.simulation.worlds.base import WorldBuilder as WorldBuilder

_NAMES = {
    "analysis.results": "Results load_results",
    "auditing": "audit",
    "backtesting": "backtest",
    "calibration.fitting": "calibrate",
    "calibration.verdict": "Calibration",
    "contract": "check_component",
    "reranker": "Reranker",
    "reranking": "rerank",
    "running": "run",
    "simulation.agents": "Consumer Producer",
    "simulation.attention.base": "Attention",
    "simulation.candidates.base": "Backfill Source",
    "simulation.core.arrays": "Ragged",
    "simulation.core.block": "Block Wave",
    "simulation.core.platform": "Platform",
    "simulation.core.outcome": "Outcome Slates",
    "simulation.core.state": "State",
    "simulation.core.world": "FixedLists World",
    "simulation.errors": "InputError RunError",
    "simulation.feedback.base": "Feedback",
    "simulation.loading": "load_scenario",
    "simulation.model": "FeedModel",
    "simulation.observers.own": "Metric",
    "simulation.policies.base": "Policy SamplingPolicy",
    "simulation.policies.frequency": "Frequency",
    "simulation.relevance.base": "Relevance",
    "simulation.scenario": "Scenario",
    "simulation.worlds.base": "WorldBuilder",
}
_MODULES = {name: f"exposim.{module}" for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'exposim' has no attribute '{name}'")
    globals()[name] = getattr(import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
