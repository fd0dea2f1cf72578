import math

import numpy as np
import pytest

from service.obstacles import Obstacles
from service.planning.routes import Routes
from tests.service.builders import hall


def test_the_way_home_goes_round_a_wall():
    scenario = hall((0.0, 0.75, 0.3, 4.5, 3.0))
    way = Routes(scenario, 0.3).way_home((2.0, 2.0, 1.0))
    assert math.dist(way[0, :2], (2.0, 2.0)) < 0.1
    assert tuple(way[-1, :2]) == (-3.0, 0.0)
    assert Obstacles.of(scenario).distances_m(way[:, :2]).min() > 0.5
    assert np.linalg.norm(np.diff(way[:, :2], axis=0), axis=1).max() < 0.2


def test_a_low_wall_with_no_gap_is_crossed_high_enough():
    way = Routes(hall((0.0, 0.0, 0.3, 7.0, 1.5)), 0.3).way_home((2.0, 0.0, 2.2))
    assert way[way[:, 0] > -0.45, 2].min() >= 1.8
    assert way[-1, 2] == 0


def test_home_is_the_start_unless_the_target_drives_through_it():
    assert Routes(hall(), 0.3).home_m == (-3.0, 0.0)
    x, y = Routes(hall(route=((-2.9, -2.0), (-2.9, 2.0))), 0.3).home_m
    assert abs(x + 2.9) > 0.85
    assert math.dist((x, y), (-3.0, 0.0)) < 1.3


def test_a_landing_over_a_box_moves_to_the_floor_beside_it():
    scenario = hall((0.0, 0.0, 1.0, 1.0, 1.0))
    spot = Routes(scenario, 0.3).landing_spot((0.2, 0.0, 2.0), ())
    assert 0.55 <= Obstacles.of(scenario).distances_m(spot).min() < 0.75
    assert spot[0] > 0


def test_a_landing_spot_is_never_beyond_a_wall():
    corridor = hall((0.0, 0.5, 7.0, 0.1, 3.0), (0.0, -0.5, 7.0, 0.1, 3.0), start=(-3.0, 2.0, 1.0))
    assert abs(Routes(corridor, 0.3).landing_spot((0.0, 0.0, 1.0), ())[1]) < 0.15


@pytest.mark.parametrize("slit_m", [0.7, 0.8, 1.0])
def test_the_way_home_prefers_a_long_detour_to_a_slit_that_the_guard_could_refuse(slit_m):
    scenario = hall((0.0, -2.0 - slit_m / 2, 0.2, 4.0, 3.0), (0.0, slit_m / 2 + 0.5, 0.2, 1.0, 3.0))
    assert Routes(scenario, 0.3).way_home((2.0, 0.0, 1.0))[:, 1].max() > 1.8
