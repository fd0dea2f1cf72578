"""Where the vehicle was a moment ago: the newest state, taken back through what the IMU felt since.

Every correction therefore reaches the past too, and no pose is ever stored or replayed.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from service.geometry import Array, Vec3, rotate, rotation_matrix
from service.perception import kalman as k

SPAN_S = 1.0
MAX_AHEAD_S = 0.1  # acceleration and turn rates are not trusted for longer


class Step(NamedTuple):
    """One step of inertial navigation, in the local frame."""

    time_s: float
    angles_rad: Vec3  # as `Attitude` has them
    rates_rps: Vec3  # of those angles
    acceleration_mps2: Vec3  # since the step before
    gained_mps: Vec3  # the integral of all accelerations so far
    gained_m: Vec3  # and the integral of that


class Pose(NamedTuple):
    position_m: Vec3
    velocity_mps: Vec3
    roll_rad: float
    pitch_rad: float
    yaw_rad: float  # not wrapped
    rates_rps: Vec3  # of roll, pitch and yaw

    def rotation(self) -> Array:
        return rotation_matrix(self.roll_rad, self.pitch_rad, self.yaw_rad)


def local_pose(steps: Sequence[Step], mean: Sequence[float], time_s: float) -> Pose:
    """The pose in the local frame, given the filter's mean at the last step."""
    last = steps[-1]
    index = bisect_right(steps, time_s, key=attrgetter("time_s"))
    step = steps[min(index, len(steps) - 1)]
    from_step_s, from_last_s = time_s - step.time_s, time_s - last.time_s
    held_s = min(from_step_s, MAX_AHEAD_S)
    position, velocity = [], []
    for axis in range(3):
        change_mps = step.acceleration_mps2[axis] * held_s
        base_mps = mean[k.VX + axis] - last.gained_mps[axis]
        gained_m = step.gained_m[axis] + step.gained_mps[axis] * from_step_s
        gained_m += change_mps * (from_step_s - held_s / 2)
        position.append(mean[axis] + base_mps * from_last_s + gained_m - last.gained_m[axis])
        velocity.append(base_mps + step.gained_mps[axis] + change_mps)
    if 0 < index < len(steps):
        before = steps[index - 1]
        share = from_step_s / (before.time_s - step.time_s)
        angles = [a + share * (b - a) for a, b in zip(step.angles_rad, before.angles_rad, strict=True)]
    else:
        angles = [a + rate * held_s for a, rate in zip(step.angles_rad, step.rates_rps, strict=True)]
    return Pose(
        (position[0], position[1], position[2]),
        (velocity[0], velocity[1], velocity[2]),
        angles[0] - mean[k.ROLL_BIAS],
        angles[1] - mean[k.PITCH_BIAS],
        angles[2] + mean[k.YAW_OFFSET] + mean[k.YAW_DRIFT] * from_last_s,
        step.rates_rps,
    )


def arena_pose(local: Pose, mean: Sequence[float]) -> Pose:
    turn_rad = mean[k.ORIGIN_YAW]
    x, y = rotate(local.position_m, turn_rad)
    return Pose(
        (x + mean[k.ORIGIN_X], y + mean[k.ORIGIN_Y], local.position_m[2]),
        (*rotate(local.velocity_mps, turn_rad), local.velocity_mps[2]),
        local.roll_rad,
        local.pitch_rad,
        local.yaw_rad + turn_rad,
        local.rates_rps,
    )


@dataclass(frozen=True, slots=True)
class History:
    """A snapshot for the vision threads. Uncertainties are the last estimate's, on the worse level axis."""

    steps: tuple[Step, ...]
    mean: tuple[float, ...]
    position_sigma_m: float
    speed_sigma_mps: float  # leaving out what an error in the arena's yaw adds
    yaw_sigma_rad: float
    surface_m: float  # the height of what the range sensor sees: 0 for the floor
    ground_m: float  # the same if that is a mat or a ramp, which flow sees too; otherwise 0
    grounded: bool

    @property
    def lead_s(self) -> float:
        """How much later than calibrated the cameras have been found to expose, by the telemetry's clock."""
        return self.mean[k.CAMERA_LEAD]

    def pose_at(self, time_s: float) -> Pose | None:
        """In the arena, at an exposure; None if that is too long ago, or telemetry has not got that far."""
        if self.steps and self.steps[0].time_s <= time_s <= self.steps[-1].time_s + MAX_AHEAD_S:
            return arena_pose(local_pose(self.steps, self.mean, time_s + self.lead_s), self.mean)
        return None
