"""Missions in the mission model that follow one another, each flown on what the earlier ones saw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from service.errors import BadInputError
from service.learning.motion_model import MotionModel, tracks_of
from service.planning import Action, Observation
from service.planning.flow_tables import flow_of
from service.study.student import open_model
from tools.sim.runs import Run, Trial, fly, planner_for


class _Witness:
    """A planner that notes where it believed each sighting to be. It knows nothing of the truth."""

    def __init__(self, trial: Trial) -> None:
        self._planner, self._step = planner_for(trial), 0
        self.sightings: list[tuple[float, float, float]] = []

    @property
    def yaw_rad(self) -> float:
        return self._planner.yaw_rad

    def plan(self, budget_s: float | None, episodes: int | None) -> Action:
        return self._planner.plan(budget_s, episodes)

    def update(self, action: Action, observation: Observation) -> None:
        self._planner.update(action, observation)
        self._step += 1
        if offset_m := observation.target_offset:
            x, y, _ = self._planner.belief().vehicle_m
            self.sightings.append((self._step, x + offset_m[0], y + offset_m[1]))


def empty_model(trial: Trial) -> MotionModel:
    return MotionModel.empty(trial.scenario.region.min, trial.scenario.region.max)


def informed(trial: Trial, model: MotionModel) -> Trial:
    return replace(trial, assume="learned", flow=flow_of(model, trial.scenario))


def fly_and_learn(trial: Trial, model: MotionModel) -> Run:
    witness = _Witness(informed(trial, model))
    run = fly(trial, lambda _: witness)
    for track in tracks_of(witness.sightings, f"sim {trial.seed}"):
        model.add_track(track)
    return run


def fly_learning(trials: Sequence[Trial], start: Path | None) -> Iterator[Run]:
    if start and not start.exists():
        raise BadInputError(f"--model is '{start}'; it must be a file from `tiercel learn` or a flight")
    model = open_model(start, trials[0].scenario) if start else empty_model(trials[0])
    return (fly_and_learn(trial, model) for trial in trials)
