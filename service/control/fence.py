"""The floor that is not ours, in a team. It is closed at every height."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from service.box_set import BoxSet
from service.geometry import Array, Vec2
from service.obstacles import Obstacles
from service.scenario import Region
from service.team.cells import Cells, Mask
from service.team.crew_values import Standing


@dataclass(frozen=True, eq=False)
class Fence:
    cells: Cells
    mine: Mask
    foreign: Obstacles
    clearance_m: float  # half of the separation: the teammate keeps the other half
    ends_s: float = -np.inf  # be on the ground by then
    not_ready: str | None = "nothing has been heard from the team yet"

    @classmethod
    def closed(cls, region: Region, separation_m: float) -> Self:
        cells = Cells(region)
        mine = np.zeros(cells.count, bool)
        return cls(cells, mine, _boxes(cells, ~mine), separation_m / 2)

    def revised(self, standing: Standing) -> Self:
        mine = np.unpackbits(np.frombuffer(standing.mine, np.uint8), count=self.cells.count).astype(bool)
        foreign = self.foreign if np.array_equal(mine, self.mine) else _boxes(self.cells, ~mine)
        return replace(self, mine=mine, foreign=foreign, ends_s=standing.ends_s, not_ready=standing.not_ready)

    def near(self, point_m: Vec2, reach_m: float) -> Self:
        """With only those foreign cells that matter within `reach_m` along both x and y."""
        return replace(self, foreign=self.foreign.near(point_m, reach_m + self.clearance_m))

    def room_m(self, points_m: ArrayLike) -> Array:
        """How much further from foreign cells each (x, y) is than it must be."""
        return np.asarray(self.foreign.distances_m(points_m).min(axis=-1, initial=np.inf) - self.clearance_m)

    def refuge_m(self, point_m: Vec2) -> Vec2 | None:
        """The middle of our nearest cell, if the point is in a foreign one."""
        if self.mine[self.cells.index(point_m)] or not self.mine.any():
            return None
        centres_m = self.cells.centres_m[self.mine]
        x, y = centres_m[np.linalg.norm(centres_m - point_m, axis=1).argmin()].tolist()
        return x, y


def _boxes(cells: Cells, mask: Mask) -> Obstacles:
    corners_m = cells.rectangles_m(mask).reshape(-1, 2, 2)
    return Obstacles(BoxSet(np.pad(corners_m, ((0, 0), (0, 0), (0, 1)))))
