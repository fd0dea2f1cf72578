"""Raw sensor readings for a real firmware, on its axes: north-east-down and forward-right-down."""

import math
from dataclasses import dataclass

import numpy as np

from service.geometry import Vec3, clamp, rotate, rotation_matrix, wrap_rad
from tools.bench import sensors
from tools.bench.vehicle import Multirotor, normals

FIELD_GAUSS = (0.215, 0.01, 0.43)  # north, east, down, in central Europe
COMPASS_NOISE_GAUSS = 0.002
FULL_SCALE_MPS2 = 156.0  # a touchdown can exceed 16 g, which PX4's simulator would wrap round, not clip


@dataclass(frozen=True, slots=True)
class Readings:
    gyro_rps: Vec3
    specific_force_mps2: Vec3
    range_cm: int
    pressure_hpa: float
    field_gauss: Vec3
    slow_are_new: bool  # the range, pressure and field
    # The truth, from which ArduPilot's simulator works out its own compass and barometer.
    roll_pitch_yaw_rad: Vec3
    position_m: Vec3  # from where it first stood
    velocity_mps: Vec3


class Instruments:
    """The stand-in's noise, biases and delays, before any filter: the firmware brings its own."""

    def __init__(
        self, vehicle: Multirotor, distance_m: sensors.DistanceFunction, rng: np.random.Generator
    ) -> None:
        self._vehicle, self._origin_m = vehicle, vehicle.position_m
        self._normal = normal = normals(rng)
        self._north_rad, bias_rad = rng.uniform(-math.pi, math.pi, 2).tolist()
        # A level bias of this size tilts the firmware's attitude as far as the stand-in's.
        level_bias_mps2 = vehicle.specific_force_mps2[2] * math.tan(sensors.TILT_BIAS_RAD)
        self._force_bias_mps2 = (
            *rotate((level_bias_mps2, 0.0), bias_rad),
            sensors.ACCELEROMETER_BIAS_MPS2 * normal(),
        )
        self._gyro_bias_rps = tuple(sensors.GYRO_BIAS_RPS * normal() for _ in range(3))
        self._rangefinder = sensors.Rangefinder(vehicle, distance_m, normal)
        self._barometer = sensors.Barometer(vehicle, normal)
        self._field_gauss = FIELD_GAUSS
        self._steps = 0

    def read(self) -> Readings:
        """Call after each of the vehicle's steps."""
        vehicle = self._vehicle
        self._steps += 1
        roll, pitch, yaw = vehicle.roll_pitch_yaw_rad
        attitude_rad = roll, -pitch, wrap_rad(self._north_rad - yaw)
        if slow_are_new := self._steps % sensors.SLOW_STEPS == 0:
            self._rangefinder.update()
            self._barometer.update()
            noise_gauss = [COMPASS_NOISE_GAUSS * self._normal() for _ in range(3)]
            self._field_gauss = tuple((FIELD_GAUSS @ rotation_matrix(*attitude_rad) + noise_gauss).tolist())
        gyro_spread = sensors.GYRO_NOISE_RPS + sensors.GYRO_VIBRATION_RPS * vehicle.load
        force_spread = sensors.ACCELEROMETER_NOISE_MPS2 + sensors.ACCELEROMETER_VIBRATION_MPS2 * vehicle.load
        (x, y, z), (x0, y0, z0) = vehicle.position_m, self._origin_m
        x_mps2, y_mps2, z_mps2 = (
            clamp(force_mps2, -FULL_SCALE_MPS2, FULL_SCALE_MPS2)
            for force_mps2 in self._measure(vehicle.specific_force_mps2, self._force_bias_mps2, force_spread)
        )
        return Readings(
            self._measure(vehicle.body_rates_rps, self._gyro_bias_rps, gyro_spread),
            (x_mps2, y_mps2, z_mps2),
            self._rangefinder.range_cm,
            self._barometer.pressure_hpa,
            self._field_gauss,
            slow_are_new,
            attitude_rad,
            self._north_east_down((x - x0, y - y0, z - z0)),
            self._north_east_down(vehicle.velocity_mps),
        )

    def _measure(self, true: Vec3, bias: tuple[float, ...], spread: float) -> Vec3:
        forward, left, up = (true[axis] + bias[axis] + spread * self._normal() for axis in range(3))
        return forward, -left, -up

    def _north_east_down(self, vector: Vec3) -> Vec3:
        north, west = rotate(vector, -self._north_rad)
        return north, -west, -vector[2]
