"""Where in a frame a tag of roughly known size might be, found several times faster than tags are read."""

from collections.abc import Iterator

import cv2
import numpy as np

from service.geometry import Array, clamp
from service.perception.camera import Image

_PAD_PX = 2
_DARKER_SHARE = 0.08  # of the frame's mean: how much darker than its surroundings a border must be
_DARKER_GREY = (3, 8)
_CORNER_SLACK = 0.05  # of the outline's length
_CELLS = 10
_BLACK_SQUARE = np.array(((0.5, 0.5), (8.5, 0.5), (8.5, 8.5), (0.5, 8.5)), np.float32)
_RINGS = np.abs(np.indices((_CELLS, _CELLS)) - 4.5).max(axis=0).astype(int).ravel()
_MARGIN_AND_BORDER = np.array([(_RINGS == ring) / np.sum(_RINGS == ring) for ring in (4, 3)])  # noqa: SIM300
_CODE = np.flatnonzero(_RINGS < 3)
_FEWEST_CELLS = 6  # of either colour, in any code


def tag_outlines(image: Image, least_width_px: float) -> Iterator[Array]:
    """The corners of each dark quadrilateral that has a light margin and a pattern inside."""
    image = np.asarray(cv2.copyMakeBorder(image, *(_PAD_PX,) * 4, cv2.BORDER_REPLICATE), np.uint8)
    window_px = max(int(least_width_px / 2) | 1, 3)
    darker = clamp(_DARKER_SHARE * cv2.mean(image[::8])[0], *_DARKER_GREY)
    dark = cv2.adaptiveThreshold(
        image, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, window_px, darker
    )
    shortest_px = 1.8 * least_width_px  # a diagonal edge has fewer pixels than its length
    for contour in cv2.findContours(dark, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) < shortest_px:
            continue
        corners = cv2.approxPolyDP(contour, _CORNER_SLACK * len(contour), closed=True)
        if (
            len(corners) == 4
            and -cv2.contourArea(corners, oriented=True) > (least_width_px / 2) ** 2  # a hole's is positive
            and cv2.isContourConvex(corners)
            and _patterned(image, corners)
        ):
            yield corners.reshape(4, 2).astype(float) - _PAD_PX


def _patterned(image: Image, corners: cv2.typing.MatLike) -> bool:
    """Bricks and tiles are dark quadrilaterals too."""
    cells_from_image = cv2.getPerspectiveTransform(corners.astype(np.float32), _BLACK_SQUARE)
    cells = cv2.warpPerspective(
        image, cells_from_image, (_CELLS,) * 2, borderMode=cv2.BORDER_REPLICATE
    ).ravel()
    white, black = _MARGIN_AND_BORDER @ cells
    code, contrast = np.sort(cells[_CODE]) - black, white - black
    return bool(
        contrast > 2 * _DARKER_GREY[0]
        and code[-_FEWEST_CELLS] > 0.5 * contrast
        and code[_FEWEST_CELLS - 1] < 0.4 * contrast
    )
