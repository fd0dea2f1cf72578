"""The autopilot's attitude, smoothed by its gyros and with the jumps taken out of its yaw."""

import math

from firmware_bridge.values import AttitudeSample
from service.geometry import Vec3, wrap_rad

SMOOTHING_S = 0.15  # the gyros carry anything quicker, so this adds no lag
YAW_JUMP_RAD = math.radians(1.0)  # a turn between two samples that the gyros did not feel
USUAL_SLEW_RPS = math.radians(0.4)  # from gyro bias; a compass near steel pulls faster, for seconds on end
SLEW_LASTS_S = 2.0
MAX_GYRO_GAP_S = 0.1  # across a longer gap the gyros say nothing, and the angles are taken as they come
MAX_PITCH_RAD = 1.4  # Euler rates are singular at a right angle


def euler_rates(roll_rad: float, pitch_rad: float, body_rates_rps: Vec3) -> Vec3:
    p, q, r = body_rates_rps
    cos, sin = math.cos(roll_rad), math.sin(roll_rad)
    yaw_rate = (q * sin + r * cos) / math.cos(min(abs(pitch_rad), MAX_PITCH_RAD))
    return p + yaw_rate * math.sin(pitch_rad), q * cos - r * sin, yaw_rate


class Attitude:
    """Roll and pitch keep the autopilot's bias. Yaw starts at zero and is not wrapped."""

    def __init__(self, first: AttitudeSample) -> None:
        self.sample = first
        self.rates_rps = euler_rates(first.roll_rad, first.pitch_rad, first.body_rates_rps)
        self._angles_rad: Vec3 = (first.roll_rad, first.pitch_rad, 0.0)
        self._north_rad = first.yaw_rad  # the autopilot's yaw minus ours
        self._slew_rps = 0.0  # of its yaw, beyond what the gyros feel

    def add(self, sample: AttitudeSample) -> float:
        """Returns the variance that this sample adds to yaw."""
        step_s = sample.time_s - self.sample.time_s
        if not step_s > 0:
            return 0.0
        rates = euler_rates(sample.roll_rad, sample.pitch_rad, sample.body_rates_rps)
        roll, pitch, yaw = (
            angle + (old + new) / 2 * step_s
            for angle, old, new in zip(self._angles_rad, self.rates_rps, rates, strict=True)
        )
        unfelt_rad = wrap_rad(sample.yaw_rad - self._north_rad - yaw)
        share, variance = step_s / (SMOOTHING_S + step_s), 0.0
        if step_s > MAX_GYRO_GAP_S:
            share, variance = 1.0, unfelt_rad**2  # a turn or a jump: flow and landmarks will tell
        elif abs(unfelt_rad) > YAW_JUMP_RAD:
            self._north_rad += unfelt_rad
            unfelt_rad = 0.0
        else:
            self._slew_rps += share * (unfelt_rad / SMOOTHING_S - self._slew_rps)
            variance = max(abs(self._slew_rps) - USUAL_SLEW_RPS, 0.0) ** 2 * SLEW_LASTS_S * step_s
        self._angles_rad = (
            roll + share * wrap_rad(sample.roll_rad - roll),
            pitch + share * (sample.pitch_rad - pitch),
            yaw + share * unfelt_rad,
        )
        self.sample, self.rates_rps = sample, rates
        return variance

    def at(self, time_s: float) -> Vec3:
        ahead_s = min(time_s - self.sample.time_s, MAX_GYRO_GAP_S)
        (roll, pitch, yaw), rates = self._angles_rad, self.rates_rps
        return roll + rates[0] * ahead_s, pitch + rates[1] * ahead_s, yaw + rates[2] * ahead_s

    def autopilot_yaw_rad(self, time_s: float) -> float:
        return wrap_rad(self.at(time_s)[2] + self._north_rad)
