"""Limits every motion so that the vehicle can stop short of boxes, foreign cells and the region's edge."""

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from service.control.fence import Fence
from service.control.motion import LOWEST_FLIGHT_M, Motion
from service.geometry import Vec2
from service.obstacles import Obstacles
from service.perception.estimate import Estimate
from service.scenario import Scenario
from service.toml_file import Table

_RETREAT_GAIN_PER_S = 2.0
_MAX_RETREAT_MPS = 0.3
_LEAST_SIGMA_M = 0.035  # a real autopilot's wandering tilt error moves us by more than the filter knows
_SAG_M = 0.1  # a box stays "below" when the vehicle dips this far into the clearance above it
_LANDING_DOUBT_M = 0.15
_PROJECTION_ROUNDS = 3


class GuardSettings(Table, frozen=True):
    margin_m: Annotated[float, Meta(ge=0.05, le=2)] = 0.05
    sigmas: Annotated[float, Meta(ge=2, le=6)] = 3.0
    max_speed_mps: Annotated[float, Meta(ge=0.2, le=2)] = 1.0
    braking_mps2: Annotated[float, Meta(ge=0.3, le=4)] = 1.7
    reaction_s: Annotated[float, Meta(ge=0.2, le=1)] = 0.3

    def doubt_m(self, estimate: Estimate) -> float:
        """How much further off than `margin_m` the vehicle is kept."""
        return self.sigmas * max(*estimate.position_sigma_m[:2], _LEAST_SIGMA_M)

    def stopping_m(self, speed_mps: float) -> float:
        return speed_mps * self.reaction_s + speed_mps**2 / (2 * self.braking_mps2)


class _Wall(NamedTuple):
    toward: Vec2  # unit vector
    room_m: float  # negative when the vehicle is already too near


class Guard:
    def __init__(self, settings: GuardSettings, scenario: Scenario, radius_m: float) -> None:
        self._settings = settings
        self._region = scenario.region
        self._obstacles = Obstacles.of(scenario)
        self._clearance_m = radius_m + settings.margin_m

    def restrict(self, wanted: Motion, estimate: Estimate, fence: Fence | None = None) -> Motion:
        if wanted.velocity_mps is None:  # level flight has no velocity to limit
            return replace(wanted, height_m=min(wanted.height_m, self._ceiling_m(estimate)))
        walls, floor_m = self._surroundings(estimate, landing=wanted.height_m < 0)
        walls += self._borders(fence, estimate) if fence else []
        if not wanted.floor_allowed:
            floor_m = max(floor_m, LOWEST_FLIGHT_M, self._region.min[2] + self._vertical_doubt_m(estimate))
        return replace(
            wanted,
            velocity_mps=self._limit(wanted.velocity_mps, walls),
            height_m=min(max(wanted.height_m, floor_m), self._ceiling_m(estimate)),
        )

    def _vertical_doubt_m(self, estimate: Estimate) -> float:
        return self._settings.margin_m + self._settings.sigmas * estimate.position_sigma_m[2]

    def _ceiling_m(self, estimate: Estimate) -> float:
        return max(self._region.max[2] - self._vertical_doubt_m(estimate), self._region.min[2])

    def _surroundings(self, estimate: Estimate, landing: bool) -> tuple[list[_Wall], float]:
        """What stands beside the vehicle, and the least height that clears what is below it."""
        x, y, z = estimate.position_m
        doubt_m = self._settings.doubt_m(estimate)
        edge_m, keep_m = self._settings.margin_m + doubt_m, self._clearance_m + doubt_m
        low, high = self._region.min, self._region.max
        walls = [
            _Wall((-1.0, 0.0), x - low[0] - edge_m),
            _Wall((1.0, 0.0), high[0] - x - edge_m),
            _Wall((0.0, -1.0), y - low[1] - edge_m),
            _Wall((0.0, 1.0), high[1] - y - edge_m),
        ]
        # A landing cannot wait for certainty. Once it is below a box's top, that box pushes it away.
        floor_m, beneath_m = (
            -math.inf,
            self._clearance_m + min(doubt_m, _LANDING_DOUBT_M if landing else math.inf),
        )
        coast_m = self._settings.stopping_m(math.hypot(*estimate.velocity_mps[:2]))
        reach_m = max(coast_m, self._settings.stopping_m(self._settings.max_speed_mps))
        nearby = self._obstacles.near((x, y), keep_m + reach_m)
        offsets = nearby.offsets_m((x, y))
        distances = np.hypot(offsets[:, 0], offsets[:, 1])
        for index in np.flatnonzero(distances < keep_m + reach_m).tolist():
            distance_m, top_m = float(distances[index]), float(nearby.top_m[index])
            over_m = top_m + self._clearance_m + self._settings.sigmas * estimate.position_sigma_m[2]
            below = z >= over_m - _SAG_M
            if (below and distance_m < beneath_m + coast_m) or (z > top_m and distance_m < self._clearance_m):
                floor_m = max(floor_m, over_m)
            if not below:
                walls.append(
                    _Wall(self._toward(nearby, index, offsets[index].tolist(), (x, y)), distance_m - keep_m)
                )
        return walls, floor_m

    def _borders(self, fence: Fence, estimate: Estimate) -> list[_Wall]:
        settings, (x, y, _) = self._settings, estimate.position_m
        keep_m = fence.clearance_m + settings.doubt_m(estimate)
        if refuge_m := fence.refuge_m((x, y)):  # out through the nearest side might be into another
            away_m = math.dist((x, y), refuge_m)
            return [_Wall(((x - refuge_m[0]) / away_m, (y - refuge_m[1]) / away_m), -keep_m)]
        nearby = fence.foreign.near((x, y), keep_m + settings.stopping_m(settings.max_speed_mps))
        return [
            _Wall(self._toward(nearby, index, offset_m, (x, y)), math.hypot(*offset_m) - keep_m)
            for index, offset_m in enumerate(nearby.offsets_m((x, y)).tolist())
        ]

    def _toward(self, boxes: Obstacles, index: int, offset_m: list[float], position_m: Vec2) -> Vec2:
        distance_m = math.hypot(*offset_m)
        if distance_m > 0:
            return offset_m[0] / distance_m, offset_m[1] / distance_m
        # Within the box's outline, the way out is through its nearest side.
        depths = (*(position_m - boxes.low_m[index]), *(boxes.high_m[index] - position_m))
        return ((1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0))[int(np.argmin(depths))]

    def _limit(self, velocity_mps: Vec2, walls: list[_Wall]) -> Vec2:
        vx, vy = velocity_mps
        for (nx, ny), room_m in walls:
            if room_m < 0:
                retreat_mps = min(_MAX_RETREAT_MPS, -room_m * _RETREAT_GAIN_PER_S)
                excess_mps = max(0.0, vx * nx + vy * ny + retreat_mps)
                vx, vy = vx - excess_mps * nx, vy - excess_mps * ny
        # Sliding along one wall can lead into another, so project a few times; scaling settles the rest.
        limits = [(toward, self._safe_speed_mps(room_m)) for toward, room_m in walls]
        for (nx, ny), allowed_mps in limits * _PROJECTION_ROUNDS:
            excess_mps = vx * nx + vy * ny - allowed_mps
            if excess_mps > 0:
                vx, vy = vx - excess_mps * nx, vy - excess_mps * ny
        scale = self._settings.max_speed_mps / max(self._settings.max_speed_mps, math.hypot(vx, vy))
        for (nx, ny), allowed_mps in limits:
            closing_mps = vx * nx + vy * ny
            if closing_mps > allowed_mps + 1e-9:
                scale = min(scale, allowed_mps / closing_mps)
        return vx * scale, vy * scale

    def _safe_speed_mps(self, room_m: float) -> float:
        """The inverse of `stopping_m`."""
        braking_mps2 = self._settings.braking_mps2
        lag_mps = braking_mps2 * self._settings.reaction_s
        return math.sqrt(lag_mps**2 + 2 * braking_mps2 * max(room_m, 0.0)) - lag_mps
