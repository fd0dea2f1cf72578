"""Stands in for the operator: starts the flight, causes the trial's faults, and watches to the end."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from service.orders import Order, Status
from tools.bench.mishaps import MISHAPS, Stage
from tools.bench.spotting import Spotting
from tools.bench.trial import Trial, Verdict

POLL_S = 0.1
_RETRY_S = 1.0
_START_WITHIN_S = 30.0
_OVERHEAD_S = 120.0  # for take-off, return and landing
_WATCH_ON_S = 6.0  # after a fault has ended a flight, to see that nothing arms again


@dataclass(frozen=True)
class Progress:
    time_s: float
    phase: str
    sightings: int
    live_page: str | None


class Attendant:
    def __init__(self, trial: Trial, stage: Stage, show: Callable[[Progress], None] | None) -> None:
        self._trial, self._stage, self._world, self._show = trial, stage, stage.world, show
        self._status: Status | None = None
        self._strikes = list(trial.strikes)
        self._entered_s: dict[str | None, float] = {None: 0.0}  # when each phase was first seen
        self._ordered_s = self._armed_s = -math.inf
        self._first_fix_s = math.inf
        self._spotting = Spotting()

    def review(self, status: Status | None) -> Order | None:
        """`status` is None while the daemon does not answer."""
        now_s, world = self._stage.now_s, self._world
        if world.autopilot.armed:
            self._armed_s = now_s
        if self._show:
            phase = ": ".join(filter(None, (status.phase, status.reason))) if status else "no daemon"
            self._show(Progress(now_s, phase, world.judge.sightings, status.live_page if status else None))
        self._strike(now_s)
        if status is None:
            return None
        if status.phase != "wait" or self._status is None or status.steps >= self._status.steps:
            self._status = status  # a restarted daemon has forgotten the flight
        if status.targets and world.autopilot.armed:
            world.judge.hear_beliefs(status)
        self._spotting.hear(status, [car.truth.position_m for car in world.cars], now_s)
        self._entered_s.setdefault(status.phase, now_s)
        world.target_hidden = "follow" in self._entered_s and any(
            each.phase == "reacquire" for each in self._strikes
        )
        if self._armed_s > 0 and status.landmark_fixes:
            self._first_fix_s = min(self._first_fix_s, now_s)
        untroubled = self._armed_s < 0 and world.referee.trouble is None
        if (
            untroubled
            and status.phase == "wait"
            and not status.not_ready
            and now_s - self._ordered_s > _RETRY_S
        ):
            self._ordered_s = now_s
            return Order("start")
        waits_for_hold = any(strike.phase == "hold" for strike in self._strikes)
        return Order("hold") if waits_for_hold and status.steps >= 4 else self._end_hold(status, now_s)

    def _end_hold(self, status: Status, now_s: float) -> Order | None:
        """An operator's hold has no end of its own."""
        held = any(strike.phase == "hold" for strike in self._trial.strikes) and status.phase == "hold"
        return Order("land") if held and now_s - self._entered_s["hold"] > 15 else None

    def _strike(self, now_s: float) -> None:
        for strike in list(self._strikes):
            if now_s >= self._entered_s.get(strike.phase, math.inf) + strike.after_s - 1e-6:
                self._strikes.remove(strike)
                self._world.referee.trouble = self._world.referee.trouble or self._world.vehicle.truth
                MISHAPS[strike.name].cause(self._stage)

    @property
    def finished(self) -> bool:
        now_s, world = self._stage.now_s, self._world
        if world.judge.contact or now_s > _START_WITHIN_S + self._trial.scenario.goal.max_steps + _OVERHEAD_S:
            return True
        if world.autopilot.armed:
            return False
        if trouble := world.referee.trouble:
            return now_s > max(self._armed_s, trouble.time_s) + _WATCH_ON_S
        return self._armed_s > 0 or now_s > _START_WITHIN_S

    def verdict(self) -> Verdict:
        assert self._status is not None
        world = self._world
        verdict = world.judge.verdict(
            self._trial.seed,
            self._status,
            self._first_fix_s,
            world.autopilot.armed,
            world.vehicle.touchdown_speed_mps,
            world.referee,
        )
        return replace(verdict, first_sighting_s=self._spotting.first_s, sighted_steps=self._spotting.steps)
