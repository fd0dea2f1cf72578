"""Stands in for the operator: says `start` once the daemon is ready, and watches until the flight is over."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from service.orders import Order, Status
from tools.bench.trial import Trial, Verdict
from tools.bench.world import World

POLL_S = 0.1
_RETRY_S = 1.0
_START_WITHIN_S = 30.0
_OVERHEAD_S = 120.0  # for take-off, return and landing


@dataclass(frozen=True)
class Progress:
    time_s: float
    phase: str
    sightings: int


class Attendant:
    def __init__(self, trial: Trial, world: World, show: Callable[[Progress], None] | None) -> None:
        self._trial, self._world, self._show = trial, world, show
        self._status: Status | None = None
        self._ordered_s = -math.inf
        self._first_fix_s = math.inf
        self._armed = False

    def review(self, now_s: float, status: Status) -> Order | None:
        self._status = status
        self._armed |= self._world.autopilot.armed
        if self._armed and status.landmark_fixes:
            self._first_fix_s = min(self._first_fix_s, now_s)
        if self._show:
            self._show(Progress(now_s, status.phase, self._world.judge.sightings))
        if self._armed or status.phase != "wait" or status.not_ready or now_s - self._ordered_s < _RETRY_S:
            return None
        self._ordered_s = now_s
        return Order("start")

    def finished(self, now_s: float) -> bool:
        if not self._armed:
            return now_s > _START_WITHIN_S
        out_of_time = now_s > _START_WITHIN_S + self._trial.scenario.goal.max_steps + _OVERHEAD_S
        return out_of_time or not self._world.autopilot.armed or self._world.judge.contact is not None

    def verdict(self) -> Verdict:
        assert self._status is not None
        world = self._world
        return world.judge.verdict(
            self._trial.seed,
            self._status,
            self._first_fix_s,
            world.autopilot.armed,
            world.vehicle.touchdown_speed_mps,
        )
