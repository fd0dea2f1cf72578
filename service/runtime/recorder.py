"""The daemon's end of logging. `put` never waits: when the writer falls behind, entries are dropped."""

import logging
import threading
from collections import deque
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from service.recording.entries import GAP, Close, Entry, Note, Open, Picture, Report, warning
from service.runtime.child import Child

log = logging.getLogger(__name__)

_SEND_S = 0.1
_MAX_WAITING = 40_000  # entries: about a minute of flight, and 20 MB
_MAX_PICTURE_BYTES = 32_000_000
_BATCH = 2000
_NICENESS = 5


class Recorder(Child):
    def __init__(self, folder: Path, quota_mb: float) -> None:
        super().__init__("log writer", _NICENESS, "service.recording.scribe", folder, quota_mb)
        self.folder = folder
        self._waiting: deque[Entry] = deque()
        self._picture_bytes = 0
        self._lock = threading.Lock()  # never held while waiting
        self._opening: Open | None = None
        self._newest_s = 0.0
        self._unmarked = 0  # entries dropped since the last one that was kept
        self.dropped = 0
        self.problem: str | None = None  # it outlasts the flight, so that the next preflight refuses

    def put(self, entry: Entry) -> None:
        size = len(entry.grey) if isinstance(entry, Picture) else 0
        with self._lock:
            full = len(self._waiting) >= _MAX_WAITING or self._picture_bytes + size > _MAX_PICTURE_BYTES
            if full and not isinstance(entry, Open | Close):
                self.dropped += 1
                if not size:
                    self._unmarked += 1
                    self.problem = "the disk is too slow, so the log has gaps"
                return
            if isinstance(entry, Note):
                self._newest_s = entry.time_s
            if self._unmarked:
                self._waiting.append(warning(self._newest_s, f"{GAP}{self._unmarked} entries were dropped"))
                self._unmarked = 0
            self._picture_bytes += size
            self._waiting.append(entry)

    def _greet(self, pipe: Connection) -> None:
        if self._opening:  # the rest of this flight goes to a new file
            mark = warning(self._newest_s, f"{GAP}its writer was restarted, so the flight began in another")
            pipe.send_bytes(msgspec.msgpack.encode([replace(self._opening, time_s=self._newest_s), mark]))

    def _feed(self, pipe: Connection) -> None:
        while batch := self._take():
            pipe.send_bytes(msgspec.msgpack.encode(batch))
        self._stopping.wait(_SEND_S)

    def _take(self) -> list[Entry]:
        """At most one picture at a time, since encoding holds the GIL."""
        batch: list[Entry] = []
        while self._waiting and len(batch) < _BATCH:
            batch.append(entry := self._waiting.popleft())
            if isinstance(entry, Open | Close):
                self._opening = entry if isinstance(entry, Open) else None
            elif isinstance(entry, Picture):
                with self._lock:
                    self._picture_bytes -= len(entry.grey)
                break
        return batch

    def _hear(self, line: bytes) -> None:
        report = msgspec.json.decode(line, type=Report)
        log.log(logging.WARNING if report.failed else logging.INFO, "%s", report.text)
        if report.failed:
            self.problem = report.text
