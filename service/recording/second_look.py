"""Runs vision again on a log's frames, for a camera whose calibration differs from the flight's."""

from collections.abc import Iterator
from typing import Any

from service.config import Setup
from service.errors import BadInputError
from service.eye import Glance
from service.perception.camera import Frame
from service.perception.history import History
from service.recording.reader import Log
from service.workers import Eyes


class SecondLook:
    def __init__(self, log: Log, setup: Setup) -> None:
        self._eyes = Eyes(setup)
        self._frames: dict[str, Iterator[Frame]] = {}
        self._next: dict[str, Frame | None] = {}
        for name, now, then in (
            ("down", setup.down_camera, log.setup.down_camera),
            ("front", setup.front_camera, log.setup.front_camera),
        ):
            if now != then:
                self._frames[name] = log.frames(name)
                self._next[name] = first = next(self._frames[name], None)
                if first and first.image.shape != (now.lens.height, now.lens.width):
                    found, wanted = (
                        f"{then.lens.width}x{then.lens.height}",
                        f"{now.lens.width}x{now.lens.height}",
                    )
                    raise BadInputError(f"{log.path}: the {name} camera ran at {found}, not at {wanted}")

    def revise(self, setup: Setup) -> None:
        self._eyes.revise(setup)

    def at(self, logged: Glance[Any], history: History) -> Glance[Any]:
        name = logged.camera
        if name not in self._frames:
            return logged
        while (frame := self._next[name]) and frame.stamp_s < logged.stamp_s:
            self._next[name] = next(self._frames[name], None)
        if not (frame and frame.stamp_s == logged.stamp_s):  # it was dropped, or came before the log began
            return Glance(name, logged.stamp_s, None, logged.flaw)
        eye = self._eyes.down if name == "down" else self._eyes.front
        return eye.look(frame.stamp_s, lambda: frame.image, history)
