"""What teammates cost a way: the cells that they hold or will not lend, and the room that they take up."""

import math
from collections.abc import Mapping

import numpy as np

from service.geometry import Array, Vec3
from service.team.borders import Surroundings
from service.team.cells import Mask
from service.team.lanes import Lattice
from service.team.mate import HeardIntent, Territory
from service.team.messages import Intent
from service.team.roster import Roster

_SILENT_S = 6.0
_STILL_M, _STILL_S = 0.25, 2.5
_NEIGHBOURS = 4
_REFUSED_S = 6.0
_DOUBT_SIGMAS = 4.0
_LEAST_DOUBT_M, _SLACK_M = 0.25, 0.1
CROWDED_STEPS, _REFUSED_STEPS, BARRED_STEPS = 2.0, 12.0, 150.0  # for each stride
_CROWDED_WITHIN_M = 8.0  # a teammate further off will have moved on


class Traffic:
    """`flying` has the intents of airborne teammates that were heard lately."""

    def __init__(self, roster: Roster, me: int, territory: Territory) -> None:
        self._roster, self._me, self.territory = roster, me, territory
        self._refused_until_s = np.full(territory.cells.count, -np.inf)
        self._now_s, self.reach_m = 0.0, roster.home_reach_m
        self.flying: dict[int, Intent] = {}
        self.stopped: set[int] = set()
        self._stops: dict[int, tuple[Vec3, float]] = {}  # where each came to, and when
        self._heard: dict[int, Intent] = {}

    def update(
        self, now_s: float, territory: Territory, intents: Mapping[int, HeardIntent], sigma_m: float
    ) -> None:
        self._now_s, self.territory = now_s, territory
        self.reach_m = self._roster.separation_m / 2 + max(_DOUBT_SIGMAS * sigma_m, _LEAST_DOUBT_M) + _SLACK_M
        for who, (intent, heard_s) in intents.items():
            if who not in self._stops or math.dist(self._stops[who][0], intent.position_m) > _STILL_M:
                self._stops[who] = intent.position_m, heard_s
        self.stopped = {who for who, each in intents.items() if each.heard_s - self._stops[who][1] > _STILL_S}
        self._heard = {who: each.intent for who, each in intents.items() if now_s - each.heard_s < _SILENT_S}
        self.flying = {who: each for who, each in self._heard.items() if each.airborne}

    @property
    def apart_m(self) -> float:
        """Two drones this far apart along x or y have no cell in common."""
        return 2 * self.reach_m + float(self.territory.cells.size_m.max())

    def around(self, places_m: Array, tight: bool = False) -> Surroundings:
        """The cells that a drone asks for at each place, or if `tight` those that it needs."""
        return Surroundings(self.territory.cells, places_m, self.reach_m - _SLACK_M * tight)

    def open_count(self, places_m: Array, here_m: Array, forgone: Mask) -> int:
        """How many places, from the first, can be flown to now. A border that is too near can be left."""
        shut_cells = (forgone | ~self.territory.mine) & ~self.around(here_m[None], tight=True).cells()
        shut = self.around(places_m, tight=True).touch(shut_cells)
        return int(shut.argmax()) if shut.any() else len(places_m)

    def refuse(self, cells: Mask) -> None:
        """Ways avoid them for a while."""
        self._refused_until_s[cells] = self._now_s + _REFUSED_S

    def neighbours(self, place_m: Array) -> list[int]:
        """The few airborne teammates that could soon be in the way, nearest first."""
        gaps_m = {who: np.abs(place_m - each.position_m[:2]).max() for who, each in self.flying.items()}
        near = [each for each in gaps_m if gaps_m[each] < 3 * self.apart_m]
        return sorted(near, key=gaps_m.__getitem__)[:_NEIGHBOURS]

    def barred_costs(self, around: Surroundings) -> Array:
        """For the cells of those who are silent, and the cells round those on the ground."""
        territory = self.territory
        barred = ~np.isin(territory.holders, [self._me, *self._heard])
        for intent in self._heard.values():
            if not intent.airborne:
                barred |= territory.cells.around(intent.position_m, self._roster.home_reach_m)
        return np.where(around.touch(barred & ~territory.mine), BARRED_STEPS, 0.0)

    def costs(self, lattice: Lattice, here_m: Array) -> Array:
        """The steps to add for each node."""
        costs, foreign = np.zeros(lattice.costs.size), ~self.territory.mine
        if foreign.any():
            around = self.around(lattice.places_m, tight=True)
            refused = self._refused_until_s > self._now_s
            costs += self.barred_costs(around) + _REFUSED_STEPS * around.touch(refused)
            near_m = [each.position_m[:2] for each in self.flying.values()]
            near_m = [each for each in near_m if np.abs(each - here_m).max() < _CROWDED_WITHIN_M]
            if near_m:
                costs += CROWDED_STEPS * around.touch(foreign & self.around(np.array(near_m)).cells())
        return costs.reshape(lattice.costs.shape)
