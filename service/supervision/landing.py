"""From a hover to the floor, off the boxes and out of the target's way."""

import math

from service.control.motion import BLIND_BELOW_M, Motion, approach
from service.geometry import Vec2
from service.perception.estimate import Estimate, Sighting
from service.planning.routes import Routes

_FAST_MPS = 0.5
_TOUCHDOWN_MPS = 0.4
_SLOW_BELOW_M = 0.8
_UNDERGROUND_M = -10.0  # a height that keeps the altitude loop at its descent limit, wherever the floor is
_OVER_SPOT_M = 0.2
_SIDESTEP_MPS = 0.5
_MAX_SIDESTEP_S = 8.0  # then it comes down wherever it is
_TOUCHDOWN_TIMEOUT_S = 6.0
_TARGET_MEMORY_S = 2.0
_TARGET_FORECAST_S = 3.0
_REPLAN_S = 0.5


class Landing:
    def __init__(self, routes: Routes, estimate: Estimate) -> None:
        self._yaw_rad = estimate.yaw_rad
        self._chosen_s = -math.inf
        self._committed = False
        self.reroute(routes, estimate)

    def reroute(self, routes: Routes, estimate: Estimate) -> None:
        self._routes, self._spot_m = routes, routes.landing_spot(estimate.position_m, ())
        self._choose_until_s = estimate.time_s + _MAX_SIDESTEP_S
        if not self._committed:
            self._deadline_s = self._choose_until_s + estimate.position_m[2] / _TOUCHDOWN_MPS

    def motion(self, estimate: Estimate, sightings: list[Sighting], blind: bool) -> Motion:
        now_s, height_m = estimate.time_s, estimate.position_m[2]
        if height_m - 2 * estimate.position_sigma_m[2] < BLIND_BELOW_M and not self._committed:
            self._committed, self._deadline_s = True, now_s
        speed_mps = _FAST_MPS if height_m > _SLOW_BELOW_M and not self._committed else _TOUCHDOWN_MPS
        if self._committed or blind:
            # On the floor the heading follows the vehicle, so that nothing twists it.
            yaw_rad = estimate.yaw_rad if self._committed else self._yaw_rad
            return Motion(None, _UNDERGROUND_M, yaw_rad, speed_mps, floor_allowed=True)
        choosing = now_s < self._choose_until_s
        recent = [each for each in sightings if now_s - each.time_s < _TARGET_MEMORY_S]
        if choosing and recent and now_s - self._chosen_s > _REPLAN_S:
            self._chosen_s = now_s
            self._spot_m = self._routes.landing_spot((*self._spot_m, height_m), _forecast(recent))
        velocity_mps = approach(estimate, self._spot_m, _SIDESTEP_MPS)
        if choosing and math.dist(self._spot_m, estimate.position_m[:2]) > _OVER_SPOT_M:
            return Motion(velocity_mps, max(height_m, 2 * BLIND_BELOW_M), self._yaw_rad, floor_allowed=True)
        return Motion(velocity_mps, _UNDERGROUND_M, self._yaw_rad, speed_mps, floor_allowed=True)

    def overdue(self, now_s: float) -> bool:
        return now_s > self._deadline_s + _TOUCHDOWN_TIMEOUT_S


def _forecast(sightings: list[Sighting]) -> tuple[Vec2, Vec2]:
    """The stretch of floor that the target is about to cover."""
    first, last = sightings[0], sightings[-1]
    gain = _TARGET_FORECAST_S / max(last.time_s - first.time_s, 0.3)
    (x0, y0), (x, y) = first.position_m, last.position_m
    return (x, y), (x + gain * (x - x0), y + gain * (y - y0))
