import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from firmware_bridge import outgoing
from firmware_bridge.values import Odometry, Setpoint
from firmware_bridge.wire import Encoder
from tests.firmware_bridge.rig import Rig

HOVER = Setpoint(0, 0, 0, 0, 0)
FLIP = np.diag([1, -1, -1])
STATE = Odometry(
    12.5,
    (1, 2, 3),
    (0.5, -1, 0.2),
    (0.2, -0.3, 2),
    (0.1, 0.2, 0.3),
    (0.1, 0.2, 0.3),
    (0.4, 0.1, 0.2),
    0.05,
    258,
    0.7,
)


def matrix(q):
    return Rotation.from_quat([*q[1:], q[0]]).as_matrix()


def flown(rig, setpoint):
    rig.sent.clear()
    rig.link.send_setpoint(setpoint, rig.now_s)
    rig.run(0.03)
    return rig.of("SET_ATTITUDE_TARGET")


def test_nose_down_facing_left_pushes_west_and_turns_anticlockwise():
    (message,) = flown(Rig().ready(), Setpoint(0, 0.2, math.pi / 2, 0.5, 0))
    assert (message.target_system, message.target_component, message.type_mask) == (7, 1, 0)
    ned_from_body = matrix(message.q)
    assert ned_from_body @ (0, 0, -1) == pytest.approx((0, -math.sin(0.2), -math.cos(0.2)), abs=1e-6)
    rates = (message.body_roll_rate, message.body_pitch_rate, message.body_yaw_rate)
    assert ned_from_body @ rates == pytest.approx((0, 0, -0.5), abs=1e-6)


@pytest.mark.parametrize(
    "names", [{}, {"WPNAV_SPEED_UP": None, "WPNAV_SPEED_DN": None, "WP_SPD_UP": 2.5, "WP_SPD_DN": 1.5}]
)
def test_thrust_is_a_climb_rate_with_two_slopes(names):
    rig = Rig(MAV_GCS_SYSID=None, SYSID_MYGCS=7, **names).ready()
    for climb_mps, thrust in [(0, 0.5), (1, 0.7), (-0.5, 1 / 3), (9, 1), (-9, 0)]:
        (message,) = flown(rig, replace(HOVER, climb_rate_mps=climb_mps))
        assert message.thrust == pytest.approx(thrust)


@pytest.mark.parametrize("options", [8, None])
def test_no_setpoint_while_thrust_might_be_real_thrust(options):
    rig = Rig(GUID_OPTIONS=options)
    rig.run(1)
    assert flown(rig, HOVER) == []


def test_any_setpoint_is_dropped_or_arrives_finite_and_limited():
    rig = Rig().ready()

    @settings(deadline=None, derandomize=True)
    @given(st.tuples(*[st.floats(-9, 9)] * 5), st.integers(0, 4), st.floats() | st.floats(-9, 9))
    def check(usual, index, odd):
        messages = flown(rig, Setpoint(*usual[:index], odd, *usual[index + 1 :]))
        assert len(messages) == (abs(odd) <= 1e6)
        for message in messages:
            assert math.hypot(*message.q) == pytest.approx(1, abs=1e-5) and 0 <= message.thrust <= 1
            assert matrix(message.q)[2, 2] >= math.cos(math.radians(35.01))
            assert math.hypot(message.body_roll_rate, message.body_pitch_rate, message.body_yaw_rate) < 3.15

    check()


def test_only_the_newest_setpoint_goes_and_it_goes_first_and_never_late():
    rig = Rig().ready()
    rig.link.send_odometry(STATE)
    rig.link.send_setpoint(replace(HOVER, climb_rate_mps=1), rig.now_s)
    assert [message.thrust for message in flown(rig, HOVER)] == [0.5]
    assert rig.sent[0].get_type() == "SET_ATTITUDE_TARGET"
    rig.link.send_setpoint(HOVER, rig.now_s)
    rig.now_s += 0.2
    rig.run(0.05)
    assert len(rig.of("SET_ATTITUDE_TARGET")) == 1


def test_odometry_against_scipy():
    rig = Rig().ready()
    rig.link.send_odometry(STATE)
    rig.link.send_target(12.25, (1, 2, -3))
    rig.run(0.01)
    (m,), (target,) = rig.of("ODOMETRY"), rig.of("DEBUG_VECT")
    arena_from_body = Rotation.from_euler("ZYX", STATE.roll_pitch_yaw_rad[::-1]).as_matrix()
    frd_from_arena = FLIP @ arena_from_body.T
    assert (m.time_usec, m.frame_id, m.child_frame_id, m.reset_counter, m.quality) == (
        12_500_000,
        20,
        12,
        2,
        70,
    )
    assert (m.x, m.y, m.z, m.rollspeed, m.pitchspeed, m.yawspeed) == pytest.approx(
        (1, -2, -3, 0.1, -0.2, -0.3)
    )
    assert matrix(m.q) == pytest.approx(FLIP @ arena_from_body @ FLIP, abs=1e-6)
    assert (m.vx, m.vy, m.vz) == pytest.approx(frd_from_arena @ STATE.velocity_mps)
    assert [m.pose_covariance[i] for i in (0, 6, 11, 20)] == pytest.approx([0.01, 0.04, 0.09, 0.0025])
    covariance = frd_from_arena @ np.diag(np.square(STATE.velocity_sigma_mps)) @ frd_from_arena.T
    assert [m.velocity_covariance[i] for i in (0, 1, 2, 6, 7, 11)] == pytest.approx(
        covariance[np.triu_indices(3)]
    )
    assert (target.name, target.time_usec, target.x, target.y, target.z) == ("TARGET", 12_250_000, 1, -2, 3)


@pytest.mark.parametrize(
    "change",
    [{"time_s": math.nan}, {"position_m": (0, 1e39, 0)}, {"yaw_sigma_rad": math.nan}, {"quality": math.nan}],
)
def test_odometry_that_is_not_finite_is_dropped(change):
    assert outgoing.odometry(replace(STATE, **change)) is None


def test_a_lost_estimate_is_sent_as_failed():
    message = outgoing.odometry(replace(STATE, quality=0, position_sigma_m=(math.inf,) * 3))
    assert message.quality == -1 and message.pose_covariance[0] == 1e6
    assert Encoder(1).encode(message)


@pytest.mark.parametrize(("length", "chunks"), [(50, 1), (51, 2), (100, 3), (5000, 9)])
def test_long_text_is_chunked(length, chunks):
    rig = Rig().ready()
    text = ("0123456789" * 500)[:length]
    rig.link.send_text(text, warning=True)
    rig.run(0.6)
    messages = rig.of("STATUSTEXT")
    assert "".join(m.text for m in messages) == text[:400]
    assert [(m.severity, m.id > 0, m.chunk_seq) for m in messages] == [
        (4, chunks > 1, i) for i in range(chunks)
    ]


@pytest.mark.parametrize(
    ("baud", "setpoints", "odometry"), [(57600, 200, 0), (115200, 300, 0), (230400, 300, 100)]
)
def test_overload_stays_within_the_line_and_starves_neither_heartbeats_nor_commands(
    baud, setpoints, odometry
):
    rig = Rig(baud)
    rig.run(1.5)
    rig.sent.clear()
    sizes = []

    def load():
        sizes.append(len(rig.written))
        rig.link.send_setpoint(HOVER, rig.now_s)
        rig.link.send_text("chatter " * 20)
        if len(sizes) % 3 == 1:
            rig.link.send_odometry(STATE)
        if len(sizes) == 200:
            rig.link.land(rig.now_s)

    rig.run(3, load)
    assert max(np.convolve(sizes, np.ones(100))) < baud / 10
    assert len(rig.of("SET_ATTITUDE_TARGET")) >= setpoints and len(rig.of("ODOMETRY")) >= odometry
    assert len(rig.of("HEARTBEAT")) >= 13 and rig.link.status.mode_name == "LAND"
