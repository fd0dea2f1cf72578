"""The child process that writes logs, so that no disk and no compression can delay the daemon.

It takes lists of entries on standard input until that closes, and reports on standard output, a line each.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from service.recording.entries import Close, Entry, Open, Picture, Report, warning
from service.recording.shelf import Shelf
from service.recording.writer import LogWriter

_QUOTA_PERIOD_S = 10.0
_PICTURES_SHARE = 0.5  # of the quota, for one log: a forgotten recording must not push out all the others


class Scribe:
    def __init__(self, folder: Path, quota_mb: float, report: Callable[[Report], None]) -> None:
        self._report = report
        self._shelf = Shelf(folder, quota_mb, lambda text: report(Report(text)))
        self._writer: LogWriter | None = None
        self._quota_s = 0.0
        self._most_picture_bytes = _PICTURES_SHARE * quota_mb * 1e6

    def tidy(self) -> None:
        """Mending a large log takes a while, so this may run beside `put`."""
        self._shelf.make_room()
        self._shelf.mend_all()

    def put(self, entry: Entry) -> None:
        try:
            self._put(entry)
        except OSError as error:
            if self._writer:
                self._writer.abandon()
            self._writer = None
            self._report(Report(f"the log could not be written to its end: {error.strerror or error}", True))

    def _put(self, entry: Entry) -> None:
        if isinstance(entry, Open):
            self._writer = LogWriter(self._shelf.new_path(), entry)
            self._report(Report(f"logging to {self._writer.path}"))
        elif self._writer and isinstance(entry, Picture):
            self._film(self._writer, entry)
        elif self._writer:
            if time.monotonic() > self._quota_s:
                self._quota_s = time.monotonic() + _QUOTA_PERIOD_S
                if not self._shelf.make_room():
                    self._report(Report("the log was ended early: it alone fills recording.quota_mb", True))
                    entry = Close()
            self._writer.put(entry)
            if isinstance(entry, Close):
                self._writer = None

    def _film(self, writer: LogWriter, picture: Picture) -> None:
        if writer.picture_bytes < self._most_picture_bytes:
            writer.put(picture)
            if writer.picture_bytes >= self._most_picture_bytes:
                text = "no more frames go in this log: they fill half of recording.quota_mb"
                writer.put(warning(picture.time_s, text))
                self._report(Report(text))


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # the daemon is landing, and that is logged
        signal.signal(number, signal.SIG_IGN)

    def report(report: Report) -> None:
        with contextlib.suppress(OSError):
            os.write(sys.stdout.fileno(), msgspec.json.encode(report) + b"\n")

    scribe = Scribe(Path(sys.argv[1]), float(sys.argv[2]), report)
    threading.Thread(target=scribe.tidy, daemon=True).start()
    pipe, decoder = Connection(sys.stdin.fileno(), writable=False), msgspec.msgpack.Decoder(list[Entry])
    with contextlib.suppress(EOFError, OSError):
        while True:
            for entry in decoder.decode(pipe.recv_bytes()):
                scribe.put(entry)
    scribe.put(Close())


if __name__ == "__main__":
    main()
