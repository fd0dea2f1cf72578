"""The process that holds the Zenoh session. Packets come on standard input; those heard go out as lines."""

import base64
import contextlib
import json
import os
import re
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import TextIO

import zenoh

from service.team.radio_config import (
    BURST_S,
    BYTES_PER_S,
    MAX_PACKET_BYTES,
    NOTICE,
    PACKET,
    PACKETS_PER_S,
    WARNING,
    topic,
    zenoh_config,
)

_OPEN_AGAIN_S = 1.0
_MAX_WAITING = 128  # packets heard; the oldest are dropped


class RateLimit:
    """Each packet uses up a time, by its size but at least that of the packet rate."""

    def __init__(self) -> None:
        self._busy_until_s = float("-inf")

    def admits(self, size: int, now_s: float) -> bool:
        until_s = max(self._busy_until_s, now_s) + max(size / BYTES_PER_S, 1 / PACKETS_PER_S)
        if size > MAX_PACKET_BYTES or until_s > now_s + BURST_S:
            return False
        self._busy_until_s = until_s
        return True


class Radio:
    def __init__(self, addresses: dict[str, str], me: str, answers: TextIO) -> None:
        self._addresses, self._me, self._answers = addresses, me, answers
        self._limit = RateLimit()
        self._session: zenoh.Session | None = None

    def send(self, packet: bytes) -> None:
        """Never waits for a slow peer. What is lost is repaired by the ledger."""
        if self._session and self._limit.admits(len(packet), time.monotonic()):
            self._session.put(topic(self._me), packet, congestion_control=zenoh.CongestionControl.DROP)

    def listen(self) -> None:
        session = self._open()
        subscriber = session.declare_subscriber(topic("*"), zenoh.handlers.RingChannel(_MAX_WAITING))
        self._session = session
        self._say(NOTICE, f"the team link is listening as {self._me} at {self._addresses[self._me]}")
        peers = {topic(name): (n, RateLimit()) for n, name in enumerate(self._addresses) if name != self._me}
        while True:
            sample = subscriber.recv()
            if peer := peers.get(str(sample.key_expr)):
                member, limit = peer
                if limit.admits(len(sample.payload), time.monotonic()):
                    self._say(PACKET, f"{member} {base64.b64encode(sample.payload.to_bytes()).decode()}")

    def _open(self) -> zenoh.Session:
        """The network may come up after the daemon."""
        config, told = zenoh.Config.from_json5(json.dumps(zenoh_config(self._addresses, self._me))), False
        while True:
            try:
                return zenoh.open(config)
            except zenoh.ZError as error:
                if not told:
                    cause = re.sub(r" at \S+\.rs:\d+\.?", "", " ".join(str(error).split()))
                    self._say(WARNING, f"no team link yet at {self._addresses[self._me]}: {cause}")
                told = True
                time.sleep(_OPEN_AGAIN_S)

    def _say(self, kind: str, text: str) -> None:
        print(kind + text, file=self._answers, flush=True)


def _end_with(failure: threading.ExceptHookArgs) -> None:
    """A radio that sends but cannot hear must be replaced."""
    if failure.exc_type is not BrokenPipeError:
        threading.__excepthook__(failure)
    os._exit(1)


def main() -> None:
    folder, me, addresses = sys.argv[1:]
    os.chdir(folder)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Zenoh writes its log, if RUST_LOG asks, to stdout
    zenoh.init_log_from_env_or("off")
    radio, pipe = Radio(json.loads(addresses), me, answers), Connection(sys.stdin.fileno(), writable=False)
    threading.excepthook = _end_with
    threading.Thread(target=radio.listen, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            radio.send(pipe.recv_bytes())
    os._exit(0)  # closing the session would wait for peers that are out of reach


if __name__ == "__main__":
    main()
