import math
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.control.loops import ControlSettings, Loops
from service.control.motion import Motion
from service.geometry import GRAVITY_MPS2, rotation_matrix, wrap_rad
from tests.service.builders import estimate

angles = st.floats(-math.pi, math.pi)


@given(angles, angles, angles, st.floats(0.05, 5))
def test_thrust_leans_towards_the_demand_whatever_either_yaw_is(yaw, autopilot_yaw, bearing, speed):
    state = estimate(yaw_rad=yaw, autopilot_yaw_rad=autopilot_yaw)
    motion = Motion((speed * math.cos(bearing), speed * math.sin(bearing)), 1.0, yaw)
    setpoint = Loops(ControlSettings(), state).update(motion, state, 0.01)
    assert wrap_rad(setpoint.yaw_rad - autopilot_yaw) == pytest.approx(0, abs=1e-9)
    x, y, z = rotation_matrix(setpoint.roll_rad, setpoint.pitch_rad, yaw)[:, 2]
    assert abs(wrap_rad(math.atan2(y, x) - bearing)) < 1e-6
    assert math.degrees(math.acos(z)) <= 20 + 1e-6


def test_level_means_truly_level_and_the_integrators_rest():
    state = estimate(velocity_mps=(0.5, 0.5, 0.0), tilt_bias_rad=(0.01, -0.02))
    loops = Loops(ControlSettings(), state)
    setpoint = loops.update(Motion(None, 5.0, 0.0, vertical_limit_mps=0.4), state, 0.01)
    assert (setpoint.roll_rad, setpoint.pitch_rad, setpoint.climb_rate_mps) == (0.01, -0.02, 0.4)
    assert loops.forward.i == loops.lateral.i == loops.altitude.i == 0


def test_the_heading_sent_follows_a_jump_in_the_autopilots_yaw():
    loops, hover = Loops(ControlSettings(), estimate()), Motion((0.0, 0.0), 1.0, 0.0)
    assert loops.update(hover, estimate(autopilot_yaw_rad=1.2), 0.01).yaw_rad == pytest.approx(1.2)


def test_the_heading_sent_does_not_run_away_from_a_vehicle_that_cannot_turn():
    loops = Loops(ControlSettings(), estimate())
    for _ in range(500):
        setpoint = loops.update(Motion((0.0, 0.0), 1.0, 3.0), estimate(), 0.01)
    assert 0 < math.degrees(setpoint.yaw_rad) <= 25 + 1e-6


def test_the_velocity_loop_settles_on_a_vehicle_that_leans_as_slowly_as_a_factory_arducopter():
    """The real one gives 0.6 at -113 degrees at 2 Hz: a 0.11 s lag and 80 ms. Its IMU adds 20 ms."""
    loops, on_the_way = Loops(ControlSettings(), estimate()), deque([0.0] * 10)
    pitch_rad, speeds_mps = 0.0, [0.0]
    for _ in range(400):
        state = estimate(velocity_mps=(speeds_mps[-1], 0.0, 0.0))
        on_the_way.append(loops.update(Motion((0.6, 0.0), 1.0, 0.0), state, 0.01).pitch_rad)
        pitch_rad += (on_the_way.popleft() - pitch_rad) * 0.01 / 0.11
        speeds_mps.append(speeds_mps[-1] + GRAVITY_MPS2 * math.tan(pitch_rad) * 0.01)
    assert speeds_mps[200:] == pytest.approx([0.6] * 201, abs=0.02)
