import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.autopilot import MESSAGE_IDS
from firmware_bridge.link import Link
from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, Mode, Outcome, RangeSample, Setpoint
from tests.firmware_bridge.rig import GROUND_STATION, Rig, distance, frame, heartbeat, mav

HOVER = Setpoint(0, 0, 0, 0, 0)


def test_becomes_ready_as_the_vehicles_companion():
    rig = Rig().ready()
    rig.run(1)
    status = rig.link.status
    assert (status.firmware, status.mode, status.mode_name) == ("ArduCopter", Mode.OTHER, "STABILIZE")
    assert (status.on_ground, status.battery_v, status.battery_fraction) == (True, 15.8, 0.8)
    assert {(m.get_srcSystem(), m.get_srcComponent()) for m in rig.sent} == {(7, 191)}
    assert 4 <= len(rig.of("HEARTBEAT")) <= 5
    assert not rig.of("COMMAND_LONG")
    for name, rate_hz in {"ATTITUDE": 100, "SCALED_IMU": 100, "DISTANCE_SENSOR": 50, "HEARTBEAT": 10}.items():
        assert rig.link.rates_hz[name] == pytest.approx(rate_hz, abs=1)


def test_samples_are_forward_left_up_in_si_units():
    rig = Rig().ready()
    rig.run(0.1)
    newest = {type(sample): sample for _, sample in rig.samples}
    attitude = newest[AttitudeSample]
    assert (attitude.roll_rad, attitude.pitch_rad, attitude.yaw_rad) == pytest.approx((0.1, -0.2, -0.3))
    assert attitude.body_rates_rps == pytest.approx((0.4, -0.5, -0.6))
    assert newest[ImuSample].specific_force_mps2 == pytest.approx((0.981, -1.961, 9.807), abs=1e-3)
    assert newest[RangeSample].range_m == 1.5
    assert newest[BaroSample].altitude_m == pytest.approx(100, abs=0.2)  # 1001.29 hPa in the ISA table


@pytest.mark.parametrize(
    "make",
    [
        lambda ms: distance(ms, orientation=0),
        lambda ms: distance(ms, quality=1),
        lambda ms: distance(ms, centimetres=0),
        lambda ms: distance(ms, centimetres=800),
        lambda ms: distance(ms + 5000),
        lambda ms: mav.MAVLink_attitude_message(ms, math.nan, 0, 0, 0, 0, 0),
        lambda ms: mav.MAVLink_attitude_message(ms, 0, 0, 0, 0, 0, math.inf),
        lambda ms: mav.MAVLink_scaled_pressure_message(ms, -5, 0, 0),
    ],
)
def test_invalid_measurements_are_not_passed_on(make):
    rig = Rig().ready()
    ms, now_s = rig.uptime_ms + 10, rig.now_s + 0.02
    assert rig.link.receive(frame(make(ms)), now_s) == []
    assert len(rig.link.receive(frame(distance(ms)), now_s)) == 1


def test_a_backlog_is_aged_by_the_autopilots_stamps():
    rig = Rig().ready()
    backlog = b"".join(frame(distance(rig.uptime_ms + 10 * i)) for i in range(1, 151))
    now_s = rig.now_s + 1.5
    ages_s = [now_s - sample.time_s for sample in rig.link.receive(backlog, now_s)]
    assert len(ages_s) in (25, 26)
    assert 0 <= min(ages_s) < 0.002 and 0.24 < max(ages_s) <= 0.25


def test_a_delayed_line_gives_no_samples_and_is_not_ready():
    rig = Rig().ready()
    rig.delay_s = 0.4
    rig.run(3)
    assert rig.samples == []
    assert "no valid attitude" in rig.link.status.not_ready


@pytest.mark.parametrize(
    ("data", "diagnosis"),
    [
        (b"", "silent"),
        (b"", "Raspberry Pi 5 the header is /dev/ttyAMA0"),
        (random.Random(1).randbytes(60), "not MAVLink"),
        (GROUND_STATION, "ground station"),
        (frame(heartbeat(vehicle=6), 255, 190), "ground station"),
        (frame(heartbeat(autopilot=8, vehicle=18), 7, 191), "echoes"),
        (frame(heartbeat(autopilot=4)), "unsupported autopilot (OPENPILOT"),
        (frame(heartbeat(vehicle=10)), "GROUND_ROVER"),
    ],
)
def test_without_an_autopilot_nothing_is_sent_and_the_cause_is_named(data, diagnosis):
    link = Link(921600)
    for tick in range(100):
        now_s = tick / 100
        link.receive(data, now_s)
        link.send_setpoint(HOVER, now_s)
        link.send_text("hello")
        assert link.land(now_s).outcome is Outcome.REFUSED
        assert link.transmit(now_s) == b""
    assert diagnosis in link.status.not_ready
    assert link.status.heard_s == -math.inf


def test_echo_and_ground_stations_do_not_keep_a_dead_link_alive():
    rig = Rig().ready()
    died_s = rig.now_s
    rig.mangle = lambda _: rig.written + GROUND_STATION
    rig.run(4)
    status = rig.link.status
    assert "echoes" in status.not_ready and status.heard_s <= died_s
    assert (status.on_ground, status.battery_v) == (None, None)


@pytest.mark.parametrize("source", [{"system": 8}, {"component": 2}])
def test_a_second_autopilot_is_ignored(source):
    rig = Rig().ready()
    data = frame(heartbeat(armed=True), **source) + frame(distance(rig.uptime_ms + 10), **source)
    assert rig.link.receive(data, rig.now_s + 0.01) == []
    assert not rig.link.status.armed


def test_a_vehicle_found_armed_gets_nothing_until_it_disarms():
    rig = Rig()
    rig.armed = True

    def try_everything():
        rig.link.send_setpoint(HOVER, rig.now_s)
        rig.link.send_target(rig.now_s, (0, 0, 0))
        rig.link.send_text("hello")
        rig.link.land(rig.now_s)
        rig.say(mav.MAVLink_timesync_message(0, 5))

    rig.run(3, try_everything)
    assert rig.sent == [] and rig.link.status.armed
    assert "already armed" in rig.link.status.not_ready
    rig.armed = False
    rig.run(2.5)
    assert rig.link.status.not_ready is None
    assert not rig.commands() and not rig.of("STATUSTEXT")


@pytest.mark.parametrize(
    ("baud", "fault", "diagnosis"),
    [
        (921600, {"deaf": True}, "does not answer"),
        (921600, {"delay_s": 0.195}, "replies take 200 ms"),
        (921600, {"max_rate_hz": 20}, "ATTITUDE arrives at 2"),
        (115200, {}, "115200 baud is too slow"),
    ],
)
def test_a_poor_link_is_never_ready(baud, fault, diagnosis):
    rig = Rig(baud)
    vars(rig).update(fault)
    seen = []
    rig.run(3, lambda: seen.append(rig.link.status.not_ready))
    assert None not in seen and diagnosis in seen[-1]


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("GUID_OPTIONS", 9, "set it to 1 "),
        ("GUID_TIMEOUT", 3, "set it to 0.2"),
        ("FS_GCS_ENABLE", 1, "set it to 5"),
        ("FS_GCS_TIMEOUT", 5, "set it to 2"),
        ("MAV_GCS_SYSID", 255, "set it to 7"),
        ("WPNAV_SPEED_DN", 0, "set it to 150"),
        ("FS_GCS_TIMEOUT", None, "set it to 2"),
        ("GUID_OPTIONS", math.nan, "set it to 0 "),
    ],
)
def test_an_unsafe_parameter_is_named_until_it_is_put_right(name, value, remedy):
    rig = Rig(**{name: value})
    rig.run(2.5)
    found = f"has not reported {name}" if value is None or math.isnan(value) else f"{name} is {value}"
    assert found in rig.link.status.not_ready and remedy in rig.link.status.not_ready
    assert found in rig.link.arm(rig.now_s).reason
    rig.parameters = Rig().parameters
    rig.run(5)
    assert rig.link.status.not_ready is None and not rig.commands()


def test_any_parameter_can_be_watched():
    rig = Rig(DISARM_DELAY=10).ready()
    rig.link.parameters.watch("DISARM_DELAY", "NO_SUCH")
    assert not rig.link.parameters.unanswered("NO_SUCH")
    rig.run(2)
    assert rig.link.parameters.values["DISARM_DELAY"] == 10
    assert rig.link.parameters.unanswered("NO_SUCH")


def test_a_stopped_stream_is_asked_for_again():
    rig = Rig().ready()
    del rig.periods[26]
    rig.run(2)
    assert {m.param1 for m in rig.of("COMMAND_LONG")} == {26}
    assert rig.link.rates_hz["SCALED_IMU"] >= 99


@pytest.mark.parametrize("streams_survive", [False, True])
def test_a_reboot_starts_everything_again_except_arming(streams_survive):
    rig = Rig().ready()
    rig.obeys = False
    request = rig.link.arm(rig.now_s)
    rig.run(0.05)
    periods = rig.periods
    rig.reboot()
    rig.periods = periods if streams_survive else rig.periods
    rig.parameters["FS_GCS_ENABLE"] = 0
    rig.run(2)
    assert rig.link.status.reboots == 1
    assert "rebooted" in request.reason and len(rig.commands()) == 1
    assert "FS_GCS_ENABLE is 0" in rig.link.status.not_ready
    assert rig.link.status.attitude_s == pytest.approx(rig.now_s, abs=0.003)


def test_time_requests_are_answered_on_our_clock():
    rig = Rig().ready()
    rig.say(mav.MAVLink_timesync_message(0, 1234))
    rig.run(0.01)
    (answer,) = [m for m in rig.of("TIMESYNC") if m.tc1]
    assert (answer.ts1, answer.tc1) == (1234, round(rig.now_s * 1e9))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), error_rate=st.floats(0.001, 0.3), noise=st.binary(max_size=80))
def test_noise_causes_no_exception_and_no_command(seed, error_rate, noise):
    rig, generator = Rig().ready(), random.Random(seed)

    def mangle(data):
        mutated = bytes(generator.randrange(256) if generator.random() < error_rate else b for b in data)
        cut = generator.randrange(len(data) + 1)
        return mutated[:cut] + noise + mutated[cut + generator.randrange(3) :]

    rig.mangle = mangle
    rig.run(1)
    assert not rig.commands() and not rig.of("SET_ATTITUDE_TARGET")
    assert not rig.link.status.armed and rig.link.status.reboots == 0


def test_well_framed_nonsense_causes_no_exception_and_no_command():
    rig, generator = Rig().ready(), random.Random(3)

    def nonsense(data):
        for message_id in MESSAGE_IDS:
            payload = generator.randbytes(generator.randrange(70))
            body = bytes((len(payload), 0, 0, 0, 7, 1, message_id, 0, 0)) + payload
            crc = mav.x25crc(body + bytes((mav.mavlink_map[message_id].crc_extra,))).crc
            data += b"\xfd" + body + crc.to_bytes(2, "little")
        return data

    rig.mangle = nonsense
    rig.run(5)
    assert not rig.commands()
    assert all(0 <= now_s - sample.time_s <= 0.25 for now_s, sample in rig.samples)
