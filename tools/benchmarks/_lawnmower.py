"""A coverage sweep that knows the map, and is told exactly where the vehicle is.

It climbs as high as it may, flies lanes a footprint apart in whichever direction suits each part of the
floor, joins them by the shortest safe ways in a short order, and repeats. It needs a heading along x.
"""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from service.geometry import Array, Vec2, Vec3
from service.perception.boxes import Boxes
from service.planning import Action
from service.scenario import Scenario, Target, box_set
from tools.sim import world
from tools.sim.floor_plan import short_tour

_GAP_COSTS = ((0.2, 30.0), (0.1, 3000.0))  # in steps, for a stride that comes this near to a crash
_HALF_FOOTPRINT = np.array((0.375, 0.5))  # for each metre of height
_FLOOR_CELL_M = 0.2
_LEAST_YIELD_M2 = 0.3  # a step; a lane that shows less fresh floor is left out
_JOINING_STEPS = 4  # what it usually takes to get from one lane to the next
_GLUE = -1e6  # as the length between a lane's ends, it keeps them together in a tour

Indices = NDArray[np.intp]


def sweep_height_m(scenario: Scenario) -> float:
    start_m = scenario.start.position[2]
    return start_m + math.floor((scenario.region.max[2] - start_m - 1e-6) / world.CLIMB_M) * world.CLIMB_M


class _Lattice:
    """The places that whole strides lead to from `anchor_m`, at the sweep's height."""

    def __init__(self, scenario: Scenario, anchor_m: Vec2) -> None:
        low, high = np.array(scenario.region.min[:2]), np.array(scenario.region.max[:2])
        before, after = (
            np.floor(span / world.SPEED_MPS).clip(0) for span in (anchor_m - low, high - anchor_m)
        )
        x, y = (
            at + world.SPEED_MPS * np.arange(-a, b + 1)
            for at, a, b in zip(anchor_m, before, after, strict=True)
        )
        self.nodes = np.arange(len(x) * len(y)).reshape(len(x), len(y))
        self.places_m = np.column_stack((np.repeat(x, len(y)), np.tile(y, len(x))))
        self.anchor = int(self.nodes[int(before[0]), int(before[1])])
        a = np.concatenate((self.nodes[:-1].ravel(), self.nodes[:, :-1].ravel()))
        b = np.concatenate((self.nodes[1:].ravel(), self.nodes[:, 1:].ravel()))
        boxes_m = box_set(scenario.obstacles, world.CRASH_MARGIN_M).corners_m
        boxes_m = boxes_m[boxes_m[:, 1, 2] >= sweep_height_m(scenario), :, :2]
        costs, self.cramped = np.ones(len(a)), np.zeros(self.nodes.size, bool)
        for gap_m, cost in _GAP_COSTS:
            # A grown box is wider than a stride, so a stride that meets one has an end in it.
            near = ((self.places_m < low + gap_m) | (self.places_m > high - gap_m)).any(axis=1)
            spans = [np.searchsorted(at, boxes_m[..., i] + (-gap_m, gap_m)) for i, at in enumerate((x, y))]
            for x0, x1, y0, y1 in np.hstack(spans).tolist():
                near.reshape(self.nodes.shape)[x0:x1, y0:y1] = True
            costs += cost * (near[a].astype(int) + near[b])
            self.cramped |= near
        self.graph = coo_array((costs, (a, b)), shape=(self.nodes.size,) * 2).tocsr()


class Sweep:
    """`stops_m` are the lanes' ends in the order flown; `covered_share` is of the visible floor."""

    def __init__(self, scenario: Scenario) -> None:
        self._lattice = lattice = _Lattice(scenario, scenario.start.position[:2])
        usable = ~lattice.cramped & (dijkstra(lattice.graph, False, [lattice.anchor])[0] < _GAP_COSTS[1][1])
        self._floor_m, self._views = _views(scenario, lattice.places_m, usable)
        self._seers: dict[int, list[int]] = {}
        for node, view in enumerate(self._views):
            for cell in view.tolist():
                self._seers.setdefault(cell, []).append(node)
        scans = [np.lexsort(self._floor_m.T[::flip] * sign) for flip in (1, -1) for sign in (1, -1)]
        self.steps, stops, self.covered_share = min(map(self._round, scans))
        self.stops_m: Array = lattice.places_m[stops]

    def _round(self, scan: Indices) -> tuple[float, list[int], float]:
        """Each lane is the best one that shows the first floor not yet seen, so lanes lie edge to edge."""
        fresh = np.zeros(len(self._floor_m), bool)
        fresh[list(self._seers)] = True
        ends, missed = [self._lattice.anchor], 0
        for cell in scan.tolist():
            if not fresh[cell]:
                continue
            lanes = {self._lane(node, axis, fresh) for node in self._seers[cell] for axis in (0, 1)}
            seen = {lane: self._fresh_along(lane, fresh) for lane in lanes}
            lane = max(sorted(lanes), key=lambda each: len(seen[each]) / (len(each) + _JOINING_STEPS))
            fresh[seen[lane]] = False
            if len(seen[lane]) * _FLOOR_CELL_M**2 < _LEAST_YIELD_M2 * (len(lane) + _JOINING_STEPS):
                missed += len(seen[lane])
            else:
                ends += [lane[0], lane[-1]]
        steps = dijkstra(self._lattice.graph, False, ends)[:, ends]
        glued, firsts = steps.copy(), np.arange(1, len(ends), 2)
        glued[firsts, firsts + 1] = glued[firsts + 1, firsts] = _GLUE
        order = short_tour(glued)
        length = float(steps[order, np.roll(order, -1)].sum())
        return length, [ends[stop] for stop in order[1:]], 1 - missed / len(self._seers)

    def _lane(self, node: int, axis: int, fresh: NDArray[np.bool_]) -> tuple[int, ...]:
        """The straight run through `node`, for as far as it shows fresh floor."""
        row, column = divmod(node, self._lattice.nodes.shape[1])
        line, at = (self._lattice.nodes[row], column) if axis else (self._lattice.nodes[:, column], row)
        ahead, behind = (
            list(itertools.takewhile(lambda each: fresh[self._views[each]].any(), way.tolist()))
            for way in (line[at:], line[:at][::-1])
        )
        lane = behind[::-1] + ahead
        for _ in range(2):  # an end that adds nothing to its neighbour's view is not worth a step
            while len(lane) > 1 and set(self._fresh_along(lane[-1:], fresh)) <= set(self._views[lane[-2]]):
                lane.pop()
            lane.reverse()
        return tuple(lane)

    def _fresh_along(self, lane: tuple[int, ...] | list[int], fresh: NDArray[np.bool_]) -> Indices:
        cells = np.concatenate([self._views[node] for node in lane])
        return np.unique(cells[fresh[cells]])


def _views(scenario: Scenario, places_m: Array, usable: NDArray[np.bool_]) -> tuple[Array, list[Indices]]:
    """Points all over the floor, and which of them the camera shows from each place."""
    low, high, height_m = scenario.region.min, scenario.region.max, sweep_height_m(scenario)
    x, y = (np.arange(low[axis] + _FLOOR_CELL_M / 4, high[axis], _FLOOR_CELL_M) for axis in (0, 1))
    floor_m = np.column_stack((np.repeat(x, len(y)), np.tile(y, len(x))))
    cells, half_m = np.arange(len(floor_m)).reshape(len(x), len(y)), _HALF_FOOTPRINT * height_m
    boxes, views = Boxes.of(scenario.obstacles), [np.empty(0, np.intp)] * len(places_m)
    for node in np.flatnonzero(usable):
        eye_m = np.append(places_m[node], height_m)
        framed = cells[np.ix_(np.abs(x - eye_m[0]) <= half_m[0], np.abs(y - eye_m[1]) <= half_m[1])].ravel()
        offsets_m = np.column_stack((floor_m[framed], np.zeros(len(framed)))) - eye_m
        views[node] = framed[~boxes.near(eye_m, half_m.max()).block(eye_m, offsets_m, 0.0)]
    return floor_m, views


@lru_cache(maxsize=4)
def _stops_m(floor: Scenario) -> Array:
    return Sweep(floor).stops_m


class Lawnmower:
    def __init__(self, scenario: Scenario) -> None:
        if scenario.start.yaw_deg:
            raise ValueError("the sweep needs start.yaw_deg to be 0")
        floor = Scenario(scenario.region, scenario.start, Target(0, 0.2), scenario.obstacles)
        self._scenario = scenario
        self._stops: Iterator[Array] = itertools.cycle(stops_m := _stops_m(floor))
        self._stop_m, self._stop_count, self._last = next(self._stops), len(stops_m), Action.HOVER

    def act(self, position_m: Vec3) -> Action:
        """Drift shifts the lattice, so the way is found afresh on each step."""
        if position_m[2] < sweep_height_m(self._scenario) - world.CLIMB_M / 2:
            return Action.UP
        coast_m = world.TRAVEL_CARRY * world.SPEED_MPS * np.array(self._last.direction[:2])
        x, y = (position_m[:2] + coast_m).tolist()
        lattice, self._last = _Lattice(self._scenario, (x, y)), Action.HOVER
        (steps,), (previous,) = dijkstra(lattice.graph, False, [lattice.anchor], True)
        shut = lattice.cramped | (steps > steps[~lattice.cramped].min() + _GAP_COSTS[1][1])
        for _ in range(self._stop_count):
            node = int(np.where(shut, np.inf, np.abs(lattice.places_m - self._stop_m).sum(axis=1)).argmin())
            if node != lattice.anchor:
                while previous[node] != lattice.anchor:
                    node = previous[node]
                stride = np.rint((lattice.places_m[node] - (x, y)) / world.SPEED_MPS)
                self._last = next(each for each in Action if each.direction == (*stride, 0))
                break
            self._stop_m = next(self._stops)
        return self._last
