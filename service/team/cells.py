"""The floor as square cells, which are what a drone holds a lease on."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.geometry import Array, Vec2
from service.occupancy import tile
from service.scenario import Region

MAX_CELLS = 4096
_LEAST_SIDE_M = 0.75
_NARROWEST_SHARE_M = 4.0

Mask = NDArray[np.bool_]  # with an entry for each cell


class Cells:
    def __init__(self, region: Region) -> None:
        self._low_m = np.array(region.min[:2])
        extent_m = np.array(region.max[:2]) - self._low_m
        side_m = max(_LEAST_SIDE_M, math.sqrt(extent_m.prod() / MAX_CELLS), extent_m.max() / MAX_CELLS)
        self.shape: tuple[int, int] = tuple(np.maximum(extent_m // side_m, 1).astype(int).tolist())
        self.size_m: Array = extent_m / self.shape
        self.count = self.shape[0] * self.shape[1]
        self.centres_m: Array = self._low_m + (np.indices(self.shape).reshape(2, -1).T + 0.5) * self.size_m

    def index(self, points_m: ArrayLike) -> NDArray[np.intp]:
        """Of the cell under each (x, y), or the nearest."""
        steps = ((np.asarray(points_m)[..., :2] - self._low_m) // self.size_m).astype(int)
        return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(steps, -1, 0)), self.shape, mode="clip"))

    def around(self, point_m: Sequence[float], reach_m: float) -> Mask:
        """Those that come within `reach_m` along both x and y. All of them if that is not a number."""
        gaps_m = np.abs(self.centres_m - point_m[:2]) - self.size_m / 2
        return np.asarray(~(gaps_m > reach_m).any(axis=1))

    def rectangles_m(self, mask: Mask) -> Array:
        """Rows of x0, y0, x1, y1 that tile the cells of `mask`."""
        spans = tile(mask.reshape(self.shape).T, MAX_CELLS)
        assert spans is not None
        return np.asarray(np.tile(self._low_m, 2) + spans * np.tile(self.size_m, 2))

    def shared_out(self, homes_m: Sequence[Vec2], home_reach_m: float) -> NDArray[np.uint8]:
        """Each cell's first holder: equal shares in the order of the homes, and the cells round each."""
        holders = np.zeros(self.count, np.uint8)
        self._divide(np.arange(self.count), np.arange(len(homes_m)), np.array(homes_m), holders)
        for member, home_m in enumerate(homes_m):
            holders[self.around(home_m, home_reach_m)] = member
        return holders

    def _divide(
        self, cells: NDArray[np.intp], members: NDArray[np.intp], homes_m: Array, holders: NDArray[np.uint8]
    ) -> None:
        if len(members) == 1 or not len(cells):
            holders[cells] = members[0]
            return
        extent_m = np.ptp(self.centres_m[cells], axis=0) + self.size_m
        axis = int(np.ptp(homes_m[members], axis=0).argmax())  # so that each share begins at its home
        if extent_m[axis] < 2 * _NARROWEST_SHARE_M:
            axis = int(extent_m.argmax())
        cells = cells[np.argsort(self.centres_m[cells, axis], kind="stable")]
        members, half = members[np.argsort(homes_m[members, axis], kind="stable")], len(members) // 2
        cut = len(cells) * half // len(members)
        self._divide(cells[:cut], members[:half], homes_m, holders)
        self._divide(cells[cut:], members[half:], homes_m, holders)
