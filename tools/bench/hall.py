"""The hall as solids: what a ray meets and what the vehicle touches."""

import math
from collections.abc import Sequence

import numpy as np

from calibration.tag_image import BLACK_CELLS, CELLS
from service.geometry import Vec3, rotate
from service.scenario import Scenario
from tools.bench.truth import REST_HEIGHT_M, VEHICLE_RADIUS_M, TargetTruth

WALL_GAP_M = 0.6  # beyond the region, and beyond the target's route
_SMALLEST_CAR_M = (0.3, 0.26, 0.08)
_FEW_BOXES = 12  # up to here, trying each is quicker than sifting them with NumPy

Box = tuple[Vec3, Vec3]  # the lowest and the highest corner


class Hall:
    """A closed room from `low_m` to `high_m`, with the scenario's boxes in it."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.low_m, self.high_m = _room(scenario)
        self.boxes: list[Box] = [obstacle.corners() for obstacle in scenario.obstacles]
        self._box_lows_m, self._box_highs_m = np.array(self.boxes).reshape(-1, 2, 3).transpose(1, 2, 0).copy()
        length_m, width_m, height_m = _SMALLEST_CAR_M
        growth_m = max(
            0.0, max(each.size_m for each in scenario.targets) * CELLS / BLACK_CELLS + 0.01 - width_m
        )
        self.car_size_m: Vec3 = (length_m + growth_m, width_m + growth_m, height_m)

    def distance_m(
        self, origin: Sequence[float], direction: Sequence[float], target: TargetTruth | None = None
    ) -> float:
        """From `origin` to the first surface along `direction`, of any length; 0 inside a solid."""
        length = math.hypot(*direction)
        unit = [float(part) / length for part in direction]
        nearest_m = math.inf
        for start, step, low, high in zip(origin, unit, self.low_m, self.high_m, strict=True):
            if not low <= start <= high:
                return 0.0
            if step:
                nearest_m = min(nearest_m, ((high if step > 0 else low) - start) / step)
        end = [start + step * nearest_m for start, step in zip(origin, unit, strict=True)]
        for index in self.boxes_near(origin, end, 0.0):
            nearest_m = min(nearest_m, _entry_m(origin, unit, self.boxes[index]))
        if target is not None:
            unit_on_car = (*rotate(unit, -target.heading_rad), unit[2])
            nearest_m = min(nearest_m, _entry_m(_on_car(origin, target), unit_on_car, self._car()))
        return float(nearest_m)

    def touching(self, position_m: Sequence[float], target: TargetTruth | None) -> str | None:
        """What the vehicle, an upright cylinder, touches other than the floor. Obstacles count from 0."""
        for index in self.boxes_near(position_m, position_m, VEHICLE_RADIUS_M):
            if _cylinder_touches(position_m, self.boxes[index]):
                return f"obstacle {index}"
        for axis in (0, 1):
            if (
                not self.low_m[axis] + VEHICLE_RADIUS_M
                < position_m[axis]
                < self.high_m[axis] - VEHICLE_RADIUS_M
            ):
                return "wall"
        if not position_m[2] + REST_HEIGHT_M < self.high_m[2]:
            return "ceiling"
        if target is not None and _cylinder_touches(_on_car(position_m, target), self._car()):
            return "target"
        return None

    def boxes_near(self, a: Sequence[float], b: Sequence[float], reach_m: float) -> Sequence[int]:
        """Indices of all boxes within `reach_m` of the segment in plan view, and perhaps of others."""
        if len(self.boxes) <= _FEW_BOXES:
            return range(len(self.boxes))
        near = np.ones(len(self.boxes), bool)
        for axis in (0, 1):
            near &= self._box_lows_m[axis] <= max(a[axis], b[axis]) + reach_m
            near &= self._box_highs_m[axis] >= min(a[axis], b[axis]) - reach_m
        indices: list[int] = np.flatnonzero(near).tolist()
        return indices

    def _car(self) -> Box:
        length_m, width_m, height_m = self.car_size_m
        return (-length_m / 2, -width_m / 2, 0.0), (length_m / 2, width_m / 2, height_m)


def gap_m(point: Sequence[float], box: Box) -> float:
    """From a point to a box, in plan view."""
    (low, high), x, y = box, point[0], point[1]
    return math.hypot(max(low[0] - x, 0.0, x - high[0]), max(low[1] - y, 0.0, y - high[1]))


def _room(scenario: Scenario) -> Box:
    region = scenario.region
    spaced = np.array(
        [region.min, region.max, *((x, y, 0.0) for each in scenario.targets for x, y in each.route)]
    )
    # A landmark further out than that hangs on the wall.
    held = np.array(
        [*(spaced - WALL_GAP_M), *(spaced + WALL_GAP_M), *(tag.position for tag in scenario.tags)]
    )
    (low_x, low_y, _), (high_x, high_y, high_z) = held.min(axis=0).tolist(), held.max(axis=0).tolist()
    return (low_x, low_y, 0.0), (high_x, high_y, high_z)


def _on_car(point: Sequence[float], target: TargetTruth) -> Vec3:
    offset = (point[0] - target.position_m[0], point[1] - target.position_m[1])
    return (*rotate(offset, -target.heading_rad), point[2])


def _cylinder_touches(centre: Sequence[float], box: Box) -> bool:
    return centre[2] - REST_HEIGHT_M <= box[1][2] and gap_m(centre, box) <= VEHICLE_RADIUS_M


def _entry_m(origin: Sequence[float], unit: Sequence[float], box: Box) -> float:
    enter_m, leave_m = 0.0, math.inf
    for start, step, low, high in zip(origin, unit, *box, strict=True):
        if step:
            near, far = (low, high) if step > 0 else (high, low)
            enter_m, leave_m = max(enter_m, (near - start) / step), min(leave_m, (far - start) / step)
            if enter_m > leave_m:
                return math.inf
        elif not low <= start <= high:
            return math.inf
    return enter_m
