"""One camera's share of the work: decides whether a frame is wanted, and turns it into news."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from service.perception.camera import Frame, Image
from service.perception.history import History

FROZEN = "it repeats one frame: reconnect it"
_INSPECT_S = 0.13  # a frame is checked this often even when none is wanted
_DARK_GREY = 12.0

Result_co = TypeVar("Result_co", covariant=True)


class Vision(Protocol[Result_co]):
    def wants(self, stamp_s: float, history: History) -> bool: ...

    def process(self, frame: Frame, history: History) -> Result_co: ...


@dataclass(frozen=True, slots=True)
class Glance(Generic[Result_co]):
    """A frame has arrived. `result` is None when it was not wanted or showed nothing."""

    camera: str
    stamp_s: float
    result: Result_co | None
    flaw: str | None = None  # what is wrong with the picture, and the remedy
    dark: bool = False  # which is no flaw while the vehicle's own shadow may be the cause


class Eye(Generic[Result_co]):
    def __init__(self, name: str, vision: Vision[Result_co], shaded_at_rest: bool) -> None:
        self.name, self.vision, self._shaded_at_rest = name, vision, shaded_at_rest
        self._fingerprint: int | None = None
        self._inspected_s = -math.inf
        self._flaw: str | None = None
        self._dark = False

    def look(self, stamp_s: float, picture: Callable[[], Image], history: History) -> Glance[Result_co]:
        vision = self.vision
        wanted, result = vision.wants(stamp_s, history), None
        if wanted or stamp_s - self._inspected_s >= _INSPECT_S:
            image = picture()
            self._inspected_s, self._flaw = stamp_s, self._inspect(image, wanted or not self._shaded_at_rest)
            if wanted and not self._flaw:
                result = vision.process(Frame(stamp_s, image), history)
        return Glance(self.name, stamp_s, result, self._flaw, self._dark)

    def _inspect(self, image: Image, needs_light: bool) -> str | None:
        rows = image[::16].copy()
        before, self._fingerprint = self._fingerprint, zlib.crc32(rows.data)
        self._dark = (grey := float(rows.mean())) < _DARK_GREY
        if self._dark:
            remedy = "uncover the lens, add light or lengthen the exposure"
            return f"the picture is dark (mean {grey:.0f} of 255): {remedy}" if needs_light else None
        if self._fingerprint == before:  # a working sensor's noise never repeats
            return FROZEN
        return None
