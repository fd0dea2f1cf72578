"""Where frames come from: a V4L2 device, a FIFO, or a child process."""

import fcntl
import os
import select
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from service.perception.camera import Frame, Lens

PixelFormat = Literal["grey", "yuv420"]
Frames = Generator[Frame | None, None, None]  # None is a chance to stop while nothing arrives

_PIPE_BYTES = 2**20  # the most that Linux grants without privileges
_IDLE_MS = 50
_FRAME_GAP_MS = 10  # a silence this long lies between frames, at up to about 90 frames/s
_MAX_TORN_FRAMES = 10
_CHILD_GRACE_S = 1.0
_CLOSE_WAIT_S = 2.0
_OLDEST_DRIVER_STAMP_S = 1.0
_V4L2_MANUAL_EXPOSURE = 1
_V4L2_EXPOSURE_UNIT_MS = 0.1


class FrameSource:
    """Drains a camera in a thread of its own, so that a busy reader delays no time stamp."""

    def __init__(self, name: str, frames: Frames) -> None:
        self._name = name
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._drain, args=(frames,), name=name, daemon=True)
        self._thread.start()

    def read(self, timeout_s: float) -> Frame | None:
        """The newest frame not yet read, or None in time. After an OSError, close and open a new source."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._failure, timeout_s)
            frame, self._newest = self._newest, None
            if frame is None and self._failure:
                raise OSError(f"{self._name}: {self._failure}")
            return frame

    def close(self) -> None:
        self._fail("closed")
        self._thread.join(_CLOSE_WAIT_S)  # a hung driver keeps the thread until its own time-out

    def _drain(self, frames: Frames) -> None:
        try:
            with closing(frames):
                for frame in frames:
                    if self._failure:
                        return
                    if frame is not None:
                        with self._changed:
                            self._newest = frame
                            self._changed.notify()
        except (OSError, cv2.error) as error:
            self._fail(getattr(error, "strerror", None) or str(error))
        finally:
            self._fail("stopped unexpectedly")

    def _fail(self, reason: str) -> None:
        with self._changed:
            self._failure = self._failure or reason
            self._changed.notify()


class V4l2Source(FrameSource):
    """A USB or other V4L2 camera. With no `exposure_ms` it keeps the exposure it has."""

    def __init__(self, device: Path, lens: Lens, exposure_ms: float | None) -> None:
        super().__init__(str(device), _device_frames(device, lens, exposure_ms))


class PipeSource(FrameSource):
    """Raw 8-bit grey frames from a FIFO, each written without a pause. Writers may come and go."""

    def __init__(self, path: Path, lens: Lens) -> None:
        super().__init__(str(path), _fifo_frames(path, lens))


class CommandSource(FrameSource):
    """Raw frames on a child's standard output, flushed one by one, their rows not padded."""

    def __init__(self, argv: Sequence[str], lens: Lens, pixel_format: PixelFormat) -> None:
        super().__init__(argv[0], _child_frames(argv, lens, pixel_format))


def _device_frames(device: Path, lens: Lens, exposure_ms: float | None) -> Frames:
    if not device.exists():
        raise OSError("no such camera; check its cable, and look in /dev/v4l/by-id")
    if not os.access(device, os.R_OK | os.W_OK):
        raise OSError("permission denied; add the daemon's user to the video group")
    capture = cv2.VideoCapture(str(device), cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            raise OSError("not a V4L2 camera, or in use; a CSI camera needs a command such as rpicam-vid")
        _configure(capture, lens, exposure_ms)
        while capture.grab():
            arrival_s = time.monotonic()
            decoded, image = capture.retrieve()
            if not decoded:
                yield None
                continue
            height, width = image.shape[:2]
            if (width, height) != (lens.width, lens.height):
                raise OSError(
                    f"delivers {width}x{height} but was calibrated at {lens.width}x{lens.height}; "
                    "recalibrate in a mode that the camera has"
                )
            # OpenCV does not say which clock the driver used; only the monotonic one can be this close.
            driver_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stamp_s = driver_s if 0 <= arrival_s - driver_s <= _OLDEST_DRIVER_STAMP_S else arrival_s
            grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
            yield Frame(stamp_s, np.asarray(grey, np.uint8))
        raise OSError("the camera stopped delivering frames; check its cable and power")
    finally:
        capture.release()


def _configure(capture: cv2.VideoCapture, lens: Lens, exposure_ms: float | None) -> None:
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, lens.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, lens.height)
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
    if exposure_ms is not None:
        capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL_EXPOSURE)
        if not capture.set(cv2.CAP_PROP_EXPOSURE, max(1, round(exposure_ms / _V4L2_EXPOSURE_UNIT_MS))):
            raise OSError(f"refuses an exposure of {exposure_ms:g} ms; leave exposure_ms out for this camera")


def _fifo_frames(path: Path, lens: Lens) -> Frames:
    pipe = _open_fifo(path)
    try:
        while True:
            for frame in _raw_frames(pipe, lens, "grey"):
                if frame is None and not os.path.samestat(path.stat(), os.fstat(pipe)):
                    raise OSError("the FIFO was replaced")
                yield frame
            # Only a new descriptor waits for the next writer. It opens first, so that one always reads.
            spent, pipe = pipe, _open_fifo(path)
            os.close(spent)
            yield None
    finally:
        os.close(pipe)


def _open_fifo(path: Path) -> int:
    if not path.exists() or not stat.S_ISFIFO(path.stat().st_mode):
        raise OSError("no such FIFO; make it with mkfifo")
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def _child_frames(argv: Sequence[str], lens: Lens, pixel_format: PixelFormat) -> Frames:
    # In its own session, Ctrl+C at the daemon's terminal does not blind the landing that follows.
    child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True)
    assert child.stdout is not None
    try:
        yield from _raw_frames(child.stdout.fileno(), lens, pixel_format)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_CHILD_GRACE_S)
    finally:
        child.stdout.close()
        for stop in (signal.SIGTERM, signal.SIGKILL):
            if child.poll() is None:
                os.killpg(child.pid, stop)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_CHILD_GRACE_S)
    raise OSError(f"ended with status {child.returncode}; its own messages are on standard error")


def _raw_frames(pipe: int, lens: Lens, pixel_format: PixelFormat) -> Iterator[Frame | None]:
    """Frames until the writer leaves.

    Raw video has no markers, so the pauses serve: a frame counts only if the data ends with it, and a
    part of one is dropped at the next silence. That restores alignment however it was lost.
    """
    with suppress(PermissionError):  # a smaller pipe only costs more wake-ups
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    grey_bytes = lens.width * lens.height
    colour_bytes = 2 * ((lens.width + 1) // 2) * ((lens.height + 1) // 2) if pixel_format == "yuv420" else 0
    frame_bytes = grey_bytes + colour_bytes
    buffer = np.empty(frame_bytes, np.uint8)
    received = torn = 0
    stamp_s = 0.0
    while True:
        if not poller.poll(_FRAME_GAP_MS if received else _IDLE_MS):
            torn += received > 0
            if torn >= _MAX_TORN_FRAMES:
                raise OSError(
                    f"sends {received} bytes at a time, but a {lens.width}x{lens.height} {pixel_format} "
                    f"frame has {frame_bytes}; check the resolution and format, that rows are not padded "
                    "(use a width that 128 divides), and that each frame is flushed (rpicam-vid --flush)"
                )
            received = 0
            yield None
            continue
        filled = received % frame_bytes
        if not filled:
            stamp_s = time.monotonic()
        try:
            count = os.readv(pipe, [buffer[filled:].data])
        except BlockingIOError:  # a new writer came between the old one's hang-up and this read
            received = 0
            continue
        if not count:
            return
        received += count
        if received % frame_bytes or any(events & select.POLLIN for _, events in poller.poll(0)):
            yield None
        else:
            yield Frame(stamp_s, buffer[:grey_bytes].reshape(lens.height, lens.width))
            buffer = np.empty(frame_bytes, np.uint8)
            received = torn = 0
