"""A USB or other V4L2 camera."""

import os
import time
from pathlib import Path

import cv2
import numpy as np

from service.config import SourceSettings
from service.perception.camera import Frame
from service.runtime.sources.live import Frames, Size, wrong_size

_BUFFERS = 2  # one fills while the other is read; they are drained at once, so none grows old
_OLDEST_DRIVER_STAMP_S = 1.0
_V4L2_MANUAL_EXPOSURE = 1
_V4L2_EXPOSURE_UNIT_MS = 0.1


def device_frames(device: Path, size: Size | None, settings: SourceSettings) -> Frames:
    if not device.exists():
        raise OSError("no such camera; check its cable, and look in /dev/v4l/by-id")
    if not os.access(device, os.R_OK | os.W_OK):
        raise OSError("permission denied; add the daemon's user to the video group")
    capture = cv2.VideoCapture(str(device), cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise OSError("not a V4L2 camera, or in use; a CSI camera needs the key csi instead")
        _configure(capture, size, settings)
        while capture.grab():
            arrival_s = time.monotonic()
            decoded, image = capture.retrieve()
            if not decoded:
                yield None
                continue
            grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image, np.uint8)
            if problem := wrong_size(grey, size):
                raise OSError(f"{problem}; calibrate in a mode that the camera has")
            # OpenCV does not say which clock the driver used; only the monotonic one can be this close.
            driver_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stamp_s = driver_s if 0 <= arrival_s - driver_s <= _OLDEST_DRIVER_STAMP_S else arrival_s
            yield Frame(stamp_s, grey)
        raise OSError("the camera stopped delivering frames; check its cable and power")
    finally:
        capture.release()


def _configure(capture: cv2.VideoCapture, size: Size | None, settings: SourceSettings) -> None:
    if size:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    capture.set(cv2.CAP_PROP_FPS, settings.frame_rate_hz)
    capture.set(cv2.CAP_PROP_BUFFERSIZE, _BUFFERS)
    if (exposure_ms := settings.exposure_ms) is not None:
        capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE)
        if not capture.set(cv2.CAP_PROP_EXPOSURE, max(1, round(exposure_ms / _V4L2_EXPOSURE_UNIT_MS))):
            raise OSError(f"refuses an exposure of {exposure_ms:g} ms; leave exposure_ms out for this camera")
