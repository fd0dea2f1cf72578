"""The flight back to the landing spot beside the start."""

import math

from service.control.fence import Fence
from service.control.guard import GuardSettings
from service.control.motion import Motion, approach
from service.geometry import Array
from service.perception.estimate import Estimate
from service.planning.routes import Routes
from service.scenario import Scenario

_LOOK_AHEAD_M = 0.5
_ARRIVED_M = 0.2
_STUCK_S = 8.0  # without getting any nearer


class Homing:
    def __init__(
        self, scenario: Scenario, routes: Routes, speed_mps: float, guard: GuardSettings, estimate: Estimate
    ) -> None:
        self._guard = guard
        self._start, self._speed_mps = scenario.start, speed_mps
        self._way = routes.way_home(estimate.position_m)
        self._next = 0
        self._stalled_s = 0.0

    @property
    def way_m(self) -> Array:
        """The x and y of what is left."""
        return self._way[self._next :, :2]

    def is_open(self, fence: Fence | None) -> bool:
        return fence is None or bool((fence.room_m(self.way_m) >= 0).all())

    def motion(self, estimate: Estimate, dt_s: float) -> Motion:
        self._stalled_s += dt_s
        while self._next < len(self._way) - 1 and self._distance_m(estimate) < _LOOK_AHEAD_M:
            self._next += 1
            self._stalled_s = 0.0
        x, y, least_height_m = self._way[self._next].tolist()
        height_m = max(least_height_m, self._start.position[2])
        velocity_mps = approach(estimate, (x, y), self._speed_mps)
        return Motion(velocity_mps, height_m, math.radians(self._start.yaw_deg), vertical_limit_mps=0.3)

    def arrived(self, estimate: Estimate) -> bool:
        return self._next == len(self._way) - 1 and self._distance_m(estimate) < _ARRIVED_M

    def overdue(self) -> bool:
        return self._stalled_s > _STUCK_S

    def _distance_m(self, estimate: Estimate) -> float:
        """Less the margin that the guard adds for doubt, which could put a waypoint out of reach."""
        doubt_m = self._guard.doubt_m(estimate)
        return math.dist(self._way[self._next, :2], estimate.position_m[:2]) - doubt_m
