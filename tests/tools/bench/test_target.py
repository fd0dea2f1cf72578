import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.errors import BadInputError
from service.scenario import Obstacle, load_scenario
from tools.bench.hall import Hall, gap_m
from tools.bench.target import ToyCar

LOOP, ESCAPE = load_scenario("big-loop"), load_scenario("escaping")
DT_S = 0.01


def drive(scenario, seconds, seed=0):
    car, truths, nominal = ToyCar(scenario, np.random.default_rng(seed)), [], []
    for tick in range(round(seconds / DT_S)):
        car.step(DT_S, (3 * math.sin(tick / 900), 2 * math.cos(tick / 700), 1.0))
        truths.append(car.truth)
        nominal.append(car.nominal_m)
    return truths, np.array([truth.position_m for truth in truths]), np.array(nominal)


def test_it_waits_on_any_vertex_facing_the_next():
    route = LOOP.target.route
    starts = [ToyCar(LOOP, np.random.default_rng(seed)).truth for seed in range(30)]
    assert {start.position_m for start in starts} == set(route)
    for start in starts:
        leg = np.subtract(route[(route.index(start.position_m) + 1) % 4], start.position_m)
        assert start.heading_rad == pytest.approx(math.atan2(leg[1], leg[0]))
        assert start.velocity_mps == (0, 0)


def test_it_wanders_a_tenth_of_a_metre_off_the_route_and_keeps_pace():
    _, path, nominal = drive(LOOP, 600)
    beyond = np.abs(path) - (2.8, 2.3)
    off_m = np.where(beyond.max(axis=1) > 0, np.linalg.norm(beyond.clip(0), axis=1), beyond.max(axis=1))
    assert np.sqrt(np.mean(off_m**2)) == pytest.approx(0.1, abs=0.01)
    laps = np.ptp(np.unwrap(np.arctan2(path[:, 1], path[:, 0]))) / math.tau
    assert laps * 20.4 / 600 == pytest.approx(0.5, abs=0.015)
    speeds = np.linalg.norm(np.diff(nominal[99:], axis=0), axis=1).reshape(-1, 100) / DT_S
    assert np.median(speeds, axis=1).std() == pytest.approx(0.2 / math.sqrt(3), rel=0.1)


def test_it_rolls_where_it_points_and_turns_at_a_finite_rate():
    truths, path, nominal = drive(ESCAPE, 200)
    assert 0.095 < np.sqrt(np.mean(np.sum((path - nominal) ** 2, axis=1))) < 0.13
    velocities = np.array([truth.velocity_mps for truth in truths])
    headings = np.unwrap([truth.heading_rad for truth in truths])
    assert np.allclose(np.diff(path, axis=0), velocities[1:] * DT_S)
    assert np.abs(np.diff(headings)).max() <= 6.001 * DT_S
    sideways = velocities[:, 1] * np.cos(headings) - velocities[:, 0] * np.sin(headings)
    assert np.mean(np.abs(sideways) > 1e-6) < 0.03  # only while it scrapes a box
    assert np.all(np.abs(nominal) <= (3.35 + 1e-9, 2.85 + 1e-9))


def test_it_flees_half_of_the_time():
    scenario, fled = replace(ESCAPE, target=replace(ESCAPE.target, starts=((0.0, 0.0),))), 0
    for seed in range(400):
        car = ToyCar(scenario, np.random.default_rng(seed))
        car.step(DT_S, (1.0, 1.0, 2.0))
        fled += car.nominal_m[0] < 0 and math.isclose(*car.nominal_m)
    assert fled / 400 == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_it_neither_enters_clutter_nor_sticks_in_it(seed):
    rng = np.random.default_rng(seed)
    boxes = [Obstacle(tuple(rng.uniform(-2.1, 2.1, 2)), (*rng.uniform(0.03, 0.8, 2), 1.0)) for _ in range(20)]
    scenario = replace(ESCAPE, obstacles=tuple(boxes))
    _, path, nominal = drive(scenario, 100, seed)
    hall = Hall(scenario)
    assert min(gap_m(point, box) for point in path[::10] for box in hall.boxes) > hall.car_size_m[1] / 2
    assert np.linalg.norm(path - nominal, axis=1).max() < 0.6


def test_it_stays_put_when_boxed_in():
    cell = replace(ESCAPE.region, min=(-0.3, -0.3, 0.5), max=(0.3, 0.3, 2.0))
    _, path, _ = drive(replace(ESCAPE, region=cell, target=replace(ESCAPE.target, starts=((0.0, 0.0),))), 3)
    assert not path.any()


def test_it_needs_a_motion():
    with pytest.raises(BadInputError, match=r"target\.motion"):
        ToyCar(replace(LOOP, target=replace(LOOP.target, motion=None)), np.random.default_rng(0))
