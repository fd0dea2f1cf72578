"""Patterns on flat surfaces, each served as coarse as the pixels that will sample it."""

import math
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.tag_image import BLACK_CELLS, CELLS, tag_bitmap
from service.perception.camera import Image

_INK_GREY, _PAPER_GREY = 35, 215
_FINEST_TAG_TEXELS = 64  # to a cell
_REPEAT_TEXELS = 1200  # OpenCV samples slowly outside an image, so a frame's worth of repeat is stored
_HALVING_KERNEL = np.array((1, 3, 3, 1), np.float32) / 8


class Texels(NamedTuple):
    """An image whose top left corner is the surface's origin; u runs along its rows, v down its columns."""

    image: Image
    per_m_u: float
    per_m_v: float
    period_m: tuple[float, float] | None


class Texture(Protocol):
    def texels(self, pixel_u_m: float, pixel_v_m: float) -> Texels:
        """The pattern without the detail that pixels covering these lengths would alias."""


class TiledTexture:
    """A repeating image, halved along each axis separately so that a slanted view stays sharp across."""

    def __init__(self, tile: Image, texel_m: float) -> None:
        self.tile = tile
        self.texel_m = texel_m
        self._tiles = {(0, 0): tile}
        self._levels: dict[tuple[int, int], Texels] = {}

    def texels(self, pixel_u_m: float, pixel_v_m: float) -> Texels:
        level = self._halvings(pixel_u_m, 1), self._halvings(pixel_v_m, 0)
        if level not in self._levels:
            tile = self._halved(*level)
            image = np.pad(tile, [(0, min(_REPEAT_TEXELS, 4 * side)) for side in tile.shape], mode="wrap")
            width_m, height_m = self.tile.shape[1] * self.texel_m, self.tile.shape[0] * self.texel_m
            self._levels[level] = Texels(
                image, tile.shape[1] / width_m, tile.shape[0] / height_m, (width_m, height_m)
            )
        return self._levels[level]

    def _halvings(self, pixel_m: float, axis: int) -> int:
        wanted = round(math.log2(max(1.0, pixel_m / self.texel_m)))
        return min(wanted, int(self.tile.shape[axis]).bit_length() - 1)

    def _halved(self, along_u: int, along_v: int) -> Image:
        if (along_u, along_v) not in self._tiles:
            if along_u > along_v:
                tile = _halve_rows(self._halved(along_u - 1, along_v))
            else:
                tile = _halve_rows(self._halved(along_u, along_v - 1).T).T
            self._tiles[along_u, along_v] = np.ascontiguousarray(tile)
        return self._tiles[along_u, along_v]


class TagTexture:
    """A printed tag with its white margin."""

    def __init__(self, tag_id: int, size_m: float) -> None:
        self.side_m = size_m * CELLS / BLACK_CELLS
        self._cells = np.where(tag_bitmap(tag_id), _PAPER_GREY, _INK_GREY).astype(np.uint8)

    def texels(self, pixel_u_m: float, pixel_v_m: float) -> Texels:
        # With whole texels to a cell, none smaller than a pixel, interpolation puts each edge where it is.
        width, height = self._count(pixel_u_m), self._count(pixel_v_m)
        fine = self._cells.repeat(max(1, height // CELLS), axis=0).repeat(max(1, width // CELLS), axis=1)
        image = np.asarray(cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
        return Texels(image, width / self.side_m, height / self.side_m, None)

    def _count(self, pixel_m: float) -> int:
        pixels = max(1, int(self.side_m / pixel_m))
        return pixels if pixels < CELLS else CELLS * min(pixels // CELLS, _FINEST_TAG_TEXELS)


def mottle(rng: np.random.Generator, side: int, coarsest: int, roughness: float) -> NDArray[np.float32]:
    """Seamless noise of unit spread at every scale from one texel to `coarsest`, both powers of two.

    Each octave is `roughness` times as strong as the next coarser; at 1 it has a natural scene's spectrum.
    """
    field = rng.standard_normal((side // coarsest,) * 2, np.float32)
    strength = 1.0
    while len(field) < side:
        strength *= roughness
        field = doubled(field)
        field += strength * rng.standard_normal(field.shape, np.float32)
    field -= field.mean()
    field /= field.std()
    return field


def doubled(field: NDArray[np.float32]) -> NDArray[np.float32]:
    """A seamless field at twice the resolution."""
    return np.asarray(cv2.pyrUp(np.pad(field, 2, mode="wrap")), np.float32)[4:-4, 4:-4]


def to_grey(field: NDArray[np.float32]) -> Image:
    return np.clip(np.rint(field), 0, 255).astype(np.uint8)


def _halve_rows(tile: Image) -> Image:
    height, width = tile.shape
    wrapped = np.pad(tile, ((0, 0), (1, 2)), mode="wrap")
    if width % 2:
        smooth = cv2.blur(wrapped, (3, 1))[:, 1:-2]
        return np.asarray(cv2.resize(smooth, (width // 2, height), interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.filter2D(wrapped, -1, _HALVING_KERNEL[None], anchor=(0, 0))[:, :width:2], np.uint8)
