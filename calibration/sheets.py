"""True-scale PDFs of tags and of the ChArUco board. Only this module needs ReportLab."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas

from calibration.lens.board import Board, aruco_dictionary
from calibration.paper import MARGIN_MM, PAPERS_MM, check_board_fits, paper_for_tag
from calibration.tag_image import BLACK_CELLS, tag_bitmap
from service.perception.camera import Image

_RULER_MM = 100
_UP_ARROW = (0, 4), (-1, 2), (1, 2)


def tags_pdf(ids: Sequence[int], size_mm: float, paper: str) -> bytes:
    bitmaps, (width, height) = [tag_bitmap(tag_id) for tag_id in ids], paper_for_tag(size_mm, paper)
    file, page = _document("tag36h11 markers", width, height)
    cell, left, bottom = size_mm / BLACK_CELLS, (width - size_mm) / 2, (height - size_mm) / 2
    for tag_id, bitmap in zip(ids, bitmaps, strict=True):
        _begin(page)
        _cells(page, bitmap[1:-1, 1:-1], left, bottom, cell)
        # Nothing is drawn on the white border, which the detector needs.
        above, below = bottom + size_mm + cell, bottom - cell
        _dimension(page, left, left + size_mm, below - 3)
        text = f"Measure the black square, from edge to edge: {size_mm:g} mm (size_m = {size_mm / 1000:g})"
        page.drawCentredString(width / 2, below - 10, text)
        for x in (left, left + size_mm):
            page.line(x, below, x, below - 3)
        page.lines([(width / 2 + dx, above + 5 - dy, width / 2, above + 5) for dx, dy in _UP_ARROW])
        text = f"tag36h11, id {tag_id}. This side up. Keep a white border of {cell:.3g} mm."
        page.drawCentredString(width / 2, above + 7, text)
        _ruler(page, width)
        page.showPage()
    page.save()
    return file.getvalue()


def board_pdf(board: Board, paper: str) -> bytes:
    check_board_fits(board, paper)
    (width, height), square, marker = PAPERS_MM[paper], board.square_m * 1000, board.marker_m * 1000
    file, page = _document("ChArUco board", width, height)
    _begin(page)
    left, top = (width - board.columns * square) / 2, height - MARGIN_MM - 8
    bottom = top - board.rows * square
    white = np.indices((board.rows, board.columns)).sum(axis=0) % 2
    _cells(page, white.astype(np.uint8), left, bottom, square)
    dictionary, pattern = aruco_dictionary(board.dictionary), board.charuco()
    side = dictionary.markerSize + 2
    for marker_id, outline_m in zip(np.ravel(pattern.getIds()), pattern.getObjPoints(), strict=True):
        x, y, _ = np.reshape(outline_m, (4, 3))[0] * 1000
        bitmap = np.asarray(cv2.aruco.generateImageMarker(dictionary, int(marker_id), side), np.uint8)
        _cells(page, bitmap, left + x, top - y - marker, marker / side)
    page.drawCentredString(width / 2, top + 5, board.options())
    _dimension(page, left, width - left, bottom - 6)
    text = f"Measure across all {board.columns} squares: {board.columns * square:g} mm. Glue it down flat."
    page.drawCentredString(width / 2, bottom - 12, text)
    _ruler(page, width)
    page.save()
    return file.getvalue()


def _document(title: str, width_mm: float, height_mm: float) -> tuple[io.BytesIO, Canvas]:
    file = io.BytesIO()
    page = Canvas(file, (width_mm * mm, height_mm * mm), invariant=True)
    page.setTitle(title)
    page.setViewerPreference("PrintScaling", "None")
    return file, page


def _begin(page: Canvas) -> None:
    """From here on, lengths are millimetres."""
    page.scale(mm, mm)
    page.setLineWidth(0.2)
    page.setFont("Helvetica", 3.3)


def _cells(page: Canvas, bitmap: Image, left: float, bottom: float, cell: float) -> None:
    """As one path, so that no seam shows between black cells."""
    path = page.beginPath()
    for row, column in np.argwhere(bitmap[::-1] == 0).tolist():
        path.rect(left + column * cell, bottom + row * cell, cell, cell)
    page.drawPath(path, stroke=0, fill=1)


def _dimension(page: Canvas, left: float, right: float, y: float) -> None:
    page.line(left, y, right, y)
    for x, inward in ((left, 2), (right, -2)):
        page.lines([(x, y - 2, x, y + 2), (x, y, x + inward, y + 0.8), (x, y, x + inward, y - 0.8)])


def _ruler(page: Canvas, width_mm: float) -> None:
    left, y = (width_mm - _RULER_MM) / 2, MARGIN_MM + 5
    page.line(left, y, left + _RULER_MM, y)
    for tick in range(_RULER_MM + 1):
        page.line(left + tick, y, left + tick, y + (4 if tick % 10 == 0 else 3 if tick % 5 == 0 else 1.8))
        if tick % 10 == 0:
            page.drawCentredString(left + tick, y + 5, str(tick))
    text = f"This ruler must be {_RULER_MM} mm long. If not, print again at 100%, without 'fit to page'."
    page.drawCentredString(width_mm / 2, y - 4.5, text)
