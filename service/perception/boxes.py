"""The mapped obstacles, for casting many rays at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from service.box_set import BoxSet
from service.geometry import Array
from service.scenario import Obstacle, box_set

Mask = NDArray[np.bool_]


class Boxes:
    def __init__(self, boxes: BoxSet) -> None:
        self._boxes, corners_m = boxes, boxes.corners_m
        self._low_m, self._high_m = corners_m[:, 0], corners_m[:, 1]
        self.tops_m = self._high_m[:, 2]

    @classmethod
    def of(cls, obstacles: Sequence[Obstacle]) -> "Boxes":
        return cls(box_set(obstacles))

    def near(self, point_m: Array, reach_m: float) -> "Boxes":
        """Those within `reach_m` along both x and y."""
        return Boxes(BoxSet(self._boxes.corners_m[self._boxes.near(point_m, reach_m)]))

    def block(self, origin_m: Array, offsets_m: Array, margin_m: float) -> Mask:
        """For each offset, whether the way to it touches a box whose sides are moved out by `margin_m`."""
        margin = np.array((margin_m, margin_m, 0.0))
        low, high = self._low_m - margin - origin_m, self._high_m + margin - origin_m
        inverse = 1 / np.where(offsets_m == 0, 1e-12, offsets_m)[:, None, :]
        one, other = low * inverse, high * inverse
        enter, leave = np.minimum(one, other).max(axis=2), np.maximum(one, other).min(axis=2)
        touched = (np.maximum(enter, 0) <= np.minimum(leave, 1)) & (low < high).all(axis=1)
        return np.asarray(touched.any(axis=1))

    def top_hits(self, origin_m: Array, slopes: Array, margin_m: float) -> Mask:
        """Rays by boxes: whether a ray that moves by `slopes` for each metre down meets that box's top."""
        points_m = origin_m[:2] + slopes[:, None, :] * (origin_m[2] - self.tops_m)[:, None]
        inside = (points_m > self._low_m[:, :2] - margin_m) & (points_m < self._high_m[:, :2] + margin_m)
        return np.asarray(inside.all(axis=2))
