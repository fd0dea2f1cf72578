import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.control.fence import Fence
from service.control.guard import Guard, GuardSettings
from service.control.motion import Motion
from service.planning.routes import Routes
from service.team.cells import Cells
from service.team.crew_values import Standing
from tests.service.builders import estimate, hall

HALL = hall()
CELLS = Cells(HALL.region)
GUARD = Guard(GuardSettings(), HALL, radius_m=0.25)
WEST = CELLS.centres_m[:, 0] < 0


def fence_of(mine, ends_s=1000.0):
    return Fence.closed(HALL.region, 1.0).revised(
        Standing(np.packbits(mine).tobytes(), ends_s, None, b"", ())
    )


def eastward_mps(x, height_m=1.0, wanted=None, **state):
    wanted = wanted or Motion((0.6, 0.0), height_m, 0.0)
    return GUARD.restrict(
        wanted, estimate(position_m=(x, 0.0, height_m), **state), fence_of(WEST)
    ).velocity_mps[0]


@pytest.mark.parametrize("height_m", [0.35, 1.0, 2.5])
def test_foreign_cells_are_closed_at_every_height_and_to_a_landing(height_m):
    assert eastward_mps(-2.0, height_m) == 0.6
    assert eastward_mps(-0.605, height_m) == pytest.approx(0, abs=1e-6)
    landing = Motion((0.5, 0.0), -10.0, 0.0, floor_allowed=True)
    assert eastward_mps(-0.605, height_m, landing) == pytest.approx(0, abs=1e-6)


def test_doubt_widens_the_gap():
    assert eastward_mps(-1.0, position_sigma_m=(0.25, 0.25, 0.01)) < 0 < eastward_mps(-1.0)


def test_a_vehicle_in_foreign_cells_makes_for_its_own():
    assert eastward_mps(3.5) < -0.2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(0, math.tau))
def test_no_command_brings_a_lagging_vehicle_near_a_foreign_cell(seed, bearing_rad):
    rng = np.random.default_rng(seed)
    fence = fence_of((rng.random(CELLS.count) > 0.2) | CELLS.around((0, 0), 0.8))
    position_m, velocity_mps = np.zeros(2), np.zeros(2)
    for _ in range(200):
        bearing_rad += rng.normal(0, 0.1)
        wanted = Motion((2 * math.cos(bearing_rad), 2 * math.sin(bearing_rad)), 1.0, 0.0)
        state = estimate(position_m=(*position_m, 1.0), velocity_mps=(*velocity_mps, 0.0))
        velocity_mps += (GUARD.restrict(wanted, state, fence).velocity_mps - velocity_mps) * 0.04 / 0.3
        position_m += velocity_mps * 0.04
        assert fence.room_m(position_m) > 0


def test_a_landing_does_not_dodge_a_target_into_foreign_cells():
    routes, here_m, path_m = Routes(HALL, 0.3), (-0.8, 0.0, 1.0), [(-1.0, -3.0), (-1.0, 3.0)]
    assert routes.landing_spot(here_m, path_m)[0] > -0.5
    assert routes.landing_spot(here_m, path_m, fence=fence_of(WEST))[0] < -1.8
