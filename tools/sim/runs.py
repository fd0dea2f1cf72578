"""Flies missions in the mission model and scores them."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from service.planning import Action, Assumption, Observation, Planner, Sensing, Tuning
from service.planning.flow_field import FlowField
from service.scenario import Scenario
from tools.sim.world import DISCOUNT, Detector, World


class Pilot(Protocol):
    def plan(self, budget_s: float | None, episodes: int | None) -> Action: ...

    def update(self, action: Action, observation: Observation) -> None: ...


@dataclass(frozen=True)
class Trial:
    """One of `budget_s` and `episodes` is the search on each step."""

    scenario: Scenario
    assume: Assumption = "known"
    budget_s: float | None = None
    episodes: int | None = None
    detector: Detector = field(default_factory=Detector)
    told: Scenario | None = None  # what the planner is given, if that is not the truth
    threads: int = 1
    seed: int = 1
    tuning: Tuning = field(default_factory=Tuning)
    flow: FlowField | None = None  # with assume="learned"


@dataclass(frozen=True)
class Run:
    succeeded: bool
    crashed: bool
    steps: int  # a failure counts as the step limit
    discounted_return: float
    first_sighting: int  # the step; without one, the step limit


def planner_for(trial: Trial) -> Planner:
    sensing = Sensing(
        detection_probability=1 - trial.detector.miss_chance,
        false_detection_probability=trial.detector.false_chance,
    )
    told = trial.told or trial.scenario
    return Planner(
        told, trial.seed, trial.threads, trial.assume, sensing, tuning=trial.tuning, flow=trial.flow
    )


def fly(trial: Trial, pilot_for: Callable[[Trial], Pilot] = planner_for) -> Run:
    world, goal = World(trial.scenario, trial.seed, trial.detector), trial.scenario.goal
    planner = pilot_for(trial)
    sightings, total, first = 0, 0.0, goal.max_steps
    for index in range(goal.max_steps):
        action = planner.plan(trial.budget_s, trial.episodes)
        step = world.step(action, getattr(planner, "yaw_rad", None))
        total += DISCOUNT**index * step.reward
        sightings += step.sighted
        first = min(first, index + 1) if step.sighted else first
        if step.crashed:
            return Run(False, True, goal.max_steps, total, first)
        if sightings == goal.sightings:
            return Run(True, False, index + 1, total, first)
        planner.update(action, step.observation)
    return Run(False, False, goal.max_steps, total, first)


def summarise(runs: Sequence[Run]) -> dict[str, object]:
    steps = [run.steps for run in runs]
    return {
        "runs": len(runs),
        "successes": sum(run.succeeded for run in runs),
        "crashes": sum(run.crashed for run in runs),
        "mean_steps": statistics.fmean(steps),
        "steps_standard_error": statistics.stdev(steps) / len(runs) ** 0.5 if len(runs) > 1 else None,
        "mean_return": statistics.fmean(run.discounted_return for run in runs),
    }
