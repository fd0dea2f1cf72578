"""The way home among teammates who are going home too."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array, Vec2
from service.team.lanes import Lattice
from service.team.traffic import Traffic

_NEIGHBOURS = 5  # the most teammates that are given way to at once
_PAST_A_HOME_STEPS = 8.0  # for each stride


def way_home(
    lattice: Lattice, costs: Array, here_m: Array, homes_m: Sequence[Vec2], me: int, traffic: Traffic
) -> tuple[list[int], bool] | None:
    """The nodes, and whether they lead home rather than aside; None if the map has no way.

    A drone stands aside for one that has to pass its home, since nobody can pass it once it has landed.
    Between others, the earlier in the roster goes first.
    """

    def near(places_m: Array) -> NDArray[np.bool_]:
        around = traffic.around(lattice.places_m)
        return around.touch(traffic.around(places_m).cells()).reshape(costs.shape)

    def remoteness_m(member: int) -> float:
        apart_m = np.abs(here_m - traffic.flying[member].position_m[:2]).max()
        return float(min(apart_m, np.abs(np.subtract(homes_m[member], homes_m[me])).max()))

    here, home = lattice.node(here_m), lattice.nearest_open(homes_m[me])
    ways = lattice.ways(here, costs + traffic.costs(lattice, here_m))
    if np.isinf(ways.steps.flat[home]):
        return None
    mine, by_my_home = ways.to(home), near(np.array([homes_m[me]]))
    in_the_way = np.zeros(costs.shape, bool)
    neighbours = [each for each in traffic.flying if remoteness_m(each) < 4 * traffic.apart_m]
    for member in sorted(neighbours, key=remoteness_m)[:_NEIGHBOURS]:
        start_m = np.array(traffic.flying[member].position_m[:2])
        their_ways = lattice.ways(lattice.node(start_m), costs + _PAST_A_HOME_STEPS * by_my_home)
        theirs = their_ways.to(lattice.nearest_open(homes_m[member]))
        passes_me = by_my_home.flat[theirs].any()
        passed = near(np.array([homes_m[member]])).flat[mine].any()
        is_close = np.abs(start_m - here_m).max() < 2 * traffic.apart_m
        if passes_me if passes_me != passed else member < me and (is_close or passes_me):
            in_the_way |= near(lattice.places_m[theirs])
    if not in_the_way.flat[[here, *mine]].any():
        return mine, True
    if not in_the_way.flat[here]:
        return mine[: int(in_the_way.flat[mine].argmax())], False
    return ways.to(int(np.where(in_the_way, np.inf, ways.steps + 5 * costs).argmin())), False
