"""Choosing where to fly."""

from service.planning.planner import Assumption, Planner
from service.planning.values import (
    Action,
    BeliefSummary,
    Observation,
    SearchSummary,
    Sensing,
    StepResponse,
    Tuning,
)
from service.scenario import load_scenario

__all__ = [
    "Action",
    "Assumption",
    "BeliefSummary",
    "Observation",
    "Planner",
    "SearchSummary",
    "Sensing",
    "StepResponse",
    "Tuning",
    "load_scenario",
]
