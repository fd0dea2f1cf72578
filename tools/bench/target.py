"""The target: a toy car that steers, imperfectly, along the path that the scenario's motion lays out."""

import math
from collections.abc import Sequence

import numpy as np

from service.errors import BadInputError
from service.geometry import Vec2, clamp, rotate, segment_hits_box, wrap_rad
from service.scenario import Scenario, Target
from tools.bench.hall import WALL_GAP_M, Hall, gap_m
from tools.bench.truth import TargetTruth

WANDER_RMS_M = 0.1
_WANDER_LENGTH_M = 0.6  # of travel, over which the wander changes
_DECISION_PERIOD_S = 1.0
_FLEE_CHANCE = 0.5
_ESCAPE_MARGIN_M = 0.15
_ESCAPE_TRIES = 8
# A car that drives at up to 0.7 m/s; a faster one is nimbler in proportion.
_USUAL_TOP_SPEED_MPS = 0.7
_TURN_RATE_RPS = 6.0
_ACCELERATION_MPS2 = 4.0
_CATCH_UP_PER_S = 3.0
_CATCH_UP_SPEED_RATIO = 1.3


class _Loop:
    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._route = target.route
        self._next = int(rng.integers(len(self._route)))
        self.position_m: Vec2 = self._route[self._next]
        self.heading_rad = 0.0
        self.advance(0.0)

    def decide(self, distance_m: float, vehicle_position_m: Sequence[float]) -> bool:
        return True

    def advance(self, distance_m: float) -> None:
        while distance_m >= (leg_m := math.dist(self.position_m, self._route[self._next])):
            distance_m -= leg_m
            self.position_m = self._route[self._next]
            self._next = (self._next + 1) % len(self._route)
        self.heading_rad = _bearing_rad(self.position_m, self._route[self._next])
        self.position_m = _moved(self.position_m, self.heading_rad, distance_m)


class _Escape:
    def __init__(self, scenario: Scenario, target: Target, rng: np.random.Generator) -> None:
        self._rng, self._region = rng, scenario.region
        self._grown = [obstacle.corners(_ESCAPE_MARGIN_M) for obstacle in scenario.obstacles]
        self.position_m: Vec2 = target.starts[rng.integers(len(target.starts))]
        self.heading_rad = rng.uniform(-math.pi, math.pi)

    def decide(self, distance_m: float, vehicle_position_m: Sequence[float]) -> bool:
        """Chooses the next second's heading; False if it found no way to go."""
        if self._rng.random() < _FLEE_CHANCE:
            self.heading_rad = _bearing_rad(vehicle_position_m, self.position_m)
        for _ in range(_ESCAPE_TRIES):
            end_m = _moved(self.position_m, self.heading_rad, distance_m)
            if self._region.holds(end_m, -_ESCAPE_MARGIN_M) and not any(
                segment_hits_box(self.position_m, end_m, *box) for box in self._grown
            ):
                return True
            self.heading_rad = self._rng.uniform(-math.pi, math.pi)
        return False

    def advance(self, distance_m: float) -> None:
        self.position_m = _moved(self.position_m, self.heading_rad, distance_m)


class ToyCar:
    """`nominal_m` moves exactly as the scenario says; the car chases a point that wanders beside it."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator, index: int = 0) -> None:
        target = scenario.targets[index]
        if target.motion is None:
            raise BadInputError('target.motion is missing; the bench needs "loop" or "escape" to drive it')
        self._rng, self._hall = rng, Hall(scenario)
        self._path = _Loop(target, rng) if target.motion == "loop" else _Escape(scenario, target, rng)
        self._speeds_mps = (
            target.speed_mps - target.speed_spread_mps,
            target.speed_mps + target.speed_spread_mps,
        )
        self._agility = max(1.0, self._speeds_mps[1] / _USUAL_TOP_SPEED_MPS)
        self._radius_m = min(math.hypot(*self._hall.car_size_m[:2]) / 2, WALL_GAP_M)
        self._nominal_speed_mps = self._speed_mps = self._until_decision_s = 0.0
        self._wander_m = rng.normal(0, WANDER_RMS_M)
        self._wander_slope = rng.normal(0, WANDER_RMS_M / _WANDER_LENGTH_M)
        self.truth = TargetTruth(self._path.position_m, (0.0, 0.0), self._path.heading_rad)

    @property
    def nominal_m(self) -> Vec2:
        return self._path.position_m

    def step(self, dt_s: float, vehicle_position_m: Sequence[float]) -> None:
        if self._until_decision_s < dt_s / 2:
            self._until_decision_s += _DECISION_PERIOD_S
            speed_mps = self._rng.uniform(*self._speeds_mps)
            free = self._path.decide(speed_mps * _DECISION_PERIOD_S, vehicle_position_m)
            self._nominal_speed_mps = speed_mps if free else 0.0
        self._until_decision_s -= dt_s
        wanted_mps = self._wanted_velocity_mps()
        self._path.advance(self._nominal_speed_mps * dt_s)
        self._wander(self._nominal_speed_mps * dt_s)
        self._drive(wanted_mps, dt_s)

    def _wander(self, distance_m: float) -> None:
        """A damped spring shaken by noise, over distance: smooth, and still while the car stands."""
        span = distance_m / _WANDER_LENGTH_M
        shake = self._rng.normal(0, 2 * WANDER_RMS_M * math.sqrt(span))
        self._wander_slope += (
            shake - self._wander_m * span
        ) / _WANDER_LENGTH_M - 2 * self._wander_slope * span
        self._wander_m += self._wander_slope * distance_m

    def _wanted_velocity_mps(self) -> Vec2:
        speed_mps, heading_rad = self._nominal_speed_mps, self._path.heading_rad
        if not speed_mps:
            return 0.0, 0.0
        side = math.copysign(1.0, self._wander_m)
        outwards = (*rotate((0.0, side), heading_rad), 0.0)
        room_m = self._hall.distance_m((*self.nominal_m, 0.0), outwards) - self._radius_m
        aside_m = side * clamp(room_m, 0.0, abs(self._wander_m))
        slope = self._wander_slope if aside_m == self._wander_m else 0.0
        (x_m, y_m), gain = self.truth.position_m, _CATCH_UP_PER_S * self._agility
        behind_m, right_m = rotate((self.nominal_m[0] - x_m, self.nominal_m[1] - y_m), -heading_rad)
        return rotate(
            (speed_mps + gain * behind_m, speed_mps * slope + gain * (right_m + aside_m)), heading_rad
        )

    def _drive(self, wanted_mps: Vec2, dt_s: float) -> None:
        before_m, heading_rad = self.truth.position_m, self.truth.heading_rad
        ahead_mps, left_mps = rotate(wanted_mps, -heading_rad)
        if any(wanted_mps):
            turn_rad = _TURN_RATE_RPS * self._agility * dt_s
            heading_rad = wrap_rad(heading_rad + clamp(math.atan2(left_mps, ahead_mps), -turn_rad, turn_rad))
        change_mps = _ACCELERATION_MPS2 * self._agility**2 * dt_s
        throttle_mps = clamp(ahead_mps, 0.0, _CATCH_UP_SPEED_RATIO * self._speeds_mps[1])
        self._speed_mps += clamp(throttle_mps - self._speed_mps, -change_mps, change_mps)
        distance_m = self._speed_mps * dt_s
        x_m, y_m = self._kept_clear(_moved(before_m, heading_rad, distance_m), distance_m)
        self.truth = TargetTruth(
            (x_m, y_m), ((x_m - before_m[0]) / dt_s, (y_m - before_m[1]) / dt_s), heading_rad
        )

    def _kept_clear(self, point_m: Vec2, most_m: float) -> Vec2:
        """The point pushed off walls and boxes, by at most `most_m` each, so that the car slides along."""
        hall, clearance_m = self._hall, self._radius_m
        boxes = [hall.boxes[index] for index in hall.boxes_near(point_m, point_m, clearance_m)]
        boxes = [box for box in boxes if gap_m(point_m, box) < clearance_m]
        if len(boxes) > 1:  # it squeezes through wherever its path does
            clearance_m = min(clearance_m, *(gap_m(self.nominal_m, box) for box in boxes))
        for low, high in boxes:
            nearest_m = clamp(point_m[0], low[0], high[0]), clamp(point_m[1], low[1], high[1])
            if nearest_m == point_m:
                return self.truth.position_m
            push_m = clamp(clearance_m - math.dist(nearest_m, point_m), 0.0, most_m)
            point_m = _moved(point_m, _bearing_rad(nearest_m, point_m), push_m)
        x_m, y_m = (
            clamp(point_m[axis], hall.low_m[axis] + self._radius_m, hall.high_m[axis] - self._radius_m)
            for axis in (0, 1)
        )
        return x_m, y_m


def _bearing_rad(start: Sequence[float], end: Sequence[float]) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


def _moved(point_m: Vec2, heading_rad: float, distance_m: float) -> Vec2:
    return point_m[0] + distance_m * math.cos(heading_rad), point_m[1] + distance_m * math.sin(heading_rad)
