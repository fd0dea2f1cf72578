"""The scenario's boxes as arrays, for questions asked in plan view."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from service.box_set import BoxSet
from service.geometry import Array, Vec2
from service.scenario import Scenario, box_set


class Obstacles:
    def __init__(self, boxes: BoxSet) -> None:
        self._boxes, corners_m = boxes, boxes.corners_m
        self.low_m, self.high_m, self.top_m = corners_m[:, 0, :2], corners_m[:, 1, :2], corners_m[:, 1, 2]

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        return cls(box_set(scenario.obstacles))

    def near(self, point_m: Vec2, reach_m: float) -> Self:
        """Those within `reach_m` along both x and y."""
        return type(self)(BoxSet(self._boxes.corners_m[self._boxes.near(point_m, reach_m)]))

    def tops_m(self, origin_m: ArrayLike, cell_m: ArrayLike, shape: ArrayLike, grown_m: float = 0.0) -> Array:
        """The height of the tallest box that touches each cell of a grid, whose corner is at `origin_m`."""
        first = np.floor((self.low_m - grown_m - np.asarray(origin_m)) / np.asarray(cell_m))
        last = np.ceil((self.high_m + grown_m - np.asarray(origin_m)) / np.asarray(cell_m))
        tops_m, lowest_first = np.zeros(np.asarray(shape, int)), np.argsort(self.top_m)
        spans = np.hstack((first, last))[lowest_first].clip(0).astype(int).tolist()
        for (x0, y0, x1, y1), top_m in zip(spans, self.top_m[lowest_first].tolist(), strict=True):
            tops_m[x0:x1, y0:y1] = top_m
        return tops_m

    def offsets_m(self, points_m: ArrayLike) -> Array:
        """From each (x, y) to the nearest point of each box, shaped (..., boxes, 2); zero inside a box."""
        points = np.asarray(points_m, dtype=np.float64)[..., None, :]
        return np.minimum(np.maximum(points, self.low_m), self.high_m) - points

    def distances_m(self, points_m: ArrayLike) -> Array:
        offsets = self.offsets_m(points_m)
        return np.hypot(offsets[..., 0], offsets[..., 1])
