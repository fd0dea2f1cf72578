"""ArduCopter's climb and heading loops. Both shape the demand into a target and then chase the target."""

import math
from collections.abc import Mapping

from service.geometry import clamp, wrap_rad
from tools.bench.autopilot.height import HeightEstimator
from tools.bench.vehicle import STEP_S, lag_gain

THROTTLE_PER_MPS2 = 0.1  # the scale of the PSC_ACCZ gains
THROTTLE_INTEGRAL_LIMIT = 0.8
OVERSPEED_GAIN = 2.0
SMALLEST_LIMIT = 0.01  # stands in for a parameter that was set to zero or less

_CLIMB_ERROR_GAIN = lag_gain(1 / (math.tau * 5.0))
_ACCELERATION_ERROR_GAIN = lag_gain(1 / (math.tau * 20.0))
_THROTTLE_GAIN = lag_gain(1 / (math.tau * 2.0))


def closing_rate(error: float, gain_per_s: float, braking: float) -> float:
    """Proportional to a small error; for a large one, the fastest rate that `braking` can still stop."""
    linear_error = braking / gain_per_s**2
    if abs(error) <= linear_error:
        return gain_per_s * error
    return math.copysign(math.sqrt(2 * braking * (abs(error) - linear_error / 2)), error)


class ClimbLoop:
    """Climb rate to throttle. The target's height is the integral of its rate, so lost ground is made up."""

    def __init__(self, settings: Mapping[str, float], height: HeightEstimator) -> None:
        self._settings, self._height = settings, height
        self.bypass(0.0)

    def bypass(self, throttle: float) -> float:
        """Something else sets the throttle: stay ready to take over from it without a jolt."""
        self._target_m = self._height.altitude_m
        self._target_mps = self._height.climb_mps
        self._target_mps2 = 0.0
        self._climb_error_mps = 0.0
        self._acceleration_error_mps2 = 0.0
        self._integral = throttle - self._settings["MOT_THST_HOVER"]
        self._throttle = throttle
        self.saturation = -1 if throttle <= 0 else 0  # -1 at no throttle, 1 at full
        return throttle

    def update(self, climb_mps: float, max_acceleration_mps2: float) -> float:
        settings, height = self._settings, self._height
        max_acceleration_mps2 = max(max_acceleration_mps2, SMALLEST_LIMIT)
        self._shape(climb_mps, max_acceleration_mps2)

        height_gain = max(settings["PSC_POSZ_P"], SMALLEST_LIMIT)
        catch_up_mps = closing_rate(self._target_m - height.altitude_m, height_gain, max_acceleration_mps2)
        climb_error_mps = self._target_mps + catch_up_mps - height.climb_mps
        self._climb_error_mps += _CLIMB_ERROR_GAIN * (climb_error_mps - self._climb_error_mps)

        wanted_mps2 = self._target_mps2 + settings["PSC_VELZ_P"] * self._climb_error_mps
        self._acceleration_error_mps2 += _ACCELERATION_ERROR_GAIN * (
            wanted_mps2 - height.acceleration_mps2 - self._acceleration_error_mps2
        )
        error = THROTTLE_PER_MPS2 * self._acceleration_error_mps2
        if self.saturation * error <= 0:
            integral = self._integral + settings["PSC_ACCZ_I"] * error * STEP_S
            self._integral = clamp(integral, -THROTTLE_INTEGRAL_LIMIT, THROTTLE_INTEGRAL_LIMIT)
        throttle = settings["MOT_THST_HOVER"] + settings["PSC_ACCZ_P"] * error + self._integral
        self._throttle += _THROTTLE_GAIN * (throttle - self._throttle)
        self.saturation = (self._throttle >= 1) - (self._throttle <= 0)
        return self._throttle

    def _shape(self, climb_mps: float, max_acceleration_mps2: float) -> None:
        settings = self._settings
        if self.saturation * self._target_mps <= 0:  # the target waits for motors that have no more to give
            self._target_m += self._target_mps * STEP_S
        self._target_mps += self._target_mps2 * STEP_S

        jerk_mps3 = max(settings["PSC_JERK_Z"], SMALLEST_LIMIT)
        top_speed_cms = settings["WPNAV_SPEED_UP" if self._target_mps > 0 else "WPNAV_SPEED_DN"]
        overspeed = abs(self._target_mps) / max(top_speed_cms / 100, SMALLEST_LIMIT)
        if overspeed > 1:
            jerk_mps3 *= OVERSPEED_GAIN * overspeed
            max_acceleration_mps2 *= OVERSPEED_GAIN * overspeed
        gain_per_s = min(jerk_mps3 / max_acceleration_mps2, 1 / STEP_S)
        wanted_mps2 = closing_rate(climb_mps - self._target_mps, gain_per_s, jerk_mps3)
        change_mps2 = clamp(wanted_mps2, -max_acceleration_mps2, max_acceleration_mps2) - self._target_mps2
        self._target_mps2 += clamp(change_mps2, -jerk_mps3 * STEP_S, jerk_mps3 * STEP_S)


class HeadingLoop:
    """Heading to yaw rate. A demanded rate only feeds forward: the heading still pulls against it."""

    def __init__(self, settings: Mapping[str, float], yaw_rad: float) -> None:
        self._settings = settings
        self.reset(yaw_rad)

    def reset(self, yaw_rad: float) -> None:
        self.target_rad = yaw_rad
        self._target_rps = 0.0

    def update(self, heading_rad: float | None, feed_forward_rps: float, yaw_rad: float) -> float:
        """With no heading it turns at the rate alone."""
        settings = self._settings
        max_rps2 = math.radians(settings["ATC_ACCEL_Y_MAX"] / 100)
        max_rps2 = max_rps2 if max_rps2 > 0 else math.inf
        wanted_rps = feed_forward_rps
        if heading_rad is not None:
            gain_per_s = 1 / max(settings["ATC_INPUT_TC"], SMALLEST_LIMIT)
            wanted_rps += closing_rate(wrap_rad(heading_rad - self.target_rad), gain_per_s, max_rps2)
        if (max_rps := math.radians(settings["ATC_RATE_Y_MAX"])) > 0:
            wanted_rps = clamp(wanted_rps, -max_rps, max_rps)
        self._target_rps += clamp(wanted_rps - self._target_rps, -max_rps2 * STEP_S, max_rps2 * STEP_S)
        self.target_rad = wrap_rad(self.target_rad + self._target_rps * STEP_S)
        return self._target_rps + settings["ATC_ANG_YAW_P"] * wrap_rad(self.target_rad - yaw_rad)
