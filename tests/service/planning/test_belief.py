import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.planning import Action, Observation, Planner, Sensing, StepResponse, load_scenario
from service.planning.vehicle_belief import VehicleBelief
from tests.service.planning.arenas import hall
from tools.sim.world import EscapingTarget, World

SURE = (0.02, 0.02)


def _see(planner, target, age_s=0.0):
    planner.update(
        Action.HOVER, Observation((-2, 2, 2), False, (target[0] + 2, target[1] - 2), SURE, None, age_s)
    )


def _look_away(planner):
    planner.update(Action.HOVER, Observation((4, 3.5, 0.5), position_sigma_m=SURE))


@pytest.mark.parametrize("assume", ["known", "unknown"])
def test_a_target_far_from_its_route_is_tracked_and_its_velocity_learnt(assume):
    planner = Planner(hall(), assume=assume)
    for step in range(5):
        _see(planner, (-3.4 + 0.7 * step, 2.0))
        assert math.dist(planner.belief().target_mean_m, (-3.4 + 0.7 * step, 2.0)) < 0.1
    _look_away(planner)
    assert math.dist(planner.belief().target_mean_m, (0.1, 2.0)) < 0.3


def test_a_stopped_target_is_expected_to_stay():
    planner = Planner(hall())
    for _ in range(6):
        _see(planner, (1.5, -1.0))
    _look_away(planner)
    assert math.dist(planner.belief().target_mean_m, (1.5, -1.0)) < 0.15


@pytest.mark.parametrize(("false_chance", "believed"), [(0.0, (-1.4, 2.8)), (0.1, (-2.5, 1.5))])
def test_a_lone_sighting_far_from_the_track_is_doubted_if_the_detector_can_be_wrong(false_chance, believed):
    planner = Planner(
        hall(),
        assume="unknown",
        sensing=Sensing(detection_probability=0.8, false_detection_probability=false_chance),
    )
    for place in [(-2.5, 1.5)] * 6 + [(-1.4, 2.8)]:
        _see(planner, place)
    assert math.dist(planner.belief().target_mean_m, believed) < 0.25


def test_an_old_sighting_is_carried_forward():
    planner = Planner(hall(), assume="unknown")
    for step in range(6):
        _see(planner, (-3.4 + 0.5 * step, 2.0), age_s=0.8)
    assert planner.belief().target_mean_m[0] == pytest.approx(-0.9 + 0.8 * 0.5, abs=0.12)


def test_a_target_missing_from_where_it_must_be_is_looked_for_elsewhere():
    planner = Planner(hall(motion="escape", starts=((0.0, 0.0),), speed_mps=0.0, speed_spread_mps=0.0))
    for _ in range(4):
        planner.update(Action.HOVER, Observation((0, 0, 2), position_sigma_m=SURE))
    assert min(planner.belief().target_sigma_m) > 1.5


def test_the_fleeing_target_spreads_as_the_literal_model_does():
    scenario, vehicle = load_scenario("escaping"), (-2.9, 0.0)
    planner, dice = Planner(scenario), random.Random(1)
    targets = [EscapingTarget(scenario, dice) for _ in range(1500)]
    for _ in range(6):
        planner.update(Action.HOVER, Observation((*vehicle, 0.01), position_sigma_m=SURE))
        for target in targets:
            target.move(dice.uniform(0.3, 0.7), vehicle)
    truth, belief = np.array([target.position for target in targets]), planner.belief()
    assert belief.target_mean_m == pytest.approx(truth.mean(axis=0), abs=0.15)
    assert belief.target_sigma_m == pytest.approx(truth.std(axis=0), abs=0.06)


def test_the_vehicles_error_is_as_large_as_its_belief_says():
    scores = []
    for seed in range(100):
        scenario = hall(yaw_deg=60.0)
        world, vehicle = World(scenario, seed), VehicleBelief(scenario.start, StepResponse())
        for action in [Action.FORWARD, Action.FORWARD, Action.RIGHT, Action.HOVER] * 2:
            vehicle.update(action, world.step(action).observation)
        scores.append((vehicle.mean_m - world.position[:2]) / vehicle.sigma_m)
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=0.15)


metres = st.floats(-5, 5) | st.floats(-2000, 2000)
observations = st.builds(
    Observation,
    st.tuples(metres, metres, metres),
    st.booleans(),
    st.none() | st.tuples(metres, metres),
    st.none() | st.tuples(st.floats(0, 100), st.floats(0, 100)),
    st.none() | st.tuples(st.floats(-50, 50), st.floats(-50, 50)),
    st.floats(0, 1),
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(["known", "unknown"]),
    st.lists(st.tuples(st.sampled_from(Action), observations), max_size=5),
)
def test_no_observations_can_break_the_belief(assume, steps):
    planner = Planner(hall(), assume=assume)
    for action, observation in steps:
        planner.update(action, observation)
    belief = planner.belief()
    assert np.isfinite((belief.target_mean_m, belief.target_sigma_m, belief.vehicle_sigma_m)).all()
    assert isinstance(planner.plan(episodes=500), Action)
