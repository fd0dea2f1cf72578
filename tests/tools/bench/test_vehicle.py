import math

import numpy as np
import pytest

from service.geometry import GRAVITY_MPS2, rotation_matrix
from tools.bench.truth import REST_HEIGHT_M
from tools.bench.vehicle import STEP_S, Multirotor


def fly(vehicle, seconds, load=1.0, roll_rad=0.0, pitch_rad=0.0, yaw_rate_rps=0.0):
    """The truth and the specific force after each step."""
    path, forces = [], []
    for _ in range(round(seconds / STEP_S)):
        vehicle.step(load * vehicle.hover_throttle, roll_rad, pitch_rad, yaw_rate_rps)
        path.append(vehicle.truth)
        forces.append(vehicle.specific_force_mps2)
    return path, np.array(forces)


def released(height_m=1000.0, yaw_rad=0.0, load=1.0):
    vehicle = Multirotor((0.0, 0.0), yaw_rad, np.random.default_rng(1))
    vehicle.position_m, vehicle.on_ground, vehicle.load = (0.0, 0.0, height_m), False, load
    return vehicle


def test_it_stands_still_in_gusts_whatever_lean_is_asked():
    vehicle = Multirotor((1.0, 2.0), 0.5, np.random.default_rng(1))
    path, forces = fly(vehicle, 5, load=0.5, roll_rad=0.3, yaw_rate_rps=1.0)
    assert path[-1].time_s == pytest.approx(5)
    assert path[-1].position_m == pytest.approx((1, 2, REST_HEIGHT_M), abs=0.002)
    assert path[-1].roll_pitch_yaw_rad == (0, 0, 0.5)
    assert all(truth.on_ground for truth in path)
    assert forces.mean(axis=0) == pytest.approx((0, 0, GRAVITY_MPS2), abs=0.01)
    assert vehicle.touchdown_speed_mps == 0


@pytest.mark.parametrize("axis", [0, 1])
def test_attitude_lags_by_120_ms_with_continuous_rates(axis):
    path, _ = fly(released(), 2, 1.0, *(0.1 * np.eye(2)[axis]))
    share = np.array([0.0] + [truth.roll_pitch_yaw_rad[axis] / 0.1 for truth in path])
    assert 0.12 <= (1 - share).sum() * STEP_S <= 0.125
    assert 0.12 <= np.argmax(share > 1 - 1 / math.e) * STEP_S <= 0.135
    assert share.max() <= 1.001
    rates = np.array([0.0] + [truth.body_rates_rps[axis] for truth in path])
    assert np.abs(np.diff(rates)).max() < 0.15 * rates.max()


def test_thrust_lags():
    _, forces = fly(released(), 0.04, load=2.0)
    assert forces[-1, 2] / GRAVITY_MPS2 == pytest.approx(2 - 1 / math.e, abs=0.06)


def test_gusts_are_coloured_and_have_their_rms_on_each_axis():
    path, forces = fly(released(), 400)
    drag = np.array([truth.velocity_mps for truth in path]) * (0.25, 0.25, 0.1)
    gusts = forces + drag - (0, 0, GRAVITY_MPS2)
    assert np.sqrt((gusts**2).mean(axis=0)) == pytest.approx([0.2] * 3, rel=0.1)
    assert np.corrcoef(gusts[:-400, 0], gusts[400:, 0])[0, 1] == pytest.approx(1 / math.e, abs=0.1)


def test_a_lean_drives_it_along_its_heading_until_drag_balances():
    path, _ = fly(released(yaw_rad=math.pi / 2), 150, pitch_rad=0.1)
    velocity = np.mean([truth.velocity_mps for truth in path[8000:]], axis=0)
    assert velocity[:2] == pytest.approx((0, GRAVITY_MPS2 * 0.1 / 0.25), abs=0.3)


def test_specific_force_and_body_rates_agree_with_the_motion():
    path, forces = fly(released(yaw_rad=1.0), 1, 1.3, 0.4, -0.3, 1.5)
    for i in range(1, len(path), 20):
        before, after = (rotation_matrix(*truth.roll_pitch_yaw_rad) for truth in path[i - 1 : i + 1])
        acceleration = np.subtract(path[i].velocity_mps, path[i - 1].velocity_mps) / STEP_S
        assert after @ forces[i] - (0, 0, GRAVITY_MPS2) == pytest.approx(acceleration, abs=1e-6)
        spin = (before.T @ after - after.T @ before) / (2 * STEP_S)
        assert (spin[2, 1], spin[0, 2], spin[1, 0]) == pytest.approx(path[i].body_rates_rps, abs=0.01)


def test_a_drop_records_its_speed_and_friction_stops_the_slide():
    vehicle = released(REST_HEIGHT_M + 0.5, load=0.0)
    vehicle.velocity_mps = (3.0, 0.0, 0.0)
    path, _ = fly(vehicle, 2, load=0.0)
    assert vehicle.touchdown_speed_mps == pytest.approx(math.sqrt(GRAVITY_MPS2), rel=0.04)
    assert path[-1].on_ground
    assert path[-1].velocity_mps == pytest.approx((0, 0, 0), abs=0.001)
    slide_m = path[-1].position_m[0] - next(truth for truth in path if truth.on_ground).position_m[0]
    assert 0.03 < slide_m < 0.7
