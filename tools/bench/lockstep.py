"""Runs the daemon's logic and the world on one stepped clock, so that a seed gives one flight."""

import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

import cv2

from service.config import Setup, load_setup
from service.flight import TICK_S, Flight, News, Workers
from service.orders import Order
from service.planning.stepper import NewFlight, StepReport
from service.supervision.sortie import Sortie
from tools.bench.attendant import POLL_S, Attendant, Progress
from tools.bench.installation import install
from tools.bench.trial import Trial, Verdict
from tools.bench.world import Exposure, World

# Work takes no time on a stepped clock, so its news is held back for as long as it might really take.
_VISION_S = 0.015
_PLANNING_S = 0.05
_DECIDE_SHARE = 0.3  # of a step's episodes; the rest are searched while the action is flown
_DAEMON_CLOCK_S = 1000.0


class Lockstep:
    def __init__(self, trial: Trial, adjust: Callable[[Setup], Setup] = lambda setup: setup) -> None:
        cv2.setNumThreads(1)
        with tempfile.TemporaryDirectory(prefix="tiercel-") as folder:
            setup = adjust(load_setup(install(trial, Path(folder))))
        self.world = World(trial)
        self.world.daemon_clock_s = _DAEMON_CLOCK_S
        self.flight, self.workers = Flight(setup), Workers.of(setup)
        self.ticks = 0
        self._episodes = trial.episodes
        self._exposures: deque[Exposure] = deque()
        self._pending: list[tuple[float, News]] = []

    @property
    def now_s(self) -> float:
        return self.ticks * TICK_S

    def tick(self) -> None:
        self.ticks += 1
        now_s, autopilot = self.now_s, self.world.autopilot
        self._exposures.extend(self.world.advance(now_s))
        while self._exposures and self._exposures[0].arrives_s <= now_s:
            self._look(self._exposures.popleft())
        news = [item for due_s, item in self._pending if due_s <= now_s]
        self._pending = [(due_s, item) for due_s, item in self._pending if due_s > now_s]
        output = self.flight.tick(now_s + _DAEMON_CLOCK_S, autopilot.transmit(now_s), news)
        autopilot.receive(output.data, now_s)
        if output.report:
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
        eye = self.workers.down if exposure.camera == "down" else self.workers.front
        if glance := eye.look(
            exposure.arrives_s + _DAEMON_CLOCK_S, exposure.develop, self.flight.estimator.history()
        ):
            self._pending.append((exposure.arrives_s + _VISION_S, glance))

    def _plan(self, report: NewFlight | StepReport) -> None:
        stepper = self.workers.stepper
        if stepper.observe(report):
            deciding = max(1, round(self._episodes * _DECIDE_SHARE))
            decision = stepper.decide(episodes=deciding)
            self._pending.append((self.now_s + _PLANNING_S, decision))
            stepper.ponder(decision, episodes=max(1, self._episodes - deciding))


def fly_lockstep(trial: Trial, show: Callable[[Progress], None] | None = None) -> Verdict:
    bench = Lockstep(trial)
    attendant = Attendant(trial, bench.world, show)
    while not attendant.finished(bench.now_s):
        for _ in range(round(POLL_S / TICK_S)):
            bench.tick()
        if order := attendant.review(bench.now_s, bench.flight.status()):
            bench.flight.obey(order)
    return attendant.verdict()
