"""What the mission asks of the vehicle."""

import math
from dataclasses import dataclass

from service.geometry import Vec2
from service.perception.estimate import Estimate

BLIND_BELOW_M = 0.3  # flow and range do not work under this height
LOWEST_FLIGHT_M = 0.45  # far enough above it that a dip does not blind the vehicle
_APPROACH_GAIN_PER_S = 1.5


@dataclass(frozen=True, slots=True)
class Motion:
    velocity_mps: Vec2 | None  # on the arena's axes; None stays level, for when velocity is not known
    height_m: float
    yaw_rad: float
    vertical_limit_mps: float = math.inf
    floor_allowed: bool = False  # taking off or landing, so the region's floor does not apply


def approach(estimate: Estimate, goal_m: Vec2, speed_mps: float) -> Vec2:
    """The velocity that brings the vehicle to rest at `goal_m`."""
    dx, dy = goal_m[0] - estimate.position_m[0], goal_m[1] - estimate.position_m[1]
    gain = min(_APPROACH_GAIN_PER_S, speed_mps / max(math.hypot(dx, dy), 1e-9))
    return gain * dx, gain * dy
