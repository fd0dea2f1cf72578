"""Decides what is logged: one log for each time that the daemon leaves `wait`."""

import importlib.metadata
from collections import deque
from typing import Any

import msgspec

from service.flight import Flight, Output
from service.perception.camera import Image
from service.recording.entries import FORMAT_VERSION, Close, Note, Open, Picture, Serial, Sink
from service.recording.records import TOPICS, Header, topic_of
from service.supervision.phase import Phase

_LEAD_IN_TICKS = 50  # from before the start, so that a replay begins as ready as the flight was


class Journal:
    def __init__(self, flight: Flight, sink: Sink) -> None:
        self._flight, self._sink = flight, sink
        self._schemas = {topic: msgspec.json.encode(_schema(kind)) for topic, kind in TOPICS.items()}
        self._version = importlib.metadata.version("tiercel")
        self._encode = msgspec.json.Encoder(enc_hook=float).encode  # the hook is for NumPy's scalars
        self._lead_in: deque[tuple[float, bytes, Output]] = deque(maxlen=_LEAD_IN_TICKS)
        self._open = False
        config = flight.setup.config
        frames = config.recording.frames
        self._filming = config.mission.kind == "record" if frames is None else frames

    @property
    def wants_pictures(self) -> bool:
        return self._open and self._filming

    def tick(self, now_s: float, received: bytes, output: Output) -> None:
        """Call it after each of the flight's ticks."""
        self._lead_in.append((now_s, received, output))
        waiting = self._flight.mission.phase is Phase.WAIT
        if not (self._open or waiting):
            self._begin()
        while self._open and self._lead_in:
            self._write(*self._lead_in.popleft())
        if waiting:
            self.close()

    def picture(self, camera: str, stamp_s: float, image: Image) -> None:
        """From any thread."""
        if self.wants_pictures:
            self._sink.put(Picture(stamp_s, camera, image.shape[1], image.tobytes()))

    def close(self) -> None:
        if self._open:
            self._open = False
            self._sink.put(Close())

    def _begin(self) -> None:
        setup, time_s = self._flight.setup, self._lead_in[0][0]
        cameras = setup.down_camera, setup.front_camera, setup.gimbal_camera
        header = Header(FORMAT_VERSION, self._version, setup.config, setup.scenario, *cameras, setup.team)
        self._sink.put(Open(time_s, self._schemas, self._encode(header)))
        self._open = True
        crew = self._flight.crew
        earlier = self._flight.equipment, *((crew.standing, *crew.finds.values()) if crew else ())
        for record in filter(None, earlier):
            self._sink.put(Note(time_s, topic_of(record), self._encode(record)))

    def _write(self, now_s: float, received: bytes, output: Output) -> None:
        if received:
            self._sink.put(Serial(now_s, "in", received))
        for record in output.records:
            self._sink.put(Note(now_s, topic_of(record), self._encode(record)))
        if output.data:
            self._sink.put(Serial(now_s, "out", output.data))


def _schema(kind: object) -> Any:
    """In the plain dialect that Foxglove reads: no references, no unions, one type for a list's items."""
    (top,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def plain(node: Any) -> Any:
        if "$ref" in node:
            return plain(parts[node["$ref"]])
        if "anyOf" in node:
            return plain(next(each for each in node["anyOf"] if each.get("type") != "null"))
        if "enum" in node:
            return {"type": "string" if isinstance(node["enum"][0], str) else "integer"}
        if node.get("type") == "array":
            return {
                "type": "array",
                "items": plain(node["prefixItems"][0] if "prefixItems" in node else node["items"]),
            }
        if node.get("type", "object") == "object":
            fields = node.get("properties", {})
            return {"type": "object", "properties": {name: plain(field) for name, field in fields.items()}}
        return {"type": node["type"]}

    return plain(top)
