"""The daemon: gives the flight logic its clock, port, cameras, threads and socket."""

import contextlib
import gc
import logging
import queue
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

import cv2
from msgspec.structs import replace

from firmware_bridge.port import SerialPort
from service.config import Setup
from service.flight import TICK_S, Flight, News, Workers
from service.orders import Order, Reply
from service.runtime.equipment import EquipmentThread
from service.runtime.metronome import Metronome
from service.runtime.operator import serving
from service.runtime.workers import CameraThread, PlannerThread
from service.supervision.phase import Phase

log = logging.getLogger(__name__)

_GIL_SWITCH_S = 0.0005
_ANSWER_TIMEOUT_S = 1.0
_JOIN_S = 1.0

T = TypeVar("T")


class Daemon:
    def __init__(self, setup: Setup) -> None:
        config, workers = setup.config, Workers.of(setup)
        self._flight = Flight(setup)
        self._history = self._flight.estimator.history()
        self._news: queue.SimpleQueue[News] = queue.SimpleQueue()
        self._orders: queue.SimpleQueue[tuple[Order, Future[Reply]]] = queue.SimpleQueue()
        self._planner = PlannerThread(workers.stepper, config.planner, self._news.put)
        self._cameras = [
            CameraThread(eye, settings, camera.lens, setup.folder, lambda: self._history, self._news.put)
            for eye, settings, camera in (
                (workers.down, config.cameras.down, setup.down_camera),
                (workers.front, config.cameras.front, setup.front_camera),
            )
        ]
        self._socket = setup.folder / config.operator.socket
        self._port = SerialPort(str(setup.folder / config.link.device), config.link.baud)
        folder = setup.folder / config.recording.folder
        self._equipment = EquipmentThread(self._port, self._cameras, folder, self._news.put)
        self._stopping = False

    def run(self) -> None:
        """Until SIGTERM or SIGINT, and then until the vehicle is out of our hands.

        Control has the main thread, so an error in it ends the process, and the heartbeats with it.
        """
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # SIGHUP: our terminal has gone
            signal.signal(number, self._stop)
        with serving(self._socket, self._answer), self._devices():
            log.info("waiting for `tiercel start` on %s", self._socket)
            self._control()

    @contextlib.contextmanager
    def inspection(self) -> Iterator[Callable[[Order], Reply]]:
        """Runs in the background, taking orders only from the caller: no socket, and no start switch."""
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
        workers: list[CameraThread | PlannerThread | EquipmentThread]
        workers = [*self._cameras, self._planner, self._equipment]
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
        flight, port, metronome = self._flight, self._port, Metronome(TICK_S)
        while not self._stopping or flight.mission.phase not in (Phase.WAIT, Phase.LET_GO):
            now_s = metronome.wait()
            output = flight.tick(now_s, port.read(now_s), _drain(self._news))
            port.write(output.data)
            self._history = flight.estimator.history()
            if output.report:
                self._planner.reports.put(output.report)
            for order, reply in _drain(self._orders):
                if reply.set_running_or_notify_cancel():
                    reply.set_result(self._obey(order, metronome))
            if self._stopping:
                flight.obey(Order("land"))

    def _obey(self, order: Order, metronome: Metronome) -> Reply:
        closed = self._stopping and order.verb != "status"
        refusal = "the daemon is shutting down" if closed else self._flight.obey(order)
        status = replace(
            self._flight.status(),
            control_late_p99_ms=metronome.late_p99_ms(),
            peak_rss_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        )
        return Reply(refusal, status, self._flight.preflight() if order.verb == "check" else None)

    def _answer(self, order: Order) -> Reply:
        """Runs in the socket's thread. An order that control does not take in time is withdrawn."""
        reply: Future[Reply] = Future()
        self._orders.put((order, reply))
        try:
            return reply.result(_ANSWER_TIMEOUT_S)
        finally:
            reply.cancel()

    def _stop(self, _number: int, _frame: object) -> None:
        self._stopping = True


def _drain(items: queue.SimpleQueue[T]) -> list[T]:
    return [items.get() for _ in range(items.qsize())]
