import math

import numpy as np
import pytest

from service.geometry import GRAVITY_MPS2
from tests.tools.bench.autopilot.rig import distance_to_floor_m
from tools.bench.sensors import Sensors
from tools.bench.vehicle import STEP_S, Multirotor


def held(height_m=1.0, seed=1, distance_m=distance_to_floor_m):
    """The vehicle is never stepped, so it stays where it is put."""
    rng = np.random.default_rng(seed)
    vehicle = Multirotor((0.0, 0.0), 0.0, rng)
    vehicle.position_m = (0.0, 0.0, height_m)
    return vehicle, Sensors(vehicle, distance_m, rng)


def record(sensors, seconds, read):
    readings = []
    for _ in range(round(seconds / STEP_S)):
        sensors.update()
        readings.append(read())
    return np.array(readings)


@pytest.mark.parametrize("seed", range(3))
def test_tilt_is_biased_half_a_degree_and_yaw_drifts(seed):
    _, sensors = held(seed=seed)
    angles = record(sensors, 30, lambda: sensors.attitude.roll_pitch_yaw_rad)
    assert math.degrees(np.hypot(*angles[:, :2].mean(axis=0))) == pytest.approx(0.5, abs=0.03)
    assert math.degrees(np.ptp(np.unwrap(angles[:, 2]))) / 30 == pytest.approx(0.1, rel=0.001)


def test_offsets_and_biases_differ_from_one_vehicle_to_the_next():
    fleet = [held(seed=seed)[1] for seed in range(100)]
    yaws = [sensors.attitude.roll_pitch_yaw_rad[2] for sensors in fleet]
    assert np.histogram(yaws, 4, (-math.pi, math.pi))[0].min() > 12
    biases = np.array([sensors.accelerometer.reading for sensors in fleet]) - (0, 0, GRAVITY_MPS2)
    assert biases.std() == pytest.approx(0.08, rel=0.15)
    assert np.std([sensors.gyro.reading for sensors in fleet]) == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize(("load", "accelerometer_mps2", "gyro_rps"), [(0, 0.02, 0.0012), (1, 0.3, 0.009)])
def test_the_motors_shake_the_imu(load, accelerometer_mps2, gyro_rps):
    vehicle, sensors = held()
    vehicle.load = load
    spread = record(sensors, 10, lambda: sensors.accelerometer.reading + sensors.gyro.reading).std(axis=0)
    assert spread == pytest.approx([accelerometer_mps2] * 3 + [gyro_rps] * 3, rel=0.1)


def test_range_is_in_whole_centimetres_with_one_of_noise():
    _, sensors = held(1.5)
    ranges_cm = record(sensors, 20, lambda: sensors.rangefinder.range_cm)[20:]
    assert ranges_cm.dtype.kind == "i"
    assert ranges_cm.mean() == pytest.approx(150, abs=0.15)
    assert 1.0 <= ranges_cm.std() <= 1.12


@pytest.mark.parametrize(
    ("height_m", "valid"), [(0.15, False), (0.25, True), (3.95, True), (4.05, False), (math.inf, False)]
)
def test_range_is_valid_from_20_cm_to_4_m(height_m, valid):
    _, sensors = held(distance_m=lambda *_: height_m)
    assert set(record(sensors, 1, lambda: sensors.rangefinder.valid)[20:]) == {valid}


def test_range_looks_along_the_body_and_sees_a_box_top_late():
    top_m = 0.0
    vehicle, sensors = held(2.0, distance_m=lambda origin, direction: (top_m - origin[2]) / direction[2])
    vehicle.up_axis = (0.6, 0.0, 0.8)
    assert record(sensors, 1, lambda: sensors.rangefinder.range_cm)[-1] == pytest.approx(250, abs=4)
    top_m = 0.8
    ranges_cm = record(sensors, 0.1, lambda: sensors.rangefinder.range_cm)
    assert ranges_cm[-1] == pytest.approx(150, abs=4)
    assert 0.02 <= np.argmax(ranges_cm < 200) * STEP_S <= 0.04


def test_the_barometer_is_noisy_drifts_and_falls_12_pa_a_metre():
    vehicle, sensors = held(0.0)
    altitudes_m = record(sensors, 100, lambda: sensors.barometer.altitude_m)[::8]
    assert np.diff(altitudes_m).std() / math.sqrt(2) == pytest.approx(0.1, rel=0.05)
    assert np.ptp(altitudes_m.reshape(10, -1).mean(axis=1)) > 0.1
    low_hpa = sensors.barometer.pressure_hpa
    vehicle.position_m = (0.0, 0.0, 20.0)
    high_hpa = record(sensors, 0.1, lambda: sensors.barometer.pressure_hpa)[-1]
    assert (low_hpa - high_hpa) / 20 == pytest.approx(0.12, rel=0.05)


def test_the_battery_sags_and_lasts_twenty_minutes_at_hover():
    vehicle, sensors = held()
    resting_v = sensors.battery.voltage_v
    vehicle.load = 1.0
    voltages_v = record(sensors, 12, lambda: sensors.battery.voltage_v)
    assert resting_v - voltages_v[10] == pytest.approx(0.42, abs=0.05)
    assert 1 - sensors.battery.remaining == pytest.approx(0.01, rel=0.05)
