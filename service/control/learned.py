"""The control loop's side of height learning: what the learner hands over, and the limits it flies inside."""

import math
from dataclasses import dataclass

from service.control.motion import LOWEST_FLIGHT_M, Motion
from service.control.pid import Pid
from service.geometry import Vec2, clamp
from service.perception.estimate import Estimate

STALE_S = 2.5
AUTHORITY_M = 0.04  # less than the guard's least margin
NEAR_FLOOR_M = LOWEST_FLIGHT_M + 0.15
_FADE_S = 0.3  # from PID to the whole of the learner's authority, and back
_RANGE_LASTS_S = 0.3
_MAX_CLIMB_SIGMA_MPS = 0.1


@dataclass(frozen=True, slots=True)
class Policy:
    """Commands on an even grid: rows from -`error_m` to `error_m`, columns likewise of the climb rate."""

    error_m: float  # height less the height wanted
    climb_mps: float
    commands: tuple[tuple[float, ...], ...]

    def covers(self, error_m: float, climb_mps: float) -> bool:
        return abs(error_m) <= self.error_m and abs(climb_mps) <= self.climb_mps

    def command(self, error_m: float, climb_mps: float) -> float:
        row, down = _cell(error_m / self.error_m, len(self.commands))
        column, along = _cell(climb_mps / self.climb_mps, len(self.commands[0]))
        upper, lower = (
            each[column] + along * (each[column + 1] - each[column]) for each in self.commands[row : row + 2]
        )
        return upper + down * (lower - upper)


def _cell(share: float, count: int) -> tuple[int, float]:
    place = (clamp(share, -1.0, 1.0) + 1) / 2 * (count - 1)
    index = min(int(place), count - 2)
    return index, place - index


@dataclass(frozen=True, slots=True)
class HeightLesson:
    """What the learner knows. It is logged, so add fields with defaults."""

    time_s: float  # of the newest flight data in it
    doubt: str | None = None  # why its vertical model is not to be used
    policy: Policy | None = None
    climb_m: float | None = None  # what a step up or down achieves
    carries: Vec2 | None = None  # of travel and of velocity, as `StepResponse` defines them
    hover_thrust: float | None = None  # when the autopilot takes real thrust
    samples: int = 0
    glitches: int = 0

    def is_fresh(self, now_s: float) -> bool:
        return now_s - self.time_s <= STALE_S


def in_free_flight(motion: Motion, estimate: Estimate) -> bool:
    """Clear of the floor, not taking off or landing, and sure of the height."""
    return (
        not motion.floor_allowed
        and motion.velocity_mps is not None
        and min(estimate.position_m[2], motion.height_m) >= NEAR_FLOOR_M
        and estimate.time_s - estimate.range_time_s <= _RANGE_LASTS_S
        and estimate.velocity_sigma_mps[2] <= _MAX_CLIMB_SIGMA_MPS
    )


class LearnedClimb:
    """Flies the policy, but never further from PID's command than `AUTHORITY_M` of height would move that.

    So the worst of policies cannot take the vehicle through a limit that the guard has set.
    """

    def __init__(self, kp_per_s: float) -> None:
        self._authority_mps = kp_per_s * AUTHORITY_M
        self._share = self._departure_mps = 0.0
        self.flying = False

    def update(
        self, lesson: HeightLesson | None, motion: Motion, estimate: Estimate, pid: Pid, dt_s: float
    ) -> float:
        """`motion` is the guard's, and `pid` has just been updated. The caller limits the climb rate."""
        pid_mps = pid.p + pid.i + pid.d  # unlimited, or a low limit would leave PID unable to overrule it
        free = in_free_flight(motion, estimate)
        wanted_mps = _advice(lesson, motion, estimate) + pid.i if free else math.nan
        self.flying = math.isfinite(wanted_mps)
        if self.flying:
            self._departure_mps = clamp(wanted_mps - pid_mps, -self._authority_mps, self._authority_mps)
        self._share = clamp(self._share + (dt_s if self.flying else -dt_s) / _FADE_S, 0.0, float(free))
        return pid_mps + self._share * self._departure_mps


def _advice(lesson: HeightLesson | None, motion: Motion, estimate: Estimate) -> float:
    """NaN if there is none."""
    if not (lesson and lesson.policy and not lesson.doubt and lesson.is_fresh(estimate.time_s)):
        return math.nan
    state = estimate.position_m[2] - motion.height_m, estimate.velocity_mps[2]
    return lesson.policy.command(*state) if lesson.policy.covers(*state) else math.nan
