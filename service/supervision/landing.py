"""From a hover to the floor, off the boxes and out of the targets' way."""

import math
from collections.abc import Iterable, Sequence

from service.control.fence import Fence
from service.control.motion import BLIND_BELOW_M, Motion, approach
from service.geometry import Vec2
from service.perception.estimate import Estimate, Sighting
from service.supervision.briefing import Briefing

_FAST_MPS = 0.5
_TOUCHDOWN_MPS = 0.4
_SLOW_BELOW_M = 0.8
_UNDERGROUND_M = -10.0  # a height that keeps the altitude loop at its descent limit, wherever the floor is
_OVER_SPOT_M = 0.2
_SIDESTEP_MPS = 0.5
_MAX_SIDESTEP_S = 8.0  # then it comes down wherever it is
_TOUCHDOWN_TIMEOUT_S = 6.0
_TARGET_MEMORY_S = 11.0  # longer than a fault's hold, during which a blind camera cannot see it leave
_TARGET_TRACK_S = 2.0
_TARGET_FORECAST_S = 3.0
_REPLAN_S = 0.5
_MOST_DOUBT_M = 0.45  # allowed for; beyond it, going further would only add drift


def longest_landing_s(height_m: float) -> float:
    return _MAX_SIDESTEP_S + height_m / _TOUCHDOWN_MPS + _TOUCHDOWN_TIMEOUT_S


class Landing:
    def __init__(self, briefing: Briefing, estimate: Estimate, fence: Fence | None = None) -> None:
        self._fence = fence  # no cell is handed on during a landing
        self._yaw_rad = estimate.yaw_rad
        self._chosen_s = -math.inf
        self._committed = False
        self.reroute(briefing, estimate)

    def reroute(self, briefing: Briefing, estimate: Estimate) -> None:
        self._routes = briefing.routes
        doubt_m = min(briefing.setup.config.guard.doubt_m(estimate), _MOST_DOUBT_M)
        self._doubt_m = doubt_m
        # In a team a healthy drone often lands away from home, and can afford to step off a known route.
        route_m = self._routes.target_route_m if self._fence and doubt_m < _MOST_DOUBT_M / 2 else ()
        self._spot_m = self._routes.landing_spot(estimate.position_m, route_m, doubt_m, self._fence)
        self._choose_until_s = estimate.time_s + _MAX_SIDESTEP_S
        if not self._committed:
            self._deadline_s = self._choose_until_s + estimate.position_m[2] / _TOUCHDOWN_MPS

    def motion(self, estimate: Estimate, tracks: Iterable[Sequence[Sighting]], blind: bool) -> Motion:
        """`tracks` has the latest sightings of each target."""
        now_s, height_m = estimate.time_s, estimate.position_m[2]
        if height_m - 2 * estimate.position_sigma_m[2] < BLIND_BELOW_M and not self._committed:
            self._committed, self._deadline_s = True, now_s
        speed_mps = _FAST_MPS if height_m > _SLOW_BELOW_M and not self._committed else _TOUCHDOWN_MPS
        if self._committed or blind:
            # On the floor the heading follows the vehicle, so that nothing twists it.
            yaw_rad = estimate.yaw_rad if self._committed else self._yaw_rad
            return Motion(None, _UNDERGROUND_M, yaw_rad, speed_mps, floor_allowed=True)
        choosing = now_s < self._choose_until_s
        remembered = [track for track in tracks if track and now_s - track[-1].time_s < _TARGET_MEMORY_S]
        if choosing and remembered and now_s - self._chosen_s > _REPLAN_S:
            self._chosen_s = now_s
            # As one path, which also keeps it from landing between two targets.
            path_m = [point for track in remembered for point in _forecast(track, now_s)]
            self._spot_m = self._routes.landing_spot(
                (*self._spot_m, height_m), path_m, self._doubt_m, self._fence
            )
        velocity_mps = approach(estimate, self._spot_m, _SIDESTEP_MPS)
        if choosing and math.dist(self._spot_m, estimate.position_m[:2]) > _OVER_SPOT_M:
            return Motion(velocity_mps, max(height_m, 2 * BLIND_BELOW_M), self._yaw_rad, floor_allowed=True)
        return Motion(velocity_mps, _UNDERGROUND_M, self._yaw_rad, speed_mps, floor_allowed=True)

    def overdue(self, now_s: float) -> bool:
        return not now_s <= self._deadline_s + _TOUCHDOWN_TIMEOUT_S


def _forecast(sightings: Sequence[Sighting], now_s: float) -> list[Vec2]:
    """The stretch of floor that the target is about to cover, if it has gone on at half its speed or more."""
    last = sightings[-1]
    first = next(each for each in sightings if last.time_s - each.time_s < _TARGET_TRACK_S)
    span_s, unseen_s = max(last.time_s - first.time_s, 0.3), now_s - last.time_s
    (x0, y0), (x, y) = first.position_m, last.position_m
    gains = (unseen_s / 2 / span_s, (unseen_s + _TARGET_FORECAST_S) / span_s)
    return [(x + gain * (x - x0), y + gain * (y - y0)) for gain in gains]
