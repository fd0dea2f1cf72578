"""Runs the daemon's logic and the world on one stepped clock, so that a seed gives one flight."""

import contextlib
import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest import mock

import cv2

from service.config import DEFAULT_MODEL, load_setup
from service.flight import TICK_S, Flight, News, Report
from service.height.learner import Learner
from service.height.sampler import Sampler
from service.map_edits import edited
from service.orders import MapEdit, Order
from service.recording.journal import Journal
from service.recording.records import Tick
from service.recording.writer import SingleLog
from service.study.notebook import Notebook
from service.study.notes import Notes
from service.study.student import Student
from service.supervision.briefing import Briefing
from service.supervision.health import Equipment
from service.supervision.sortie import Sortie
from service.team.crew import Crew
from service.team.crew_student import TeamNotes, TeamStudent
from service.team.crew_values import Packet
from service.workers import Eyes, stepper_for
from tools.bench.agenda import Agenda
from tools.bench.attendant import POLL_S, Attendant, Progress
from tools.bench.commons import Commons
from tools.bench.filming import Exposure
from tools.bench.installation import install
from tools.bench.trial import Trial, Verdict
from tools.bench.world import World

# Work takes no time on a stepped clock, so its news is held back for as long as it might really take.
_VISION_S = 0.015
_PLANNING_S = 0.05
_LEARNING_S = 0.15
_DECIDE_SHARE = 0.3  # of a step's episodes; the rest are searched while the action is flown
_DAEMON_CLOCK_S = 1000.0
_DRIVER_BUFFER_BYTES = 4096
_FREE_MB = 10_000.0


class Lockstep:
    def __init__(
        self, trial: Trial, commons: Commons | None = None, clock_s: float = _DAEMON_CLOCK_S
    ) -> None:
        cv2.setNumThreads(1)
        self._cleanup = contextlib.ExitStack()
        with tempfile.TemporaryDirectory(prefix="tiercel-") as folder:
            self._setup = load_setup(install(trial, Path(folder)))
        self.model = trial.model
        if self._setup.model_path and not trial.model:
            self.model = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / DEFAULT_MODEL
        self.world = World(trial, commons)
        self.world.daemon_clock_s = self._clock_s = clock_s
        self.transmit: Callable[[bytes], None] = lambda _: None  # to the team
        self._cleanup.callback(self.world.close)
        self.ticks = 0
        self.last_tick: Tick | None = None
        self._episodes = trial.episodes
        self._exposures: deque[Exposure] = deque()
        self._agenda = Agenda()
        self.restart()
        self._journal = Journal(self.flight, SingleLog(trial.log)) if trial.log else None

    def close(self) -> None:
        self._cleanup.close()
        if self._journal:
            self._journal.close()

    @property
    def now_s(self) -> float:
        return self.ticks * TICK_S

    @property
    def answers(self) -> bool:
        return self._alive and not self._control_hung

    def later(self, delay_s: float, action: Callable[[], None]) -> None:
        self._agenda.add(self.now_s + delay_s, action)

    def restart(self) -> None:
        crew = Crew(self._setup, self.ticks + 1, self.now_s + self._clock_s) if self._setup.team else None
        self.flight, self.stepper = Flight(self._setup, crew=crew), stepper_for(self._setup)
        self.eyes, self._notebook = Eyes(self._setup, self.flight.gimbal_readings), None
        if self.model:
            learning = self.model, self.stepper.teach, _say
            self._student = TeamStudent(*learning, self._share) if crew else Student(*learning)
            self._student.take(Notes(self._clock_s, scenario=self._setup.scenario))
            self._notebook = Notebook(self._student.take)
        config = self._setup.config
        self._sampler = Sampler()
        self.height_learner = Learner(config.control, config.planner.response.climb_m)
        self._news: list[News] = [Equipment(free_mb=_FREE_MB)]
        self._unread = b""
        self._alive, self._control_hung, self._planner_hung = True, False, False

    def receive(self, packet: bytes) -> None:
        self._news.append(Packet(packet))

    def kill(self) -> None:
        self._alive = False
        if self._journal:
            self._journal.close()
        self._journal = None

    def hang_control(self, hung: bool) -> None:
        self._control_hung = hung

    def hang_planner(self) -> None:
        self._planner_hung = True

    def step_wall_clock(self, by_s: float) -> None:
        seconds, nanoseconds = time.time, time.time_ns
        self._cleanup.enter_context(mock.patch("time.time", lambda: seconds() + by_s))
        self._cleanup.enter_context(mock.patch("time.time_ns", lambda: nanoseconds() + int(by_s * 1e9)))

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
        output = self.flight.tick(now_s + self._clock_s, self._unread, self._news)
        if self._journal:
            self._journal.tick(now_s + self._clock_s, self._unread, output)
        if self._notebook:
            self._notebook.tick(now_s + self._clock_s, output, self.flight.mission.phase)
        self._unread = b""
        self._news.clear()
        if self.model and output.tracks:
            down = not self.flight.mission.in_control
            self._student.take(TeamNotes(now_s + self._clock_s, last=down, shared=output.tracks))
        self.world.write(output.data, now_s)
        for packet in output.packets:
            self.transmit(packet)
        for report in () if self._planner_hung else output.reports:
            self._plan(report)
        self.last_tick = output.tick
        if self._setup.config.control.learns:
            self._learn_height(output.tick)

    def edit_map(self, edit: MapEdit) -> None:
        """The daemon's map, not the hall."""
        setup = replace(self.flight.setup, scenario=edited(self.flight.setup.scenario, edit))
        self._news.append(Briefing.of(setup))
        self.eyes.revise(setup)
        self.tick()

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
        eye = self.eyes.named[exposure.camera]
        stamp_s, picture = exposure.arrives_s + self._clock_s, cache(exposure.develop)
        if self._journal and self._journal.wants_pictures:
            self._journal.picture(exposure.camera, stamp_s, picture())
        glance = eye.look(stamp_s, picture, self.flight.estimator.history())
        if self.stepper.team and glance.result:
            self.stepper.team.album.keep(glance, picture())
        self._agenda.add(exposure.arrives_s + _VISION_S, partial(self._news.append, glance))

    def _share(self, track: News) -> None:
        self.later(_LEARNING_S, partial(self._news.append, track))

    def _learn_height(self, tick: Tick) -> None:
        for sample in self._sampler.take(tick):
            if lesson := self.height_learner.learn(sample):
                self.later(_LEARNING_S, partial(self._news.append, lesson))

    def _plan(self, report: Report) -> None:
        stepper = self.stepper
        if stepper.observe(report):
            deciding = max(1, round(self._episodes * _DECIDE_SHARE))
            decision = stepper.decide(episodes=deciding)
            self.later(_PLANNING_S, partial(self._news.append, decision))
            stepper.ponder(decision, episodes=max(1, self._episodes - deciding))


def _say(text: str, warning: bool) -> None:
    logging.getLogger(__name__).log(logging.WARNING if warning else logging.INFO, "%s", text)


def fly_lockstep(trial: Trial, show: Callable[[Progress], None] | None = None) -> Verdict:
    bench = Lockstep(trial)
    attendant = Attendant(trial, bench, show)
    with contextlib.closing(bench):
        while not attendant.finished:
            for _ in range(round(POLL_S / TICK_S)):
                bench.tick()
            order = attendant.review(bench.flight.status() if bench.answers else None)
            if order and bench.answers:
                bench.flight.obey(order)
        return attendant.verdict()
