"""The link against the bench's ArduCopter, which shares no code with it."""

import math

import numpy as np
import pytest

from firmware_bridge.link import Link
from firmware_bridge.values import Outcome, Setpoint
from service.geometry import wrap_rad
from tools.bench.autopilot import ArduCopter
from tools.bench.vehicle import Multirotor


class Pair:
    def __init__(self, seed=1, **options):
        flying, sensing = np.random.default_rng(seed).spawn(2)
        self.vehicle = Multirotor((0, 0), 0, flying)
        self.autopilot = ArduCopter(
            self.vehicle, lambda origin, down: -origin[2] / down[2], sensing, **options
        )
        self.link = Link(options.get("baud", 921600))
        self.now_s = 0.0

    def run(self, seconds, setpoint=None, alive=True):
        for _ in range(round(seconds * 100)):
            self.now_s += 0.01
            self.autopilot.step(self.now_s)
            self.link.receive(self.autopilot.transmit(self.now_s), self.now_s)
            if setpoint:
                self.link.send_setpoint(setpoint, self.now_s)
            if alive:
                self.autopilot.receive(self.link.transmit(self.now_s), self.now_s)

    def ask(self, method):
        request = method(self.now_s)
        self.run(0.4)
        return request


def test_flies_the_way_it_is_told_and_lands_when_the_companion_dies():
    pair = Pair()
    link, vehicle = pair.link, pair.vehicle
    pair.run(0.8)
    assert pair.ask(link.request_control).outcome is Outcome.ACCEPTED
    assert "System not initialised" in pair.ask(link.arm).reason
    pair.run(0.5)
    assert pair.ask(link.arm).outcome is Outcome.ACCEPTED

    yaw_rad = pair.autopilot.sensors.attitude.roll_pitch_yaw_rad[2]
    pair.run(6, Setpoint(0, 0, yaw_rad + math.pi / 2, 0, 1))
    assert vehicle.velocity_mps[2] == pytest.approx(1, abs=0.2)
    assert wrap_rad(vehicle.roll_pitch_yaw_rad[2]) == pytest.approx(math.pi / 2, abs=0.05)
    pair.run(2, Setpoint(0.1, 0.1, yaw_rad + math.pi / 2, 0, -0.5))
    assert vehicle.velocity_mps[0] > 0.7 and vehicle.velocity_mps[1] > 0.7  # to its right, and forward
    assert vehicle.velocity_mps[2] == pytest.approx(-0.5, abs=0.2)
    assert link.status.on_ground is False and pair.ask(link.disarm).outcome is Outcome.REFUSED

    pair.run(2.3, alive=False)
    assert link.status.mode_name == "LAND"


def test_factory_settings_are_refused_all_at_once():
    pair = Pair(parameters={})
    pair.run(1)
    for found in ("GUID_TIMEOUT is 3", "FS_GCS_ENABLE is 0", "FS_GCS_TIMEOUT is 5", "MAV_GCS_SYSID is 255"):
        assert found in pair.link.status.not_ready


def test_is_ready_again_after_a_reboot():
    pair = Pair(baud=230400)
    pair.run(2)
    pair.autopilot.reboot(pair.now_s)
    pair.run(3)
    assert (pair.link.status.reboots, pair.link.status.not_ready) == (1, None)
