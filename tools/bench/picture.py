"""One flight as a picture: the plan view, and height over time."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.geometry import Array, rotate
from service.scenario import Scenario
from tools.bench.hall import Hall

Colour = tuple[int, int, int]  # blue, green, red

_PAPER, _FLOOR, _GRID = (255, 255, 255), (247, 245, 244), (232, 228, 226)
_INK, _FAINT, _BOX = (56, 44, 36), (150, 138, 130), (212, 202, 196)
_FLOWN, _ESTIMATED, _TARGET = (178, 104, 0), (236, 190, 110), (20, 140, 236)
_SIGHTING, _LANDMARK = (104, 150, 0), (160, 84, 168)

_WIDTH, _MARGIN, _HEADER, _LEGEND_WIDTH, _STRIP_HEIGHT = 1200, 64, 84, 230, 140
_PLAN_WIDTH, _PLAN_HEIGHTS = _WIDTH - 2 * _MARGIN - _LEGEND_WIDTH, (340, 720)
_OVERSAMPLING = 2
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class _Sheet:
    """Drawing in the finished picture's pixels, done larger and shrunk for smooth lines."""

    def __init__(self, height: int) -> None:
        self._image = np.full((height * _OVERSAMPLING, _WIDTH * _OVERSAMPLING, 3), _PAPER, np.uint8)

    def line(self, points: ArrayLike, colour: Colour, width: float = 1.0, closed: bool = False) -> None:
        if np.size(points):
            thickness = round(width * _OVERSAMPLING)
            cv2.polylines(self._image, [_fine(points)], closed, colour, thickness, cv2.LINE_AA)

    def shape(self, points: ArrayLike, fill: Colour, edge: Colour) -> None:
        cv2.fillPoly(self._image, [_fine(points)], fill, cv2.LINE_AA)
        self.line(points, edge, closed=True)

    def mark(self, centre: ArrayLike, kind: str) -> None:
        sides, radius, turn_rad, colour = _MARKS[kind]
        angles = turn_rad + np.arange(sides) * math.tau / sides
        self.shape(np.add(centre, radius * np.column_stack((np.sin(angles), np.cos(angles)))), colour, _PAPER)

    def text(
        self, words: str, at: ArrayLike, colour: Colour = _INK, size: float = 0.45, align: float = 0.0
    ) -> None:
        """Centred vertically; `align` runs from 0 for left to 1 for right."""
        scale, weight = size * _OVERSAMPLING, 1 if size < 0.6 else 2
        (width, _), _ = cv2.getTextSize(words, _FONT, scale, weight)
        x, y = _fine(at)[0].tolist()
        origin = (round(x - align * width), round(y + 10 * scale))
        cv2.putText(self._image, words, origin, _FONT, scale, colour, weight, cv2.LINE_AA)

    def png(self) -> bytes:
        shrink = 1 / _OVERSAMPLING
        image = cv2.resize(self._image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".png", image)[1].tobytes()


_MARKS = {  # sides, radius, turn, colour
    "sighting": (24, 6.0, 0.0, _SIGHTING),
    "landmark": (4, 7.0, 0.0, _LANDMARK),
    "start": (32, 12.0, 0.0, _FAINT),
    "landing": (3, 10.0, 0.0, _FLOWN),
}


class _Axes(NamedTuple):
    """A rectangle of the sheet that shows the values from `low` to `high`."""

    left: float
    top: float
    width: float
    height: float
    low: Sequence[float]
    high: Sequence[float]

    def px(self, values: ArrayLike) -> Array:
        share = (np.asarray(values, np.float64) - self.low) / np.subtract(self.high, self.low)
        pixels: Array = share.clip(0, 1) * (self.width, -self.height) + (self.left, self.top + self.height)
        return pixels

    def box(self, low: Sequence[float], high: Sequence[float]) -> Array:
        return self.px(((low[0], low[1]), (high[0], low[1]), (high[0], high[1]), (low[0], high[1])))


def draw_flight(
    scenario: Scenario,
    path: Path,
    true_path_m: ArrayLike,
    estimated_path_m: ArrayLike,
    target_path_m: ArrayLike,
    sightings_m: ArrayLike,
    title: str,
    teammates_m: Sequence[ArrayLike] = (),
) -> None:
    """Writes a PNG. Rows are (t, x, y) or (t, x, y, z); the vehicle's z fills the strip of heights.

    `target_path_m` has a further x and y for each further target.
    """
    flown, estimated = _rows(true_path_m, 3), _rows(estimated_path_m, 3)
    targets, sightings = _rows(target_path_m, 1 + 2 * len(scenario.targets)), _rows(sightings_m, 3)
    hall = Hall(scenario)
    length_m, width_m = hall.high_m[0] - hall.low_m[0], hall.high_m[1] - hall.low_m[1]
    px_per_m = min(_PLAN_WIDTH / length_m, _PLAN_HEIGHTS[1] / width_m)
    plan = _Axes(_MARGIN, _HEADER, length_m * px_per_m, width_m * px_per_m, hall.low_m[:2], hall.high_m[:2])
    strip_top = _HEADER + round(max(plan.height, _PLAN_HEIGHTS[0])) + 72
    sheet = _Sheet(strip_top + _STRIP_HEIGHT + 52)

    sheet.text(title, (_MARGIN, 34), size=min(0.75, 60 / max(1, len(title))))
    _draw_hall(sheet, plan, hall, px_per_m)
    for column in range(1, targets.shape[1], 2):
        sheet.line(plan.px(targets[:, column : column + 2]), _TARGET, 1.5)
    for teammate in (_rows(each, 3) for each in teammates_m):
        sheet.line(plan.px(teammate[:, 1:3]), _FLOWN, 1.5)
        sheet.mark(plan.px(teammate[0, 1:3]), "start")
        sheet.mark(plan.px(teammate[-1, 1:3]), "landing")
    sheet.line(plan.px(estimated[:, 1:3]), _ESTIMATED, 3.5)
    sheet.line(plan.px(flown[:, 1:3]), _FLOWN, 1.5)
    for kind, rows in (("sighting", sightings), ("start", flown[:1]), ("landing", flown[-1:])):
        for point in plan.px(rows[:, 1:3]):
            sheet.mark(point, kind)
    _draw_legend(sheet, _WIDTH - _MARGIN - _LEGEND_WIDTH + 44, px_per_m)
    _draw_heights(sheet, strip_top, scenario, _rows(true_path_m, 4), _rows(estimated_path_m, 4), sightings)
    path.write_bytes(sheet.png())


def _draw_hall(sheet: _Sheet, plan: _Axes, hall: Hall, px_per_m: float) -> None:
    _draw_grid(sheet, plan, (_round_step(70 / px_per_m),) * 2, "x (m)", "y (m)")
    sheet.line(plan.box(plan.low, plan.high), _INK, 2, closed=True)
    sheet.line(plan.box(hall.scenario.region.min, hall.scenario.region.max), _FAINT, closed=True)
    for low, high in hall.boxes:
        outline = plan.box(low, high)
        sheet.shape(outline, _BOX, _FAINT)
        if np.all(np.ptp(outline, axis=0) > (40, 14)):
            sheet.text(f"{high[2]:.1f} m", outline.mean(axis=0), size=0.38, align=0.5)
    for tag in hall.scenario.tags:
        centre, facing = plan.px(tag.position[:2]), np.array(rotate((1, 0), -math.radians(tag.facing_deg)))
        sheet.mark(centre + 5 * facing, "landmark")
        sheet.text(str(tag.id), centre + 22 * facing, _LANDMARK, align=0.5)


def _draw_legend(sheet: _Sheet, left: float, px_per_m: float) -> None:
    y = _HEADER + 10
    for words, colour, width in (
        ("vehicle, true", _FLOWN, 1.5),
        ("vehicle, estimated", _ESTIMATED, 3.5),
        ("target", _TARGET, 1.5),
        ("flight region", _FAINT, 1.0),
    ):
        sheet.line(((left, y), (left + 28, y)), colour, width)
        sheet.text(words, (left + 40, y))
        y += 28
    for kind in _MARKS:
        sheet.mark((left + 14, y), kind)
        sheet.text(kind, (left + 40, y))
        y += 28
    sheet.shape(np.add((left + 5, y - 9), ((0, 0), (18, 0), (18, 18), (0, 18))), _BOX, _FAINT)
    sheet.text("box, with its height", (left + 40, y))
    bar_m, y = _round_step(60 / px_per_m), y + 52
    right = left + bar_m * px_per_m
    sheet.line(((left, y - 6), (left, y), (right, y), (right, y - 6)), _INK, 1.5)
    sheet.text(f"{bar_m:g} m", ((left + right) / 2, y + 15), align=0.5)


def _draw_heights(
    sheet: _Sheet, top: int, scenario: Scenario, flown: Array, estimated: Array, sightings: Array
) -> None:
    times_s = np.concatenate((flown[:, 0], estimated[:, 0], sightings[:, 0]))
    first_s = float(times_s.min()) if len(times_s) else 0.0
    last_s = float(times_s.max(initial=first_s + 1))
    top_m = 1.1 * float(flown[:, 3].max(initial=scenario.region.max[2]))
    strip = _Axes(_MARGIN, top, _WIDTH - 2 * _MARGIN, _STRIP_HEIGHT, (first_s, 0.0), (last_s, top_m))
    steps = _round_step((last_s - first_s) / 14), _round_step(top_m / 4)
    _draw_grid(sheet, strip, steps, "time (s)", "height (m)")
    for limit_m in (scenario.region.min[2], scenario.region.max[2]):
        sheet.line(strip.px(((first_s, limit_m), (last_s, limit_m))), _FAINT)
    sheet.line(strip.px(estimated[:, ::3]), _ESTIMATED, 3.5)
    sheet.line(strip.px(flown[:, ::3]), _FLOWN, 1.5)
    if len(flown):
        for time_s in sightings[:, 0]:
            sheet.mark(strip.px((time_s, np.interp(time_s, flown[:, 0], flown[:, 3]))), "sighting")


def _draw_grid(sheet: _Sheet, axes: _Axes, steps: Sequence[float], x_name: str, y_name: str) -> None:
    sheet.shape(axes.box(axes.low, axes.high), _FLOOR, _GRID)
    for axis, step, offset, align in ((0, steps[0], (0, 15), 0.5), (1, steps[1], (-9, 0), 1.0)):
        for count in range(math.ceil(axes.low[axis] / step), math.floor(axes.high[axis] / step) + 1):
            ends = np.array((axes.low, axes.high))
            ends[:, axis] = count * step
            sheet.line(axes.px(ends), _GRID)
            sheet.text(f"{count * step:g}", axes.px(ends[0]) + offset, _FAINT, align=align)
    sheet.text(x_name, (axes.left + axes.width, axes.top + axes.height + 34), _FAINT, align=1.0)
    sheet.text(y_name, (axes.left, axes.top - 14), _FAINT)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _rows(values: ArrayLike, columns: int) -> Array:
    """The rows that have this many finite columns: an estimate may be unknown for a while."""
    rows = np.asarray(values, np.float64)
    rows = rows[:, :columns] if rows.size and rows.shape[1] >= columns else np.empty((0, columns))
    finite: Array = rows[np.isfinite(rows).all(axis=1)]
    return finite


def _fine(points: ArrayLike) -> NDArray[np.int32]:
    return np.asarray(np.rint(np.reshape(points, (-1, 2)) * _OVERSAMPLING), np.int32)
