"""Keeps a drone's plans out of other drones' cells."""

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array
from service.team.cells import Cells, Mask
from service.team.mate import Territory

_THINNEST_M = 0.01


def fences_m(territory: Territory, separation_m: float, clearance_m: float) -> Array:
    """For `keep_out` of a planner that has `clearance_m`: it stays half the separation off foreign cells.

    They change only when `territory.foreign_m` is another object.
    """
    low_m, high_m = territory.foreign_m[:, :2], territory.foreign_m[:, 2:]
    halves_m = np.maximum(high_m - low_m + separation_m - 2 * clearance_m, _THINNEST_M) / 2
    return np.hstack(((low_m + high_m) / 2 - halves_m, (low_m + high_m) / 2 + halves_m))


class Surroundings:
    """The cells within `reach_m` of each of many places, along both x and y."""

    def __init__(self, cells: Cells, places_m: Array, reach_m: float) -> None:
        self._shape = cells.shape
        self._x0, self._y0 = np.divmod(cells.index(places_m - reach_m), cells.shape[1])
        self._x1, self._y1 = np.add(np.divmod(cells.index(places_m + reach_m), cells.shape[1]), 1)

    def touch(self, mask: Mask) -> NDArray[np.bool_]:
        """For each place, whether any of its cells is in `mask`."""
        sums = np.zeros(np.add(self._shape, 1), int)
        sums[1:, 1:] = mask.reshape(self._shape).cumsum(axis=0).cumsum(axis=1)
        x0, y0, x1, y1 = self._x0, self._y0, self._x1, self._y1
        return np.asarray(sums[x1, y1] + sums[x0, y0] > sums[x0, y1] + sums[x1, y0])

    def cells(self, count: int | None = None) -> Mask:
        """Those of the first `count` places."""
        mask = np.zeros(self._shape, bool)
        for x0, x1, y0, y1 in np.column_stack((self._x0, self._x1, self._y0, self._y1))[:count].tolist():
            mask[x0:x1, y0:y1] = True
        return mask.ravel()
