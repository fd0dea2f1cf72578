"""tag36h11 detection. Every fault of pupil-apriltags is worked round here and nowhere else."""

import ctypes
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pupil_apriltags import Detector

from service.geometry import Array, clamp
from service.perception.camera import Image
from service.perception.outlines import tag_outlines

MIN_SIDE_PX = 8  # the library kills the process on a smaller image, which could not hold a tag anyway
MAX_SIDE_PX = 32767  # and asserts on a larger one
PAD_PX = 4
SHARPENING = 0.6  # reads tags down to 12 px wide; with none, half are lost at 15 px
# Edges fainter than this are not followed. The library's 5 has it spend most of its time on sensor noise.
CONTRAST_GREY = (8, 20)
CONTRAST_PER_NOISE = 7
ENOUGH_WIDTH_PX = 18  # a tag of known size is sought in an image that is halved until it would be narrower


@dataclass(frozen=True, slots=True, eq=False)
class Tag:
    id: int
    corners: Array  # 4 x 2, OpenCV's pixels: bottom left, bottom right, top right, top left of an upright tag


class _Settings(ctypes.Structure):
    """The start of the library's detector, of which its binding declares only the first six fields."""

    _fields_ = (
        ("nthreads", ctypes.c_int),
        ("quad_decimate", ctypes.c_float),
        ("quad_sigma", ctypes.c_float),
        ("refine_edges", ctypes.c_int),
        ("decode_sharpening", ctypes.c_double),
        ("debug", ctypes.c_int),
        ("min_cluster_pixels", ctypes.c_int),
        ("max_nmaxima", ctypes.c_int),
        ("critical_rad", ctypes.c_float),
        ("cos_critical_rad", ctypes.c_float),
        ("max_line_fit_mse", ctypes.c_float),
        ("min_white_black_diff", ctypes.c_int),
    )


class LibraryDetector(Detector):  # type: ignore[misc]
    """The library's detector, safe to destroy."""

    tag_detector_ptr: Any
    libc: Any

    def __del__(self) -> None:
        # The library frees the family first, which the detector's destructor then writes to.
        if getattr(self, "tag_detector_ptr", None) is not None:
            self.libc.apriltag_detector_destroy.restype = None
            self.libc.apriltag_detector_destroy(self.tag_detector_ptr)
            self.libc.tag36h11_destroy.restype = None
            self.libc.tag36h11_destroy(self.tag_families["tag36h11"])
            self.tag_detector_ptr = None


class TagDetector:
    """Use one per thread. It never asks the library for poses: that call leaks and ignores distortion."""

    def __init__(self) -> None:
        self._detector = LibraryDetector(families="tag36h11", quad_decimate=1.0)
        self._settings = settings = ctypes.cast(self._detector.tag_detector_ptr, ctypes.POINTER(_Settings))[0]
        if (settings.max_nmaxima, settings.max_line_fit_mse, settings.min_white_black_diff) != (10, 10, 5):
            raise RuntimeError("this pupil-apriltags has another memory layout; install version 1.0.4")
        settings.decode_sharpening = SHARPENING  # the constructor cuts it to an integer

    def detect(self, image: Image) -> list[Tag]:
        if image.ndim != 2 or image.dtype != np.uint8 or max(image.shape) > MAX_SIDE_PX:
            raise ValueError(
                f"tags need a grey uint8 image of up to {MAX_SIDE_PX} px, not {image.dtype} {image.shape}"
            )
        if min(image.shape) < MIN_SIDE_PX:
            return []
        self._settings.min_white_black_diff = int(clamp(CONTRAST_PER_NOISE * _noise(image), *CONTRAST_GREY))
        # The library puts pixel centres at +0.5.
        return [Tag(found.tag_id, found.corners - 0.5) for found in self._detector.detect(image)]

    def detect_within(self, image: Image, low_px: Array, high_px: Array, shrink: int = 1) -> list[Tag]:
        """Search a rectangle, made 1, 2 or 4 times smaller. Corners are those in the whole image."""
        size = image.shape[::-1]
        left, top = np.clip(low_px, 0, size).astype(int)
        right, bottom = np.clip(np.ceil(high_px), 0, size).astype(int)
        if not min(right - left, bottom - top) >= MIN_SIDE_PX * shrink:
            return []
        part = _shrunk(image[top:bottom, left:right], shrink)
        # The library passes over the outermost pixels, which may be all there is of a tag's white border.
        part = np.asarray(cv2.copyMakeBorder(part, *(PAD_PX,) * 4, cv2.BORDER_REPLICATE), np.uint8)
        origin = np.array((left, top)) - 0.5 - PAD_PX * shrink
        return [Tag(tag.id, (tag.corners + 0.5) * shrink + origin) for tag in self.detect(part)]

    def detect_wider(self, image: Image, width_px: float) -> list[Tag]:
        """The tags that are about `width_px` wide or wider, at a fraction of the cost of `detect`."""
        shrink, tags = shrink_for(width_px), []
        for outline in tag_outlines(_shrunk(image, shrink), width_px / shrink):
            low, high = outline.min(axis=0) * shrink, (outline.max(axis=0) + 1) * shrink
            window = low - (high - low) / 4, high + (high - low) / 4
            found = self.detect_within(image, *window, shrink)
            # The edge of a shadow can spoil a small picture of a tag and not a large one.
            tags += found if found or shrink == 1 else self.detect_within(image, *window)
        return tags


def shrink_for(width_px: float) -> int:
    return int(2 ** clamp(int(width_px / ENOUGH_WIDTH_PX).bit_length() - 1, 0, 2))


def _shrunk(image: Image, shrink: int) -> Image:
    """By a power of two: halving is several times faster than any other ratio."""
    for _ in range(shrink.bit_length() - 1):
        even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
        image = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return image


def _noise(image: Image) -> int:
    """About its standard deviation: the median difference between neighbours, in a sample of the rows."""
    rows = image[:: max(len(image) // 16, 1)]
    counts = np.bincount(cv2.absdiff(rows[:, 1:], rows[:, :-1]).ravel()).cumsum()
    return int(counts.searchsorted(counts[-1] / 2))
