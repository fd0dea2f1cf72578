"""A chessboard or ChArUco board, and its corners in a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from service.errors import BadInputError
from service.geometry import Array
from service.perception.camera import Image

DICTIONARIES = {name.upper(): getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_")}
PRINTED_DICTIONARY = "DICT_5X5_1000"
MARKER_SHARE = 0.75  # of a square, on the board that we print
MAX_SQUARES = 50
_MIN_CORNERS = 8
_SEARCH_SIDE_PX = 1400  # a chessboard is looked for at about this size, then refined in the whole picture
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 0.001)


@dataclass(frozen=True)
class Board:
    kind: Literal["chessboard", "charuco"]
    columns: int  # of squares
    rows: int
    square_m: float
    marker_m: float = 0.0
    dictionary: str = PRINTED_DICTIONARY
    old_layout: bool = False  # as OpenCV drew boards with an even count of rows before 4.6

    def __post_init__(self) -> None:
        squares = f"--squares is {self.columns}x{self.rows}"
        least = 4 if self.kind == "chessboard" else 3
        if not least <= min(self.columns, self.rows) <= max(self.columns, self.rows) <= MAX_SQUARES:
            raise BadInputError(f"{squares}; it must count {least} to {MAX_SQUARES} squares each way")
        if self.kind == "chessboard":
            return
        if not 0 < self.marker_m < self.square_m:
            raise BadInputError(
                f"--marker-mm is {self.marker_m * 1000:g}; it must be less than "
                f"--square-mm ({self.square_m * 1000:g})"
            )
        markers, known = self.columns * self.rows // 2, len(aruco_dictionary(self.dictionary).bytesList)
        if markers > known:
            raise BadInputError(f"{squares}, which needs {markers} markers; {self.dictionary} has {known}")

    def charuco(self) -> cv2.aruco.CharucoBoard:
        size = self.columns, self.rows
        board = cv2.aruco.CharucoBoard(size, self.square_m, self.marker_m, aruco_dictionary(self.dictionary))
        board.setLegacyPattern(self.old_layout)
        return board

    def options(self) -> str:
        """As `tiercel calibrate camera` takes it."""
        text = (
            f"--board {self.kind} --squares {self.columns}x{self.rows} --square-mm {self.square_m * 1000:g}"
        )
        markers = f" --marker-mm {self.marker_m * 1000:g} --dictionary {self.dictionary}"
        return text + markers * (self.kind == "charuco")

    def layouts(self) -> list["Board"]:
        """Every board that this description is commonly taken to mean, beginning with the literal one."""
        if self.kind == "chessboard":
            return [self]
        return [
            Board(self.kind, columns, rows, self.square_m, self.marker_m, self.dictionary, old)
            for columns, rows in dict.fromkeys(((self.columns, self.rows), (self.rows, self.columns)))
            for old in ((False,) if rows % 2 else (False, True))
        ]


@dataclass(frozen=True, eq=False)
class Corners:
    board_m: Array  # n x 3, with z = 0
    pixels: Array  # n x 2


def dictionary_name(typed: str) -> str:
    name = "DICT_" + typed.strip().upper().removeprefix("CV2.ARUCO.").removeprefix("DICT_")
    if name not in DICTIONARIES:
        raise BadInputError(f"--dictionary is {typed!r}; it must be one of {', '.join(DICTIONARIES)}")
    return name


def aruco_dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(DICTIONARIES[name])


def find_corners(image: Image, layouts: Sequence[Board]) -> list[Corners | None]:
    """For each of one board's layouts."""
    if layouts[0].kind == "chessboard":
        return [_chessboard(image, board) for board in layouts]
    outlines, ids = find_markers(image, layouts[0].dictionary)
    return [_charuco(image, board, outlines, ids) if len(ids) else None for board in layouts]


def find_markers(image: Image, dictionary: str) -> tuple[Sequence[cv2.typing.MatLike], NDArray[np.int32]]:
    outlines, ids, _ = cv2.aruco.ArucoDetector(aruco_dictionary(dictionary)).detectMarkers(image)
    return outlines, np.asarray(() if ids is None else ids, np.int32).ravel()


def _charuco(
    image: Image, board: Board, outlines: Sequence[cv2.typing.MatLike], ids: NDArray[np.int32]
) -> Corners | None:
    pattern = board.charuco()
    pixels, found, _, _ = cv2.aruco.CharucoDetector(pattern).detectBoard(image, None, None, outlines, ids)
    if found is None or len(found) < min(_MIN_CORNERS, (board.columns - 1) * (board.rows - 1)):
        return None
    board_m = np.asarray(pattern.getChessboardCorners(), float)[np.asarray(found, int).ravel()]
    if np.linalg.svd(board_m[:, :2] - board_m[:, :2].mean(0))[1][1] < board.square_m:
        return None  # all but on one line
    return Corners(board_m, np.asarray(pixels, float).reshape(-1, 2))


def _chessboard(image: Image, board: Board) -> Corners | None:
    inner = board.columns - 1, board.rows - 1
    shrink = math.ceil(max(image.shape) / _SEARCH_SIDE_PX)
    small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
    found, rough = cv2.findChessboardCorners(small, inner, flags=flags)
    if not found:  # slower, but it bears blur, glare and a missing border
        found, rough = cv2.findChessboardCornersSB(small, inner)
    if not found:
        return None
    grid = (np.asarray(rough, np.float32).reshape(inner[1], inner[0], 2) + 0.5) * shrink - 0.5
    spacing_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    reach_px = int(np.clip(0.4 * spacing_px, 2, 11 * shrink))  # short of the next corner
    inside = grid.reshape(-1, 1, 2).clip(0, np.subtract(image.shape[::-1], 1)).astype(np.float32)
    pixels = cv2.cornerSubPix(image, inside, (reach_px, reach_px), (-1, -1), _UNTIL)
    board_m = np.mgrid[: inner[0], : inner[1], :1].T.reshape(-1, 3) * board.square_m
    return Corners(board_m, np.asarray(pixels, float).reshape(-1, 2))
