"""Finds the few boxes that matter among tens of thousands."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.geometry import Array, segment_hits_box

_SLACK_M = 1e-9  # the filters let through whatever rounding might let the exact test accept
_FEW = 8


class BoxSet:
    """One pass over four contiguous columns takes tens of microseconds at the limit of boxes.

    Unlike a grid's or a tree's, that cost does not depend on how the boxes lie or overlap.
    """

    def __init__(self, corners_m: ArrayLike) -> None:
        """`corners_m` has the lowest and the highest corner of each box."""
        self.corners_m: Array = np.asarray(corners_m, dtype=np.float64).reshape(-1, 2, 3)
        self._x0, self._y0, self._x1, self._y1 = self.corners_m[:, :, :2].reshape(-1, 4).T.copy()

    def overlapping(self, x0: float, y0: float, x1: float, y1: float) -> NDArray[np.intp]:
        """The indices, in order, of those that touch a rectangle in plan view."""
        return ((self._x0 <= x1) & (self._x1 >= x0) & (self._y0 <= y1) & (self._y1 >= y0)).nonzero()[0]

    def near(self, point_m: Sequence[float] | Array, reach_m: float) -> NDArray[np.intp]:
        """Those within `reach_m` along both x and y."""
        x, y = point_m[0], point_m[1]
        return self.overlapping(x - reach_m, y - reach_m, x + reach_m, y + reach_m)

    def first_hit(self, start: Sequence[float], end: Sequence[float]) -> int | None:
        """The lowest index of a box that the segment touches, in as many dimensions as `start` has."""
        (x0, x1), (y0, y1) = sorted((start[0], end[0])), sorted((start[1], end[1]))
        indices = self.overlapping(x0 - _SLACK_M, y0 - _SLACK_M, x1 + _SLACK_M, y1 + _SLACK_M)
        if len(indices) > _FEW:  # a long diagonal passes most of them by
            low, high = self.corners_m[indices, 0, :2], self.corners_m[indices, 1, :2]
            normal = np.array((start[1] - end[1], end[0] - start[0]))
            aside = np.abs((low + high - 2 * np.array(start[:2])) @ normal)
            indices = indices[aside <= (high - low) @ np.abs(normal) + _SLACK_M]
        for index in indices.tolist():
            if segment_hits_box(start, end, *self.corners_m[index].tolist()):
                return int(index)
        return None
