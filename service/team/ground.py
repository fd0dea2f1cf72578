"""The floor as small patches, on axes that follow the vehicle's heading since it flies along those."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.geometry import Array
from service.obstacles import Obstacles
from service.perception.boxes import Boxes
from service.planning.model import TARGET_CLEARANCE_M
from service.scenario import Scenario

PATCHES_PER_STRIDE = 3
_STRIDE_M = (0.45, 0.9)  # the vehicle's own is multiplied or divided into this range
_MOST_PATCHES = 1_000_000  # larger regions get larger ones
_FINE_M, _MOST_FINE = 0.05, 4_000_000

Window = tuple[slice, slice]
Grid = NDArray[np.float32]
Runs = tuple[NDArray[np.int32], NDArray[np.int32]]


class Ground:
    """`floor` is where a target could be, and `gaps_m` the room beyond the clearance at `height_m`."""

    def __init__(self, scenario: Scenario, height_m: float, stride_m: float, clearance_m: float) -> None:
        low_m, high_m = np.array(scenario.region.min[:2]), np.array(scenario.region.max[:2])
        yaw_rad = math.radians(scenario.start.yaw_deg)
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        self._axes = np.array(((cos, sin), (-sin, cos)))
        middle_m, extent_m = self._axes @ (low_m + high_m) / 2, np.abs(self._axes) @ (high_m - low_m)
        stride_m /= math.ceil(stride_m / _STRIDE_M[1])
        least_m = max(_STRIDE_M[0], PATCHES_PER_STRIDE * math.sqrt(extent_m.prod() / _MOST_PATCHES))
        self.stride_m = stride_m * math.ceil(least_m / stride_m)
        self.patch_m = self.stride_m / PATCHES_PER_STRIDE
        self.shape = np.maximum(np.ceil(extent_m / self.patch_m - 1e-6), PATCHES_PER_STRIDE).astype(int)
        self._first_m = middle_m - (self.shape - 1) * self.patch_m / 2
        self._boxes = Boxes.of(scenario.obstacles)

        fine_m = max(_FINE_M, math.sqrt((high_m - low_m).prod() / _MOST_FINE))
        tops_m = Obstacles.of(scenario).tops_m(low_m, fine_m, np.ceil((high_m - low_m) / fine_m))
        places_m = self.places_m(np.moveaxis(np.indices(self.shape.tolist()), 0, -1))
        steps = np.moveaxis((places_m - low_m) // fine_m, -1, 0).astype(int)
        under = np.ravel_multi_index(tuple(steps), tops_m.shape, mode="clip")
        edge_m = np.minimum(places_m - low_m, high_m - places_m).min(axis=2)

        def room_m(solid: NDArray[np.bool_]) -> Array:
            cells = cv2.distanceTransform((~solid).view(np.uint8), cv2.DIST_C, 3)
            return np.asarray((cells.take(under) - 0.5) * fine_m, float)

        self.gaps_m = np.minimum(room_m(tops_m + clearance_m >= height_m) - clearance_m, edge_m)
        self.floor = (room_m(tops_m > 0) > max(self.patch_m / 2, TARGET_CLEARANCE_M)) & (edge_m > 0)
        _, parts = cv2.connectedComponents((self.gaps_m > -clearance_m / 2).view(np.uint8), connectivity=4)
        self.floor &= np.isin(parts, (0, parts[tuple(self.patch(scenario.start.position))]))

    def steps(self, places_m: ArrayLike) -> Array:
        """Each (x, y) in patches from the first one's centre."""
        return np.asarray((np.asarray(places_m)[..., :2] @ self._axes.T - self._first_m) / self.patch_m)

    def patch(self, places_m: ArrayLike) -> NDArray[np.intp]:
        """The row and column of the nearest."""
        return np.asarray(np.rint(self.steps(places_m).clip(0, self.shape - 1)), np.intp)

    def places_m(self, steps: ArrayLike) -> Array:
        return np.asarray((np.asarray(steps) * self.patch_m + self._first_m) @ self._axes)

    def window(self, place_m: ArrayLike, reach_m: float) -> Window:
        (x, y), reach = self.patch(place_m).tolist(), math.ceil(reach_m / self.patch_m)
        rows, columns = self.shape.tolist()
        return slice(max(x - reach, 0), min(x + reach + 1, rows)), slice(
            max(y - reach, 0), min(y + reach + 1, columns)
        )

    def sight(self, eye_m: Sequence[float], reach_m: float) -> tuple[Window, Array, NDArray[np.bool_]]:
        """The patches round a camera, the offset of each on the arena's axes, and which no box hides."""
        window = self.window(eye_m, reach_m)
        steps = np.empty((*self.floor[window].shape, 2))
        steps[..., 0] = np.arange(window[0].start, window[0].stop)[:, None]
        steps[..., 1] = np.arange(window[1].start, window[1].stop)
        offsets_m, shown = self.places_m(steps) - eye_m[:2], self.floor[window].copy()
        boxes = self._boxes.near(np.array(eye_m), reach_m)
        if len(boxes.tops_m):
            rays_m = np.column_stack((offsets_m[shown], np.full(shown.sum(), -eye_m[2])))
            shown[shown] = ~boxes.block(np.array(eye_m), rays_m, 0.0)
        return window, offsets_m, shown

    def runs(self, axis: int, reach_m: float) -> Runs:
        """For each patch, where the open floor round it begins and ends along `axis`, within `reach_m`."""
        floor, reach = np.moveaxis(self.floor, axis, 0), int(reach_m / self.patch_m)
        at = np.arange(len(floor), dtype=np.int32)[:, None]
        first = np.maximum.accumulate(np.where(floor, 0, at + 1)).clip(at - reach, at)
        end = np.minimum.accumulate(np.where(floor, len(floor), at)[::-1])[::-1].clip(at, at + reach + 1)
        return np.moveaxis(first, 0, axis), np.moveaxis(np.where(floor, end, first), 0, axis)
