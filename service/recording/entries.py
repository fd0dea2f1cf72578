"""What passes from the flight to whoever writes its log."""

from typing import Literal, Protocol

from msgspec import Struct, json

FORMAT_VERSION = 1
GAP = "gap in the log: "  # begins an event's text


class Open(Struct, tag=True, array_like=True):
    """Begins a log."""

    time_s: float
    schemas: dict[str, bytes]  # JSON Schema, by topic
    header: bytes  # its first message, on /setup


class Note(Struct, tag=True, array_like=True):
    time_s: float
    topic: str
    json: bytes


def warning(time_s: float, text: str) -> Note:
    return Note(time_s, "/event", json.encode({"text": text, "warning": True}))


class Serial(Struct, tag=True, array_like=True):
    time_s: float
    direction: Literal["in", "out"]
    data: bytes


class Picture(Struct, tag=True, array_like=True):
    time_s: float  # the frame's stamp
    camera: str
    width: int
    grey: bytes


class Close(Struct, tag=True, array_like=True):
    pass


Entry = Open | Note | Serial | Picture | Close


class Sink(Protocol):
    def put(self, entry: Entry) -> None: ...


class Report(Struct):
    """What the writer says back."""

    text: str
    failed: bool = False  # a log has lost its end
