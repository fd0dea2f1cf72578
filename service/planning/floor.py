"""The floor on which a target could be."""

import math

import cv2
import numpy as np

from service.geometry import Array
from service.obstacles import Obstacles
from service.scenario import Scenario

_CELL_M = 0.05
_MOST_CELLS = 1_000_000  # larger regions get larger cells


def floor_points_m(scenario: Scenario, count: int, random: np.random.Generator) -> Array:
    """Spread evenly over what the boxes leave free, less any part that walls shut off from the start."""
    low_m, high_m = np.array(scenario.region.min[:2]), np.array(scenario.region.max[:2])
    cell_m = max(_CELL_M, math.sqrt((high_m - low_m).prod() / _MOST_CELLS))
    shape = np.ceil((high_m - low_m) / cell_m).astype(int)
    cell_sizes_m = (high_m - low_m) / shape
    tops_m = Obstacles.of(scenario).tops_m(low_m, cell_sizes_m, shape)
    _, parts = cv2.connectedComponents((tops_m < scenario.region.max[2]).view(np.uint8), connectivity=4)
    start = np.minimum((scenario.start.position[:2] - low_m) // cell_sizes_m, shape - 1).astype(int)
    start_part = parts[start[0], start[1]]  # 0 if a box has been put on the start
    free = np.flatnonzero((tops_m == 0) & ((parts == start_part) | (start_part == 0)))
    cells = random.choice(free if len(free) else tops_m.size, count)
    corners = np.column_stack(np.unravel_index(cells, tops_m.shape))
    return np.asarray(low_m + (corners + random.random((count, 2))) * cell_sizes_m)
