"""tag36h11 detection. Every fault of pupil-apriltags is worked round here and nowhere else."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pupil_apriltags import Detector

from service.geometry import Array
from service.perception.camera import Image

MIN_SIDE_PX = 8  # the library kills the process on a smaller image, which could not hold a tag anyway
MAX_SIDE_PX = 32767  # and asserts on a larger one
PAD_PX = 4
SHARPENING = 0.6  # reads tags down to 12 px wide; with none, half are lost at 15 px


@dataclass(frozen=True, slots=True, eq=False)
class Tag:
    id: int
    corners: Array  # 4 x 2, OpenCV's pixels: bottom left, bottom right, top right, top left of an upright tag


class _Detector(Detector):  # type: ignore[misc]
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
        self._detector = _Detector(families="tag36h11", quad_decimate=1.0)
        # The constructor cuts this to an integer.
        self._detector.tag_detector_ptr.contents.decode_sharpening = SHARPENING

    def detect(self, image: Image) -> list[Tag]:
        if image.ndim != 2 or image.dtype != np.uint8 or max(image.shape) > MAX_SIDE_PX:
            raise ValueError(
                f"tags need a grey uint8 image of up to {MAX_SIDE_PX} px, not {image.dtype} {image.shape}"
            )
        if min(image.shape) < MIN_SIDE_PX:
            return []
        # The library puts pixel centres at +0.5.
        return [Tag(found.tag_id, found.corners - 0.5) for found in self._detector.detect(image)]

    def detect_within(self, image: Image, low_px: Array, high_px: Array, shrink: int = 1) -> list[Tag]:
        """Search a rectangle, made `shrink` times smaller. Corners are those in the whole image."""
        size = image.shape[::-1]
        left, top = np.clip(low_px, 0, size).astype(int)
        right, bottom = np.clip(np.ceil(high_px), 0, size).astype(int)
        if not min(right - left, bottom - top) >= MIN_SIDE_PX * shrink:
            return []
        part = image[top:bottom, left:right]
        part = np.asarray(cv2.resize(part, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))
        # The library passes over the outermost pixels, which may be all there is of a tag's white border.
        part = np.pad(part, PAD_PX, mode="edge")
        origin = np.array((left, top)) - 0.5 - PAD_PX * shrink
        return [Tag(tag.id, (tag.corners + 0.5) * shrink + origin) for tag in self.detect(part)]
