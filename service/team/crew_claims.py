"""Which cells the vehicle cannot do without, and which it asks for. Separation rests on `keep`."""

import math
from typing import NamedTuple

import numpy as np

from firmware_bridge.values import VehicleStatus
from service.config import Setup, start_reach_m
from service.control.fence import Fence
from service.geometry import Array
from service.perception.estimate import Estimate
from service.supervision.mission import Mission
from service.supervision.phase import Phase
from service.team.cells import Cells, Mask
from service.team.crew_values import Errand

_SLACK_M = 0.1
_WAY_STRIDE = 3  # of its points, which are 0.1 to 0.2 m apart
_WAY_AHEAD = 60  # points


class Claim(NamedTuple):
    keep: Mask
    wanted: Mask


class Claims:
    def __init__(self, setup: Setup, cells: Cells) -> None:
        assert setup.team is not None
        self._cells, self._guard, self._half_m = cells, setup.config.guard, setup.team.separation_m / 2
        self.start = cells.around(setup.scenario.start.position, start_reach_m(setup.team, setup.scenario))
        self._everything = np.ones(cells.count, bool)
        self._flown_to: Estimate | None = None
        self._lost = True  # until it has been seen disarmed, the vehicle may be anywhere
        self._seen_armed = False

    def watch(self, vehicle: VehicleStatus, estimate: Estimate | None) -> None:
        """Call it every tick."""
        if vehicle.armed:
            self._seen_armed, self._flown_to = True, estimate or self._flown_to
            self._lost |= estimate is None
        elif vehicle.firmware and not self._seen_armed:
            self._lost = False

    def put_on_start(self) -> None:
        self._flown_to, self._lost, self._seen_armed = None, False, False

    def claim(self, mission: Mission, errand: Errand | None, fence: Fence) -> Claim:
        near = self._around(self._flown_to) if self._flown_to else self.start
        sortie = mission.sortie if mission.in_control else None
        if self._lost:
            return Claim(self._everything, self.start)
        if mission.phase in (Phase.WAIT, Phase.ARM, Phase.TAKEOFF):
            return Claim(near | self.start, near | self.start)
        if sortie is None or sortie.landing or self._flown_to is None:  # it may drift or be flown anywhere
            return Claim(self._everything, near)
        if (way_m := sortie.way_home_m) is not None:
            return self._homeward(way_m, self._flown_to, near, fence)
        if mission.phase is Phase.RESPONSE:  # its steps were laid out in the room that it had
            return Claim(self._everything, near)
        keep, wanted = near.copy(), near.copy()
        if errand and sortie.hunting and mission.phase is not Phase.HOLD:
            keep[list(errand.keep)] = wanted[list(errand.wanted)] = True
        return Claim(keep, wanted)

    def _around(self, estimate: Estimate) -> Mask:
        stopping_m = self._guard.stopping_m(math.hypot(*estimate.velocity_mps[:2]))
        return self._cells.around(estimate.position_m, self._reach_m(estimate) + stopping_m)

    def _reach_m(self, estimate: Estimate) -> float:
        return self._half_m + self._guard.doubt_m(estimate) + _SLACK_M

    def _homeward(self, way_m: Array, estimate: Estimate, near: Mask, fence: Fence) -> Claim:
        """It keeps the way only as far as that is open, so that two which cross do not lock each other in."""
        reach_m = self._reach_m(estimate)
        shut = np.flatnonzero(fence.room_m(way_m) < self._guard.doubt_m(estimate))
        opened = int(shut[0]) + 1 if shut.size else len(way_m)
        keep = near | self._along(way_m[:opened], reach_m)
        return Claim(keep, keep | self._along(way_m[opened : opened + _WAY_AHEAD], reach_m))

    def _along(self, way_m: Array, reach_m: float) -> Mask:
        """By way of a grid of points round each, which is quick however many cells there are."""
        side_m = float(self._cells.size_m.min())
        offsets_m = np.linspace(-reach_m, reach_m, math.ceil(2 * reach_m / side_m) + 1)
        square_m = np.dstack(np.meshgrid(offsets_m, offsets_m)).reshape(-1, 2)
        mask = np.zeros(self._cells.count, bool)
        mask[self._cells.index(way_m[::-_WAY_STRIDE, None] + square_m)] = True
        return mask
