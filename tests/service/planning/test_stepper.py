import os

import msgspec
import pytest

from service.planning import Action, Observation
from service.planning.stepper import (
    Decision,
    MapChange,
    NewFlight,
    PlannerSettings,
    Stepper,
    StepReport,
    spare_cores,
)
from service.scenario import Obstacle, Region
from tests.service.planning.arenas import hall
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA


def test_a_decision_shows_the_belief_and_a_changed_map_lasts_into_the_next_flight():
    stepper = Stepper(PlannerSettings(threads=1), hall(), DOWN_CAMERA, FRONT_CAMERA, 0.3)
    stepper.observe(MapChange(hall([Obstacle((-0.9, -2.0), (0.4, 2.0, 3.0))])))
    stepper.observe(NewFlight())
    assert stepper.observe(StepReport(0, 5.0, None, Observation((-2, -2, 1), position_sigma_m=(0.05, 0.05))))
    decision = stepper.decide(episodes=1024)
    assert msgspec.json.decode(msgspec.json.encode(decision), type=Decision) == decision
    assert (decision.belief.vehicle_m, len(decision.belief.target_particles_m)) == ((-2, -2, 1), 64)
    lost = dict(zip(Action, decision.search.lost_steps, strict=True))
    assert decision.search.episodes == 1024
    assert lost.pop(Action.FORWARD) is None
    assert lost[decision.action] == min(lost.values()) > 0


@pytest.mark.parametrize(("cores", "spare"), [(1, 1), (4, 1), (6, 3), (64, 4)])
def test_three_cores_are_left_for_control_and_vision(monkeypatch, cores, spare):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    assert spare_cores() == spare


@pytest.mark.parametrize(("height_m", "may_climb"), [(5.2, True), (5.7, False)])
def test_it_does_not_climb_to_where_the_tag_is_too_small_to_read(height_m, may_climb):
    tall = msgspec.structs.replace(hall(), region=Region((-4.0, -4.0, 0.5), (4.5, 4.0, 9.0)))
    stepper = Stepper(PlannerSettings(threads=1), tall, DOWN_CAMERA, FRONT_CAMERA, 0.3)
    stepper.observe(StepReport(0, 5.0, None, Observation((-2, -2, height_m), position_sigma_m=(0.05, 0.05))))
    lost = dict(zip(Action, stepper.decide(episodes=128).search.lost_steps, strict=True))
    assert (lost[Action.UP] is not None) == may_climb
