"""Who stands aside when two drones are in each other's way, and where."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array, Vec2
from service.team.ground import Ground
from service.team.lanes import SHUT, Lattice
from service.team.traffic import CROWDED_STEPS, Traffic

_NEIGHBOURS = 5  # the most teammates that are given way to at once
_PAST_A_DRONE_STEPS = 40.0  # for each stride
_SENIORITY_STEPS, _HABIT_STEPS, _SWAPPED_S = 1.25, 0.5, 8.0
_LANDING_STEPS = 15.0  # divides the cost of a barred place: a spot up to three strides off will do
_LEVEL_STEPS = 2.5
_FORESEEN = 9  # strides of a teammate's way

Zone = NDArray[np.bool_]  # with an entry for each node


def landing_turns(ground: Ground, homes_m: Sequence[Vec2]) -> list[int]:
    """For each member. The home that is deepest, as seen from the far end of the floor, comes first."""
    lattice = Lattice(ground, homes_m[0], ground.window(homes_m[0], 1e6))
    homes = [lattice.nearest_open(each) for each in homes_m]
    strides = np.where(np.isinf(lattice.costs), np.inf, 1.0)
    far_end = np.nan_to_num(lattice.ways(homes, strides).steps, posinf=0).argmax()
    depths = lattice.ways(far_end, strides).steps.flat[homes]
    return [int(each) for each in np.argsort(np.argsort(-depths, kind="stable"))]


class Crossing:
    """The lattice round one drone, with `costs` that leave its teammates out."""

    def __init__(self, lattice: Lattice, costs: Array, here_m: Array, traffic: Traffic) -> None:
        self._lattice, self._costs, self._here_m, self._traffic = lattice, costs, here_m, traffic
        self._around, self._here = traffic.around(lattice.places_m, tight=True), int(lattice.node(here_m))

    def precedence(self, members: Sequence[int], goal_m: Array) -> dict[int, tuple[float, Array]]:
        """For each teammate whose way meets ours: its lead over us in steps, and the start of its way.

        Both ways are taken to be the shortest to their goals, so that the two drones reckon alike.
        """
        lattice, leads = self._lattice, {}
        to_ours, ours = self._towards(goal_m, self._here)
        our_zone = self._near(np.vstack((self._here_m, lattice.places_m[ours])))
        for member in members:
            intent = self._traffic.flying[member]
            there_m, there = np.array(intent.position_m[:2]), int(lattice.node(intent.position_m))
            to_theirs, theirs = self._towards(np.array(intent.goal_m or intent.position_m), there)
            if not our_zone.flat[[there, *theirs]].any():
                continue
            way_m = np.vstack((there_m, lattice.places_m[theirs]))
            one, other = (each.flat[self._here] - each.flat[there] for each in (to_ours, to_theirs))
            if min(one, other) > -_LEVEL_STEPS or max(one, other) < _LEVEL_STEPS:
                lead = float(one + other) / 2  # they are going the same way, and the one in front goes first
            else:
                lead = self._trouble(there_m, theirs, our_zone) - self._trouble(
                    self._here_m, ours, self._near(way_m)
                )
            leads[member] = float(lead), way_m
        return leads

    def aside(self, way_m: Array) -> list[int]:
        """The nodes that lead clear of teammates' ways."""
        zone = self._near(way_m)
        return self._aside(self._here_m, zone)[0] if zone.flat[self._here] else []

    def home(self, homes_m: Sequence[Vec2], turns: Sequence[int], me: int) -> tuple[list[int], bool] | None:
        """The nodes, and whether they lead home rather than aside; None if the map has no way.

        A drone waits for one whose turn is earlier and that has to pass its home, which a landing would bar.
        """
        lattice, traffic = self._lattice, self._traffic
        barred = traffic.barred_costs(self._around).reshape(self._costs.shape)
        home = lattice.nearest_open(homes_m[me], barred / _LANDING_STEPS)
        ways = lattice.ways(self._here, self._costs + traffic.costs(lattice, self._here_m))
        if np.isinf(ways.steps.flat[home]):
            is_mapped = np.isfinite(lattice.ways(self._here, lattice.costs).steps.flat[home])
            return ([], False) if is_mapped else None  # a silent teammate's cells may yet be freed
        mine, by_my_home = ways.to(home), self._near(np.array([homes_m[me]]))
        earlier = [each for each in traffic.flying if turns[each] < turns[me]]
        earlier.sort(key=lambda each: math.dist(homes_m[each], homes_m[me]))
        in_the_way = np.zeros(self._costs.shape, bool)
        for member in earlier[:_NEIGHBOURS] if len(mine) < 3 * _FORESEEN else ():
            ways = lattice.ways(lattice.node(traffic.flying[member].position_m), self._costs + barred)
            theirs = ways.to(lattice.nearest_open(homes_m[member]))
            if by_my_home.flat[theirs].any():
                in_the_way |= self._near(lattice.places_m[theirs])
        if in_the_way.flat[self._here]:
            return self._aside(self._here_m, in_the_way)[0], False
        crossed = np.flatnonzero(in_the_way.flat[mine])
        return (mine[: crossed[0]], False) if len(crossed) else (mine, True)

    def _towards(self, goal_m: Array, start: int) -> tuple[Array, list[int]]:
        """The steps to the goal from every node, and the first nodes of the way from `start`."""
        costs = self._costs.clip(max=SHUT / 10)
        ways = self._lattice.ways(self._lattice.node(goal_m), costs)
        others = self._near(self._others_m(start))
        way = self._lattice.ways(start, costs + CROWDED_STEPS * others).to(int(self._lattice.node(goal_m)))
        return ways.steps.clip(max=SHUT), way[:_FORESEEN]

    def _trouble(self, start_m: Array, way: list[int], zone: Zone) -> float:
        """Of giving way: the steps out of the other's zone, or minus those that are left before it."""
        inside = zone.flat[[int(self._lattice.node(start_m)), *way]]
        return min(self._aside(start_m, zone)[1], SHUT) if inside[0] else -float(inside.argmax())

    def _others_m(self, node: int) -> Array:
        """The places of the airborne drones, but for the one at `node`."""
        drones_m = np.array([self._here_m, *(each.position_m[:2] for each in self._traffic.flying.values())])
        return np.asarray(drones_m[self._lattice.node(drones_m) != node])

    def _near(self, places_m: Array) -> Zone:
        return self._around.touch(self._traffic.around(places_m).cells()).reshape(self._costs.shape)

    def _aside(self, start_m: Array, zone: Zone) -> tuple[list[int], float]:
        others = self._near(self._others_m(int(self._lattice.node(start_m))))
        costs = self._costs + self._traffic.barred_costs(self._around).reshape(zone.shape)
        ways = self._lattice.ways(self._lattice.node(start_m), costs + _PAST_A_DRONE_STEPS * others)
        steps = np.where(zone, np.inf, ways.steps + self._costs)
        return ways.to(int(steps.argmin())) if np.isfinite(steps).any() else [], float(steps.min())


class Courtesy:
    """Remembers who is being given way to, so that a small change in a lead does not swap the roles."""

    def __init__(self, me: int) -> None:
        self._me, self._yielding = me, set[int]()
        self._swapped: dict[int, tuple[float, bool]] = {}

    def swap(self, member: int, now_s: float) -> None:
        """Takes the other role for a while, since the present one is leading nowhere."""
        self._swapped[member] = now_s + _SWAPPED_S, member not in self._yielding

    def ways_m(self, now_s: float, leads: Mapping[int, tuple[float, Array]]) -> dict[int, Array]:
        """The ways of those who go first."""
        yielding = set()
        for member, (lead, _) in leads.items():
            until_s, yields = self._swapped.get(member, (-math.inf, False))
            if now_s > until_s:
                favour = _SENIORITY_STEPS * (1 if member < self._me else -1)
                yields = lead + favour + _HABIT_STEPS * (member in self._yielding) > 0
            if yields:
                yielding.add(member)
        self._yielding = yielding
        return {each: leads[each][1] for each in sorted(yielding)}
