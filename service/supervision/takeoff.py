"""From the floor to the starting hover, with a landmark fix on the way up."""

import math

import numpy as np

from service.control.motion import BLIND_BELOW_M, Motion, approach
from service.geometry import clamp, wrap_rad
from service.perception.estimate import Estimate
from service.scenario import Scenario, box_set

_LIFT_MPS = 0.5
_SKY_M = 1000.0  # a height that keeps the altitude loop at its climb limit
_LIFT_TIMEOUT_S = 8.0  # ArduCopter spools up for 3 to 4 s before it moves
_ARRIVED_M = 0.1
_FIXES_WANTED = 3
_FLOW_FRESH_S = 0.5
_FIX_WAIT_S = 3.0  # from leaving the blind zone
_CLIMB_TIMEOUT_S = 6.0  # plus the time that the climb should take
_IN_VIEW_RAD = math.radians(20)
_MOST_ELEVATION_RAD = math.radians(40)
_MOST_OBLIQUE_RAD = math.radians(65)


class Takeoff:
    def __init__(self, scenario: Scenario, look_rad: float | None, estimate: Estimate) -> None:
        self._start, self._height_m = scenario.start, scenario.takeoff_height_m
        self._look_rad = look_rad
        self._ground_fixes = estimate.fixes
        self._lifting_s = 0.0
        self._clear_s = 0.0  # time flown since it rose out of the blind zone

    def motion(self, estimate: Estimate, dt_s: float) -> Motion:
        x, y, _ = self._start.position
        if not self._clear_s and estimate.position_m[2] < BLIND_BELOW_M:
            self._lifting_s += dt_s
            return Motion(None, _SKY_M, estimate.yaw_rad, _LIFT_MPS, floor_allowed=True)
        self._clear_s += dt_s
        yaw_rad = math.radians(self._start.yaw_deg) if self._look_rad is None else self._look_rad
        return Motion(approach(estimate, (x, y), 0.3), self._height_m, yaw_rad, _LIFT_MPS, floor_allowed=True)

    @property
    def risen(self) -> bool:
        return self._clear_s > 0

    def finished(self, estimate: Estimate) -> bool:
        waited = self._clear_s > _FIX_WAIT_S
        fixed = self._look_rad is None or estimate.fixes - self._ground_fixes >= _FIXES_WANTED
        # When height is uncertain, the guard may keep the vehicle a little lower still.
        high = estimate.position_m[2] > self._height_m - (3 if waited else 1) * _ARRIVED_M
        flowing = estimate.time_s - estimate.flow_time_s < _FLOW_FRESH_S  # the floor has texture
        return self.risen and high and flowing and (fixed or waited)

    def overdue(self) -> bool:
        climb_s = _CLIMB_TIMEOUT_S + self._height_m / _LIFT_MPS
        return self._lifting_s > _LIFT_TIMEOUT_S or self._clear_s > climb_s


def heading_for_fix(scenario: Scenario, range_m: float) -> float | None:
    """The least turn that puts the best landmark well into view from the start; None if none can be seen."""
    start, yaw_rad = scenario.start.position, math.radians(scenario.start.yaw_deg)
    boxes, options = box_set(scenario.obstacles), []
    for tag in scenario.tags:
        normal, offset_m = tag.arena_from_tag()[:, 0], np.subtract(tag.position, start)
        (x, y, z), distance_m = offset_m.tolist(), math.dist(tag.position, start)
        face = (tag.position + 0.05 * normal).tolist()
        if not (
            distance_m <= range_m
            and -offset_m @ normal >= distance_m * math.cos(_MOST_OBLIQUE_RAD)
            and boxes.first_hit(start, face) is None
        ):
            continue
        bearing_rad, elevation_rad = math.atan2(y, x), math.atan2(z, math.hypot(x, y))
        if elevation_rad < _IN_VIEW_RAD - math.pi / 2:  # the downward camera sees it at any heading
            options.append((distance_m, yaw_rad))
        elif abs(elevation_rad) <= _MOST_ELEVATION_RAD:
            off_rad = wrap_rad(bearing_rad - yaw_rad)
            turn_rad = off_rad - clamp(off_rad, -_IN_VIEW_RAD, _IN_VIEW_RAD)
            options.append((distance_m + abs(turn_rad), yaw_rad + turn_rad))  # a radian costs a metre
    return min(options)[1] if options else None
