"""The daemon's end of the team's radio. `send` never waits: old packets are dropped instead."""

import base64
import json
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from pathlib import Path

from service.runtime.child import Child
from service.team.extra import require
from service.team.messages import attributed
from service.team.radio_config import PACKET, WARNING
from service.team.roster import Roster

log = logging.getLogger(__name__)

_MAX_WAITING = 16
_WAIT_S = 0.2
_NICENESS = 0  # leases hang on it


class TeamLink(Child):
    def __init__(
        self, roster: Roster, me: int, certificates_folder: Path, tell: Callable[[bytes], None]
    ) -> None:
        """`tell` is called from another thread. Raises BadInputError if the folder is not this member's."""
        require("zenoh", "cryptography")
        from service.team.certificates import check_folder

        check_folder(certificates_folder, roster.members[me])
        addresses = json.dumps({member.name: member.address for member in roster.members})
        folder = certificates_folder.resolve()
        super().__init__("team link", _NICENESS, "service.team.radio", folder, roster.names[me], addresses)
        self._tell = tell
        self._waiting: deque[bytes] = deque(maxlen=_MAX_WAITING)
        self._work = threading.Event()

    def send(self, packets: Iterable[bytes]) -> None:
        """Each goes to all peers that are in reach."""
        self._waiting.extend(packets)
        if self._waiting:
            self._work.set()

    def _feed(self, pipe: Connection) -> None:
        self._work.wait(_WAIT_S)
        self._work.clear()
        while self._waiting:
            pipe.send_bytes(self._waiting.popleft())

    def _hear(self, line: bytes) -> None:
        if not line.endswith(b"\n"):  # it died in mid-sentence
            return
        kind, text = line[:1].decode(), line[1:-1].decode()
        if kind == PACKET:
            member, _, encoded = text.partition(" ")
            if packet := attributed(base64.b64decode(encoded), int(member)):
                self._tell(packet)
        else:
            log.log(logging.WARNING if kind == WARNING else logging.INFO, "%s", text)
