"""Plain POMCP in scalar C as a pilot. It is given the planner's own belief, so only the search differs."""

import math

import numpy as np

from native.baselines import plain_pomcp
from native.mission_search import UNLIMITED_EPISODES, MissionSearch
from service.planning import Action, Observation, Sensing, StepResponse, Tuning
from service.planning.belief import Belief
from service.planning.model import map_of, settings_of
from service.planning.target_prior import TargetPrior
from service.planning.vehicle_belief import VehicleBelief
from service.scenario import CLEARANCE_M
from tools.sim.runs import Run, Trial, fly


class PlainPomcp:
    """For scenarios whose `start.yaw_deg` is 0."""

    def __init__(self, trial: Trial) -> None:
        scenario, self._random = trial.scenario, np.random.default_rng(trial.seed)
        prior = TargetPrior(scenario, trial.assume == "known", self._random)
        self._settings = settings_of(scenario, prior, Sensing(), StepResponse(), CLEARANCE_M, 0.0)
        self._tables = *map_of(scenario), prior.waypoints
        model = MissionSearch(self._settings, prior.waypoints, Tuning().stored_episodes, trial.seed)
        model.set_map(*map_of(scenario))
        self._belief = Belief(
            VehicleBelief(scenario.start, StepResponse()), prior, model, Sensing(), self._random
        )
        self._sightings_left = scenario.goal.sightings
        self._states = self._belief.sample(self._sightings_left)
        self.steps_run = 0

    def plan(self, budget_s: float | None, episodes: int | None) -> Action:
        limits = episodes or UNLIMITED_EPISODES, budget_s or math.inf
        seed = int(self._random.integers(2**32))
        action, steps = plain_pomcp(self._settings, self._tables, self._states, *limits, seed)
        self.steps_run += steps
        return tuple(Action)[action]

    def update(self, action: Action, observation: Observation) -> None:
        self._belief.update(observation, *self._belief.vehicle.update(action, observation))
        self._sightings_left -= observation.target_offset is not None
        self._states = self._belief.sample(self._sightings_left)


def fly_plain(trial: Trial) -> Run:
    return fly(trial, PlainPomcp)
