import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.geometry import segment_hits_box
from service.scenario import Obstacle, load_scenario
from tools.bench.hall import Hall
from tools.bench.truth import TargetTruth

SCENARIO = load_scenario("small-loop")
HALL = Hall(SCENARIO)
CAR = TargetTruth((0.0, 0.0), (0.0, 0.0), math.pi / 2)
DOWN = (0, 0, -1)


@pytest.mark.parametrize(
    ("origin", "direction", "expected_m"),
    [
        ((0, 1, 2), DOWN, 2.0),
        ((0, 1, 2), (0, 0.3, -0.4), 2.5),
        ((1.5, 1.1, 2.5), DOWN, 0.7),
        ((0, 1.1, 1), (1, 0, 0), 1.25),
        ((0, 0, 1), (1, 0, 0), 4.1),
        ((0, 0, 1), (0, 0, 1), 2.2),
        ((0, 0.14, 1), DOWN, 0.92),
        ((0.14, 0, 1), DOWN, 1.0),
        ((1.5, 1.1, 1), DOWN, 0.0),
        ((9, 0, 1), DOWN, 0.0),
    ],
)
def test_a_ray_stops_at_the_first_surface(origin, direction, expected_m):
    assert HALL.distance_m(origin, direction, CAR) == pytest.approx(expected_m)


@pytest.mark.parametrize(
    ("position", "touched"),
    [
        ((1.01, 1.1, 1), "obstacle 2"),
        ((0.99, 1.1, 1), None),
        ((1.05, 0.65, 1), None),  # a square vehicle would touch this corner
        ((1.5, 1.1, 1.89), "obstacle 2"),
        ((1.5, 1.1, 1.91), None),
        ((3.86, 0, 1), "wall"),
        ((0, -3.36, 1), "wall"),
        ((0, 0, 3.11), "ceiling"),
        ((0, 0.39, 0.17), "target"),
        ((0.39, 0, 0.17), None),
        ((0, 0, 0.19), None),
        ((-2.9, 0, 0.1), None),
    ],
)
def test_contact(position, touched):
    assert HALL.touching(position, CAR) == touched


def test_the_walls_make_room_for_the_route_and_the_car_for_its_tag():
    target = replace(SCENARIO.target, route=((4.4, 0.0), (0.0, 0.0)), size_m=0.4)
    hall = Hall(replace(SCENARIO, target=target))
    assert (hall.low_m[0], hall.high_m[0]) == pytest.approx((-4.1, 5.0))
    assert min(hall.car_size_m[:2]) > 0.5


def test_sifting_many_boxes_misses_none():
    rng = np.random.default_rng(0)
    boxes = [
        Obstacle(tuple(rng.uniform(-3, 3, 2)), tuple(rng.uniform(0.05, (0.3, 0.3, 2)))) for _ in range(150)
    ]
    hall = Hall(replace(SCENARIO, obstacles=tuple(boxes)))
    hits = 0
    for _ in range(100):
        origin, direction = rng.uniform((-3, -3, 2.1), (3, 3, 3)), rng.normal((0, 0, -2))
        direction /= np.linalg.norm(direction)
        end = origin + hall.distance_m(origin, direction) * direction
        assert not any(segment_hits_box(origin, end - 1e-6 * direction, *box) for box in hall.boxes)
        if 1e-6 < end[2] < 2 and max(abs(end[:2])) < 3.5:
            hits += 1
            assert hall.touching(end, None).startswith("obstacle")
    assert hits > 10
