"""The daemon's end of logging. `put` never waits: when the writer falls behind, entries are dropped."""

import contextlib
import fcntl
import logging
import os
import subprocess
import sys
import threading
from collections import deque
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from service.recording.entries import Close, Entry, Open, Picture, Report

log = logging.getLogger(__name__)

_SEND_S = 0.1
_MAX_WAITING = 40_000  # entries: about a minute of flight, and 20 MB
_MAX_PICTURE_BYTES = 32_000_000
_BATCH = 2000
_PIPE_BYTES = 1 << 20
_RESTART_S = 2.0
_FINISH_S = 5.0


class Recorder(threading.Thread):
    def __init__(self, folder: Path, quota_mb: float) -> None:
        super().__init__(name="recorder", daemon=True)
        self.folder = folder
        self._command = [sys.executable, "-m", "service.recording.scribe", str(folder), str(quota_mb)]
        self._waiting: deque[Entry] = deque()
        self._picture_bytes = 0
        self._lock = threading.Lock()  # never held while waiting
        self._stopping = threading.Event()
        self._opening: Open | None = None
        self.writer_pid: int | None = None
        self.dropped = 0
        self.problem: str | None = None  # it outlasts the flight, so that the next preflight refuses

    def put(self, entry: Entry) -> None:
        size = len(entry.grey) if isinstance(entry, Picture) else 0
        with self._lock:
            full = len(self._waiting) >= _MAX_WAITING or self._picture_bytes + size > _MAX_PICTURE_BYTES
            if full and not isinstance(entry, Open | Close):
                self.dropped += 1
                if not size:
                    self.problem = "the disk is too slow, so the log has gaps"
                return
            self._picture_bytes += size
            self._waiting.append(entry)

    def stop(self) -> None:
        self._stopping.set()
        self.join(_FINISH_S)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._feed_a_writer()
            except OSError as error:
                log.warning("the log writer has stopped (%s); starting another", error)
                self._stopping.wait(_RESTART_S)

    def _feed_a_writer(self) -> None:
        theirs, ours = os.pipe()
        with contextlib.suppress(OSError):  # the usual size only costs more wake-ups
            fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        with Connection(ours, readable=False) as pipe:
            with os.fdopen(theirs, "rb") as stdin:
                writer = subprocess.Popen(self._command, stdin=stdin, stdout=subprocess.PIPE)
            self.writer_pid = writer.pid
            listener = threading.Thread(target=self._listen, args=(writer,), name="log reports", daemon=True)
            listener.start()
            if self._opening:  # the rest of this flight goes to a new file
                pipe.send_bytes(msgspec.msgpack.encode([self._opening]))
            while not self._stopping.wait(_SEND_S) or self._waiting:
                while batch := self._take():
                    pipe.send_bytes(msgspec.msgpack.encode(batch))
        listener.join()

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

    def _listen(self, writer: "subprocess.Popen[bytes]") -> None:
        assert writer.stdout is not None
        with writer:
            for line in writer.stdout:
                report = msgspec.json.decode(line, type=Report)
                log.log(logging.WARNING if report.failed else logging.INFO, "%s", report.text)
                if report.failed:
                    self.problem = report.text
