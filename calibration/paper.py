"""What fits on a sheet."""

from calibration.lens.board import Board
from calibration.tag_image import BLACK_CELLS, CELLS
from service.errors import BadInputError
from service.geometry import Vec2

PAPERS_MM: dict[str, Vec2] = {
    "a4": (210, 297),
    "letter": (215.9, 279.4),
    "a3": (297, 420),
    "tabloid": (279.4, 431.8),
    "a2": (420, 594),
    "a1": (594, 841),
    "a0": (841, 1189),
}
MARGIN_MM = 8.0  # which most printers cannot reach
_TAG_CAPTIONS_MM = 70.0
_BOARD_CAPTIONS_MM = 52.0


def paper_for_tag(size_mm: float, paper: str) -> Vec2:
    """The white border may run into the margin, which is white too."""
    side_mm = size_mm * CELLS / BLACK_CELLS
    _check(
        (max(side_mm, size_mm + 2 * MARGIN_MM), side_mm + _TAG_CAPTIONS_MM), paper, f"a {size_mm:g} mm tag"
    )
    return PAPERS_MM[paper]


def check_board_fits(board: Board, paper: str) -> None:
    square_mm = board.square_m * 1000
    needed_mm = board.columns * square_mm + 2 * MARGIN_MM, board.rows * square_mm + _BOARD_CAPTIONS_MM
    _check(needed_mm, paper, f"a board of {board.columns}x{board.rows} squares of {square_mm:g} mm")


def _check(needed_mm: Vec2, paper: str, what: str) -> None:
    large_enough = [name for name, (x, y) in PAPERS_MM.items() if needed_mm[0] <= x and needed_mm[1] <= y]
    if paper not in large_enough:
        allowed = (
            f"it must be {' or '.join(large_enough[:2])}" if large_enough else "no paper is large enough"
        )
        raise BadInputError(f"--paper is {paper}, too small for {what} with its border and ruler; {allowed}")
