"""The threads that do slow work and hand the control loop their news."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from service.config import CameraSettings
from service.eye import FROZEN, Eye, Glance
from service.flight import News, Report, Seen
from service.perception.camera import Image, Lens
from service.perception.history import History
from service.planning.stepper import Decision, NewFlight, PlannerSettings, Stepper
from service.runtime.sources import Source, open_source

log = logging.getLogger(__name__)

_REOPEN_S = 0.5
_FROZEN_S = 1.0  # then it is opened again
_READ_TIMEOUT_S = 0.2
_PONDER_SLICE_S = 0.02  # so that a report never waits long


class CameraThread(threading.Thread):
    def __init__(
        self,
        eye: Eye[Seen],
        settings: CameraSettings,
        lens: Lens,
        folder: Path,
        history: Callable[[], History],
        tell: Callable[[News], None],
        film: Callable[[Glance[object], Image], None],
    ) -> None:
        super().__init__(name=f"{eye.name} camera", daemon=True)
        self.camera = eye.name
        self._eye, self._settings, self._lens, self._folder = eye, settings, lens, folder
        self._history, self._tell, self._film = history, tell, film
        self._stopping = threading.Event()
        self.problem: str | None = None

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._watch()
            except Exception as error:  # whatever it was, the supervisor sees a stale camera meanwhile
                if (problem := str(error)) != self.problem:
                    log.warning("%s: %s", self.name, problem, exc_info=not isinstance(error, OSError))
                self.problem = problem
                self._stopping.wait(_REOPEN_S)

    def _watch(self) -> None:
        fresh_s = time.monotonic()
        with contextlib.closing(self._open()) as source:
            while not self._stopping.is_set():
                if frame := source.read(_READ_TIMEOUT_S):
                    self.problem = None
                    self._tell(glance := self._eye.look(frame.stamp_s, lambda: frame.image, self._history()))
                    self._film(glance, frame.image)
                    fresh_s = fresh_s if glance.flaw == FROZEN else time.monotonic()
                    if time.monotonic() - fresh_s > _FROZEN_S:
                        raise OSError(FROZEN)

    def _open(self) -> Source:
        return open_source(self._settings, (self._lens.width, self._lens.height), self._folder)


class PlannerThread(threading.Thread):
    """If it fails or hangs, its action expires and the supervisor holds, then lands."""

    def __init__(self, stepper: Stepper, settings: PlannerSettings, tell: Callable[[News], None]) -> None:
        super().__init__(name="planner", daemon=True)
        self._stepper, self._settings, self._tell = stepper, settings, tell
        self.reports: queue.SimpleQueue[Report | None] = queue.SimpleQueue()

    def stop(self) -> None:
        self.reports.put(None)

    def run(self) -> None:
        due = False
        while report := self.reports.get():
            try:
                due &= not isinstance(report, NewFlight)
                due |= self._stepper.observe(report)
                if due and self.reports.empty():  # when behind, catch up before answering
                    due = False
                    decision = self._stepper.decide(budget_s=self._settings.decide_s)
                    self._tell(decision)
                    self._ponder(decision)
            except Exception:
                log.exception("the planner failed")

    def _ponder(self, decision: Decision) -> None:
        until_s = time.monotonic() + self._settings.ponder_s
        self._stepper.ponder(decision, budget_s=0.0)  # a lesson is taken in even with no time to ponder
        while self.reports.empty() and time.monotonic() < until_s:
            self._stepper.ponder(decision, budget_s=_PONDER_SLICE_S)
