"""The daemon: gives the flight logic its clock, port, cameras, threads and socket."""

import contextlib
import dataclasses
import gc
import logging
import queue
import resource
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

import cv2
import msgspec
from msgspec.structs import replace

from firmware_bridge.port import SerialPort
from service.config import Setup
from service.errors import BadInputError
from service.eye import Glance
from service.flight import TICK_S, Flight, News
from service.live.messages import Snapshot
from service.live.showcase import Showcase
from service.map_edits import edited
from service.orders import MapEdit, Order, Reply
from service.perception.camera import Image
from service.recording.journal import Journal
from service.runtime.broadcast import Broadcast
from service.runtime.child import Child
from service.runtime.equipment import EquipmentThread
from service.runtime.height_learner import HeightLearner
from service.runtime.learner import Learner
from service.runtime.metronome import Metronome, claim_realtime_priority
from service.runtime.operator import serving
from service.runtime.recorder import Recorder
from service.runtime.team_link import TeamLink
from service.runtime.workers import CameraThread, PlannerThread
from service.study.notebook import Notebook
from service.supervision.briefing import Briefing
from service.supervision.phase import Phase
from service.systemd.notifier import Notifier, under_systemd
from service.team.crew import Crew
from service.team.crew_student import TeamNotes
from service.team.crew_values import Packet
from service.workers import Eyes, stepper_for

log = logging.getLogger(__name__)

_GIL_SWITCH_S = 0.0005
_ANSWER_TIMEOUT_S = 1.0
_JOIN_S = 1.0
_OUTPUT_LASTS_S = 0.1

T = TypeVar("T")


class Daemon:
    def __init__(self, setup: Setup) -> None:
        config = setup.config
        self._setup, self._editing = setup, threading.Lock()
        crew = Crew(setup, secrets.randbits(32), time.monotonic()) if setup.team else None
        self._flight = Flight(setup, crew=crew)
        self._eyes = Eyes(setup, self._flight.gimbal_readings)
        self._recorder = Recorder(setup.folder / config.recording.folder, config.recording.quota_mb)
        self._journal = Journal(self._flight, self._recorder)
        self._showcase, self._broadcast = Showcase(setup), Broadcast(config.live, self._snapshot)
        self._metronome = Metronome(TICK_S)
        self._history = self._flight.estimator.history()
        self._news: queue.SimpleQueue[News] = queue.SimpleQueue()
        self._orders: queue.SimpleQueue[tuple[Order, Future[Reply]]] = queue.SimpleQueue()
        stepper, model = stepper_for(setup), setup.model_path
        self._planner = PlannerThread(stepper, config.planner, self._news.put)
        self._album = stepper.team.album if stepper.team else None
        share = self._news.put if setup.team else None
        self._learner = Learner(model, setup.scenario, stepper.teach, share) if model else None
        self._notebook = Notebook(self._learner.put) if self._learner else None
        self._height = HeightLearner(config, self._news.put)
        self._cameras = [
            CameraThread(
                self._eyes.named[name],
                settings,
                setup.cameras[name].lens,
                setup.folder,
                lambda: self._history,
                self._news.put,
                self._film,
            )
            for name, settings in config.cameras.fitted().items()
        ]
        self._socket = setup.folder / config.operator.socket
        self._port = SerialPort(str(setup.folder / config.link.device), config.link.baud)
        self._equipment = EquipmentThread(self._port, self._cameras, self._recorder, self._news.put)
        self._radio: TeamLink | None = None
        if setup.team and config.team:
            self._radio = TeamLink(
                setup.team, setup.member, setup.folder / config.team.certificates, self._hear
            )
        self._stopping = False

    def run(self) -> None:
        """Until SIGTERM or SIGINT, and then until the vehicle is out of our hands.

        Control has the main thread, so an error in it ends the process, and the heartbeats with it.
        """
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # SIGHUP: our terminal has gone
            signal.signal(number, self._stop)
        helpers: list[Child | Notifier] = [self._recorder]
        helpers += [self._learner] if self._learner else []
        helpers += [self._height] if self._setup.config.control.learns else []
        helpers += [self._broadcast] if self._setup.config.live.enabled else []
        helpers += [Notifier(self._progress)] if under_systemd() else []
        with serving(self._socket, self._answer), self._devices(), contextlib.ExitStack() as running:
            log.info("waiting for `tiercel start` on %s", self._socket)
            for helper in helpers:
                helper.start()
                running.callback(helper.stop)
            running.callback(self._journal.close)
            claim_realtime_priority()
            self._control()

    @contextlib.contextmanager
    def inspection(self) -> Iterator[Callable[[Order], Reply]]:
        """Runs in the background, taking orders only from the caller: no socket, start switch or log."""
        self._flight.ignore_switch()
        with self._devices():
            control = threading.Thread(target=self._control, name="control", daemon=True)
            control.start()
            try:
                yield self._answer
            finally:
                self._stopping = True
                control.join()

    @contextlib.contextmanager
    def _devices(self) -> Iterator[None]:
        sys.setswitchinterval(_GIL_SWITCH_S)
        cv2.setNumThreads(1)
        gc.freeze()  # a full collection of everything imported would stall control
        workers: list[CameraThread | PlannerThread | EquipmentThread | TeamLink]
        workers = [*self._cameras, self._planner, self._equipment, *filter(None, [self._radio])]
        for worker in workers:
            worker.start()
        try:
            yield
        finally:
            self._port.close()
            for worker in workers:
                worker.stop()
            for worker in workers:
                worker.join(_JOIN_S)

    def _control(self) -> None:
        flight, port = self._flight, self._port
        while not self._stopping or flight.mission.phase not in (Phase.WAIT, Phase.LET_GO):
            now_s = self._metronome.wait()
            received = port.read(now_s)
            output = flight.tick(now_s, received, _drain(self._news))
            if time.monotonic() - now_s < _OUTPUT_LASTS_S:  # an old setpoint would end PX4's failsafe
                port.write(output.data)
            if self._radio:
                self._radio.send(output.packets)
            self._history = flight.estimator.history()
            for report in output.reports:
                self._planner.reports.put(report)
            self._journal.tick(now_s, received, output)
            if self._notebook:
                self._notebook.tick(now_s, output, flight.mission.phase)
            if self._learner and output.tracks:
                self._learner.put(TeamNotes(now_s, last=not flight.mission.in_control, shared=output.tracks))
            self._height.watch(output.tick)
            for order, reply in _drain(self._orders):
                if reply.set_running_or_notify_cancel():
                    reply.set_result(self._obey(order))
            if self._stopping and flight.mission.phase is not Phase.LAND:
                flight.obey(Order("land", by="shutdown"))

    def _obey(self, order: Order) -> Reply:
        closed = self._stopping and order.verb != "status"
        refusal = "the daemon is shutting down" if closed else self._flight.obey(order)
        status = replace(
            self._flight.status(),
            control_late_p99_ms=self._metronome.late_p99_ms(),
            peak_rss_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            log_drops=self._recorder.dropped,
            live_page=self._broadcast.url,
        )
        return Reply(refusal, status, self._flight.preflight() if order.verb == "check" else None)

    def _answer(self, order: Order) -> Reply:
        """Runs in the socket's thread."""
        if order.verb != "map":
            return self._ask_control(order)
        with self._editing:
            refusal = self._edit_map(order.edit) if order.edit else None
            status = self._ask_control(Order("status")).status
            # Straight to JSON: as dictionaries, a large map would hold the GIL for five ticks.
            return Reply(refusal, status, map=msgspec.Raw(msgspec.json.encode(self._setup.scenario)))

    def _edit_map(self, edit: MapEdit) -> str | None:
        try:
            self._setup = dataclasses.replace(self._setup, scenario=edited(self._setup.scenario, edit))
        except BadInputError as error:
            return str(error)
        self._news.put(Briefing.of(self._setup))
        self._eyes.revise(self._setup)
        return None

    def _ask_control(self, order: Order) -> Reply:
        """An order that control does not take in time is withdrawn."""
        reply: Future[Reply] = Future()
        self._orders.put((order, reply))
        try:
            return reply.result(_ANSWER_TIMEOUT_S)
        finally:
            reply.cancel()

    def _hear(self, packet: bytes) -> None:
        self._news.put(Packet(packet))

    def _film(self, glance: Glance[object], image: Image) -> None:
        self._journal.picture(glance.camera, glance.stamp_s, image)
        self._showcase.keep(glance, image)
        if self._album:
            self._album.keep(glance, image)

    def _snapshot(self) -> Snapshot:
        waiting = self._flight.mission.phase is Phase.WAIT
        reply = self._ask_control(Order("check" if waiting else "status"))
        return self._showcase.snapshot(self._flight, reply, self._history)

    def _progress(self) -> tuple[int, str]:
        return self._metronome.beats, self._flight.mission.headline

    def _stop(self, _number: int, _frame: object) -> None:
        self._stopping = True


def _drain(items: queue.SimpleQueue[T]) -> list[T]:
    return [items.get() for _ in range(items.qsize())]
