"""A flight controller on a serial device, real or not, and the product's link to it."""

import contextlib
import os
import threading
import time
import tty
from dataclasses import dataclass

import numpy as np

from firmware_bridge.link import Link
from firmware_bridge.port import SerialPort
from firmware_bridge.values import Outcome
from firmware_bridge.wire import Decoder, mavlink
from tools.bench.autopilot import PX4, ArduCopter
from tools.bench.external import attach
from tools.bench.vehicle import Multirotor

STAND_INS = {"ardupilot": ArduCopter, "px4": PX4}
TICK_S = 0.01

# All that is let through to a board that may have its propellers on.
_HARMLESS_MESSAGES = ("HEARTBEAT", "TIMESYNC", "PARAM_REQUEST_READ")
_HARMLESS_COMMANDS = (
    mavlink.MAV_CMD_SET_MESSAGE_INTERVAL,
    mavlink.MAV_CMD_REQUEST_MESSAGE,
    mavlink.MAV_CMD_RUN_PREARM_CHECKS,
)


class NotConfirmedError(RuntimeError):
    pass


@dataclass(frozen=True)
class Board:
    device: str
    baud: int
    may_arm: bool


def _height_m(origin_m, _direction):
    return origin_m[2]


class StandIn:
    """A stand-in, or the real firmware at `simulator`, standing on the floor behind a pseudo-terminal."""

    def __init__(self, firmware, simulator=None):
        rng, self._is_external = np.random.default_rng(1), simulator is not None
        if self._is_external:
            _, self._autopilot = attach(firmware, simulator, (0.0, 0.0), 0.0, _height_m, rng)
        else:
            self._autopilot = STAND_INS[firmware](Multirotor((0.0, 0.0), 0.0, rng), _height_m, rng)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.has_armed = False

    def __enter__(self):
        self._wire, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self._wire, False)
        self.device = os.ttyname(self._far_end)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        os.close(self._wire)
        os.close(self._far_end)
        if self._is_external:
            self._autopilot.close()

    def _run(self):
        autopilot, began_s = self._autopilot, time.monotonic()
        while not self._stopping.wait(TICK_S / 2):
            now_s = time.monotonic() - began_s
            with contextlib.suppress(BlockingIOError):
                autopilot.receive(os.read(self._wire, 65536), now_s)
            autopilot.step(now_s)
            self.has_armed |= autopilot.armed
            with contextlib.suppress(BlockingIOError):
                os.write(self._wire, autopilot.transmit(now_s))


class Companion:
    """Turns the link by hand. Whatever a test asks, only harmless bytes reach a board that may not arm."""

    def __init__(self, board):
        self.link = Link(board.baud)
        self.samples = []
        self.setpoint = None
        self.now_s = time.monotonic()
        self._may_arm = board.may_arm
        self._port = SerialPort(board.device, board.baud)
        self._tap = Decoder(list(mavlink.mavlink_map))

    def close(self):
        self._port.close()

    def until(self, condition, within_s=60):
        deadline_s = time.monotonic() + within_s
        while not condition():
            assert self.now_s < deadline_s, self._port.problem or self.link.status
            self._tick()

    def until_ready(self):
        self.until(lambda: self.link.status.firmware and not self.link.status.not_ready)

    def outcome(self, request):
        self.until(lambda: request.outcome is not Outcome.PENDING)
        return request.outcome

    def _tick(self):
        time.sleep(TICK_S)
        self.now_s = now_s = time.monotonic()
        self.samples += self.link.receive(self._port.read(now_s), now_s)
        if self.setpoint:
            self.link.send_setpoint(self.setpoint, now_s)
        data = self.link.transmit(now_s)
        if not self._may_arm:
            for message in self._tap.feed(data):
                kind = message.get_type()
                asks = kind == "COMMAND_LONG" and message.command in _HARMLESS_COMMANDS
                if not (asks or kind in _HARMLESS_MESSAGES):
                    raise NotConfirmedError(f"not sent without --propellers-off: {message}")
        self._port.write(data)
