"""A scripted companion on the stand-in's serial line. It knows the autopilot only by its bytes."""

import math

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from scipy.spatial.transform import Rotation

from tools.bench.autopilot import ArduCopter
from tools.bench.autopilot.arducopter.settings import TIERCEL_SETUP
from tools.bench.vehicle import Multirotor

TICK_S = 0.01
STABILIZE, ALT_HOLD, GUIDED, LAND, GUIDED_NOGPS = 0, 2, 4, 9, 20
ACCEPTED, TRY_LATER, DENIED, UNSUPPORTED, FAILED = range(5)


def distance_to_floor_m(origin, direction):
    return -origin[2] / direction[2] if direction[2] < 0 else math.inf


def set_up(**changes):
    return {**TIERCEL_SETUP, **changes}


class Rig:
    stand_in = ArduCopter

    def __init__(self, seed=1, distance_m=distance_to_floor_m, system_id=1, **options):
        rng = np.random.default_rng(seed)
        self.vehicle = Multirotor((0.0, 0.0), 0.0, rng)
        self.autopilot = self.stand_in(self.vehicle, distance_m, rng, **options)
        self.mav = mavlink.MAVLink(self, system_id, 191)
        self.ticks = 0
        self.heartbeats = True
        self.setpoint = None
        self.heard = []  # (time, message)
        self.path = []

    @property
    def now_s(self):
        return self.ticks * TICK_S

    @property
    def truth(self):
        return self.vehicle.truth

    def write(self, data):
        self.autopilot.receive(data, self.now_s)

    def run(self, seconds):
        """Returns the truth at each tick."""
        start = len(self.path)
        for _ in range(round(seconds / TICK_S)):
            if self.heartbeats and self.ticks % 10 == 0:
                self.mav.heartbeat_send(18, 8, 0, 0, 4)
            if self.setpoint:
                self.mav.set_attitude_target_send(0, 1, 1, *self.setpoint)
            self.ticks += 1
            self.autopilot.step(self.now_s)
            messages = self.mav.parse_buffer(self.autopilot.transmit(self.now_s)) or ()
            self.heard += [(self.now_s, message) for message in messages]
            self.path.append(self.truth)
        return self.path[start:]

    def time_until(self, condition, limit_s=20):
        start_s = self.now_s
        while not condition():
            assert self.now_s - start_s < limit_s
            self.run(TICK_S)
        return self.now_s - start_s

    def messages(self, kind, since_s=0.0):
        return [message for at_s, message in self.heard if at_s > since_s and message.get_type() == kind]

    def last(self, kind):
        return next(message for _, message in reversed(self.heard) if message.get_type() == kind)

    def texts(self):
        return [message.text for message in self.messages("STATUSTEXT")]

    def command(self, command, param1=0, param2=0, param3=0):
        sent_s = self.now_s
        self.mav.command_long_send(1, 1, command, 0, param1, param2, param3, 0, 0, 0, 0)
        self.time_until(lambda: self.messages("COMMAND_ACK", sent_s), limit_s=0.5)
        assert self.last("COMMAND_ACK").command == command
        return self.last("COMMAND_ACK").result

    def stream(self, kind, rate_hz):
        return self.command(511, getattr(mavlink, f"MAVLINK_MSG_ID_{kind}"), 1e6 / rate_hz)

    def set_mode(self, number):
        return self.command(176, 1, number)

    def steer(self, thrust=0.5, roll_deg=0, pitch_deg=0, turn_deg=0, mask=7, rates_dps=(0, 0, 0), length=1):
        """Stream this from now on, in MAVLink's axes. `turn_deg` counts from the heading at arming."""
        angles_deg = self.heading_deg + turn_deg, pitch_deg, roll_deg
        x, y, z, w = length * Rotation.from_euler("ZYX", angles_deg, degrees=True).as_quat()
        self.setpoint = (mask, [w, x, y, z], *np.radians(rates_dps), thrust)

    def arm(self):
        self.run(2)
        self.stream("ATTITUDE", 50)
        self.stream("EXTENDED_SYS_STATE", 50)
        assert self.set_mode(GUIDED_NOGPS) == ACCEPTED
        assert self.command(400, 1) == ACCEPTED
        self.heading_deg = math.degrees(self.last("ATTITUDE").yaw)
        return self

    def hover(self, height_m=1.5):
        """Arm, climb past `height_m` and settle."""
        self.arm().steer(0.7)
        self.time_until(lambda: self.truth.position_m[2] > height_m)
        self.steer()
        self.run(3)
        return self
