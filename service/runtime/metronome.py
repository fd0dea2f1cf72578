"""Keeps a loop to its rate, and measures how late it wakes."""

import logging
import os
import time

import numpy as np

log = logging.getLogger(__name__)

REALTIME_PRIORITY = 20  # below the kernel's interrupt threads, which bring our bytes
_BIN_S = 1e-4
_BINS = 1000


def claim_realtime_priority() -> None:
    """For the calling thread alone: threads and processes that it starts do not inherit it."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(REALTIME_PRIORITY))
    except PermissionError:
        log.info("control runs at normal priority; the systemd unit gives it real-time priority")


class Metronome:
    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._due_s = 0.0
        self.beats = 0
        self._lateness = np.zeros(_BINS, np.int64)

    def wait(self) -> float:
        """Returns the time. Beats that were missed altogether are skipped, not run in a burst."""
        self._due_s = self._due_s + self._period_s if self.beats else time.monotonic()
        time.sleep(max(0.0, self._due_s - time.monotonic()))
        now_s = time.monotonic()
        self.beats += 1
        late_s = max(0.0, now_s - self._due_s)
        self._lateness[min(int(late_s / _BIN_S), _BINS - 1)] += 1
        self._due_s += late_s // self._period_s * self._period_s
        return now_s

    def late_p99_ms(self) -> float:
        counts = self._lateness.cumsum()
        return round(1e3 * _BIN_S * (1 + int(counts.searchsorted(0.99 * counts[-1]))), 1)
