"""Recordings: a video file, or a folder of images."""

import re
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from service.errors import BadInputError
from service.limited_read import read_at_most
from service.perception.camera import Frame, Image
from service.runtime.sources.live import Frames, Size, wrong_size

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pnm")
MAX_IMAGE_MIB = 128
MAX_IMAGE_PIXELS = 64_000_000
_NAP_S = 0.05

Recorded = Generator[Frame, None, None]


def read_grey(path: Path, as_shown: bool = False) -> Image:
    """The pixels as the sensor had them, which a calibration needs, or else turned as a viewer shows them."""
    data = read_at_most(path, MAX_IMAGE_MIB)
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH | (0 if as_shown else cv2.IMREAD_IGNORE_ORIENTATION)
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise BadInputError(
            f"{path}: not a readable image; it must be a whole PNG, JPEG, TIFF, BMP or the like"
        )
    if image.size > MAX_IMAGE_PIXELS:
        limit = f"{MAX_IMAGE_PIXELS // 10**6} megapixels"
        raise BadInputError(f"{path}: is {image.shape[1]}x{image.shape[0]}; an image must be at most {limit}")
    if image.dtype != np.uint8:  # a camera's 10 or 12 bits are saved in the low end of 16
        image = cv2.convertScaleAbs(image, alpha=255 / max(float(image.max()), 1e-9))
    return np.asarray(image, np.uint8)


def image_paths(folder: Path) -> list[Path]:
    """In natural order (2 before 10), without hidden files such as the ._ twins that macOS leaves."""
    try:
        paths = [
            path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()
        ]
    except OSError as error:
        raise BadInputError(f"{folder}: cannot be read: {error.strerror}") from None
    if not (paths := [path for path in paths if not path.name.startswith(".")]):
        raise BadInputError(
            f"{folder}: holds no images; it needs files ending in {', '.join(IMAGE_SUFFIXES)}"
        )
    return sorted(paths, key=_natural)


def _natural(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def recorded_frames(path: Path, size: Size | None, rate_hz: float) -> Recorded:
    """Every frame, stamped from zero. `rate_hz` spaces images; a video has its own times."""
    if not path.exists():
        raise BadInputError(f"{path}: no such video or folder of images")
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        yield from _video_frames(path, size, rate_hz)
        return
    for index, file in enumerate(image_paths(path) if path.is_dir() else [path]):
        yield _checked(file, Frame(index / rate_hz, read_grey(file)), size)


def _video_frames(path: Path, size: Size | None, rate_hz: float) -> Recorded:
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInputError(f"{path}: cannot be read: {error.strerror}") from None
    with file:
        # By descriptor, so that FFmpeg reads nothing into the name: neither a protocol nor a %d pattern.
        capture, stamp_s = cv2.VideoCapture(f"/proc/self/fd/{file.fileno()}", cv2.CAP_FFMPEG), None
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        while (decoded := capture.read())[0]:
            given_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # a bare H.264 stream has no times
            stamp_s = 0.0 if stamp_s is None else given_s if given_s > stamp_s else stamp_s + 1 / rate_hz
            grey = np.asarray(cv2.cvtColor(decoded[1], cv2.COLOR_BGR2GRAY), np.uint8)
            yield _checked(path, Frame(stamp_s, grey), size)
    finally:
        capture.release()
    if stamp_s is None:
        raise BadInputError(
            f"{path}: not a readable video; give an MP4, MKV, AVI or the like, or a folder of images"
        )


def _checked(path: Path, frame: Frame, size: Size | None) -> Frame:
    if problem := wrong_size(frame.image, size):
        raise BadInputError(f"{path}: {problem}")
    return frame


def in_real_time(frames: Recorded) -> Frames:
    with closing(frames):
        start_s = None
        for frame in frames:
            start_s = start_s or time.monotonic()
            while (early_s := start_s + frame.stamp_s - time.monotonic()) > 0:
                time.sleep(min(early_s, _NAP_S))
                yield None
            yield Frame(start_s + frame.stamp_s, frame.image)
    raise OSError("the recording has ended")


class UnpacedSource:
    """Drops no frame and waits for none. Its end is an EOFError."""

    def __init__(self, frames: Recorded) -> None:
        self._frames = frames

    def read(self, timeout_s: float) -> Frame:
        if (frame := next(self._frames, None)) is None:
            raise EOFError("the recording has ended")
        return frame

    def close(self) -> None:
        self._frames.close()
