"""How ArduCopter flies a setpoint, from spooling up to knowing that it has landed."""

import math
from collections.abc import Mapping

from service.geometry import Vec2
from tools.bench.autopilot.arducopter.control import ClimbLoop, HeadingLoop
from tools.bench.autopilot.board import MOTORS_OFF, Demand
from tools.bench.autopilot.height import HeightEstimator
from tools.bench.autopilot.setpoint import Setpoint
from tools.bench.sensors import Sensors
from tools.bench.vehicle import STEP_S, lag_gain

ARMING_DELAY_S = 2.0
SPOOL_UP_S = 0.75
MAX_TILT_BOOST = 2.0

# All of these must hold, with the throttle at its lowest, for a landing to be believed.
LANDED_AFTER_S = 1.0
LANDED_MAX_ACCELERATION_MPS2 = 1.0
LANDED_MAX_SPEED_MPS = 1.0
LANDED_MAX_LEAN_RAD = math.radians(15)
LANDED_MAX_RANGE_CM = 200
_LANDED_ACCELERATION_GAIN = lag_gain(1 / math.tau)


class Flight:
    """Lasts from arming to disarming."""

    def __init__(self, settings: Mapping[str, float], sensors: Sensors, height: HeightEstimator) -> None:
        self._sensors, self._height = sensors, height
        self._climb = ClimbLoop(settings, height)
        self._heading = HeadingLoop(settings, sensors.attitude.roll_pitch_yaw_rad[2])
        self._lean_rad: Vec2 = (0.0, 0.0)
        self._armed_for_s = 0.0
        self._spooled_for_s = 0.0
        self._still_for_s = 0.0
        self._smooth_acceleration_mps2 = 0.0
        self.landed = True  # cleared once the motors are up to speed, before the vehicle moves
        self.idle_for_s = 0.0

    def update(self, setpoint: Setpoint, max_acceleration_mps2: float) -> Demand:
        roll_rad, pitch_rad, yaw_rad = self._sensors.attitude.roll_pitch_yaw_rad
        self._armed_for_s += STEP_S
        if self.landed:
            self._spool(setpoint.climb_mps > 0 or (setpoint.throttle or 0.0) > 0)
            self._climb.bypass(0.0)
            self._heading.reset(yaw_rad)
            self._lean_rad = 0.0, 0.0
            return MOTORS_OFF

        if setpoint.throttle is None:
            throttle = self._climb.update(setpoint.climb_mps, max_acceleration_mps2)
        else:
            throttle = self._climb.bypass(setpoint.throttle)
        throttle /= max(math.cos(roll_rad) * math.cos(pitch_rad), 1 / MAX_TILT_BOOST)
        self._lean_rad = setpoint.lean_rad(self._lean_rad, yaw_rad)
        yaw_rate_rps = self._heading.update(setpoint.heading_rad, setpoint.body_rates_rps[2], yaw_rad)
        self._detect_landing()
        return throttle, *self._lean_rad, yaw_rate_rps

    def _spool(self, wants_to_rise: bool) -> None:
        if wants_to_rise and self._armed_for_s >= ARMING_DELAY_S:
            self._spooled_for_s += STEP_S
            self.idle_for_s = 0.0
            self.landed = self._spooled_for_s < SPOOL_UP_S
        else:
            self._spooled_for_s = 0.0
            self.idle_for_s += STEP_S

    def _detect_landing(self) -> None:
        height, rangefinder = self._height, self._sensors.rangefinder
        self._smooth_acceleration_mps2 += _LANDED_ACCELERATION_GAIN * (
            height.acceleration_mps2 - self._smooth_acceleration_mps2
        )
        still = (
            self._climb.saturation < 0
            and abs(self._smooth_acceleration_mps2) <= LANDED_MAX_ACCELERATION_MPS2
            and abs(height.climb_mps) < LANDED_MAX_SPEED_MPS
            and math.hypot(*self._lean_rad) <= LANDED_MAX_LEAN_RAD
            and (not rangefinder.valid or rangefinder.range_cm < LANDED_MAX_RANGE_CM)
        )
        self._still_for_s = self._still_for_s + STEP_S if still else 0.0
        if self._still_for_s >= LANDED_AFTER_S:
            self.landed = True
            self._still_for_s = self._spooled_for_s = 0.0
