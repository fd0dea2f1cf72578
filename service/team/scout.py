"""Chooses a drone's next look: a lane, and the way to it."""

from collections.abc import Iterable
from typing import Literal

import cv2
import numpy as np

from service.geometry import Array, Vec2
from service.team.ground import Grid, Ground, Window
from service.team.lanes import SHUT, Lanes, Lattice
from service.team.messages import Intent
from service.team.nats import Eye, Nats
from service.team.regions import Regions
from service.team.traffic import BARRED_STEPS, Traffic

Method = Literal["nats", "spats"]

_EDGE_M = 0.1
_WINDOW_M = 30.0  # each way; the whole floor is weighed only when this holds little
_POOR_SHARE = 0.25
_PLANNED_SHARE = 0.05  # what is left of floor that someone is about to see
_POCKET_M, _POCKET_WEIGHT = 5.0, 4.0
_ELBOW_M = 3.5  # floor this near a teammate is left to it
_CROWDED_ELBOW_M = 7.0  # so that the first out of a crowd does not stop in the doorway
_ON_THE_WAY = 0.7  # of a step, saved by a stride over floor that is all unseen
_RIVAL_STEPS, _RIVAL_SHARE = 6.0, 0.1
_TIRED_SHARE, _RESTED_LOOKS = 0.5, 30


class Scout:
    def __init__(
        self,
        ground: Ground,
        nats: Nats,
        eye: Eye,
        height_m: float,
        regions: Regions | None,
    ) -> None:
        self._ground, self._nats, self._regions = ground, nats, regions
        halves_m = height_m * np.array((eye.sensing.footprint_ahead, eye.sensing.footprint_aside)) - _EDGE_M
        self._runs = ground.runs(0, halves_m[0]), ground.runs(1, halves_m[1])
        self._appeal: Grid = np.ones(ground.floor.shape, np.float32)
        self._block: tuple[Window, float] | None = None

    def window(self, here_m: Array) -> Window:
        unseen, window = self._nats.unseen, self._ground.window(here_m, _WINDOW_M)
        if unseen[window].size < unseen.size and unseen[window].mean() < _POOR_SHARE * unseen.mean():
            return self._ground.window(here_m, 1e6)
        return window

    def tire(self, places_m: Array) -> None:
        """Makes the floor round the places less tempting, since it may be out of sight."""
        for window in self._views(places_m):
            np.minimum(
                self._appeal[window], _TIRED_SHARE * self._appeal[window].max(), out=self._appeal[window]
            )

    def choose(
        self, lattice: Lattice, costs: Array, planned_m: Array, traffic: Traffic, found_m: Iterable[Vec2]
    ) -> list[int]:
        """The nodes to fly after the places that are already `planned_m`, of which the first is here."""
        window, start = lattice.window, lattice.node(planned_m[-1])
        weights = np.zeros_like(self._appeal)
        weights[window] = self._draw(window)
        rivals = [
            each for each in traffic.flying.values() if each.searching and lattice.holds(each.position_m)
        ]
        shares = np.ones(costs.shape)
        if rivals:
            shares, their_ways_m = _shares(lattice, int(start), rivals)
            planned_m = np.vstack((planned_m, their_ways_m))
        elbow_m = _CROWDED_ELBOW_M if len(traffic.neighbours(planned_m[0])) > 1 else _ELBOW_M
        for rival in rivals:
            weights[self._ground.window(rival.position_m, elbow_m)] *= _PLANNED_SHARE
        for view in self._views(planned_m):
            weights[view] *= _PLANNED_SHARE
        self._favour_pockets(weights[window])
        if self._regions:
            self._keep_to_block(weights, lattice, lattice.ways(start, costs).steps, found_m)
        lanes = Lanes(lattice, self._runs, weights[window], shares)
        ways = lattice.ways(start, costs - _ON_THE_WAY * lanes.yields / max(lanes.yields.max(), 1e-12))
        lane = lanes.best(ways.steps, costs)
        nodes = ways.to(lane.nodes[0]) + lane.nodes[1:] if lane.nodes else []
        barred = costs.flat[nodes] - lattice.costs.flat[nodes] >= BARRED_STEPS
        return nodes[: int(barred.argmax())] if barred[1:].any() and not barred[0] else nodes

    def _draw(self, window: Window) -> Grid:
        self._appeal[window] += (1 - self._appeal[window]) / _RESTED_LOOKS
        return self._nats.draw(window) * self._appeal[window]

    def _views(self, places_m: Array) -> list[Window]:
        at = tuple(self._ground.patch(places_m).T)
        spans = np.column_stack([each[at] for runs in self._runs for each in runs]).tolist()
        return [(slice(x0, x1), slice(y0, y1)) for x0, x1, y0, y1 in spans if x0 < x1 and y0 < y1]

    def _favour_pockets(self, weights: Grid) -> None:
        """Floor with little else unseen round it would cost a journey of its own if it were left."""
        side = round(_POCKET_M / self._ground.patch_m)
        around = np.asarray(cv2.blur(weights, (side, side), borderType=cv2.BORDER_CONSTANT), np.float32)
        weights *= 1 + _POCKET_WEIGHT * (1 - around / max(float(around.max()), 1e-12))

    def _keep_to_block(self, weights: Grid, lattice: Lattice, steps: Array, found_m: Iterable[Vec2]) -> None:
        assert self._regions
        if not self._block or weights[self._block[0]].sum() <= _POOR_SHARE * self._block[1]:
            block = self._regions.choose(weights, found_m, lattice.places_m, steps.ravel())
            self._block = (block, float(weights[block].sum())) if block else None
        if self._block:
            weights *= _PLANNED_SHARE
            weights[self._block[0]] /= _PLANNED_SHARE


def _shares(lattice: Lattice, start: int, rivals: list[Intent]) -> tuple[Array, Array]:
    """How much each node is worth, given who would get there first; and the places on the rivals' ways."""
    goals = lattice.node([each.goal_m or each.position_m for each in rivals])
    from_here = lattice.ways(lattice.node([each.position_m for each in rivals]), lattice.costs)
    theirs = (from_here.steps.clip(max=SHUT) + lattice.ways(goals, lattice.costs).steps.clip(max=SHUT)) / 2
    later = lattice.ways(start, lattice.costs).steps.clip(max=SHUT) - theirs
    nodes = [node for goal in goals.tolist() for node in from_here.to(goal)[::2]]
    return _RIVAL_SHARE + (1 - _RIVAL_SHARE) * (1 - np.tanh(later / _RIVAL_STEPS)) / 2, lattice.places_m[
        nodes
    ]
