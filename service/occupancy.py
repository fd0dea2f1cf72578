"""Turns an occupancy grid into rectangles along the arena's axes."""

import itertools
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from service.geometry import Array, Vec2, rotate
from service.occupancy_file import Cells, OccupancyGrid

_GRAZE = 1e-4  # of a cell: an overlap this thin is rounding, as from a right angle written to six digits


def turned(grid: OccupancyGrid, angle_rad: float) -> OccupancyGrid:
    """Anticlockwise about the arena's origin."""
    origin_m = rotate(grid.origin_m, angle_rad)
    return OccupancyGrid(grid.blocked, grid.cell_m, origin_m, grid.yaw_rad + angle_rad)


def rectangles_m(grid: OccupancyGrid, low_m: Vec2, high_m: Vec2, most: int) -> Array | None:
    """Rows of x0, y0, x1, y1 that tile what is blocked or off the grid between two corners.

    None if that takes more than `most`.
    """
    first = np.floor(np.subtract(low_m, grid.origin_m) / grid.cell_m).astype(int)
    last = np.ceil(np.subtract(high_m, grid.origin_m) / grid.cell_m).astype(int)
    blocked = _upright(grid, first, last - first)
    by_rows = tile(blocked, most)
    by_columns = tile(np.ascontiguousarray(blocked.T), most if by_rows is None else len(by_rows))
    spans = by_rows if by_columns is None else by_columns[:, [1, 0, 3, 2]]
    if spans is None:
        return None
    return np.asarray((spans + np.tile(first, 2)) * grid.cell_m + np.tile(grid.origin_m, 2))


def _upright(grid: OccupancyGrid, first: NDArray[np.int_], size: NDArray[np.int_]) -> Cells:
    """Cells along the arena's axes, counted from the grid's origin. One that overlaps a blocked one is."""
    cos, sin = math.cos(grid.yaw_rad), math.sin(grid.yaw_rad)
    grid_from_arena = np.array(((cos, sin), (-sin, cos)))
    source = np.pad(grid.blocked, 1, constant_values=True).view(np.uint8)
    sampling = np.column_stack((grid_from_arena, grid_from_arena @ (first + 0.5) + 0.5))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    blocked = cv2.warpAffine(source, sampling, size.tolist(), flags=flags, borderValue=(1,)).astype(bool)
    if abs(cos * sin) * max(source.shape) < _GRAZE:  # the cells coincide
        return blocked
    # Sampling at centres misses only what the outermost blocked cells poke into.
    rows, columns = np.nonzero(source > cv2.erode(source, np.ones((3, 3), np.uint8)))
    centres = (np.column_stack((columns, rows)) - 0.5) @ grid_from_arena - first
    centres = centres[((centres > -1) & (centres < size + 1)).all(axis=1)]
    reach = (1 + abs(cos) + abs(sin)) / 2 - _GRAZE  # two squares overlap unless an edge's normal parts them
    for step in itertools.product((-1, 0, 1), repeat=2):
        cells = np.floor(centres).astype(int) + step
        gaps = cells + 0.5 - centres
        overlap = (np.abs(gaps) < reach) & (np.abs(gaps @ grid_from_arena.T) < reach)
        x, y = cells[(overlap & (cells >= 0) & (cells < size)).all(axis=1)].T
        blocked[y, x] = True
    return blocked


def tile(blocked: Cells, most: int) -> NDArray[np.int_] | None:
    """Each rectangle starts as a run of uncovered cells in a row, and grows until a row cuts it."""
    growing, finished, count = np.empty((0, 3), int), [np.empty((0, 4), int)], 0
    before = nothing = np.zeros(blocked.shape[1], bool)
    for y, row in enumerate(itertools.chain(blocked, [nothing])):
        if np.array_equal(row, before):
            continue
        free_so_far = np.concatenate(([0], np.cumsum(~row)))
        cut = free_so_far[growing[:, 2]] > free_so_far[growing[:, 0]]
        finished.append(np.column_stack((growing[cut], np.full(cut.sum(), y))))
        growing, before = growing[~cut], row
        edges = np.diff(row.view(np.int8), prepend=0, append=0)
        edges[growing[:, 0]] -= 1
        edges[growing[:, 2]] += 1
        starts, ends = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
        if (count := count + len(starts)) > most:
            return None
        growing = np.vstack((growing, np.column_stack((starts, np.full(len(starts), y), ends))))
    return np.vstack(finished)
