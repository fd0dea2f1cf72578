"""Raw frames from a FIFO or a child process."""

import fcntl
import math
import os
import select
import signal
import stat
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from service.perception.camera import Frame, Image
from service.runtime.sources.live import Frames, Size

PixelFormat = Literal["grey", "yuv420"]

DESCRIPTOR = "{fd}"
FIRST_FRAME_S = 15.0
NEXT_FRAME_S = 2.0
_STANDARD_ERROR = 2
_PIPE_BYTES = 2**20  # the most that Linux grants without privileges
_IDLE_MS = 50
_FRAME_GAP_MS = 10  # a silence this long lies between frames, at up to about 90 frames/s
_BURST_GAP_S = 0.008
_STEADY_BURSTS = 12
_MAX_TORN_FRAMES = 10
_CHILD_GRACE_S = 1.0


@dataclass(frozen=True)
class Layout:
    size: Size
    pixel_format: PixelFormat = "grey"
    alignment: int = 1  # rows are padded to a multiple of this many bytes

    @property
    def row_bytes(self) -> int:
        return math.ceil(self.size[0] / self.alignment) * self.alignment

    @property
    def frame_bytes(self) -> int:
        colour_bytes = 2 * math.ceil(self.row_bytes / 2) * math.ceil(self.size[1] / 2)
        return self.row_bytes * self.size[1] + (colour_bytes if self.pixel_format == "yuv420" else 0)

    def grey(self, data: Image) -> Image:
        width, height = self.size
        return np.ascontiguousarray(data[: self.row_bytes * height].reshape(height, -1)[:, :width])

    def complaint(self, received: int) -> str:
        return (
            f"sends {received} bytes at a time, but a {self.size[0]}x{self.size[1]} {self.pixel_format} "
            f"frame has {self.frame_bytes}; check the resolution and format, that rows are not padded "
            "(use a width that 128 divides), and that each frame is flushed"
        )


def fifo_frames(path: Path, size: Size) -> Frames:
    pipe = _open_fifo(path)
    try:
        while True:
            for frame in _raw_frames(pipe, [Layout(size)]):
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


def child_frames(argv: Sequence[str], layouts: Sequence[Layout]) -> Frames:
    """From its standard output or, if a word holds `DESCRIPTOR`, from the one that is put there."""
    ours, theirs = os.pipe()
    apart = any(DESCRIPTOR in word for word in argv)
    with os.fdopen(ours, "rb", buffering=0) as pipe:
        try:
            child = subprocess.Popen(
                [word.replace(DESCRIPTOR, str(theirs)) for word in argv],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR if apart else theirs,
                pass_fds=[theirs] if apart else [],
                start_new_session=True,  # so Ctrl+C at the daemon's terminal does not blind the landing
            )
        finally:
            os.close(theirs)
        try:
            yield from _unless_hung(_raw_frames(ours, layouts))
            with suppress(subprocess.TimeoutExpired):
                child.wait(_CHILD_GRACE_S)
        finally:
            pipe.close()
            for stop in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):  # a wrapper may have gone, and left the camera held
                    os.killpg(child.pid, stop)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_CHILD_GRACE_S)
    raise OSError(f"ended with status {child.returncode}; its own messages are on standard error")


def _unless_hung(frames: Iterator[Frame | None]) -> Iterator[Frame | None]:
    """With a loose ribbon cable, a capture program waits for ever instead of failing."""
    since_s, patience_s = time.monotonic(), FIRST_FRAME_S
    for frame in frames:
        if frame:
            since_s, patience_s = frame.stamp_s, NEXT_FRAME_S
        elif time.monotonic() - since_s > patience_s:
            raise OSError(f"sent no frame for {patience_s:g} s; check the camera's cable")
        yield frame


class _Bursts:
    """Frames of twice or three times the size would pass for a backlog, but no backlog is so regular."""

    def __init__(self) -> None:
        self._lengths: deque[int] = deque([0], maxlen=_STEADY_BURSTS + 1)
        self._read_s = 0.0

    def steady_length(self, count: int) -> int:
        """Takes each read. Gives the length of the last bursts if they were all alike, or else 0."""
        before_s, self._read_s = self._read_s, time.monotonic()
        begun = self._read_s - before_s > _BURST_GAP_S
        steady = begun and self._lengths.count(self._lengths[-1]) >= _STEADY_BURSTS
        length = self._lengths[-1] if steady else 0
        self._lengths.append(count if begun else self._lengths.pop() + count)
        return length


def _raw_frames(pipe: int, layouts: Sequence[Layout]) -> Iterator[Frame | None]:
    """Frames until the writer leaves, in whichever of `layouts` they turn out to have.

    Raw video has no markers, so the pauses serve: a frame counts only if the data ends with it, and a
    part of one is dropped at the next silence. That restores alignment however it was lost.
    """
    with suppress(PermissionError):  # a smaller pipe only costs more wake-ups
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    # The longest comes first: a shorter one could match a frame that is still arriving.
    layout = max(layouts, key=lambda each: each.frame_bytes)
    buffer = np.empty(layout.frame_bytes, np.uint8)
    received = torn = 0
    stamp_s, bursts = 0.0, _Bursts()
    while True:
        if not poller.poll(_FRAME_GAP_MS if received else _IDLE_MS):
            torn += received > 0
            if torn >= _MAX_TORN_FRAMES:
                raise OSError(layout.complaint(received))
            if fitting := [each for each in layouts if each.frame_bytes == received]:
                layout, buffer = fitting[0], np.empty(received, np.uint8)
            received = 0
            yield None
            continue
        filled = received % len(buffer)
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
        if (length := bursts.steady_length(count)) > len(buffer):
            raise OSError(layout.complaint(length))
        if received % len(buffer) or any(events & select.POLLIN for _, events in poller.poll(0)):
            yield None
        else:
            yield Frame(stamp_s, layout.grey(buffer))
            buffer = np.empty_like(buffer)
            received = torn = 0
