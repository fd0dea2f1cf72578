"""Where frames come from. `open_source` opens any kind."""

from pathlib import Path
from typing import Protocol

from service.config import SourceSettings
from service.errors import BadInputError
from service.perception.camera import Frame
from service.runtime.sources.csi import PROGRAMS, csi_frames
from service.runtime.sources.files import UnpacedSource, in_real_time, recorded_frames
from service.runtime.sources.live import LiveSource, Size
from service.runtime.sources.raw import Layout, child_frames, fifo_frames
from service.runtime.sources.v4l2 import device_frames


class Source(Protocol):
    def read(self, timeout_s: float) -> Frame | None:
        """A frame not yet read, or None in time. After an OSError, close it and open a new source."""

    def close(self) -> None: ...


def open_source(settings: SourceSettings, size: Size | None, folder: Path, paced: bool = True) -> Source:
    """Frames are grey, and `size` (width, height) unless that is None; raw frames cannot do without it.

    Relative paths start at `folder`. A `file` plays in real time like a camera. Unpaced, it gives every
    frame, stamped from zero, then EOFError, and a file that cannot be used is a BadInputError.
    """
    if settings.file:
        recorded = recorded_frames(folder / settings.file, size, settings.frame_rate_hz)
        return LiveSource("recording", in_real_time(recorded)) if paced else UnpacedSource(recorded)
    if settings.device:
        device = folder / settings.device
        return LiveSource(str(device), device_frames(device, size, settings))
    if size is None:
        raise BadInputError("raw frames do not carry their size; give the camera's width and height")
    if settings.command:
        frames = child_frames(settings.command, [Layout(size, settings.pixel_format)])
        return LiveSource(settings.command[0], frames)
    if settings.csi:
        return LiveSource(PROGRAMS[settings.csi], csi_frames(settings, size))
    pipe = folder / str(settings.pipe)
    return LiveSource(str(pipe), fifo_frames(pipe, size))
