"""The scenario's boxes as arrays, for questions asked in plan view."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from service.geometry import Array
from service.scenario import Scenario


@dataclass(frozen=True)
class Obstacles:
    low_m: Array
    high_m: Array
    top_m: Array

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        corners = np.array([box.corners() for box in scenario.obstacles]).reshape(-1, 2, 3)
        return cls(corners[:, 0, :2], corners[:, 1, :2], corners[:, 1, 2])

    def within(self, point_m: ArrayLike, radius_m: float) -> Self:
        near = self.distances_m(point_m) < radius_m
        return type(self)(self.low_m[near], self.high_m[near], self.top_m[near])

    def offsets_m(self, points_m: ArrayLike) -> Array:
        """From each (x, y) to the nearest point of each box, shaped (..., boxes, 2); zero inside a box."""
        points = np.asarray(points_m, dtype=np.float64)[..., None, :]
        return np.minimum(np.maximum(points, self.low_m), self.high_m) - points

    def distances_m(self, points_m: ArrayLike) -> Array:
        offsets = self.offsets_m(points_m)
        return np.hypot(offsets[..., 0], offsets[..., 1])
