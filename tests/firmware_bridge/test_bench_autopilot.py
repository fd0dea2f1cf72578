"""Flights of the link with both of the bench's autopilots."""

import math
import time

import pytest

from firmware_bridge.link import Link
from firmware_bridge.values import Level, Mode, Outcome, Setpoint
from service.geometry import wrap_rad
from tests.firmware_bridge.pair import STAND_INS, Pair
from tests.firmware_bridge.rig import GROUND_STATION
from tools.bench.autopilot import PX4, ArduCopter

both = pytest.mark.parametrize("stand_in", STAND_INS)


@both
def test_flies_the_way_it_is_told_and_lands_when_the_companion_dies(stand_in):
    pair = Pair(stand_in).airborne()
    link, vehicle = pair.link, pair.vehicle
    assert (link.status.firmware, link.status.mode) == (stand_in.__name__, Mode.COMPANION)
    assert link.status.hover_thrust == (0.5 if stand_in is PX4 else None)
    pair.run(2, lambda: pair.climbing(1, turn_rad=math.pi / 2))
    assert vehicle.velocity_mps[2] == pytest.approx(1, abs=0.2)
    assert wrap_rad(vehicle.roll_pitch_yaw_rad[2]) == pytest.approx(math.pi / 2, abs=0.05)
    pair.run(2, lambda: pair.climbing(-0.5, 0.1, math.pi / 2))
    assert vehicle.velocity_mps[0] > 0.7 and vehicle.velocity_mps[1] > 0.7  # to its right, and forward
    assert vehicle.velocity_mps[2] == pytest.approx(-0.5, abs=0.2)
    assert link.status.on_ground is False
    assert pair.ask(link.disarm, setpoint=lambda: pair.climbing(0)).outcome is Outcome.REFUSED

    pair.mangle = lambda data: data + GROUND_STATION
    for _ in range(7):  # a ground station's heartbeats must not stand in for ours
        pair.autopilot.receive(GROUND_STATION, pair.now_s)
        pair.run(0.33, alive=False)
    assert link.status.mode is Mode.LAND


@both
def test_a_commanded_landing_holds_while_setpoints_go_on(stand_in):
    pair = Pair(stand_in).airborne()
    assert pair.ask(pair.link.land, setpoint=lambda: pair.climbing(0)).outcome is Outcome.ACCEPTED
    pair.run(2, lambda: pair.climbing(1))
    assert pair.link.status.mode is Mode.LAND and pair.vehicle.velocity_mps[2] < -0.3


@both
def test_a_take_over_shows_quickly_and_draws_no_command(stand_in):
    pair = Pair(stand_in).airborne()
    pair.autopilot.pilot_takes_over(pair.now_s)
    pair.run(0.15)
    assert pair.link.status.mode is Mode.OTHER
    pair.run(3, alive=False)  # nor does the companion's death take the mode from the pilot
    pair.run(1)
    assert pair.autopilot.in_control == "pilot"
    assert not pair.commands() and "SET_ATTITUDE_TARGET" not in pair.kinds_sent()


@both
def test_a_daemon_restarted_in_the_air_sends_nothing_until_the_firmware_has_landed(stand_in):
    pair = Pair(stand_in).airborne()
    link = pair.link = Link(921600)
    while pair.autopilot.armed:
        assert pair.log == b"" and pair.now_s < 30
        pair.run(0.01, lambda: pair.climbing(1))
        link.send_text("hello")
        for method in (link.request_control, link.arm, link.land, link.disarm):
            assert method(pair.now_s).outcome is Outcome.REFUSED
        assert link.set_parameter("ANY", 1, pair.now_s).outcome is Outcome.REFUSED
    assert pair.vehicle.truth.position_m[2] < 0.2 and "already armed" in link.status.not_ready
    pair.run(4)
    assert link.status.not_ready is None and not pair.commands()


@both
def test_after_a_reboot_in_the_air_it_gets_ready_again_and_nothing_arms(stand_in):
    pair = Pair(stand_in, baud=230400).airborne()
    pair.autopilot.reboot(pair.now_s)
    pair.run(4)
    status = pair.link.status
    assert (status.reboots, status.not_ready, status.armed) == (1, None, False)
    assert not pair.commands() and "SET_ATTITUDE_TARGET" not in pair.kinds_sent()


@both
def test_an_echo_and_a_ground_station_change_nothing_on_a_live_line(stand_in):
    pair = Pair(stand_in)
    pair.mangle = lambda data: pair.written + data + GROUND_STATION if pair.autopilot.armed else data
    pair.airborne()
    assert (pair.link.status.mode, pair.link.status.reboots) == (Mode.COMPANION, 0)


@both
def test_a_passive_link_gets_telemetry_from_any_settings_and_never_steers(stand_in):
    pair = Pair(stand_in, passive=True, parameters={}, baud=230400)
    link = pair.link
    for _ in range(25):
        pair.run(0.1, lambda: Setpoint(0, 0, 0, 0, 1, 0.7))
        link.send_target(pair.now_s, (1, 0, 0))
        for method in (link.request_control, link.arm, link.land, link.disarm):
            assert "only records" in method(pair.now_s).reason
    assert link.status.not_ready is None and link.rates_hz["SCALED_IMU"] > 90
    assert pair.kinds_sent() == {"COMMAND_LONG", "TIMESYNC", "PARAM_REQUEST_READ"} and not pair.commands()


@both
def test_the_date_changes_no_byte_that_is_sent(stand_in, monkeypatch):
    logs = []
    for date_s in (0, 2_000_000_000):
        monkeypatch.setattr(time, "time", lambda date_s=date_s: date_s)
        monkeypatch.setattr(time, "time_ns", lambda date_s=date_s: date_s * 10**9)
        pair = Pair(stand_in)
        pair.run(1, lambda: Setpoint(0, 0, 0, 0, 0, 0))
        logs.append(pair.log)
    assert logs[0] == logs[1] and "SET_ATTITUDE_TARGET" in pair.kinds_sent()


def test_arducopter_that_is_still_starting_says_so():
    pair = Pair(ArduCopter)
    pair.run(1.7)
    assert "would not arm: System not initialised" in pair.link.status.not_ready
    pair.ready()


def test_arducopter_is_given_time_to_notice_that_the_companion_is_back():
    pair = Pair(ArduCopter).ready()
    pair.run(3, alive=False)
    pair.link = Link(921600)
    pair.run(0.8)
    assert pair.troubles()["pre-arm checks"].level is Level.WAIT
    pair.ready()


def test_px4_gets_zero_thrust_before_the_mode_is_asked_for_and_not_for_ever():
    pair = Pair(PX4).ready()
    assert pair.ask(pair.link.request_control).outcome is Outcome.ACCEPTED
    sent = pair.sent()
    (asked,) = [index for index, m in enumerate(sent) if m.get_type() == "COMMAND_LONG" and m.command == 176]
    before = [m for m in sent[:asked] if m.get_type() == "SET_ATTITUDE_TARGET"]
    assert len(before) >= 145 and {(m.thrust, m.type_mask) for m in before} == {(0, 3)}
    pair.run(7)
    pair.log.clear()
    pair.run(0.5)
    assert "SET_ATTITUDE_TARGET" not in pair.kinds_sent()


@pytest.mark.parametrize("stop", ["cancel", "pilot", "reboot"])
def test_px4_is_neither_primed_nor_commanded_once_the_start_is_off(stop):
    pair = Pair(PX4).ready()
    requests = [pair.link.request_control(pair.now_s), pair.link.arm(pair.now_s)]
    pair.run(0.1)
    {
        "cancel": lambda _: pair.link.cancel_requests(),
        "pilot": pair.autopilot.pilot_takes_over,
        "reboot": pair.autopilot.reboot,
    }[stop](pair.now_s)
    pair.run(1.3)
    pair.log.clear()
    pair.run(1)
    assert {request.outcome for request in requests} == {Outcome.REFUSED}
    assert not pair.commands() and "SET_ATTITUDE_TARGET" not in pair.kinds_sent()


@pytest.mark.parametrize("thrust", [None, math.nan])
def test_px4_is_sent_no_setpoint_without_a_real_thrust(thrust):
    pair = Pair(PX4).ready()
    pair.run(0.1, lambda: Setpoint(0, 0, 0, 0, 0, thrust))
    assert "SET_ATTITUDE_TARGET" not in pair.kinds_sent()
