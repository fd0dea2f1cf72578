"""Choosing where to fly."""

from service.planning.planner import Assumption, Planner
from service.planning.values import Action, BeliefSummary, Observation, Sensing, StepResponse
from service.scenario import load_scenario

__all__ = [
    "Action",
    "Assumption",
    "BeliefSummary",
    "Observation",
    "Planner",
    "Sensing",
    "StepResponse",
    "load_scenario",
]
