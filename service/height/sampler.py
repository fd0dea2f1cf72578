"""Cuts the control loop's ticks into what the learner trains on, leaving out what is not to be trusted."""

import math
from collections import deque
from dataclasses import dataclass
from statistics import fmean

from service.control.learned import in_free_flight
from service.geometry import Vec2
from service.height.samples import AUTOPILOT_DELAY_S, STEP_S, THRUST_DELAY_S, Sample, Stride, Transition
from service.recording.records import Tick

_MAX_GAP_S = 0.05
_MAX_JUMP_M, _MAX_JUMP_MPS = 0.04, 0.15  # in one tick; more is the estimate moving, and not the vehicle
_LEAST_STEP_M, _STEPPING_S = 0.1, 1.3
_STRIDE_S = 0.95  # of a one-second action, whose decision may have come late
_LEAST_STRIDE_MPS = 0.25
_UNTOUCHED_MPS = 0.03  # by the guard


@dataclass(frozen=True, slots=True)
class _Moment:
    time_s: float
    height_m: float
    goal_m: float
    climb_mps: float
    command_mps: float
    lift: float | None


class Sampler:
    def __init__(self) -> None:
        self._moments: deque[_Moment] = deque()  # unbroken
        self._began: _Moment | None = None
        self._stepped_s = -math.inf
        self._wanted_mps: Vec2 | None = None
        self._stride: list[tuple[float, float]] = []  # times, and the share of the gap that was left
        self._gap_mps: Vec2 = 0.0, 0.0

    def take(self, tick: Tick) -> list[Sample]:
        estimate, control = tick.estimate, tick.control
        if not (estimate and control and in_free_flight(control.allowed, estimate)):
            self._break()
            return []
        thrust, upright = control.setpoint.thrust, math.cos(estimate.roll_rad) * math.cos(estimate.pitch_rad)
        now = _Moment(
            tick.time_s,
            estimate.position_m[2],
            control.allowed.height_m,
            estimate.velocity_mps[2],
            control.setpoint.climb_rate_mps,
            None if thrust is None else thrust * upright,
        )
        if self._moments and not _follows(self._moments[-1], now):
            self._break()
        if self._moments and abs(now.goal_m - self._moments[-1].goal_m) >= _LEAST_STEP_M:
            self._stepped_s = now.time_s
        self._moments.append(now)
        assert control.wanted.velocity_mps and control.allowed.velocity_mps
        stride = self._follow_stride(
            tick.time_s, control.wanted.velocity_mps, control.allowed.velocity_mps, estimate.velocity_mps[:2]
        )
        return [each for each in (self._transition(now), stride) if each]

    def _break(self) -> None:
        self._moments.clear()
        self._stride.clear()
        self._began = self._wanted_mps = None

    def _transition(self, now: _Moment) -> Transition | None:
        moments, began = self._moments, self._began
        if began is None:
            self._began = now if now.time_s - moments[0].time_s >= AUTOPILOT_DELAY_S else None
            return None
        if now.time_s - began.time_s < STEP_S - 0.005:
            return None

        def window(delay_s: float) -> list[_Moment]:
            return [each for each in moments if began.time_s <= each.time_s + delay_s + 0.005 < now.time_s]

        command_mps = fmean(each.command_mps for each in window(AUTOPILOT_DELAY_S if now.lift is None else 0))
        lift = None if now.lift is None else fmean(each.lift or 0.0 for each in window(THRUST_DELAY_S))
        self._began = now
        while moments[0].time_s < now.time_s - STEP_S:
            moments.popleft()
        change_mps, stepping = now.climb_mps - began.climb_mps, now.time_s - self._stepped_s <= _STEPPING_S
        return Transition(now.time_s, began.climb_mps, change_mps, command_mps, lift, stepping)

    def _follow_stride(self, time_s: float, wanted: Vec2, allowed: Vec2, flown: Vec2) -> Stride | None:
        was, self._wanted_mps = self._wanted_mps, wanted
        gap = wanted[0] - flown[0], wanted[1] - flown[1]
        if was != wanted:
            stepped = was is not None and min(math.dist(was, wanted), math.hypot(*gap)) > _LEAST_STRIDE_MPS
            self._stride, self._gap_mps = [(time_s, 1.0)] if stepped else [], gap
        elif self._stride:
            x, y = self._gap_mps
            self._stride.append((time_s, (gap[0] * x + gap[1] * y) / (x * x + y * y)))
        if math.dist(wanted, allowed) > _UNTOUCHED_MPS:
            self._stride = []
        if not self._stride or time_s - self._stride[0][0] < _STRIDE_S:
            return None
        left, self._stride = [share for _, share in self._stride], []
        return Stride(fmean(left) * _STRIDE_S + left[-1] * (1 - _STRIDE_S), left[-1])


def _follows(was: _Moment, now: _Moment) -> bool:
    return (
        0 < now.time_s - was.time_s <= _MAX_GAP_S
        and abs(now.height_m - was.height_m) <= _MAX_JUMP_M
        and abs(now.climb_mps - was.climb_mps) <= _MAX_JUMP_MPS
    )
