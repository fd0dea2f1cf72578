"""Chooses each step's view for what it would teach: the gimbal's aim and zoom, or else a height."""

import math
from collections.abc import Sequence

import numpy as np

from service.geometry import Array, Vec3, rotation_matrix, wrap_rad
from service.gimbal.sight import Sight
from service.gimbal.values import Aim, Look, Reach
from service.gimbal.vision import sighting_sigma_m
from service.learning.covering import best_cover
from service.learning.view_choice import Particles, Zoom, choose_view, particle_values
from service.perception import target
from service.planning import Sensing

_ZOOM_RATIO, _MOST_ZOOMS = 2.0, 4
_SLEW_WITHIN_S = 0.8  # a view that takes this long to reach yields nothing until the next step
_LATE_WORTH = 0.3
_REZOOMED_WORTH = 0.7
_BELOW_WORTH = 0.1  # of what the downward camera sees anyway
_VELOCITY_FLOOR_MPS, _VELOCITY_PER_SIGMA = 0.15, 1.5
_STEEPEST_RAD = math.radians(65)


def _zoom(size: tuple[float, float], sigma_m: float) -> Zoom:
    return Zoom(size, sigma_m, math.hypot(_VELOCITY_FLOOR_MPS, _VELOCITY_PER_SIGMA * sigma_m))


class Aimer:
    """The picture is nearly a fixed rectangle in bearing and pitch, so the covering sweep runs in those.

    Each zoom's best view is then valued by what it really frames.
    """

    def __init__(self, sight: Sight, reach: Reach, sensing: Sensing) -> None:
        self._sight, self._reach, self._sensing = sight, reach, sensing
        count = min(1 + math.ceil(math.log(reach.max_zoom, _ZOOM_RATIO)), _MOST_ZOOMS)
        self._zooms: list[float] = np.geomspace(1, reach.max_zoom, count).tolist()
        self._last: Look | None = None

    def choose(self, targets: Sequence[Particles], origin_m: Vec3, heading_rad: float) -> Aim | None:
        """None if no target can be where a tag could be read."""
        sight, places_m = self._sight, np.concatenate([each.positions_m for each in targets])
        ahead_m, left_m = ((places_m - origin_m[:2]) @ rotation_matrix(0, 0, heading_rad)[:2, :2]).T
        distances_m, height_m = np.hypot(ahead_m, left_m), origin_m[2]
        angles = np.column_stack((np.arctan2(left_m, ahead_m), np.arctan2(height_m, distances_m)))
        below = (abs(ahead_m) < self._sensing.footprint_ahead * height_m) & (
            abs(left_m) < self._sensing.footprint_aside * height_m
        )
        worth = self._promptness(angles, heading_rad) * np.where(below, _BELOW_WORTH, 1.0)
        worth *= sight.unhidden(origin_m, places_m)
        range_m = math.hypot(float(np.median(distances_m)), height_m)
        zooms = [_zoom((0, 0), sighting_sigma_m(range_m, sight.tag_px_m * each)) for each in self._zooms]
        gains = np.hstack([particle_values(each, zooms) for each in targets])
        best, most = None, 0.0
        for zoom, gain in zip(self._zooms, gains, strict=True):
            values = gain * worth * sight.legibility(origin_m, places_m, zoom)
            if self._last and zoom != self._last.zoom:
                values *= _REZOOMED_WORTH
            if values.sum() > most:
                yaw_rad, pitch_rad = self._cover(angles, values, zoom)
                look = Look(0.0, origin_m, pitch_rad, heading_rad + yaw_rad, zoom)
                if (value := values[sight.framed(look, places_m)].sum()) > most:
                    best, most = look, value
        self._last = best or self._last
        return _aim_of(best) if best else None

    def _promptness(self, angles: Array, heading_rad: float) -> Array:
        if self._last is None:
            return np.ones(len(angles))
        now = wrap_rad(self._last.yaw_rad - heading_rad), self._last.pitch_rad
        turns_rad = (abs(angles - now) - self._sight.field_rad(self._last.zoom) / 2).max(axis=1)
        return np.asarray(np.interp(turns_rad / self._reach.slew_rps, (0, _SLEW_WITHIN_S), (1, _LATE_WORTH)))

    def _cover(self, angles: Array, values: Array, zoom: float) -> list[float]:
        steep_rad = min(np.average(angles[:, 1], weights=values), _STEEPEST_RAD)
        size = self._sight.field_rad(zoom) / (math.cos(steep_rad), 1)
        low, high = np.radians((self._reach.yaw_deg, self._reach.pitch_deg)).T
        return [float(each) for each in best_cover(angles, values, size, low, high).center_m]


def _aim_of(look: Look) -> Aim:
    x, y, height_m = look.origin_m
    distance_m = height_m / math.tan(max(look.pitch_rad, 0.01))
    place_m = x + distance_m * math.cos(look.yaw_rad), y + distance_m * math.sin(look.yaw_rad)
    return Aim(place_m, look.zoom)


def best_height_m(
    particles: Particles,
    vehicle_m: Vec3,
    heading_rad: float,
    stride_m: float,
    heights_m: Sequence[float],
    sensing: Sensing,
) -> float | None:
    """Height is the downward camera's zoom. None if no target can be in view after a stride."""
    offsets_m = (particles.positions_m - vehicle_m[:2]) @ rotation_matrix(0, 0, heading_rad)[:2, :2]
    zooms = [
        _zoom((2 * sensing.footprint_ahead * each, 2 * sensing.footprint_aside * each), sigma_m)
        for each, sigma_m in zip(heights_m, map(target.sighting_sigma_m, heights_m), strict=True)
    ]
    turned = Particles(offsets_m, field_variances=particles.field_variances)
    view = choose_view([turned], zooms, low_m=-stride_m, high_m=stride_m)
    return heights_m[view.zoom] if view.value > 0 else None
