"""What passes between the daemon and the live page's process."""

from msgspec import Struct

from service.geometry import Vec2


class Mark(Struct):
    label: str
    outline_px: list[Vec2]


class View(Struct):
    """One camera's frame."""

    camera: str
    age_s: float
    width: int
    grey: bytes
    marks: list[Mark] | None  # None on the ground, where the daemon looks for nothing


class Snapshot(Struct):
    state: bytes  # JSON
    views: list[View]


class Want(Struct, tag=True):
    """Somebody is watching, and the last snapshot is old."""


class Serving(Struct, tag=True):
    url: str


class Trouble(Struct, tag=True):
    text: str


Word = Want | Serving | Trouble
