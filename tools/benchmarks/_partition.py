"""A partitioned sweep: the lone drone's round of lanes, cut into equal parts that never change hands.

Each drone flies its part, and then goes over whatever it has missed there until the targets are found.
It has the same planner, leases and rules for giving way as the searcher, and hears the same finds.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from service.geometry import Array, Vec2
from service.scenario import CLEARANCE_M, Scenario
from service.team.ground import Grid, Ground, Window
from service.team.lanes import Lattice
from service.team.nats import Eye, Nats
from service.team.roster import Roster
from service.team.scout import Scout
from service.team.searcher import Searcher
from service.team.traffic import Traffic
from tools.benchmarks._lawnmower import Sweep
from tools.sim.team import SENSING, Guide
from tools.sim.team_world import started_at

_REACHED_M = 0.7
_TRIES = 4  # at one stop, before it is skipped


@lru_cache(maxsize=2)
def _round_m(scenario: Scenario) -> Array:
    return Sweep(scenario).stops_m


def _parts_m(scenario: Scenario, roster: Roster) -> list[Array]:
    """Each member's stops, beginning with the end that is nearer to its home."""
    stops_m, count = _round_m(started_at(scenario, roster.members[0].start)), len(roster.members)
    flown_m = np.append(0, np.abs(np.diff(stops_m, axis=0)).sum(axis=1).cumsum())
    middles_m = (flown_m[::2] + flown_m[1::2]) / 2  # so that no lane is cut
    parts_m = np.split(stops_m, 2 * np.searchsorted(middles_m, flown_m[-1] * np.arange(1, count) / count))
    ends_m = np.array([each[[0, -1]] if len(each) else stops_m[[0, -1]] for each in parts_m])
    gaps_m = np.abs(np.array(roster.homes_m)[:, None, None] - ends_m).sum(axis=3)
    members, parts = linear_sum_assignment(gaps_m.min(axis=2))
    return [
        parts_m[part][:: 1 - 2 * gaps_m[member, part].argmin()]
        for member, part in zip(members, parts, strict=True)
    ]


def _owners(ground: Ground, parts_m: list[Array]) -> NDArray[np.int_]:
    """For each patch, one more than the member whose lanes are nearest without crossing a wall."""
    owners, passable = np.zeros(ground.floor.shape, int), ground.gaps_m > -CLEARANCE_M / 2
    for member, stops_m in enumerate(parts_m, 1):
        lanes_m = np.linspace(stops_m[::2], stops_m[1::2], 200).reshape(-1, 2)
        owners[tuple(ground.patch(lanes_m).T)] = member
    while True:
        grown = np.where(owners, owners, ndimage.maximum_filter(owners, 3)) * (passable | ground.floor)
        if np.array_equal(grown, owners):
            return owners
        owners = grown


class _PartScout(Scout):
    def __init__(
        self, ground: Ground, nats: Nats, eye: Eye, height_m: float, parts_m: list[Array], me: int
    ) -> None:
        super().__init__(ground, nats, eye, height_m, None)
        self._stops_m, self._tries = parts_m[me].tolist(), 0
        self._part = _owners(ground, parts_m) == me + 1

    def choose(
        self, lattice: Lattice, costs: Array, planned_m: Array, traffic: Traffic, found_m: Iterable[Vec2]
    ) -> list[int]:
        while self._stops_m:
            stop = lattice.nearest_open(self._stops_m[0])
            if self._tries < _TRIES and np.abs(planned_m[-1] - lattice.places_m[stop]).max() > _REACHED_M:
                self._tries += 1
                return lattice.ways(lattice.node(planned_m[-1]), costs).to(stop)
            self._stops_m, self._tries = self._stops_m[1:], 0
        return super().choose(lattice, costs, planned_m, traffic, found_m)

    def _draw(self, window: Window) -> Grid:
        return np.asarray(super()._draw(window) * self._part[window])


class _Sweeper(Searcher):
    def __init__(self, scenario: Scenario, roster: Roster, me: int, seed: int) -> None:
        super().__init__(scenario, roster, me, SENSING, seed=seed)
        parts_m = _parts_m(scenario, roster)
        self._scout = _PartScout(self._ground, self._nats, self._eye, self.height_m, parts_m, me)


def sweeper_for(scenario: Scenario, roster: Roster, me: int, seed: int) -> Guide:
    return _Sweeper(scenario, roster, me, seed)
