"""Sends the estimate to the autopilot at a steady rate, and flags its jumps."""

import math

from firmware_bridge.values import Odometry
from service.perception.estimate import Estimate
from service.supervision.monitor import MAX_POSITION_SIGMA_M

_PERIOD_S = 1 / 30
_JUMP_M = 0.1  # a correction this large is flagged as a reset


class OdometryFeed:
    def __init__(self) -> None:
        self._due_s = -math.inf
        self._resets = 0
        self._correction_m = (0.0, 0.0, 0.0)

    def restart(self) -> None:
        self._correction_m = (0.0, 0.0, 0.0)
        self._resets += 1

    def due(self, estimate: Estimate) -> Odometry | None:
        if estimate.time_s < self._due_s:
            return None
        self._due_s = max(self._due_s + _PERIOD_S, estimate.time_s + _PERIOD_S / 2)
        self._resets += math.dist(estimate.correction_m, self._correction_m) > _JUMP_M
        self._correction_m = estimate.correction_m
        return Odometry(
            time_s=estimate.time_s,
            position_m=estimate.position_m,
            velocity_mps=estimate.velocity_mps,
            roll_pitch_yaw_rad=(estimate.roll_rad, estimate.pitch_rad, estimate.yaw_rad),
            body_rates_rps=estimate.body_rates_rps,
            position_sigma_m=estimate.position_sigma_m,
            velocity_sigma_mps=estimate.velocity_sigma_mps,
            yaw_sigma_rad=estimate.yaw_sigma_rad,
            resets=self._resets,
            quality=max(0.0, 1 - max(estimate.position_sigma_m) / MAX_POSITION_SIGMA_M),
        )
