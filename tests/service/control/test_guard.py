import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.control.guard import Guard, GuardSettings
from service.control.motion import Motion
from tests.service.builders import estimate, hall

BOXES = [(0.0, 0.0, 0.5, 0.5, 1.8), (2.0, 1.0, 0.4, 3.0, 3.0), (1.0, 2.3, 2.0, 0.4, 3.0)]
HALL = hall(*BOXES)
GUARD = Guard(GuardSettings(), HALL, radius_m=0.25)


def restrict(velocity, position, height=1.0, **state):
    return GUARD.restrict(Motion(velocity, height, 0.0), estimate(position_m=position, **state))


def test_open_floor_changes_nothing():
    assert restrict((0.6, 0.0), (-2.5, 0.0, 1.0)) == Motion((0.6, 0.0), 1.0, 0.0)


def test_it_slides_along_a_box_rather_than_stopping():
    vx, vy = restrict((0.6, 0.4), (-0.655, 0.0, 1.0)).velocity_mps
    assert (vx, vy) == pytest.approx((0.0, 0.4), abs=0.01)


def test_doubt_widens_the_margin():
    sure = restrict((0.6, 0.0), (-1.1, 0.0, 1.0))
    unsure = restrict((0.6, 0.0), (-1.1, 0.0, 1.0), position_sigma_m=(0.25, 0.25, 0.01))
    assert unsure.velocity_mps[0] < 0 < sure.velocity_mps[0]


def test_a_low_box_can_be_crossed_but_not_descended_on():
    motion = restrict((0.6, 0.0), (0.0, 0.0, 2.3), height=1.0)
    assert motion.velocity_mps == (0.6, 0.0)
    assert motion.height_m >= 2.1


def test_the_way_out_of_a_box_is_its_nearest_side():
    assert restrict((0.0, 0.0), (0.0, -0.2, 1.0)).velocity_mps == pytest.approx((0.0, -0.3))


def test_only_take_off_and_landing_go_below_the_region():
    state = estimate(position_m=(-3.0, 0.0, 1.0))
    assert GUARD.restrict(Motion((0.0, 0.0), 0.0, 0.0), state).height_m > 0.5
    assert GUARD.restrict(Motion((0.0, 0.0), 0.0, 0.0, floor_allowed=True), state).height_m == 0.0
    assert GUARD.restrict(Motion(None, 9.0, 0.0), state).height_m < 2.6


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 3), st.floats(-1, 5)), min_size=4, max_size=6))
def test_no_sequence_of_demands_reaches_a_box_or_the_edge(demands):
    """A lagging vehicle whose estimate is 2.5 sigma wrong, towards the boxes."""
    position, velocity, error = np.array((-1.2, 0.2, 1.0)), np.zeros(3), np.array((-0.075, 0.0, 0.0))
    for vx, vy, height in demands:
        for _ in range(150):
            motion = restrict((vx, vy), tuple(position + error), height, velocity_mps=tuple(velocity))
            climb = np.clip(3 * (motion.height_m - position[2]), -0.8, 0.8)
            velocity += (
                (np.array((*motion.velocity_mps, climb)) - velocity) * 0.02 / np.array((0.25, 0.25, 0.12))
            )
            position += velocity * 0.02
            assert HALL.region.holds(tuple(position))
            for x, y, length, width, top in BOXES:
                gap = math.hypot(
                    max(abs(position[0] - x) - length / 2, 0), max(abs(position[1] - y) - width / 2, 0)
                )
                assert gap > 0.25 or position[2] > top + 0.15
