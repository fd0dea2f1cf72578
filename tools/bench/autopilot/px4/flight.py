"""How PX4 flies a setpoint. Thrust from outside goes to the motors as it is."""

import math
from collections.abc import Mapping

from service.geometry import GRAVITY_MPS2, Vec2, clamp, wrap_rad
from tools.bench.autopilot.board import Demand
from tools.bench.autopilot.height import HeightEstimator
from tools.bench.autopilot.px4.landing import LandDetector
from tools.bench.autopilot.setpoint import Setpoint
from tools.bench.sensors import Sensors
from tools.bench.vehicle import STEP_S, lag_gain

MAX_TILT_BOOST = 2.0
HOVER_LIMITS = (0.1, 0.9)
STOPPED_MPS = 0.1  # a centred stick holds the height at which the vehicle has slowed to this
LEARNS_ABOVE_MPS = 0.3  # of a demanded descent that is not happening: the floor would teach it nonsense
_HOVER_GAIN = lag_gain(1.0)


class Flight:
    """Lasts from arming to disarming."""

    def __init__(self, settings: Mapping[str, float], sensors: Sensors, height: HeightEstimator) -> None:
        self._settings, self._sensors, self._height = settings, sensors, height
        self._detector = LandDetector(settings, sensors, height)
        self._lean_rad: Vec2 = (0.0, 0.0)
        self._heading_rad = sensors.attitude.roll_pitch_yaw_rad[2]
        # Learnt only while PX4 itself controls the height, so a take-over starts from the setting.
        self._hover_throttle = clamp(settings["MPC_THR_HOVER"], *HOVER_LIMITS)
        self._integral_mps2 = 0.0
        self._held_m: float | None = None
        self.has_flown = False
        self.landed_for_s = 0.0

    @property
    def landed(self) -> bool:
        """Cleared as soon as the thrust rises, before the vehicle moves."""
        return self._detector.landed

    def update(self, setpoint: Setpoint) -> Demand:
        roll_rad, pitch_rad, yaw_rad = self._sensors.attitude.roll_pitch_yaw_rad
        if setpoint.throttle is None:
            upright = max(math.cos(roll_rad) * math.cos(pitch_rad), 1 / MAX_TILT_BOOST)
            throttle = self._climb(setpoint.climb_mps) / upright
            self._detector.update(throttle, setpoint.climb_mps, self._hover_throttle)
        else:
            throttle, self._integral_mps2, self._held_m = setpoint.throttle, 0.0, None
            self._detector.update(throttle, None, self._hover_throttle)
        self.has_flown |= not self.landed
        self.landed_for_s = self.landed_for_s + STEP_S if self.landed else 0.0
        self._lean_rad = setpoint.lean_rad(self._lean_rad, yaw_rad)
        return throttle, *self._lean_rad, self._turn(setpoint, yaw_rad)

    def _turn(self, setpoint: Setpoint, yaw_rad: float) -> float:
        """A demanded rate only feeds forward: the heading still pulls against it."""
        error_rad = 0.0
        if setpoint.heading_rad is not None:
            error_rad, self._heading_rad = wrap_rad(setpoint.heading_rad - yaw_rad), yaw_rad
        elif setpoint.up_axis is None or self.landed:
            self._heading_rad = yaw_rad
        else:
            error_rad = wrap_rad(self._heading_rad - yaw_rad)
        return setpoint.body_rates_rps[2] + self._settings["MC_YAW_P"] * error_rad

    def _climb(self, climb_mps: float) -> float:
        settings, height = self._settings, self._height
        if self._detector.contact and climb_mps <= 0:
            self._integral_mps2, self._held_m = 0.0, None
            return 0.0
        if climb_mps:
            self._held_m = None
        elif self._held_m is not None:
            climb_mps = settings["MPC_Z_P"] * (self._held_m - height.altitude_m)
        elif abs(height.climb_mps) < STOPPED_MPS:
            self._held_m = height.altitude_m
        error_mps = climb_mps - height.climb_mps
        wanted_mps2 = settings["MPC_Z_VEL_P_ACC"] * error_mps + self._integral_mps2
        unlimited = self._hover_throttle * (1 + wanted_mps2 / GRAVITY_MPS2)
        throttle = max(settings["MPC_THR_MIN"], min(unlimited, settings["MPC_THR_MAX"]))
        if (unlimited - throttle) * error_mps <= 0:
            self._integral_mps2 += settings["MPC_Z_VEL_I_ACC"] * error_mps * STEP_S
        if not (climb_mps < -LEARNS_ABOVE_MPS and abs(height.climb_mps) < STOPPED_MPS):
            self._learn_hover(throttle)
        return throttle

    def _learn_hover(self, throttle: float) -> None:
        """The integral gives up what the estimate takes on, so the thrust does not jump."""
        was = self._hover_throttle
        surplus = throttle - was * (1 + self._height.acceleration_mps2 / GRAVITY_MPS2)
        self._hover_throttle = clamp(was + _HOVER_GAIN * surplus, *HOVER_LIMITS)
        self._integral_mps2 += GRAVITY_MPS2 * throttle * (1 / self._hover_throttle - 1 / was)
