"""Finding and following corners in the downward camera's reduced image."""

import cv2
import numpy as np

from service.geometry import Array
from service.perception.boxes import Mask
from service.perception.camera import Image

GRID = (6, 8)  # one feature to a cell, so that nothing small and bold can outvote the floor
BORDER_PX = 8
BLOCK_PX = 9
WINDOW_PX = 15
PYRAMID_LEVELS = 2
# The mean square gradient along a corner's weaker direction, in (grey levels per pixel) squared.
# It is absolute, because the best corners of a blank floor are only noise, and LK follows those happily.
MIN_TEXTURE = 0.5
_TEXTURE_PER_EIGENVALUE = (255 / 2) ** 2  # undoes OpenCV's scaling
_TRACK_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01)


def _cell_size(image: Image) -> tuple[int, int]:
    return (image.shape[0] - 2 * BORDER_PX) // GRID[0], (image.shape[1] - 2 * BORDER_PX) // GRID[1]


def _cells(image: Image, points: Array) -> Array:
    height, width = _cell_size(image)
    rows = np.clip((points[:, 1] - BORDER_PX) // height, 0, GRID[0] - 1)
    columns = np.clip((points[:, 0] - BORDER_PX) // width, 0, GRID[1] - 1)
    cells: Array = rows * GRID[1] + columns
    return cells


def replenish(image: Image, points: Array) -> Array:
    """One point for each cell: the one it has, or else its best corner if that is textured enough."""
    (rows, columns), (height, width) = GRID, _cell_size(image)
    taken, first = np.unique(_cells(image, points).astype(int), return_index=True)
    strength = cv2.cornerMinEigenVal(image, BLOCK_PX)[BORDER_PX:, BORDER_PX:]
    blocks = strength[: rows * height, : columns * width].reshape(rows, height, columns, width)
    by_cell = blocks.swapaxes(1, 2).reshape(rows * columns, -1)
    cells, best = np.arange(rows * columns), by_cell.argmax(axis=1)
    wanted = by_cell[cells, best] * _TEXTURE_PER_EIGENVALUE > MIN_TEXTURE
    wanted[taken] = False
    x, y = cells % columns * width + best % width, cells // columns * height + best // width
    return np.vstack((points[first], np.column_stack((x, y))[wanted] + BORDER_PX))


def follow(before: Image, after: Image, points: Array, guesses: Array) -> tuple[Array, Mask]:
    """Where each point went, searching from its guess, and whether it was found."""
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points.astype(np.float32),
        guesses.astype(np.float32),
        winSize=(WINDOW_PX, WINDOW_PX),
        maxLevel=PYRAMID_LEVELS,
        criteria=_TRACK_UNTIL,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    found = np.asarray(moved, dtype=float).reshape(-1, 2)
    inside = (found >= WINDOW_PX // 2) & (found < np.array(after.shape[::-1]) - WINDOW_PX // 2 - 1)
    return found, (status.ravel() == 1) & inside.all(axis=1)


def reduce(image: Image, halvings: int) -> Image:
    """Pixel (x, y) of the result is pixel (x, y) * 2**halvings of the image."""
    for _ in range(halvings):
        image = np.asarray(cv2.pyrDown(image), dtype=np.uint8)
    return image
