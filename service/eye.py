"""One camera's share of the work: decides whether a frame is wanted, and turns it into news."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from service.perception.camera import Frame, Image
from service.perception.history import History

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


class Eye(Generic[Result_co]):
    def __init__(self, name: str, vision: Vision[Result_co]) -> None:
        self.name, self._vision = name, vision
        self._fingerprint: int | None = None
        self._frozen = False

    def look(
        self, stamp_s: float, picture: Callable[[], Image], history: History
    ) -> Glance[Result_co] | None:
        """None for a frame that repeats the last one: a working sensor's noise never does."""
        if not (self._frozen or self._vision.wants(stamp_s, history)):
            return Glance(self.name, stamp_s, None)
        image = picture()
        fingerprint = zlib.crc32(image[::16].tobytes())
        self._frozen, self._fingerprint = fingerprint == self._fingerprint, fingerprint
        if self._frozen:
            return None
        return Glance(self.name, stamp_s, self._vision.process(Frame(stamp_s, image), history))
