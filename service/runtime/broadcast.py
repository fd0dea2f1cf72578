"""The daemon's end of the live page. However many watch, it makes at most five snapshots a second."""

import contextlib
import logging
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

import msgspec

from service.live.messages import Serving, Snapshot, Trouble, Want, Word
from service.live.settings import LiveSettings
from service.runtime.child import Child

log = logging.getLogger(__name__)

_PERIOD_S = 0.2
_NICENESS = 15


class Broadcast(Child):
    def __init__(self, settings: LiveSettings, snapshot: Callable[[], Snapshot]) -> None:
        super().__init__("live page", _NICENESS, "service.live.server", settings.host, settings.port)
        self._snapshot = snapshot
        self._wanted = threading.Event()
        self.url: str | None = None

    def _feed(self, pipe: Connection) -> None:
        if not self._stopping.is_set() and self._wanted.wait(_PERIOD_S):
            self._wanted.clear()
            with contextlib.suppress(TimeoutError):  # control has stalled, and the page says that it is stale
                pipe.send_bytes(msgspec.msgpack.encode(self._snapshot()))
            self._stopping.wait(_PERIOD_S)

    def _hear(self, line: bytes) -> None:
        match msgspec.json.decode(line, type=Word):
            case Want():
                self._wanted.set()
            case Serving(url):
                self.url = url
                log.info("the live page is at %s", url)
            case Trouble(text):
                log.warning("%s", text)
