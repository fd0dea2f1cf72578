"""Raw frames from a FIFO or a child process."""

import fcntl
import os
import select
import signal
import stat
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from service.perception.camera import Frame
from service.runtime.sources.live import Frames, Size

PixelFormat = Literal["grey", "yuv420"]

_PIPE_BYTES = 2**20  # the most that Linux grants without privileges
_IDLE_MS = 50
_FRAME_GAP_MS = 10  # a silence this long lies between frames, at up to about 90 frames/s
_MAX_TORN_FRAMES = 10
_CHILD_GRACE_S = 1.0


def fifo_frames(path: Path, size: Size) -> Frames:
    pipe = _open_fifo(path)
    try:
        while True:
            for frame in _raw_frames(pipe, size, "grey"):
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


def child_frames(argv: Sequence[str], size: Size, pixel_format: PixelFormat) -> Frames:
    # In its own session, Ctrl+C at the daemon's terminal does not blind the landing that follows.
    child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True)
    assert child.stdout is not None
    try:
        yield from _raw_frames(child.stdout.fileno(), size, pixel_format)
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


def _raw_frames(pipe: int, size: Size, pixel_format: PixelFormat) -> Iterator[Frame | None]:
    """Frames until the writer leaves.

    Raw video has no markers, so the pauses serve: a frame counts only if the data ends with it, and a
    part of one is dropped at the next silence. That restores alignment however it was lost.
    """
    with suppress(PermissionError):  # a smaller pipe only costs more wake-ups
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    width, height = size
    grey_bytes = width * height
    colour_bytes = 2 * ((width + 1) // 2) * ((height + 1) // 2) if pixel_format == "yuv420" else 0
    frame_bytes = grey_bytes + colour_bytes
    buffer = np.empty(frame_bytes, np.uint8)
    received = torn = 0
    stamp_s = 0.0
    while True:
        if not poller.poll(_FRAME_GAP_MS if received else _IDLE_MS):
            torn += received > 0
            if torn >= _MAX_TORN_FRAMES:
                raise OSError(
                    f"sends {received} bytes at a time, but a {width}x{height} {pixel_format} "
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
            yield Frame(stamp_s, buffer[:grey_bytes].reshape(height, width))
            buffer = np.empty(frame_bytes, np.uint8)
            received = torn = 0
