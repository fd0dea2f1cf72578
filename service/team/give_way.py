"""Who stands aside when two drones are in each other's way, and where."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array, Vec2
from service.team.lanes import Lattice
from service.team.traffic import Traffic

_NEIGHBOURS = 5  # the most teammates that are given way to at once
_PAST_A_HOME_STEPS, _PAST_A_DRONE_STEPS = 8.0, 40.0  # for each stride
_FORESEEN = 14  # strides of a teammate's way

Zone = NDArray[np.bool_]  # with an entry for each node


class Crossing:
    """The lattice round one drone, with `costs` that leave its teammates out."""

    def __init__(self, lattice: Lattice, costs: Array, here_m: Array, traffic: Traffic) -> None:
        self._lattice, self._costs, self._here_m, self._traffic = lattice, costs, here_m, traffic
        self._around, self._here = traffic.around(lattice.places_m, tight=True), int(lattice.node(here_m))

    def way_m(self, member: int) -> Array:
        """Where a teammate is, and the start of the shortest way to its goal."""
        lattice, intent = self._lattice, self._traffic.flying[member]
        start, goal = lattice.node([intent.position_m, intent.goal_m or intent.position_m]).tolist()
        nodes = lattice.ways(start, self._costs).to(goal)[:_FORESEEN]
        return np.vstack((intent.position_m[:2], lattice.places_m[nodes]))

    def must_yield(self, member: int, way_m: Array, breaks_tie: bool) -> bool | None:
        """Whether it is easier for us to stand aside than for a teammate. None if we are not in its way."""
        theirs = self._near(self.way_m(member))
        if not theirs.flat[self._here]:
            return None
        there_m = np.array(self._traffic.flying[member].position_m[:2])
        _, our_steps = self._aside(self._here_m, theirs)
        _, their_steps = self._aside(there_m, self._near(np.vstack((self._here_m, way_m[:_FORESEEN]))))
        return our_steps < their_steps + (0.5 if breaks_tie else -0.5)

    def aside(self, way_m: Array) -> list[int]:
        """The nodes that lead clear of a teammate's way."""
        return self._aside(self._here_m, self._near(way_m))[0]

    def home(self, homes_m: Sequence[Vec2], me: int) -> tuple[list[int], bool] | None:
        """The nodes, and whether they lead home rather than aside; None if the map has no way.

        A drone waits for one that has to pass its home, since nobody can pass it once it has landed.
        """
        lattice, traffic = self._lattice, self._traffic
        home = lattice.nearest_open(homes_m[me])
        ways = lattice.ways(self._here, self._costs + traffic.costs(lattice, self._here_m))
        if np.isinf(ways.steps.flat[home]):
            return None
        mine, by_my_home = ways.to(home), self._near(np.array([homes_m[me]]))
        apart_m = {each: np.abs(np.subtract(homes_m[each], homes_m[me])).max() for each in traffic.flying}
        in_the_way = np.zeros(self._costs.shape, bool)
        if len(mine) < 2 * _FORESEEN:
            costs = self._costs + traffic.barred_costs(self._around).reshape(self._costs.shape)
            for member in sorted(apart_m, key=apart_m.__getitem__)[:_NEIGHBOURS]:
                start = lattice.node(traffic.flying[member].position_m)
                their_home = lattice.nearest_open(homes_m[member])
                theirs = lattice.ways(start, costs + _PAST_A_HOME_STEPS * by_my_home).to(their_home)
                passed = self._near(np.array([homes_m[member]])).flat[mine].any()
                if by_my_home.flat[theirs].any() and (member < me or not passed):
                    in_the_way |= self._near(lattice.places_m[theirs])
        if in_the_way.flat[self._here]:
            return self._aside(self._here_m, in_the_way)[0], False
        if in_the_way.any():
            return mine[: int(in_the_way.flat[mine].argmax())] if mine else [], False
        return mine, True

    def _near(self, places_m: Array) -> Zone:
        return self._around.touch(self._traffic.around(places_m).cells()).reshape(self._costs.shape)

    def _aside(self, start_m: Array, zone: Zone) -> tuple[list[int], float]:
        drones_m = np.array([self._here_m, *(each.position_m[:2] for each in self._traffic.flying.values())])
        others = self._near(drones_m[(drones_m != start_m).any(axis=1)])
        costs = self._costs + self._traffic.barred_costs(self._around).reshape(zone.shape)
        ways = self._lattice.ways(self._lattice.node(start_m), costs + _PAST_A_DRONE_STEPS * others)
        steps = np.where(zone, np.inf, ways.steps + self._costs)
        return ways.to(int(steps.argmin())) if np.isfinite(steps).any() else [], float(steps.min())
