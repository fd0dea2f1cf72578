"""The one-way roads that targets drive on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from native.watch_search import MAX_MODES, NO_ROAD
from service.geometry import Vec2

_SHORTEST_M = 1e-3


@dataclass(frozen=True)
class Roads:
    ends_m: tuple[tuple[Vec2, Vec2], ...] = ()
    turnings: tuple[tuple[int, ...], ...] = ()  # for each road, those that may follow it, all as likely

    @classmethod
    def loop(cls, route: Sequence[Vec2]) -> "Roads":
        corners = list(route[:1])
        for corner in route:
            if math.dist(corner, corners[-1]) > _SHORTEST_M:
                corners.append(corner)
        legs = tuple(leg for leg in pairwise(corners + corners[:1]) if math.dist(*leg) > _SHORTEST_M)
        return cls(legs, tuple(((index + 1) % len(legs),) for index in range(len(legs))))

    @classmethod
    def network(cls, streets: Sequence[tuple[Vec2, Vec2]]) -> "Roads":
        """Two-way streets that meet at their ends. A target turns back only at a dead end."""
        ends_m = (*streets, *((end, start) for start, end in streets))
        turnings = []
        for start, end in ends_m:
            onward = [index for index, (a, b) in enumerate(ends_m) if a == end and b != start]
            turnings.append(tuple(onward) or (ends_m.index((end, start)),))
        return cls(ends_m, tuple(turnings))

    def previous(self) -> list[int]:
        """For each road, the only one that leads to it, or else NO_ROAD."""
        leading: list[list[int]] = [[] for _ in self.ends_m]
        for road, onward in enumerate(self.turnings):
            for following in onward:
                leading[following].append(road)
        return [each[0] if len(each) == 1 else NO_ROAD for each in leading]

    def spread(self) -> tuple[list[tuple[int, float]], float]:
        """As many evenly spaced places as a belief has modes, each a road and an arc; and their spacing."""
        starts_m = np.cumsum([0.0, *(math.dist(*ends) for ends in self.ends_m)])
        spacing_m = float(starts_m[-1]) / MAX_MODES
        arcs_m = (np.arange(MAX_MODES) + 0.5) * spacing_m
        roads = np.searchsorted(starts_m, arcs_m) - 1
        return list(zip(roads.tolist(), (arcs_m - starts_m[roads]).tolist(), strict=True)), spacing_m
