"""Readiness, the watchdog and the journal. Only a daemon that systemd started comes here."""

import logging
import os
import sys
import threading
from collections.abc import Callable

from service.errors import BadInputError

_PERIOD_S = 0.25


def under_systemd() -> bool:
    return "NOTIFY_SOCKET" in os.environ


def require_library() -> None:
    try:
        import systemd.daemon
        import systemd.journal  # noqa: F401
    except ImportError:
        raise BadInputError(
            "running under systemd needs systemd-python: run `apt install libsystemd-dev pkg-config`, "
            f"then `{sys.executable} -m pip install systemd-python`"
        ) from None


def journal_handler() -> logging.Handler:
    """A record's upper-case attributes become fields."""
    require_library()
    from systemd.journal import JournalHandler

    handler: logging.Handler = JournalHandler(SYSLOG_IDENTIFIER="tiercel")
    return handler


class Notifier(threading.Thread):
    """A thread, since a busy systemd can block a sender. It feeds the watchdog only if control has ticked."""

    def __init__(self, progress: Callable[[], tuple[int, str]]) -> None:
        """`progress` gives the count of ticks so far, and a line for `systemctl status`."""
        super().__init__(name="systemd", daemon=True)
        self._progress = progress
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        from systemd.daemon import notify

        seen, said = 0, None
        while not self._stopping.wait(_PERIOD_S):
            ticks, line = self._progress()
            if ticks != seen:
                news = ["READY=1"] * (not seen) + [f"STATUS={' '.join(line.split())}"] * (line != said)
                notify("\n".join(["WATCHDOG=1", *news]))
                seen, said = ticks, line
