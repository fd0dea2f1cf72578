"""Pictures of a lens, and of the views that it was fitted to."""

import numpy as np

from calibration import sketch
from calibration.lens.album import GRID, corner_counts
from calibration.lens.fit import MIN_TILT_DEG, LensFit, rms_px
from calibration.lens.model import optics_of
from calibration.sketch import Chart
from service.perception.camera import Image, Lens

_MAGNIFIED = 20


def describe(lens: Lens) -> str:
    return (
        f"{lens.model} lens at {lens.width}x{lens.height}: "
        f"fx {lens.fx:.1f}, fy {lens.fy:.1f}, cx {lens.cx:.1f}, cy {lens.cy:.1f}"
    )


def fit_panels(fit: LensFit) -> list[list[Image]]:
    return [[_coverage(fit), distortion_panel(fit.lens)], [_tilts(fit), _errors(fit)]]


def distortion_panel(lens: Lens) -> Image:
    chart, optics = _frame("Straight lines through this lens, 10 degrees apart", lens), optics_of(lens)
    along = np.tan(np.radians(np.linspace(-78, 78, 313)))
    for slope in np.tan(np.radians(np.arange(-70, 71, 10))):
        line = np.column_stack((along, np.full_like(along, slope), np.ones_like(along)))
        line = line[np.hypot(along, slope) <= optics.max_slope]
        if len(line) > 1:
            chart.line(optics.pixels(line), sketch.BLUE)
            chart.line(optics.pixels(line[:, (1, 0, 2)]), sketch.BLUE)
    chart.dots((lens.width / 2, lens.height / 2), sketch.GREY, 5)
    chart.dots((lens.cx, lens.cy), sketch.ORANGE, 4)
    chart.key("the image's middle", sketch.GREY)
    chart.key("the optical centre", sketch.ORANGE)
    return chart.image()


def _frame(title: str, lens: Lens) -> Chart:
    return Chart(title, ("pixels", 0, lens.width), ("", lens.height, 0), (560, 420), to_scale=True)


def _coverage(fit: LensFit) -> Image:
    size = fit.lens.width, fit.lens.height
    chart, cell = _frame(f"Corners cover {fit.coverage:.0%} of the image", fit.lens), np.divide(size, GRID)
    for place in np.argwhere(corner_counts(fit.views, size).T == 0):
        chart.box((place * cell).tolist(), ((place + 1) * cell).tolist(), sketch.PALE_RED)
    for view, residuals_px in zip(fit.views, fit.residuals_px, strict=True):
        for pixel, residual_px in zip(view.corners.pixels, residuals_px, strict=True):
            chart.line((pixel, pixel + _MAGNIFIED * residual_px), sketch.ORANGE)
    for view in fit.views:
        chart.dots(view.corners.pixels, sketch.BLUE, 1.2)
    chart.key("corner", sketch.BLUE)
    chart.key(f"its error, times {_MAGNIFIED}", sketch.ORANGE)
    chart.key("not covered", sketch.PALE_RED)
    return chart.image()


def _tilts(fit: LensFit) -> Image:
    chart = Chart("The board's tilt in each view", ("degrees across", -90, 90), ("degrees down", 50, -50))
    turn = np.linspace(0, 2 * np.pi, 60)
    chart.line(MIN_TILT_DEG * np.column_stack((np.cos(turn), np.sin(turn))), sketch.RED)
    chart.dots(fit.tilts_deg.clip(-49, 49), sketch.BLUE, 4)
    chart.key("inside this ring, a view says little about the focal length", sketch.RED)
    return chart.image()


def _errors(fit: LensFit) -> Image:
    errors_px = [rms_px(residual) for residual in fit.residuals_px]
    chart = Chart(
        "Error of each view", ("view", 0, len(errors_px) + 1), ("rms pixels", 0, 1.15 * max(errors_px))
    )
    for number, error_px in enumerate(errors_px, 1):
        chart.box((number - 0.35, 0), (number + 0.35, error_px), sketch.BLUE)
    return chart.image()
