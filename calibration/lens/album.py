"""Collects views of the board, and says what they still lack."""

from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.lens.board import DICTIONARIES, Board, Corners, find_corners, find_markers
from service.errors import BadInputError
from service.geometry import Array
from service.perception.camera import Image

Size = tuple[int, int]

MIN_VIEWS = 3  # for any answer at all
MAX_VIEWS = 60  # more add time and no accuracy
GRID = 12, 9  # cells across and down, for coverage
MIN_SIDE_PX, MAX_SIDE_PX = 64, 8192
_SAME_VIEW = 0.005  # of the image's diagonal
_SAMPLES = 3  # pictures with no board, kept to find out why
_ZONES = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)


@dataclass(frozen=True, eq=False)
class View:
    name: str
    corners: Corners


@dataclass(frozen=True)
class Views:
    size: Size
    views: list[View]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Page:
    name: str
    size: Size
    by_layout: list[Corners | None]


class Album:
    def __init__(self, board: Board, size: Size | None = None, least_move: float = _SAME_VIEW) -> None:
        """A view is kept if it differs from all others by `least_move` of the image's diagonal."""
        self._board, self._layouts, self._size, self._least_move = board, board.layouts(), size, least_move
        self._pages: list[_Page] = []
        self._outlines: dict[Size, list[Array]] = {}
        self._blank: list[str] = []
        self._samples: list[Image] = []
        self._repeats = 0
        self._last: Array | None = None

    def add(self, name: str, image: Image, steady: float = np.inf) -> bool:
        """True if it is a new view. One that moved `steady` of the diagonal since the last is blurred."""
        size = image.shape[1], image.shape[0]
        usable = MIN_SIDE_PX <= min(size) <= max(size) <= MAX_SIDE_PX
        found = find_corners(image, self._layouts) if usable else []
        best = max(filter(None, found), key=lambda corners: len(corners.pixels), default=None)
        last, self._last = self._last, _outline(best, size) if best else None
        if self._last is None:
            self._blank.append(name)
            if usable and len(self._samples) < _SAMPLES:
                self._samples.append(image)
            return False
        if steady < np.inf and (last is None or _apart(self._last, last) > steady):
            return False
        others = self._outlines.setdefault(size, [])
        if others and _apart(self._last, np.array(others)).min() < self._least_move:
            self._repeats += 1
            return False
        others.append(self._last)
        self._pages.append(_Page(name, size, found))
        return True

    def so_far(self) -> Views:
        """In the commonest size, and the layout that fits best."""
        sizes = Counter(page.size for page in self._pages)
        size = self._size or max(sizes, key=lambda each: sizes[each], default=(0, 0))
        pages = [page for page in self._pages if page.size == size]
        counts = [
            sum(len(corners.pixels) for page in pages if (corners := page.by_layout[index]))
            for index in range(len(self._layouts))
        ]
        chosen = int(np.argmax(counts))
        views = [View(page.name, corners) for page in pages if (corners := page.by_layout[chosen])]
        notes, layout = [], self._layouts[chosen]
        if layout.columns != self._board.columns:
            notes.append(f"the board is {layout.columns}x{layout.rows}, the other way round from --squares")
        if layout.old_layout:
            notes.append("the board has the layout that OpenCV drew before version 4.6")
        for other in sizes.keys() - {size}:
            names = listed([page.name for page in self._pages if page.size == other])
            notes.append(f"left out for being {other[0]}x{other[1]}, not {size[0]}x{size[1]}: {names}")
        return Views(size, views, notes)

    def finish(self, source: str) -> Views:
        result = self.so_far()
        if len(result.views) < MIN_VIEWS:
            board, tried = self._board, len(self._pages) + len(self._blank) + self._repeats
            raise BadInputError(
                f"{source}: {len(result.views)} different views of a {board.columns}x{board.rows} "
                f"{board.kind} in {tried} pictures; there must be {MIN_VIEWS} at the very least, and 20 are "
                f"better. {'; '.join(result.notes) or self._why_unseen()}"
            )
        notes = list(result.notes)
        if self._blank:
            notes.append(f"no board was found in {listed(self._blank)}")
        return Views(result.size, _most_varied(result.views, result.size), notes)

    def _why_unseen(self) -> str:
        board = self._board
        if self._pages and len(self._blank) <= len(self._pages) + self._repeats:
            return "Move and tilt the board between pictures"
        if board.kind == "chessboard":
            larger = replace(board, columns=board.columns + 1, rows=board.rows + 1)
            if any(find_corners(image, [larger])[0] for image in self._samples):
                return f"--squares counts squares, not inner corners: try {larger.columns}x{larger.rows}"
        families = [name for name in DICTIONARIES if not name.endswith(("_50", "_100", "_250"))]
        seen = {
            name: sum(len(find_markers(image, name)[1]) for image in self._samples)
            for name in (board.dictionary, *families)
        }
        name = max(seen, key=lambda each: seen[each])
        if seen[name] < 4 * max(len(self._samples), 1):
            return "Check --squares, and that the board is whole, sharp and well lit"
        if board.kind == "chessboard" or name != board.dictionary:
            return f"The pictures hold other markers: try --board charuco --dictionary {name}"
        return "Its markers are there but in other places: check --squares, --square-mm and --marker-mm"


def listed(names: list[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def corner_counts(views: list[View], size: Size) -> NDArray[np.int64]:
    """In each cell of `GRID`, by row and column."""
    x, y = np.concatenate([np.empty((0, 2)), *(view.corners.pixels for view in views)]).T
    return np.histogram2d(y, x, GRID[::-1], ((0, size[1]), (0, size[0])))[0].astype(np.int64)


def empty_zones(counts: NDArray[np.int64]) -> list[str]:
    """The ninths of the image in which most cells have no corner."""
    bare = (counts == 0).reshape(3, GRID[1] // 3, 3, GRID[0] // 3).mean(axis=(1, 3))
    return [_ZONES[row][column] for row, column in np.argwhere(bare > 0.5)]


def _outline(corners: Corners, size: Size) -> Array:
    box = cv2.boxPoints(cv2.minAreaRect(corners.pixels.astype(np.float32)))
    outline: Array = np.asarray(box, float) / np.hypot(*size)
    return outline


def _apart(a: Array, b: Array) -> Array:
    """From one outline to one or many, whichever corner each begins at."""
    return np.asarray(
        np.linalg.norm(a[:, None] - b[..., None, :, :], axis=-1).min(axis=-1).max(axis=-1), float
    )


def _most_varied(views: list[View], size: Size) -> list[View]:
    if len(views) <= MAX_VIEWS:
        return views
    outlines = np.array([_outline(view.corners, size) for view in views])
    chosen, gaps = [0], np.full(len(views), np.inf)
    while len(chosen) < MAX_VIEWS:
        gaps = np.minimum(gaps, _apart(outlines[chosen[-1]], outlines))
        chosen.append(int(gaps.argmax()))
    return [views[index] for index in sorted(set(chosen))]
