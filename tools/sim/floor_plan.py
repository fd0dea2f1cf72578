"""A scenario's floor as a raster: how much room there is at each place, and the ways between places."""

import math
import random
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from service.geometry import Array, Vec2
from service.scenario import CLEARANCE_M, Scenario, box_set

CELL_M = 0.1
_LONGEST_LEG_M = 3.0


class FloorPlan:
    """`open` is the floor joined to the start by ways with `room_m` to each side, along x and along y."""

    def __init__(self, scenario: Scenario, room_m: float) -> None:
        low, high = np.array(scenario.region.min[:2]), np.array(scenario.region.max[:2])
        self._x_m, self._y_m = (np.arange(a, b, CELL_M) for a, b in zip(low, high, strict=True))
        self._grown = box_set(scenario.obstacles, room_m - CELL_M)
        inset_m = room_m - CLEARANCE_M  # the region's edge is a crash, as the clearance round a box is
        roomy = np.outer(
            *(
                (at >= a + inset_m) & (at <= b - inset_m)
                for at, a, b in zip((self._x_m, self._y_m), low, high, strict=True)
            )
        )
        corners_m = box_set(scenario.obstacles, room_m).corners_m[:, :, :2]
        for (x0, y0), (x1, y1) in np.ceil((corners_m - low) / CELL_M).clip(0).astype(int).tolist():
            roomy[x0:x1, y0:y1] = False
        self._parts, _ = ndimage.label(roomy)
        cells = np.argwhere(roomy)
        nearest = np.linalg.norm(self._places_m(cells) - scenario.start.position[:2], axis=1).argmin()
        self.open: NDArray[np.bool_] = self._parts == self._parts[tuple(cells[nearest])]
        self.places_m = self._places_m(np.argwhere(self.open))

    def part_m(self, rank: int) -> Array:
        """The places in one of the floor's separate parts, of which 0 is the largest."""
        label = 1 + np.argsort(-np.bincount(self._parts.ravel())[1:], kind="stable")[rank]
        return self._places_m(np.argwhere(self._parts == label))

    def spread(self, count: int, dice: random.Random) -> tuple[Vec2, ...]:
        """Places that cover the open floor evenly: each is the remotest of a few drawn at random."""
        return self._points(self._spread(count, dice))

    def tour(self, stops: int, dice: random.Random) -> tuple[Vec2, ...]:
        """A closed route through `stops` spread places, in a short order, with a vertex every few metres."""
        nodes = self._spread(stops, dice)
        lengths_m, previous = dijkstra(self._graph(), False, nodes, True)
        order = short_tour(lengths_m[:, nodes])
        path = []
        for here, there in pairwise([*order, order[0]]):
            way = [nodes[here]]
            while way[-1] != nodes[there]:
                way.append(previous[there, way[-1]])
            path += self._straightened(self._points(way))
        return tuple(path)

    def _places_m(self, cells: NDArray[np.intp]) -> Array:
        return np.column_stack((self._x_m[cells[:, 0]], self._y_m[cells[:, 1]]))

    def _points(self, nodes: list[int]) -> tuple[Vec2, ...]:
        return tuple((x, y) for x, y in self.places_m[nodes].round(2).tolist())

    def _spread(self, count: int, dice: random.Random) -> list[int]:
        nodes = [dice.randrange(len(self.places_m))]
        while len(nodes) < count:
            drawn = [dice.randrange(len(self.places_m)) for _ in range(8)]
            gaps_m = np.linalg.norm(self.places_m[drawn][:, None] - self.places_m[nodes], axis=2)
            nodes.append(drawn[gaps_m.min(axis=1).argmax()])
        return nodes

    def _graph(self) -> "coo_array[np.float64, tuple[int, int]]":
        nodes = np.full(self.open.shape, -1)
        nodes[self.open] = np.arange(len(self.places_m))
        pairs = (
            (nodes[:-1], nodes[1:]),
            (nodes[:, :-1], nodes[:, 1:]),
            (nodes[:-1, :-1], nodes[1:, 1:]),
            (nodes[:-1, 1:], nodes[1:, :-1]),
        )
        a, b = np.hstack([np.stack(pair).reshape(2, -1) for pair in pairs])
        a, b = a[(a >= 0) & (b >= 0)], b[(a >= 0) & (b >= 0)]
        lengths_m = np.linalg.norm(self.places_m[a] - self.places_m[b], axis=1)
        return coo_array((lengths_m, (a, b)), shape=(len(self.places_m),) * 2)

    def _straightened(self, way: tuple[Vec2, ...]) -> list[Vec2]:
        """The vertices of the way, without its last."""
        kept = [way[0]]
        for before, point in pairwise(way):
            too_long = math.dist(kept[-1], point) > _LONGEST_LEG_M
            if before != kept[-1] and (too_long or self._grown.first_hit(kept[-1], point) is not None):
                kept.append(before)
        return kept


def short_tour(lengths: Array) -> list[int]:
    """An order for a round trip from stop 0: nearest neighbours, untangled by 2-opt."""
    order, left = [0], np.arange(len(lengths)) > 0
    while left.any():
        order.append(int(np.where(left, lengths[order[-1]], np.inf).argmin()))
        left[order[-1]] = False
    tour, improved = np.array([*order, 0]), True
    while improved:
        improved = False
        for first in range(1, len(order) - 1):
            a, b, c, d = tour[first - 1], tour[first], tour[first + 1 : -1], tour[first + 2 :]
            gains = lengths[a, b] + lengths[c, d] - lengths[a, c] - lengths[b, d]
            if gains.max() > 1e-6:
                last = first + 2 + int(gains.argmax())
                tour[first:last], improved = tour[first:last][::-1].copy(), True
    return [int(stop) for stop in tour[:-1]]
