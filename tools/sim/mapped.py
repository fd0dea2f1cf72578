"""Missions on a real occupancy map, in the parts of it that the vehicle fits through."""

import math
import random
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy import ndimage

from service.geometry import Array, rotate
from service.occupancy_file import OccupancyGrid, read_grid
from service.scenario import MapSource, Region, Scenario, Start, Target, box_set, with_map
from tools.sim.floor_plan import FloorPlan
from tools.sim.furnishing import ROOM_M, Motion, with_landmarks, with_target

_HEIGHTS_M = (0.5, 2.6)
_MARGIN_M = 1.0
_START_ROOM_M = 0.9
_WALL_BLUR_M = 0.2


def wall_direction_deg(grid: OccupancyGrid) -> float:
    """Within 45 degrees of x, for a building whose walls meet at right angles."""
    picture, sigma = grid.blocked.astype(np.float32), _WALL_BLUR_M / grid.cell_m
    slope_x, slope_y = (ndimage.gaussian_filter(picture, sigma, order) for order in ((0, 1), (1, 0)))
    fourfold_rad = float(np.angle(((slope_x + 1j * slope_y) ** 4).sum()))
    return round(math.remainder(math.degrees(fourfold_rad / 4 + grid.yaw_rad), 90), 1)


def mission_on_map(path: Path, seed: int, motion: Motion, part: int = 0, room_m: float = ROOM_M) -> Scenario:
    """The vehicle heads along the walls, from a random place in a part; part 0 is the largest."""
    grid = read_grid(path)
    rows, columns = grid.blocked.shape
    corners = [rotate((x, y), grid.yaw_rad) for x in (0, columns) for y in (0, rows)]

    def around(places_m: Array) -> Scenario:
        (x0, y0), (x1, y1) = (
            (places_m.min(axis=0) - _MARGIN_M).round(1),
            (places_m.max(axis=0) + _MARGIN_M).round(1),
        )
        region = Region((float(x0), float(y0), _HEIGHTS_M[0]), (float(x1), float(y1), _HEIGHTS_M[1]))
        return with_map(Scenario(region, Start(region.min), Target(0, 0.2)), MapSource(path.name), path)

    places_m = FloorPlan(around(np.array(corners) * grid.cell_m + grid.origin_m), room_m).part_m(part)
    scenario = around(places_m)
    boxes, dice = box_set(scenario.obstacles), random.Random(f"start {seed}")
    drawn = places_m[dice.sample(range(len(places_m)), len(places_m))].round(2).tolist()
    x, y = next((place for place in drawn if not len(boxes.near(place, _START_ROOM_M))), drawn[0])
    scenario = replace(scenario, start=Start((x, y, 1.0), wall_direction_deg(grid)))
    return with_target(with_landmarks(scenario, seed, room_m=room_m), seed, motion, room_m)
