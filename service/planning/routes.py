"""Ways through the map that need no belief: where to land, and how to get there."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from service.control.fence import Fence
from service.geometry import Array, Vec2, Vec3, clamp
from service.obstacles import Obstacles
from service.scenario import Scenario

_CELL_M = (0.1, 0.2)  # any coarser, and doorways that the guard allows would close
_USUAL_CELLS = 250_000
_MAX_CELLS = 1_000_000  # enough for the largest region with a map
_FRONT_DEPTH = 16  # about eight cells
_COMFORT_M = 0.5  # beyond the clearance; routes pay to come nearer than this
_BLOCKED_COST = 1e6  # finite, so that a vehicle which has strayed too near still has a way out
# The guard keeps further off the less sure the position is.
# Each of these gaps that a cell lacks makes it much dearer, so that a roomy detour wins.
_DOUBTS_M, _TIGHT_COST = (0.11, 0.2, 0.3), 20.0
_OVERFLIGHT_COST = 3.0
_LANDING_ROOM_M = 0.25  # beyond the clearance, for drift in the blind last part of a descent
_TARGET_ROOM_M = 0.6

# Candidate landing spots as offsets, nearest first.
_RINGS_M = np.array(
    [(0.0, 0.0)]
    + [
        (radius * math.cos(angle), radius * math.sin(angle))
        for radius in np.arange(0.15, 2.5, 0.15)
        for angle in np.linspace(0, math.tau, 16, endpoint=False)
    ]
)


class Routes:
    """Built once, on the ground; its questions are then quick enough for the control thread."""

    def __init__(self, scenario: Scenario, clearance_m: float) -> None:
        self._region, self._clearance_m = scenario.region, clearance_m
        self._obstacles = Obstacles.of(scenario)
        self._origin_m = np.array(scenario.region.min[:2])
        extent_m = np.array(scenario.region.max[:2]) - self._origin_m
        usual_m = clamp(math.sqrt(extent_m.prod() / _USUAL_CELLS), *_CELL_M)
        self._cell_m = max(usual_m, math.sqrt(extent_m.prod() / _MAX_CELLS))
        self._shape = (int(extent_m[0] / self._cell_m) + 1, int(extent_m[1] / self._cell_m) + 1)
        self._least_height_m = self._rasterise(
            clearance_m + _LANDING_ROOM_M, clearance_m + _LANDING_ROOM_M / 2
        )
        self._blocked = self._rasterise(clearance_m, clearance_m) > scenario.region.max[2] - 0.1
        self._tightness = sum(
            self._rasterise(clearance_m + room_m, clearance_m) > scenario.region.max[2] - 0.1
            for room_m in _DOUBTS_M
        )
        route = scenario.target.route
        self.target_route_m = route + route[:1]
        self.home_m = self.landing_spot(scenario.start.position, self.target_route_m)
        self._next_cell = self._flood(self.home_m)

    def landing_spot(
        self,
        position_m: Vec3,
        target_path_m: Sequence[Vec2],
        doubt_m: float = 0.0,
        fence: Fence | None = None,
    ) -> Vec2:
        """The nearest open floor in straight reach that is off the target's path, or else the roomiest."""
        here = np.array(position_m[:2])
        spots, room_m = here + _RINGS_M, max(_LANDING_ROOM_M, doubt_m + _LANDING_ROOM_M / 2)
        edge_m = np.minimum(spots - self._region.min[:2], self._region.max[:2] - spots).min(axis=1)
        shortfall_m = np.maximum(_LANDING_ROOM_M - edge_m, 0)
        nearby = self._obstacles.near(position_m[:2], _RINGS_M.max() + self._clearance_m + room_m)
        distances_m = nearby.distances_m(spots)
        box_m = distances_m.min(axis=1, initial=math.inf)
        shortfall_m = np.maximum(shortfall_m, self._clearance_m + room_m - box_m)
        ours_m = (
            fence.near(position_m[:2], _RINGS_M.max() + room_m).room_m(spots)
            if fence
            else np.zeros(len(spots))
        )
        if fence:
            shortfall_m = np.maximum(shortfall_m, room_m - ours_m)
        target_m = distances_to_path_m(spots, target_path_m)
        # Touching a box or a wall is certain and meeting the target is not, so they weigh more.
        shortfall_m = 10 * shortfall_m + np.maximum(self._clearance_m + _TARGET_ROOM_M - target_m, 0)
        # Each bearing is open only as far as the first box that is too tall to cross.
        tall = nearby.top_m + self._clearance_m > position_m[2]
        gap_m = distances_m[:, tall].min(axis=1, initial=math.inf)
        shut = gap_m[1:].reshape(-1, 16) < min(self._clearance_m, gap_m[0])
        shut |= ours_m[1:].reshape(-1, 16) < min(0.0, ours_m[0])
        shortfall_m[1:][np.logical_or.accumulate(shut).ravel()] = math.inf
        x, y = spots[np.argmin(shortfall_m)].tolist()
        return x, y

    def way_home(self, position_m: Vec3) -> Array:
        """Rows of x, y and the least height that clears the rest of the way."""
        cells = [self._cell(position_m)]
        while (following := self._next_cell.item(cells[-1])) >= 0:
            cells.append(following)
        points_m = self._origin_m + self._cell_m * np.column_stack(np.unravel_index(cells, self._shape))
        points_m[-1] = self.home_m
        heights_m = self._least_height_m.ravel()[cells]
        heights_m[heights_m > self._region.max[2]] = 0  # too tall to cross: the way passes beside it
        return np.column_stack((points_m, np.maximum.accumulate(heights_m[::-1])[::-1]))

    def _cell(self, point_m: Sequence[float]) -> int:
        index = np.rint((np.array(point_m[:2]) - self._origin_m) / self._cell_m).astype(int)
        return int(np.ravel_multi_index(tuple(index), self._shape, mode="clip"))

    def _rasterise(self, aside_m: float, above_m: float) -> Array:
        """Cells are centred on the grid's points, and count if a box comes within a quarter of one."""
        cell_m = self._cell_m
        tops_m = self._obstacles.tops_m(
            self._origin_m - cell_m / 2, cell_m, self._shape, aside_m - cell_m / 4
        )
        return np.where(tops_m > 0, tops_m + above_m, 0.0)

    def _flood(self, goal_m: Vec2) -> NDArray[np.int32]:
        """For each cell, the next one on the cheapest way to the goal; negative at the goal."""
        open_floor = np.pad(self._least_height_m == 0, 1).astype(np.uint8)
        room_m = cv2.distanceTransform(open_floor, cv2.DIST_L2, 5)[1:-1, 1:-1] * self._cell_m
        cost = 1 + np.maximum(1 - room_m / _COMFORT_M, 0)
        cost += _OVERFLIGHT_COST * (self._least_height_m > 0) + _BLOCKED_COST * self._blocked
        cost += _TIGHT_COST**self._tightness - 1
        return _next_cells(cost, self._cell(goal_m))


def _next_cells(cost: Array, goal: int) -> NDArray[np.int32]:
    """Spreads a front from the goal until no cell can be reached more cheaply.

    SciPy's Dijkstra would need ten times the memory for its edges, and would hold the GIL from start to
    end while a map is revised in flight.
    """
    costs = np.pad(cost, 1, constant_values=np.inf).ravel()
    cells = np.pad(np.arange(cost.size, dtype=np.int32).reshape(cost.shape), 1).ravel()
    wide = cost.shape[1] + 2
    steps = np.array((1, -1, wide, -wide, wide + 1, wide - 1, 1 - wide, -1 - wide))
    lengths = np.repeat((1.0, math.sqrt(2)), 4)
    totals, following = np.full(costs.size, np.inf), np.full(costs.size, -1, np.int32)
    front = np.array([goal + 2 * (goal // cost.shape[1]) + wide + 1])
    totals[front] = 0
    while front.size:
        # The dearer part of the front waits, as it is likely to be reached more cheaply yet.
        lowest = front[totals[front].argmin()]
        due = totals[front] <= totals[lowest] + _FRONT_DEPTH * costs[lowest]
        sources = front[due, None]
        offers = totals[sources] + lengths * (costs[sources] + costs[sources + steps])
        rows, ways = np.nonzero(offers < totals[sources + steps] - 1e-9)
        froms, offers = sources[rows, 0], offers[rows, ways]
        reached = froms + steps[ways]
        np.minimum.at(totals, reached, offers)
        best = offers == totals[reached]
        following[reached[best]] = cells[froms[best]]
        front = np.sort(np.concatenate((front[~due], reached[best])))
        front = front[np.diff(front, prepend=-1) > 0]
    return following.reshape(-1, wide)[1:-1, 1:-1].ravel()


def distances_to_path_m(points_m: Array, path_m: Sequence[Vec2]) -> Array:
    path = np.array(path_m).reshape(-1, 2)
    starts, legs = path[:-1], np.diff(path, axis=0)
    offsets = points_m[:, None] - starts
    along = (offsets * legs).sum(axis=2) / np.maximum((legs * legs).sum(axis=1), 1e-12)
    distances_m = np.linalg.norm(offsets - along.clip(0, 1)[..., None] * legs, axis=2)
    return np.asarray(distances_m.min(axis=1, initial=math.inf))
