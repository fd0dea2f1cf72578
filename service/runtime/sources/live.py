"""A source that keeps only its newest frame."""

import threading
from collections.abc import Generator
from contextlib import closing

import cv2

from service.errors import BadInputError
from service.perception.camera import Frame, Image

Size = tuple[int, int]  # width and height
Frames = Generator[Frame | None, None, None]  # None is a chance to stop while nothing arrives

_CLOSE_WAIT_S = 2.0


def wrong_size(image: Image, size: Size | None) -> str | None:
    height, width = image.shape[:2]
    if size in (None, (width, height)):
        return None
    assert size is not None
    return f"delivers {width}x{height}, not the {size[0]}x{size[1]} of its calibration"


class LiveSource:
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
        except (OSError, BadInputError, cv2.error) as error:
            self._fail(getattr(error, "strerror", None) or str(error))
        finally:
            self._fail("stopped unexpectedly")

    def _fail(self, reason: str) -> None:
        with self._changed:
            self._failure = self._failure or reason
            self._changed.notify()
