"""What a firmware's mode asks of its inner loops. MAVLink's north-east-down axes end here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from service.geometry import Vec2, Vec3, clamp, rotate
from tools.bench.vehicle import ATTITUDE_LAG_S, STEP_S

IGNORE_TILT_RATES, IGNORE_YAW_RATE, IGNORE_RATES, IGNORE_THRUST, IGNORE_ATTITUDE = 3, 4, 7, 64, 128
MAX_RATE_RPS = math.radians(2000)  # the gyro's range


@dataclass(frozen=True, slots=True)
class Setpoint:
    """In the autopilot's own yaw frame, with z up. By default: level, keeping heading and height."""

    up_axis: Vec3 | None = (0.0, 0.0, 1.0)  # None: body rates only
    heading_rad: float | None = None
    body_rates_rps: Vec3 = (0.0, 0.0, 0.0)
    climb_mps: float = 0.0
    throttle: float | None = None  # if given, in place of the climb rate

    def lean_rad(self, was_rad: Vec2, yaw_rad: float) -> Vec2:
        """Thrust goes the way that was asked even while the heading is wrong. Nothing limits the lean."""
        roll_rate_rps, pitch_rate_rps, _ = self.body_rates_rps
        if self.up_axis is None:
            return was_rad[0] + roll_rate_rps * STEP_S, was_rad[1] + pitch_rate_rps * STEP_S
        ahead, left = rotate(self.up_axis, -yaw_rad)
        return (
            -math.asin(clamp(left, -1.0, 1.0)) + roll_rate_rps * ATTITUDE_LAG_S,
            math.atan2(ahead, self.up_axis[2]) + pitch_rate_rps * ATTITUDE_LAG_S,
        )


HOLD = Setpoint()


def up_axis_and_heading(unit_quaternion: Sequence[float]) -> tuple[Vec3, float]:
    w, x, y, z = unit_quaternion
    y, z = -y, -z
    up_axis = 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)
    return up_axis, math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
