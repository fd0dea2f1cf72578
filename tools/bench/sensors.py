"""What a flight controller measures of the bench's vehicle: biased, noisy and late.

Axes are forward, left, up. Each sensor is updated once a step and keeps its newest reading.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from service.geometry import Vec2, Vec3, wrap_rad
from tools.bench.vehicle import STEP_S, Multirotor, Wander, lag_gain, normals

DistanceFunction = Callable[[Vec3, Vec3], float]  # from an origin along a unit direction to the first surface

SLOW_STEPS = 8  # the rangefinder, barometer and battery are sampled at 50 Hz
SLOW_PERIOD_S = SLOW_STEPS * STEP_S

TILT_BIAS_RAD = math.radians(0.5)
TILT_NOISE_RAD = math.radians(0.05)
TILT_NOISE_CORRELATION_S = 1.0
YAW_DRIFT_RPS = math.radians(0.1)
ATTITUDE_DELAY_S = 0.005

IMU_FILTER_HZ = 20.0
GYRO_BIAS_RPS = 0.002
ACCELEROMETER_BIAS_MPS2 = 0.08
# Before the filter, which passes 40% of it. Vibration is given at hover and grows with thrust.
GYRO_NOISE_RPS, GYRO_VIBRATION_RPS = 0.003, 0.02
ACCELEROMETER_NOISE_MPS2, ACCELEROMETER_VIBRATION_MPS2 = 0.05, 0.7

RANGE_MIN_CM, RANGE_MAX_CM = 20, 400
RANGE_TOO_NEAR_CM, RANGE_TOO_FAR_CM = 0, 500  # what it reads outside its limits
RANGE_NOISE_M = 0.01
RANGE_DELAY_S = 0.02

BAROMETER_NOISE_M = 0.1
BAROMETER_DRIFT_M = 0.3
BAROMETER_DRIFT_CORRELATION_S = 300.0
BAROMETER_DELAY_S = 0.04
AIR_SCALE_HEIGHT_M = 8400.0

BATTERY_CAPACITY_MAH = 5000.0
BATTERY_FULL_V, BATTERY_EMPTY_V = 16.8, 13.6
BATTERY_RESISTANCE_OHM = 0.03
BATTERY_NOISE_V = 0.01
AVIONICS_CURRENT_A, HOVER_CURRENT_A = 0.8, 14.0

_IMU_GAIN = lag_gain(1 / (math.tau * IMU_FILTER_HZ))


class AttitudeSensor:
    """The attitude that the autopilot believes. Its yaw starts anywhere and drifts."""

    def __init__(self, vehicle: Multirotor, rng: np.random.Generator) -> None:
        normal = normals(rng)
        direction_rad = float(rng.uniform(-math.pi, math.pi))
        self._vehicle = vehicle
        self._bias_rad = TILT_BIAS_RAD * math.cos(direction_rad), TILT_BIAS_RAD * math.sin(direction_rad)
        self._noise = [Wander(normal, TILT_NOISE_RAD, TILT_NOISE_CORRELATION_S, STEP_S) for _ in range(2)]
        self._history = deque([vehicle.roll_pitch_yaw_rad], maxlen=round(ATTITUDE_DELAY_S / STEP_S) + 1)
        self.yaw_drift_rps = math.copysign(YAW_DRIFT_RPS, normal())
        self.yaw_offset_rad = float(rng.uniform(-math.pi, math.pi))
        self.update()

    def update(self) -> None:
        self._history.append(self._vehicle.roll_pitch_yaw_rad)
        roll, pitch, yaw = self._history[0]
        roll_error = self._bias_rad[0] + self._noise[0].advance()
        pitch_error = self._bias_rad[1] + self._noise[1].advance()
        self.yaw_offset_rad += self.yaw_drift_rps * STEP_S
        self.tilt_error_rad: Vec2 = roll_error, pitch_error
        self.roll_pitch_yaw_rad: Vec3 = (
            roll + roll_error,
            pitch + pitch_error,
            wrap_rad(yaw + self.yaw_offset_rad),
        )


class InertialSensor:
    """Three axes of gyro or accelerometer behind the autopilot's low-pass filter."""

    def __init__(
        self, normal: Callable[[], float], start: Vec3, bias: Vec3, noise: float, vibration: float
    ) -> None:
        self._normal, self._bias, self._noise, self._vibration = normal, bias, noise, vibration
        self.reading: Vec3 = start[0] + bias[0], start[1] + bias[1], start[2] + bias[2]

    def update(self, true: Vec3, load: float) -> None:
        normal, bias, spread = self._normal, self._bias, self._noise + self._vibration * load
        x, y, z = self.reading
        self.reading = (
            x + _IMU_GAIN * (true[0] + bias[0] + spread * normal() - x),
            y + _IMU_GAIN * (true[1] + bias[1] + spread * normal() - y),
            z + _IMU_GAIN * (true[2] + bias[2] + spread * normal() - z),
        )


class Rangefinder:
    """Looks from the vehicle's centre along its down axis, so a lean lengthens the reading."""

    def __init__(
        self, vehicle: Multirotor, distance_m: DistanceFunction, normal: Callable[[], float]
    ) -> None:
        self._vehicle, self._distance_m, self._normal = vehicle, distance_m, normal
        self._history: deque[int] = deque(maxlen=round(RANGE_DELAY_S / SLOW_PERIOD_S) + 1)
        self.range_cm = RANGE_TOO_NEAR_CM

    @property
    def valid(self) -> bool:
        return RANGE_MIN_CM <= self.range_cm <= RANGE_MAX_CM

    def update(self) -> None:
        x, y, z = self._vehicle.up_axis
        range_m = self._distance_m(self._vehicle.position_m, (-x, -y, -z)) + RANGE_NOISE_M * self._normal()
        if RANGE_MIN_CM <= 100 * range_m <= RANGE_MAX_CM:
            self._history.append(round(100 * range_m))
        else:
            self._history.append(RANGE_TOO_NEAR_CM if 100 * range_m < RANGE_MIN_CM else RANGE_TOO_FAR_CM)
        self.range_cm = self._history[0]


class Barometer:
    def __init__(self, vehicle: Multirotor, normal: Callable[[], float]) -> None:
        self._vehicle, self._normal = vehicle, normal
        self._floor_hpa = 1000.0 + 10.0 * normal()
        self._drift = Wander(normal, BAROMETER_DRIFT_M, BAROMETER_DRIFT_CORRELATION_S, SLOW_PERIOD_S)
        self._history: deque[float] = deque(maxlen=round(BAROMETER_DELAY_S / SLOW_PERIOD_S) + 1)
        self.update()

    @property
    def pressure_hpa(self) -> float:
        return self._floor_hpa * math.exp(-self.altitude_m / AIR_SCALE_HEIGHT_M)

    def update(self) -> None:
        self._history.append(self._vehicle.position_m[2])
        self.altitude_m: float = self._history[0] + self._drift.advance() + BAROMETER_NOISE_M * self._normal()


class Battery:
    """Four cells, full at the start, that sag under load."""

    def __init__(self, vehicle: Multirotor, normal: Callable[[], float]) -> None:
        self._vehicle, self._normal = vehicle, normal
        self.consumed_mah = 0.0
        self.update()

    @property
    def remaining(self) -> float:
        return max(0.0, 1 - self.consumed_mah / BATTERY_CAPACITY_MAH)

    def update(self) -> None:
        self.current_a: float = AVIONICS_CURRENT_A + HOVER_CURRENT_A * math.pow(self._vehicle.load, 1.5)
        self.consumed_mah += self.current_a * SLOW_PERIOD_S / 3.6
        resting_v = BATTERY_EMPTY_V + (BATTERY_FULL_V - BATTERY_EMPTY_V) * self.remaining
        sag_v = BATTERY_RESISTANCE_OHM * self.current_a
        self.voltage_v: float = resting_v - sag_v + BATTERY_NOISE_V * self._normal()


class Sensors:
    """Everything on the flight controller's buses."""

    def __init__(self, vehicle: Multirotor, distance_m: DistanceFunction, rng: np.random.Generator) -> None:
        normal = normals(rng)
        self._vehicle = vehicle
        self._steps = 0
        self.attitude = AttitudeSensor(vehicle, rng)
        self.gyro = InertialSensor(
            normal,
            vehicle.body_rates_rps,
            (GYRO_BIAS_RPS * normal(), GYRO_BIAS_RPS * normal(), self.attitude.yaw_drift_rps),
            GYRO_NOISE_RPS,
            GYRO_VIBRATION_RPS,
        )
        x, y, z = (ACCELEROMETER_BIAS_MPS2 * normal() for _ in range(3))
        self.accelerometer = InertialSensor(
            normal,
            vehicle.specific_force_mps2,
            (x, y, z),
            ACCELEROMETER_NOISE_MPS2,
            ACCELEROMETER_VIBRATION_MPS2,
        )
        self.rangefinder = Rangefinder(vehicle, distance_m, normal)
        self.barometer = Barometer(vehicle, normal)
        self.battery = Battery(vehicle, normal)

    def update(self) -> None:
        """Call after each of the vehicle's steps."""
        vehicle = self._vehicle
        self.attitude.update()
        self.gyro.update(vehicle.body_rates_rps, vehicle.load)
        self.accelerometer.update(vehicle.specific_force_mps2, vehicle.load)
        self._steps += 1
        if self._steps % SLOW_STEPS == 0:
            self.rangefinder.update()
            self.barometer.update()
            self.battery.update()
