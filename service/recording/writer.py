"""Writes one flight's MCAP file, and beside it the raw MAVLink as a .tlog."""

import contextlib
import fcntl
import os
import struct
import time
from pathlib import Path

import cv2
import msgspec
import numpy as np
from mcap.writer import Writer

from firmware_bridge.wire import Decoder, mavlink
from service.recording.entries import FORMAT_VERSION, Close, Entry, Note, Open, Picture, Serial
from service.recording.mcap_file import LIBRARY

SYNC_S = 0.4  # with the time that entries take to arrive, a power cut loses under a second
_JPEG_QUALITY = 92
_STAMP = {"type": "object", "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}}}
_PICTURE_SCHEMA = {
    "type": "object",
    "properties": {
        "timestamp": _STAMP | {"title": "time"},
        "frame_id": {"type": "string"},
        "data": {"type": "string", "contentEncoding": "base64"},
        "format": {"type": "string"},
        "stamp_s": {"type": "number"},
    },
}


class LogWriter:
    """A sink for one log. It raises OSError when the disk fails, and the file is then mended later."""

    def __init__(self, path: Path, opening: Open) -> None:
        self.path = path
        self.picture_bytes = 0
        with contextlib.ExitStack() as files:
            self._files = [files.enter_context(each.open("wb")) for each in (path, path.with_suffix(".tlog"))]
            fcntl.flock(self._files[0], fcntl.LOCK_EX)  # so that no other writer mends or removes it
            self._closing = files.pop_all()
        # The wall clock is read once, so a step in it cannot disorder the log.
        self._epoch_ns = time.time_ns() - round(opening.time_s * 1e9)
        self._synced_s = opening.time_s
        self._schemas = opening.schemas
        self._channels: dict[str, int] = {}
        self._decoders = {direction: Decoder(mavlink.mavlink_map) for direction in ("in", "out")}
        self._mcap = Writer(self._files[0])
        self._mcap.start(library=LIBRARY)
        self._mcap.add_metadata(LIBRARY, {"format_version": str(FORMAT_VERSION)})
        self.put(Note(opening.time_s, "/setup", opening.header))
        self._sync()
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def put(self, entry: Entry) -> None:
        match entry:
            case Note():
                self._add(entry.topic, f"tiercel{entry.topic.replace('/', '.')}", entry.time_s, entry.json)
                if entry.time_s - self._synced_s >= SYNC_S:
                    self._synced_s = entry.time_s
                    self._sync()
            case Serial():
                stamp = struct.pack(">Q", self._wall_ns(entry.time_s) // 1000)
                for message in self._decoders[entry.direction].feed(entry.data):
                    self._files[1].write(stamp + message.get_msgbuf())
            case Picture():
                self.picture_bytes += len(jpeg := self._jpeg(entry)) * 3 // 4  # compression undoes base64
                self._add(f"/camera/{entry.camera}", "foxglove.CompressedImage", entry.time_s, jpeg)
            case Close():
                with self._closing:
                    self._mcap.finish()  # type: ignore[no-untyped-call]
                    self._sync()

    def abandon(self) -> None:
        with contextlib.suppress(OSError):
            self._closing.close()

    def _add(self, topic: str, schema_name: str, time_s: float, json: bytes) -> None:
        if topic not in self._channels:
            schema = self._schemas.get(topic) or msgspec.json.encode(_PICTURE_SCHEMA)
            schema_id = self._mcap.register_schema(schema_name, "jsonschema", schema)
            self._channels[topic] = self._mcap.register_channel(topic, "json", schema_id)
        wall_ns = self._wall_ns(time_s)
        self._mcap.add_message(self._channels[topic], wall_ns, json, wall_ns)

    def _jpeg(self, picture: Picture) -> bytes:
        image = np.frombuffer(picture.grey, np.uint8).reshape(-1, picture.width)
        _, jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
        seconds, nanoseconds = divmod(self._wall_ns(picture.time_s), 10**9)
        return msgspec.json.encode(
            {
                "timestamp": {"sec": seconds, "nsec": nanoseconds},
                "frame_id": picture.camera,
                "data": jpeg.tobytes(),
                "format": "jpeg",
                "stamp_s": picture.time_s,
            }
        )

    def _wall_ns(self, time_s: float) -> int:
        return max(0, self._epoch_ns + round(time_s * 1e9))

    def _sync(self) -> None:
        self._mcap.flush()  # type: ignore[no-untyped-call]
        for file in self._files:
            file.flush()
            os.fdatasync(file.fileno())


class SingleLog:
    """A sink that writes the first flight to a given file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: LogWriter | None = None
        self._closed = False

    def put(self, entry: Entry) -> None:
        if self._writer is None and isinstance(entry, Open):
            self._writer = LogWriter(self._path, entry)
        elif self._writer and not self._closed:
            self._writer.put(entry)
            self._closed = isinstance(entry, Close)
