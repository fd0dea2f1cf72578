"""The link as a companion finds it: streams, units, time, parameters, reboots and bad bytes."""

import math

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

from tests.tools.bench.autopilot.rig import ACCEPTED, DENIED, FAILED, GUIDED_NOGPS, UNSUPPORTED, Rig

STREAMS = {
    "HEARTBEAT": 10,
    "ATTITUDE": 100,
    "SCALED_IMU": 100,
    "RAW_IMU": 50,
    "DISTANCE_SENSOR": 20,
    "SCALED_PRESSURE": 10,
    "SYS_STATUS": 2,
    "BATTERY_STATUS": 1,
    "EXTENDED_SYS_STATE": 5,
    "RC_CHANNELS": 5,
}


def listed_parameters(rig):
    rig.mav.param_request_list_send(1, 1)
    rig.run(1)
    messages = rig.messages("PARAM_VALUE")
    assert [message.param_index for message in messages] == list(range(messages[0].param_count))
    return {message.param_id: message.param_value for message in messages}


def test_only_heartbeats_and_time_requests_flow_unasked():
    rig = Rig()
    rig.run(11.5)
    assert {message.get_type() for _, message in rig.heard} == {"HEARTBEAT", "TIMESYNC"}
    assert len(rig.messages("HEARTBEAT")) == 12
    assert [message.tc1 for message in rig.messages("TIMESYNC")] == [0, 0]
    heartbeat = rig.last("HEARTBEAT")
    assert (heartbeat.get_msgbuf()[0], heartbeat.autopilot, heartbeat.type) == (0xFD, 3, 2)


def test_streams_come_at_the_rates_asked_and_stop():
    rig = Rig()
    assert {rig.stream(kind, rate_hz) for kind, rate_hz in STREAMS.items()} == {ACCEPTED}
    start_s = rig.now_s
    rig.run(4)
    for kind, rate_hz in STREAMS.items():
        assert len(rig.messages(kind, start_s)) == pytest.approx(4 * rate_hz, abs=1)
    assert rig.command(511, 30, -1) == rig.command(511, 26, 0) == rig.command(511, 0, 0) == ACCEPTED
    start_s = rig.now_s
    rig.run(2)
    assert [len(rig.messages(kind, start_s)) for kind in ("ATTITUDE", "SCALED_IMU", "HEARTBEAT")] == [0, 0, 2]


def test_what_it_cannot_do_is_refused():
    rig = Rig()
    assert rig.stream("ATTITUDE", 400) == rig.stream("HIGHRES_IMU", 10) == DENIED
    assert rig.command(511, 30, math.nan) == rig.command(511, math.nan, 1e4) == DENIED
    assert rig.command(31010) == UNSUPPORTED
    assert rig.command(176, 1, 99) == rig.command(176, 1, math.nan) == FAILED


def test_a_slow_line_silently_slows_the_streams_and_still_answers():
    rig = Rig(baud=57600)
    for kind in ("ATTITUDE", "SCALED_IMU", "RAW_IMU"):
        assert rig.stream(kind, 100) == ACCEPTED
    rig.run(5)
    recent = [message for at_s, message in rig.heard if at_s > rig.now_s - 2]
    assert sum(len(message.get_msgbuf()) for message in recent) == pytest.approx(2 * 5760, abs=50)
    assert 40 < len(rig.messages("ATTITUDE", rig.now_s - 1)) < 60
    assert rig.set_mode(GUIDED_NOGPS) == ACCEPTED


def test_an_overfull_uplink_delivers_late():
    rig = Rig(baud=57600)
    for index in range(80):
        rig.mav.debug_vect_send(b"target", index, 1, 2, 3)
    rig.mav.command_long_send(1, 1, 176, 0, 1, GUIDED_NOGPS, 0, 0, 0, 0, 0)
    sent_bytes = rig.mav.total_bytes_sent
    waited_s = rig.time_until(lambda: rig.autopilot.mode_name == "GUIDED_NOGPS")
    assert waited_s == pytest.approx(sent_bytes / 5760, abs=0.013)


def test_units_and_axes_are_mavlinks():
    rig = Rig().hover()
    for kind, rate_hz in STREAMS.items():
        rig.stream(kind, rate_hz)
    rig.steer(roll_deg=10, pitch_deg=-10, turn_deg=60)
    rig.run(0.15)
    attitude, imu = rig.last("ATTITUDE"), rig.last("SCALED_IMU")
    rates_rps = np.multiply(rig.truth.body_rates_rps, (1, -1, -1))
    assert np.abs(rates_rps).min() > 0.1
    assert (attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed) == pytest.approx(rates_rps, abs=0.2)
    assert (imu.xgyro, imu.ygyro, imu.zgyro) == pytest.approx(1000 * rates_rps, abs=200)
    assert attitude.yawspeed > 0
    rig.run(2)
    attitude = rig.last("ATTITUDE")
    assert np.degrees((attitude.roll, attitude.pitch)) == pytest.approx((10, -10), abs=0.2)
    assert np.degrees(rig.truth.roll_pitch_yaw_rad) == pytest.approx((10, 10, -60), abs=1.2)  # bias, drift
    for kind in ("SCALED_IMU", "RAW_IMU"):
        force = np.mean([(m.xacc, m.yacc, m.zacc) for m in rig.messages(kind, rig.now_s - 0.5)], axis=0)
        assert force[2] == pytest.approx(-1020, abs=40)
        assert max(force[:2]) < -20  # drag, moving forward and to the right
    assert rig.last("RAW_IMU").time_usec / 1000 == pytest.approx(attitude.time_boot_ms, abs=21)
    distance = rig.last("DISTANCE_SENSOR")
    assert (distance.min_distance, distance.max_distance, distance.orientation) == (20, 400, 25)
    slant_cm = 100 * rig.truth.position_m[2] / math.cos(math.radians(10)) ** 2
    assert distance.current_distance == pytest.approx(slant_cm, abs=4)
    assert 950 < rig.last("SCALED_PRESSURE").press_abs < 1050
    status, battery = rig.last("SYS_STATUS"), rig.last("BATTERY_STATUS")
    assert (status.voltage_battery, status.current_battery) == pytest.approx((16300, 1550), abs=300)
    assert battery.voltages[:2] == pytest.approx([16300, 65535], abs=300)
    assert status.battery_remaining == battery.battery_remaining == 99
    assert rig.last("RC_CHANNELS").chan18_raw == 0


def test_timesync_shows_a_clock_with_its_own_offset_and_rate():
    rig = Rig()
    rig.stream("ATTITUDE", 100)
    offsets_s = []
    for _ in range(2):
        sent_ns = round(rig.now_s * 1e9)
        rig.mav.timesync_send(0, sent_ns)
        rig.run(0.01)
        reply = rig.last("TIMESYNC")
        assert reply.ts1 == sent_ns
        assert reply.tc1 / 1e6 == pytest.approx(rig.last("ATTITUDE").time_boot_ms, abs=11)
        offsets_s.append((reply.tc1 - sent_ns) / 1e9)
        rig.run(5)
    assert offsets_s[0] > 5
    assert 19e-6 < abs(offsets_s[1] - offsets_s[0]) / 5 < 61e-6
    rig.mav.timesync_send(123, 456)
    rig.run(0.1)
    assert all(message.ts1 != 456 for message in rig.messages("TIMESYNC"))


def test_the_bench_flies_the_factory_defaults_changed_by_tiercels_set_up():
    factory, flown = listed_parameters(Rig(parameters={})), listed_parameters(Rig())
    assert {name: (factory[name], value) for name, value in flown.items() if value != factory[name]} == {
        "GUID_TIMEOUT": (3, 0.5),
        "FS_GCS_ENABLE": (0, 5),
        "FS_GCS_TIMEOUT": (5, 2),
        "MAV_GCS_SYSID": (255, 1),
        "FS_THR_ENABLE": (1, 3),
        "WPNAV_ACCEL_Z": (100, 250),
        "PSC_JERK_Z": (5, 20),
    }


def test_parameters_are_read_and_set_by_numeric_value():
    rig = Rig()
    rig.mav.param_set_send(1, 1, b"GUID_OPTIONS", 8.7, 9)
    rig.mav.param_set_send(1, 1, b"GUID_TIMEOUT", math.nan, 9)
    rig.mav.param_request_read_send(1, 1, b"SYSID_MYGCS", -1)
    rig.mav.param_request_read_send(1, 1, b"", 999)
    rig.mav.param_request_read_send(1, 1, b"", 0)
    rig.mav.param_request_read_send(1, 1, b"GUID_OPTIONS", -1)
    rig.run(0.1)
    assert [(m.param_id, m.param_value, m.param_type) for m in rig.messages("PARAM_VALUE")] == [
        ("GUID_OPTIONS", 8, 6),
        ("GUID_TIMEOUT", 0.5, 9),
        ("ATC_ACCEL_Y_MAX", 27000, 9),
        ("GUID_OPTIONS", 8, 6),
    ]


@pytest.mark.parametrize("parameters", [{"GUID_TIMOUT": 1}, {"GUID_TIMEOUT": math.nan}])
def test_a_bad_set_up_is_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        Rig(parameters=parameters)


def test_it_obeys_neither_its_own_echo_nor_other_systems_commands():
    rig = Rig()
    mavlink.MAVLink(rig, 1, 1).command_long_send(1, 1, 176, 0, 1, GUIDED_NOGPS, 0, 0, 0, 0, 0)
    rig.mav.command_long_send(2, 1, 176, 0, 1, GUIDED_NOGPS, 0, 0, 0, 0, 0)
    rig.run(0.1)
    assert rig.autopilot.mode_name == "STABILIZE"


def test_a_reboot_drops_the_vehicle_and_forgets_all_but_parameters():
    rig = Rig().hover()
    rig.mav.param_set_send(1, 1, b"LAND_SPEED", 30, 4)
    assert rig.command(246, 1) == FAILED
    before, rebooted_s = rig.last("ATTITUDE"), rig.now_s
    rig.autopilot.reboot(rebooted_s)
    rig.run(1.5)
    assert not [at_s for at_s, _ in rig.heard if rebooted_s + 0.02 < at_s < rebooted_s + 1]
    assert not rig.messages("ATTITUDE", rebooted_s + 0.02)
    assert (rig.last("HEARTBEAT").custom_mode, rig.last("HEARTBEAT").base_mode & 128) == (0, 0)
    assert rig.vehicle.touchdown_speed_mps > 4
    assert rig.command(400, 1) == FAILED
    rig.stream("ATTITUDE", 50)
    rig.mav.param_request_read_send(1, 1, b"LAND_SPEED", -1)
    rig.run(0.1)
    assert rig.last("ATTITUDE").time_boot_ms < 2000 < before.time_boot_ms
    assert abs(rig.last("ATTITUDE").yaw - before.yaw) > 0.1
    assert rig.messages("PARAM_VALUE", rebooted_s)[0].param_value == 30
    assert rig.command(246, 1) == ACCEPTED


def test_how_step_is_called_changes_nothing():
    def outcome(seed, calls):
        rig = Rig(seed).hover()
        rig.steer(0.6, roll_deg=5)
        rig.run(0.1)
        data = b""
        for now_s in rig.now_s + np.append(np.sort(np.random.default_rng(0).uniform(0, 3, calls)), 3):
            rig.autopilot.step(now_s)
            data += rig.autopilot.transmit(now_s)
        return rig.truth, data

    assert outcome(1, 0) == outcome(1, 700) != outcome(2, 700)


def test_corrupt_bytes_neither_crash_it_nor_command_it():
    rig, rng = Rig(), np.random.default_rng(3)
    rig.run(2)
    arm = mavlink.MAVLink_command_long_message(1, 1, 400, 0, 1, 0, 0, 0, 0, 0, 0).pack(rig.mav)
    for _ in range(500):
        frame = bytearray(arm)
        frame[rng.integers(len(frame))] ^= int(rng.integers(1, 256))
        rig.write(bytes(frame) + rng.bytes(int(rng.integers(40))))
        rig.run(0.01)
    assert not rig.autopilot.armed
    rig.run(2)
    assert rig.command(400, 1) == ACCEPTED


def test_absurd_parameters_and_setpoints_leave_the_bench_running():
    rig, rng = Rig().hover(), np.random.default_rng(4)
    rig.stream("SCALED_IMU", 50)
    names = [name for name in listed_parameters(rig) if not name.startswith(("FS_", "MAV_"))]
    absurd = [0.0, -1.0, 1e-30, 30.0, 3e38, -3e38, math.inf, math.nan]
    for _ in range(300):
        rig.mav.param_set_send(1, 1, rng.choice(names).encode(), rng.choice(absurd), 9)
        rig.setpoint = (int(rng.choice([0, 7, 128])), [0, 1, 0, 0], *rng.choice(absurd, 4))
        rig.run(0.05)
    assert np.isfinite(rig.truth.position_m).all()
    assert rig.messages("ATTITUDE", rig.now_s - 0.05)
