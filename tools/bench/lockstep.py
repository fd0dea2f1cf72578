"""Runs the daemon's logic and the world on one stepped clock, so that a seed gives one flight."""

import contextlib
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import cv2

from service.config import Setup, load_setup
from service.flight import TICK_S, Flight, News, Workers
from service.orders import Order
from service.planning.stepper import NewFlight, StepReport
from service.supervision.health import Equipment
from service.supervision.sortie import Sortie
from tools.bench.agenda import Agenda
from tools.bench.attendant import POLL_S, Attendant, Progress
from tools.bench.filming import Exposure
from tools.bench.installation import install
from tools.bench.trial import Trial, Verdict
from tools.bench.world import World

# Work takes no time on a stepped clock, so its news is held back for as long as it might really take.
_VISION_S = 0.015
_PLANNING_S = 0.05
_DECIDE_SHARE = 0.3  # of a step's episodes; the rest are searched while the action is flown
_DAEMON_CLOCK_S = 1000.0
_DRIVER_BUFFER_BYTES = 4096


class Lockstep:
    def __init__(self, trial: Trial, adjust: Callable[[Setup], Setup] = lambda setup: setup) -> None:
        cv2.setNumThreads(1)
        with tempfile.TemporaryDirectory(prefix="tiercel-") as folder:
            self._setup = adjust(load_setup(install(trial, Path(folder))))
        self.world = World(trial)
        self.world.daemon_clock_s = _DAEMON_CLOCK_S
        self.patches = contextlib.ExitStack()
        self.ticks = 0
        self._episodes = trial.episodes
        self._exposures: deque[Exposure] = deque()
        self._agenda = Agenda()
        self.restart()

    @property
    def now_s(self) -> float:
        return self.ticks * TICK_S

    @property
    def answers(self) -> bool:
        return self._alive and not self._control_hung

    def later(self, delay_s: float, action: Callable[[], None]) -> None:
        self._agenda.add(self.now_s + delay_s, action)

    def restart(self) -> None:
        self.flight, self.workers = Flight(self._setup), Workers.of(self._setup)
        self._news: list[News] = [Equipment()]
        self._unread = b""
        self._alive, self._control_hung, self._planner_hung = True, False, False

    def kill(self) -> None:
        self._alive = False

    def hang_control(self, hung: bool) -> None:
        self._control_hung = hung

    def hang_planner(self) -> None:
        self._planner_hung = True

    def step_wall_clock(self, by_s: float) -> None:
        seconds, nanoseconds = time.time, time.time_ns
        self.patches.enter_context(mock.patch("time.time", lambda: seconds() + by_s))
        self.patches.enter_context(mock.patch("time.time_ns", lambda: nanoseconds() + int(by_s * 1e9)))

    def tick(self) -> None:
        self.ticks += 1
        now_s = self.now_s
        self._exposures.extend(self.world.advance(now_s))
        while self._exposures and self._exposures[0].arrives_s <= now_s:
            self._look(self._exposures.popleft())
        self._agenda.run(now_s)
        self._unread = (self._unread + self.world.read(now_s))[:_DRIVER_BUFFER_BYTES]
        if not self.answers:
            self.world.write(b"", now_s)
            return
        output = self.flight.tick(now_s + _DAEMON_CLOCK_S, self._unread, self._news)
        self._unread = b""
        self._news.clear()
        self.world.write(output.data, now_s)
        if output.report and not self._planner_hung:
            self._plan(output.report)

    def run_until(self, done: Callable[[], object], within_s: float) -> None:
        deadline_s = self.now_s + within_s
        while not done():
            if self.now_s > deadline_s:
                raise TimeoutError(f"still waiting after {within_s} s: {self.flight.status()}")
            self.tick()

    def start(self) -> None:
        """Says `start` until the vehicle is armed; the autopilot refuses for a while after it boots."""

        def started() -> bool:
            self.flight.obey(Order("start"))
            return self.flight.mission.in_control

        self.run_until(started, within_s=15)

    def take_off(self) -> Sortie:
        self.start()
        sortie = self.flight.mission.sortie
        assert sortie is not None
        self.run_until(lambda: sortie.hunt, within_s=20)
        return sortie

    def _look(self, exposure: Exposure) -> None:
        if not self._alive:
            return
        eye = self.workers.down if exposure.camera == "down" else self.workers.front
        stamp_s = exposure.arrives_s + _DAEMON_CLOCK_S
        glance = eye.look(stamp_s, exposure.develop, self.flight.estimator.history())
        self._agenda.add(exposure.arrives_s + _VISION_S, partial(self._news.append, glance))

    def _plan(self, report: NewFlight | StepReport) -> None:
        stepper = self.workers.stepper
        if stepper.observe(report):
            deciding = max(1, round(self._episodes * _DECIDE_SHARE))
            decision = stepper.decide(episodes=deciding)
            self.later(_PLANNING_S, partial(self._news.append, decision))
            stepper.ponder(decision, episodes=max(1, self._episodes - deciding))


def fly_lockstep(trial: Trial, show: Callable[[Progress], None] | None = None) -> Verdict:
    bench = Lockstep(trial)
    attendant = Attendant(trial, bench, show)
    with bench.patches:
        while not attendant.finished:
            for _ in range(round(POLL_S / TICK_S)):
                bench.tick()
            order = attendant.review(bench.flight.status() if bench.answers else None)
            if order and bench.answers:
                bench.flight.obey(order)
    return attendant.verdict()
