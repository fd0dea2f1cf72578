"""The pictures of results. OpenCV draws them, so that they need nothing that the daemon does not."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from service.geometry import Array, Vec2
from service.perception.camera import Image
from service.whole_file import write_whole

Colour = tuple[int, int, int]  # blue, green, red
INK: Colour = (40, 40, 40)
GREY: Colour = (150, 150, 150)
FAINT: Colour = (228, 228, 228)
WHITE: Colour = (255, 255, 255)
BLUE: Colour = (178, 114, 0)
ORANGE: Colour = (0, 130, 230)
GREEN: Colour = (115, 158, 0)
RED: Colour = (40, 40, 200)
PALE_RED: Colour = (205, 205, 250)
PALE_GREENS: tuple[Colour, ...] = ((228, 245, 222), (195, 230, 182), (160, 210, 145))

_LEFT, _TOP, _RIGHT, _BOTTOM = 58, 34, 16, 46
_SHIFT = 4
_LINE_PX = 22


def write(image: Image, text: str, x: float, y: float, colour: Colour = INK, centred: bool = False) -> int:
    """Returns the width."""
    (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    origin = round(x - centred * width / 2), round(y)
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return int(width)


class Chart:
    """One pair of axes. A range may run backwards, as an image's rows do."""

    def __init__(
        self,
        title: str,
        x: tuple[str, float, float],
        y: tuple[str, float, float],
        size_px: tuple[int, int] = (560, 300),
        to_scale: bool = False,
    ) -> None:
        self._labels, self._keys = (title, x[0], y[0]), list[tuple[str, Colour]]()
        self._low, self._span = np.array((x[1], y[1]), float), np.array((x[2] - x[1], y[2] - y[1]), float)
        self._span[self._span == 0] = 1.0
        size = np.array(size_px, float)
        if to_scale:
            size = np.abs(self._span) * (size / np.abs(self._span)).min()
        self._size_px = np.maximum(size.round().astype(int), 2)
        self._least_width_px = size_px[0]
        self._plot = np.full((self._size_px[1], self._size_px[0], 3), 255, np.uint8)
        for axis in (0, 1):
            for tick in self._ticks(axis):
                ends = np.array((self._low, self._low + self._span))
                ends[:, axis] = tick
                self.line(ends, FAINT)

    def key(self, name: str, colour: Colour) -> None:
        self._keys.append((name, colour))

    def line(self, points: ArrayLike, colour: Colour, width_px: int = 1) -> None:
        cv2.polylines(self._plot, [self._fine(points)], False, colour, width_px, cv2.LINE_AA, _SHIFT)

    def dots(self, points: ArrayLike, colour: Colour, radius_px: float = 1.5) -> None:
        for x, y in self._fine(points).tolist():
            cv2.circle(self._plot, (x, y), round(radius_px * 2**_SHIFT), colour, -1, cv2.LINE_AA, _SHIFT)

    def box(self, corner: Sequence[float], opposite: Sequence[float], colour: Colour) -> None:
        a, b = self._pixels((corner[:2], opposite[:2])).round().astype(int).tolist()
        cv2.rectangle(self._plot, a, b, colour, -1)

    def label(self, text: str, point: Vec2, colour: Colour = INK) -> None:
        x, y = self._pixels(point)[0]
        write(self._plot, text, x + 6, y - 6, colour)

    def image(self) -> Image:
        (width, height), (title, x_label, y_label) = self._size_px.tolist(), self._labels
        shape = height + _TOP + _BOTTOM + _LINE_PX, max(width, self._least_width_px) + _LEFT + _RIGHT, 3
        image = np.full(shape, 255, np.uint8)
        image[_TOP : _TOP + height, _LEFT : _LEFT + width] = self._plot
        cv2.rectangle(image, (_LEFT - 1, _TOP - 1), (_LEFT + width, _TOP + height), GREY)
        write(image, f"{title} ({y_label})" if y_label else title, _LEFT, _TOP - 10)
        write(image, x_label, _LEFT + width / 2, _TOP + height + 36, INK, centred=True)
        for tick in self._ticks(0):
            x = _LEFT + self._pixels((tick, 0))[0, 0]
            write(image, f"{tick:g}", x, _TOP + height + 17, GREY, centred=True)
        for tick in self._ticks(1):
            write(image, f"{tick:g}", _LEFT - 24, _TOP + self._pixels((0, tick))[0, 1] + 5, GREY, True)
        x, y = _LEFT, len(image) - 12
        for name, colour in self._keys:
            cv2.rectangle(image, (x, y - 10), (x + 12, y), colour, -1)
            x += write(image, name, x + 18, y) + 34
        return image

    def _ticks(self, axis: int) -> list[float]:
        low, high = sorted((self._low[axis], self._low[axis] + self._span[axis]))
        least = (high - low) * 45 / max(self._size_px[axis], 90)
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
        return [round(n * step, 9) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]

    def _pixels(self, points: ArrayLike) -> Array:
        shares = (np.asarray(points, float).reshape(-1, 2) - self._low) / self._span
        shares[:, 1] = 1 - shares[:, 1]
        pixels: Array = np.nan_to_num(shares).clip(-10, 10) * (self._size_px - 1)
        return pixels

    def _fine(self, points: ArrayLike) -> np.typing.NDArray[np.int32]:
        return np.asarray((self._pixels(points) * 2**_SHIFT).round(), np.int32)


def save_picture(path: Path, heading: str, rows: Sequence[Sequence[Image]], faults: Sequence[str]) -> None:
    strips = []
    for row in rows:
        height = max(len(panel) for panel in row)
        strips.append(np.hstack([_padded(panel, height, panel.shape[1]) for panel in row]))
    width = max(strip.shape[1] for strip in strips)
    lines = [(line, INK) for line in textwrap.wrap(heading, width // 8)]
    lines += [(line, RED) for fault in faults for line in textwrap.wrap(fault, width // 8)]
    head = np.full((len(lines) * _LINE_PX + 12, width, 3), 255, np.uint8)
    for number, (line, colour) in enumerate(lines, 1):
        write(head, line, 14, number * _LINE_PX + 2, colour)
    page = np.vstack([head, *(_padded(strip, len(strip), width) for strip in strips)])
    write_whole(path, cv2.imencode(".png", page)[1].tobytes())


def _padded(image: Image, height: int, width: int) -> Image:
    return np.pad(image, ((0, height - len(image)), (0, width - image.shape[1]), (0, 0)), constant_values=255)
