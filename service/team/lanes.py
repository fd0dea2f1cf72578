"""The places that whole strides lead to, the ways between them, and the straight run most worth flying."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from service.geometry import Array, Vec2
from service.team.ground import PATCHES_PER_STRIDE, Grid, Ground, Runs, Window

SHUT = 1e4  # steps: the cost of a place that cannot be flown through
_GAPS_M, _GAP_STEPS = (0.0, 0.15, 0.25, 0.35, 0.5), (300.0, 60.0, 15.0, 3.0, 0.0)
JOINING_STEPS = 2.5  # what it usually takes to get from one lane to the next
_ROUNDS = 6

Nodes = NDArray[np.intp]


@lru_cache(maxsize=4)
def _neighbours(rows: int, columns: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Four for each node, as a sparse matrix's columns and row starts. At an edge, the node itself."""
    nodes = np.pad(np.arange(rows * columns, dtype=np.int32).reshape(rows, columns), 1, "edge")
    beside = np.stack((nodes[2:, 1:-1], nodes[:-2, 1:-1], nodes[1:-1, 2:], nodes[1:-1, :-2]), axis=-1)
    return beside.ravel(), np.arange(0, beside.size + 1, 4, dtype=np.int32)


class Ways(NamedTuple):
    steps: Array  # to each node
    previous: NDArray[np.int32]

    def to(self, node: int) -> list[int]:
        """Without the node that it starts from."""
        way = []
        while self.previous.flat[node] >= 0:
            way.append(node)
            node = int(self.previous.flat[node])
        return way[::-1]


class Lattice:
    """Nodes a stride apart, one of them at `anchor_m`. `costs` are the steps that entering each takes."""

    def __init__(self, ground: Ground, anchor_m: ArrayLike, window: Window) -> None:
        self._ground, self.window, self.stride_m = ground, window, ground.stride_m
        corner, at = np.array([each.start for each in window]), ground.patch(anchor_m)
        self._first = corner + (at - corner) % PATCHES_PER_STRIDE
        self.patches = tuple(
            slice(first, each.stop, PATCHES_PER_STRIDE)
            for first, each in zip(self._first.tolist(), window, strict=True)
        )
        self.costs = 1 + np.interp(ground.gaps_m[self.patches], _GAPS_M, _GAP_STEPS, left=np.inf)
        steps = self._first + PATCHES_PER_STRIDE * np.indices(self.costs.shape).reshape(2, -1).T
        self.places_m = ground.places_m(steps + (ground.steps(anchor_m) - at).clip(-0.5, 0.5))

    def node(self, places_m: ArrayLike) -> Nodes:
        """The nearest to each."""
        steps = np.rint((self._ground.steps(places_m) - self._first) / PATCHES_PER_STRIDE).astype(int)
        return np.asarray(np.ravel_multi_index(tuple(steps.T), self.costs.shape, mode="clip"))

    def nearest_open(self, place_m: Vec2, more_costs: Array | float = 0.0) -> int:
        strides = np.abs(self.places_m - place_m).sum(axis=1) / self.stride_m
        return int((3 * strides + (self.costs + more_costs).ravel()).argmin())

    def holds(self, place_m: ArrayLike) -> bool:
        steps = self._ground.patch(place_m).tolist()
        return all(each.start <= at < each.stop for at, each in zip(steps, self.window, strict=True))

    def ways(self, starts: ArrayLike, costs: Array) -> Ways:
        """From whichever of the `starts` is nearest."""
        columns, rows = _neighbours(*costs.shape)
        graph = csr_array((costs.take(columns), columns, rows), shape=(costs.size, costs.size))
        steps, previous, _ = dijkstra(graph, True, np.atleast_1d(starts), True, min_only=True, limit=SHUT)
        return Ways(steps.reshape(costs.shape), previous)


class Lane(NamedTuple):
    rate: float  # the weight that it shows, for each step that it and the way to it take
    nodes: list[int]


class Lanes:
    """What straight runs would show of the `weights` on the lattice's window. Any box ends the view."""

    def __init__(self, lattice: Lattice, runs: tuple[Runs, Runs], weights: Grid, shares: Array) -> None:
        self._totals: list[tuple[Array, Array]] = []
        self.yields = np.zeros(lattice.costs.shape)  # of one stride, the better way
        for axis in (0, 1):
            along, aside = lattice.window[axis], lattice.window[1 - axis]
            lines = (lattice.patches[0], along) if axis else (along, lattice.patches[1])
            sums = np.zeros((weights.shape[axis], weights.shape[1 - axis] + 1))
            np.cumsum(weights.T if axis else weights, axis=1, out=sums[:, 1:])
            first, end = (_pick(sums, each[lines], axis, aside.start, 1) for each in runs[1 - axis])
            nearest = (
                np.arange(along.start, along.stop) - lattice.patches[axis].start + 1
            ) // PATCHES_PER_STRIDE
            strips = (end - first) * (shares.T if axis else shares).take(nearest, 0, mode="clip")
            sums = np.zeros((len(strips) + 1, strips.shape[1]))
            np.cumsum(strips, axis=0, out=sums[1:])
            behind, ahead = (_pick(sums, each[lattice.patches], axis, along.start, 0) for each in runs[axis])
            self._totals.append((behind, ahead))
            stride = strips[lattice.patches[axis].start - along.start :: PATCHES_PER_STRIDE]
            self.yields = np.maximum(self.yields, PATCHES_PER_STRIDE * (stride.T if axis else stride))

    def best(self, steps: Array, costs: Array) -> Lane:
        """Given the steps to each node. Dinkelbach's method finds the best ratio among all the runs."""
        steps, costs = np.minimum(steps, SHUT) + JOINING_STEPS, np.minimum(costs, SHUT)
        nodes, best = np.arange(steps.size).reshape(steps.shape), Lane(0.0, [])
        for axis, (behind, ahead) in enumerate(self._totals):
            tables: list[NDArray[Any]] = [each.T if axis else each for each in (steps, costs, nodes)]
            best = _best_run(best, behind, ahead, *tables)
            best = _best_run(best, -ahead[::-1], -behind[::-1], *(each[::-1] for each in tables))
        return best


def _pick(sums: Array, ends: NDArray[np.int32], turned: int, first: int, axis: int) -> Array:
    indices = ((ends.T if turned else ends) - first).clip(0, sums.shape[axis] - 1)
    return np.take_along_axis(sums, indices, axis)


def _best_run(best: Lane, behind: Array, ahead: Array, steps: Array, costs: Array, nodes: Nodes) -> Lane:
    """Down the columns. A run shows `ahead` at its end less `behind` at its start."""
    spent = np.cumsum(costs, axis=0)
    for _ in range(_ROUNDS):
        rate = max(best.rate, 1e-12)
        entries = rate * (spent - steps) - behind
        profits = ahead - rate * spent + np.maximum.accumulate(entries)
        end, line = divmod(int(profits.argmax()), profits.shape[1])
        start = int(entries[: end + 1, line].argmax())
        taken = steps[start, line] + spent[end, line] - spent[start, line]
        rate = float((ahead[end, line] - behind[start, line]) / taken)
        if rate <= best.rate * 1.001:
            break
        best = Lane(rate, nodes[start : end + 1, line].tolist() if taken < SHUT else [])
    return best
