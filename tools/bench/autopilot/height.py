"""The autopilot's own idea of its height: the accelerometer, corrected slowly by the barometer."""

import math

from service.geometry import GRAVITY_MPS2
from tools.bench.sensors import Sensors
from tools.bench.vehicle import STEP_S

BLEND_S = 3.0
CALIBRATION_STEPS = round(1.5 / STEP_S)


class HeightEstimator:
    """A third-order complementary filter. It takes the vehicle to be still just after boot."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self._samples = 0
        self._bias_mps2 = 0.0
        self.altitude_m = 0.0  # above an arbitrary level
        self.climb_mps = 0.0
        self.acceleration_mps2 = 0.0

    def update(self) -> None:
        sensors = self._sensors
        roll, pitch, _ = sensors.attitude.roll_pitch_yaw_rad
        x, y, z = sensors.accelerometer.reading
        up_mps2 = math.cos(pitch) * (math.sin(roll) * y + math.cos(roll) * z) - math.sin(pitch) * x
        self.acceleration_mps2 = up_mps2 - GRAVITY_MPS2 - self._bias_mps2
        error_m = sensors.barometer.altitude_m - self.altitude_m
        if self._samples < CALIBRATION_STEPS:
            self._samples += 1
            self._bias_mps2 += self.acceleration_mps2 / self._samples
            self.altitude_m += error_m / self._samples
        else:
            self._bias_mps2 -= error_m / BLEND_S**3 * STEP_S
            self.climb_mps += (self.acceleration_mps2 + 3 * error_m / BLEND_S**2) * STEP_S
            self.altitude_m += (self.climb_mps + 3 * error_m / BLEND_S) * STEP_S
