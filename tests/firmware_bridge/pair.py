"""A link joined by bytes to one of the bench's autopilots, which share no code with it."""

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mav

from firmware_bridge.link import Link
from firmware_bridge.values import Level, Outcome, Setpoint
from tools.bench.autopilot import PX4, ArduCopter
from tools.bench.vehicle import Multirotor

STAND_INS = (ArduCopter, PX4)
TICK_S = 0.01
# Requests for telemetry and for an explanation, which change nothing in flight.
QUESTIONS = (mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAV_CMD_REQUEST_MESSAGE, mav.MAV_CMD_RUN_PREARM_CHECKS)


class Pair:
    def __init__(self, stand_in, passive=False, **options):
        flying, sensing = np.random.default_rng(1).spawn(2)
        self.vehicle = Multirotor((0, 0), 0, flying)
        self.autopilot = stand_in(self.vehicle, lambda origin, down: -origin[2] / down[2], sensing, **options)
        self.link = Link(options.get("baud", 921600), passive)
        self.now_s = 0.0
        self.mangle = lambda data: data  # on the way to the companion
        self.written = b""  # in the last tick
        self.log = bytearray()

    def run(self, seconds, setpoint=None, alive=True):
        """`setpoint` is called on each tick."""
        for _ in range(round(seconds / TICK_S)):
            self.now_s += TICK_S
            self.autopilot.step(self.now_s)
            self.link.receive(self.mangle(self.autopilot.transmit(self.now_s)), self.now_s)
            if setpoint:
                self.link.send_setpoint(setpoint(), self.now_s)
            self.written = self.link.transmit(self.now_s) if alive else b""
            self.log += self.written
            self.autopilot.receive(self.written, self.now_s)

    def settle(self, request, **options):
        while request.outcome is Outcome.PENDING:
            self.run(TICK_S, **options)
        return request

    def ask(self, method, **options):
        return self.settle(method(self.now_s), **options)

    def ready(self):
        self.run(2.5)
        assert self.link.status.not_ready is None
        self.log.clear()
        return self

    def climbing(self, climb_mps, lean_rad=0.0, turn_rad=0.0):
        """The thrust, which only PX4 is sent, comes from the true climb rate."""
        thrust = 0.39 + 0.2 * (climb_mps - self.vehicle.velocity_mps[2])
        return Setpoint(lean_rad, lean_rad, self.yaw_rad + turn_rad, 0, climb_mps, thrust)

    def airborne(self):
        self.ready()
        self.yaw_rad = self.autopilot.sensors.attitude.roll_pitch_yaw_rad[2]
        for method in (self.link.request_control, self.link.arm):
            assert self.ask(method).outcome is Outcome.ACCEPTED
        while self.vehicle.truth.position_m[2] < 1.5:
            assert self.now_s < 15
            self.run(0.1, lambda: self.climbing(1))
        self.log.clear()
        return self

    def sent(self):
        return mav.MAVLink(None).parse_buffer(bytes(self.log)) or []

    def kinds_sent(self):
        return {message.get_type() for message in self.sent()}

    def commands(self):
        return [m for m in self.sent() if m.get_type() == "COMMAND_LONG" and m.command not in QUESTIONS]

    def troubles(self):
        return {found.name: found for found in self.link.findings() if found.level is not Level.OK}
