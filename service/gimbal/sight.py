"""Where on the floor the gimbal's camera could read a tag."""

import math

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array, Vec3, rotation_matrix
from service.gimbal.values import Look
from service.obstacles import Obstacles
from service.perception.camera import Lens
from service.scenario import Scenario

READABLE_PX = (13.0, 20.0)  # of a tag's foreshortened side: from never read to nearly always
_LEAST_SLANT = math.sin(math.radians(14))
_USED_SHARE = 0.85  # of the picture's width and height: a tag must be in it whole, and the aim is not exact
_TAG_HEIGHT_M = 0.1
_CELL_M, _MOST_CELLS = 0.1, 1_000_000
_MOST_STRIDES = 128


class Sight:
    def __init__(self, lens: Lens, scenario: Scenario) -> None:
        self.tag_px_m = min(lens.fx, lens.fy) * min(each.size_m for each in scenario.targets)
        self._slopes = _USED_SHARE / 2 * np.array((lens.width / lens.fx, lens.height / lens.fy))
        self.revise(scenario)

    def revise(self, scenario: Scenario) -> None:
        self._low_m = np.array(scenario.region.min[:2])
        extent_m = scenario.region.max[:2] - self._low_m
        self._cell_m = cell_m = max(_CELL_M, math.sqrt(extent_m.prod() / _MOST_CELLS))
        self._tops_m = Obstacles.of(scenario).tops_m(self._low_m, cell_m, np.ceil(extent_m / cell_m))

    def field_rad(self, zoom: float) -> Array:
        """Its width and height."""
        return np.asarray(2 * np.arctan(self._slopes / zoom))

    def chances(self, look: Look, places_m: Array) -> Array:
        """That a tag at each place would be read."""
        chances = self.framed(look, places_m) * self.legibility(look.origin_m, places_m, look.zoom)
        some = chances > 0
        chances[some] *= self.unhidden(look.origin_m, places_m[some])
        return chances

    def framed(self, look: Look, places_m: Array) -> NDArray[np.bool_]:
        offsets_m = _offsets_m(look.origin_m, places_m) @ rotation_matrix(0, look.pitch_rad, look.yaw_rad)
        return np.asarray((abs(offsets_m[:, 1:]) <= offsets_m[:, :1] * self._slopes / look.zoom).all(axis=1))

    def legibility(self, origin_m: Vec3, places_m: Array, zoom: float) -> Array:
        ranges_m = np.maximum(np.linalg.norm(_offsets_m(origin_m, places_m), axis=1), _TAG_HEIGHT_M)
        slants = (origin_m[2] - _TAG_HEIGHT_M) / ranges_m
        widths_px = self.tag_px_m * zoom * slants / ranges_m
        return np.asarray(np.interp(widths_px, READABLE_PX, (0, 1)) * (slants >= _LEAST_SLANT))

    def unhidden(self, origin_m: Vec3, places_m: Array) -> NDArray[np.bool_]:
        """By the map's boxes."""
        offsets_m = _offsets_m(origin_m, places_m)
        strides = min(math.ceil(abs(offsets_m[:, :2]).max(initial=0) / self._cell_m) + 1, _MOST_STRIDES)
        shares = np.arange(strides) / strides
        xs, ys = (
            ((origin_m[axis] - self._low_m[axis] + np.outer(offsets_m[:, axis], shares)) / self._cell_m)
            .astype(int)
            .clip(0, self._tops_m.shape[axis] - 1)
            for axis in (0, 1)
        )
        return np.asarray(
            (self._tops_m[xs, ys] < origin_m[2] + np.outer(offsets_m[:, 2], shares)).all(axis=1)
        )


def _offsets_m(origin_m: Vec3, places_m: Array) -> Array:
    return np.asarray(np.column_stack((places_m, np.full(len(places_m), _TAG_HEIGHT_M))) - origin_m)
