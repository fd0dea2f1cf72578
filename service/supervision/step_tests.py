"""The response mission: the planner's own steps, to and fro about one spot, under the guard."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

from service.control.motion import Motion, approach
from service.geometry import Vec2, rotate
from service.perception.estimate import Estimate
from service.supervision.briefing import Briefing
from service.supervision.hunt import STEP_S

YAW_STEP_RAD = math.radians(25)
_STEPS = (1, 0, -1, -1, 0, 1, -1, 1, 0)  # starts, stops and reversals, within one step of the spot
_ROUNDS = 2
_SLOW_STEP_S = 1.5  # of height and heading
_REACH = 1.1  # steps of travel from the spot that must be clear at full speed
_STRAY_M = 0.6  # beyond that, the tests end
_TRANSIT_MPS = 0.3
_SEARCH_STEP_M, _SEARCH_STEPS, _BEARINGS = 0.25, 12, 8
_SETTLE_WITHIN_S = 5.0  # plus the time to get there
_CALM_FOR_S, _CALM_M, _CALM_RPS = 0.4, 0.15, 0.5


class StepTests:
    """`ending` says why it is over. Time stands still for it during a hold."""

    def __init__(self, briefing: Briefing, estimate: Estimate) -> None:
        scenario = briefing.setup.scenario
        self._guard, self._action = briefing.guard, briefing.setup.config.planner.response
        self._spot_m: Vec2 = scenario.start.position[:2]
        self._rest = Motion((0.0, 0.0), scenario.takeoff_height_m, math.radians(scenario.start.yaw_deg))
        self._estimate, self._flown_s = estimate, 0.0
        self._script = self._tests()
        self.ending: str | None = None

    def motion(self, estimate: Estimate, dt_s: float) -> Motion:
        self._estimate = estimate
        self._flown_s += dt_s
        return next(self._script, self._rest)

    def _tests(self) -> Iterator[Motion]:
        yield from self._find_room()
        for axis in ((1.0, 0.0), (0.0, 1.0)) * _ROUNDS:
            if not (yield from self._settle()):
                return
            for sign in _STEPS:
                if not self._distance_m() <= _REACH * self._action.speed_mps * STEP_S + _STRAY_M:
                    self.ending = "the step tests strayed"
                    return
                yield from self._hold(replace(self._rest, velocity_mps=self._velocity(axis, sign)), STEP_S)
        if not (yield from self._settle()):
            return
        up = replace(self._rest, height_m=self._rest.height_m + self._action.climb_m)
        down = replace(self._rest, height_m=self._rest.height_m - self._action.climb_m)
        left, right = (replace(self._rest, yaw_rad=self._rest.yaw_rad + s * YAW_STEP_RAD) for s in (1, -1))
        other = up if self._allowed(up, self._spot_m) else down
        for motion in (other, other, other, left, right, left):
            yield from self._hold(motion, _SLOW_STEP_S)
            yield from self._hold(self._rest, _SLOW_STEP_S)
        self.ending = "the step tests are over"

    def _find_room(self) -> Iterator[Motion]:
        """The nearest spot with room, in a straight line from the start. It tries one in each tick."""
        x, y = self._spot_m
        open_ways = [rotate((1, 0), self._rest.yaw_rad + n * math.tau / _BEARINGS) for n in range(_BEARINGS)]
        for distance_m in (n * _SEARCH_STEP_M for n in range(_SEARCH_STEPS + 1)):
            for dx, dy in list(open_ways):
                spot_m = x + dx * distance_m, y + dy * distance_m
                if not self._allowed(replace(self._rest, velocity_mps=(dx * 0.1, dy * 0.1)), spot_m):
                    open_ways.remove((dx, dy))
                elif self._has_room(spot_m):
                    self._spot_m = spot_m
                    return
                yield self._towards_spot()

    def _has_room(self, spot_m: Vec2) -> bool:
        ways = (self._velocity(axis, sign) for axis in ((1.0, 0.0), (0.0, 1.0)) for sign in (1, -1))
        ahead_s = _REACH * STEP_S
        return all(
            self._allowed(
                replace(self._rest, velocity_mps=(vx, vy)),
                (spot_m[0] + vx * ahead_s, spot_m[1] + vy * ahead_s),
            )
            for vx, vy in ways
        )

    def _allowed(self, motion: Motion, at_m: Vec2) -> bool:
        there = replace(self._estimate, position_m=(*at_m, self._rest.height_m))
        allowed = self._guard.restrict(motion, there)
        assert motion.velocity_mps and allowed.velocity_mps
        return (
            math.dist((*motion.velocity_mps, motion.height_m), (*allowed.velocity_mps, allowed.height_m))
            < 0.03
        )

    def _settle(self) -> Generator[Motion, None, bool]:
        """A vehicle that wobbles or cannot reach the spot is given no steps."""
        until_s = self._flown_s + _SETTLE_WITHIN_S + self._distance_m() / _TRANSIT_MPS
        calm_from_s = self._flown_s
        while self._flown_s - calm_from_s < _CALM_FOR_S:
            if self._flown_s > until_s:
                self.ending = "it would not settle for the step tests"
                return False
            if not (self._distance_m() < _CALM_M and math.hypot(*self._estimate.body_rates_rps) < _CALM_RPS):
                calm_from_s = self._flown_s
            yield self._towards_spot()
        return True

    def _hold(self, motion: Motion, seconds: float) -> Iterator[Motion]:
        until_s = self._flown_s + seconds - 1e-6
        while self._flown_s < until_s:
            yield motion

    def _velocity(self, axis: Vec2, sign: int) -> Vec2:
        speed_mps = sign * self._action.speed_mps
        return rotate((axis[0] * speed_mps, axis[1] * speed_mps), self._rest.yaw_rad)

    def _towards_spot(self) -> Motion:
        return replace(self._rest, velocity_mps=approach(self._estimate, self._spot_m, _TRANSIT_MPS))

    def _distance_m(self) -> float:
        return math.dist(self._estimate.position_m[:2], self._spot_m)
