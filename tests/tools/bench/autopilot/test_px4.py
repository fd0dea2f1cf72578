"""The traps that the real PX4 was seen to set, each reproduced over bytes."""

import math
import struct

import pytest

from service.geometry import wrap_rad
from tests.tools.bench.autopilot.rig import ACCEPTED, FAILED, TRY_LATER, Rig
from tools.bench.autopilot import PX4
from tools.bench.autopilot.px4.settings import TIERCEL_SETUP

ALTCTL, POSCTL, OFFBOARD = 2, 3, 6
INT32, REAL32 = 6, 9


class Px4Rig(Rig):
    stand_in = PX4

    def arm(self):
        self.run(0.5)
        self.heading_deg = math.degrees(self.last("ATTITUDE").yaw)
        self.steer(0.0)
        self.run(1.5)
        assert self.set_mode(OFFBOARD) == ACCEPTED
        assert self.command(400, 1) == ACCEPTED
        return self

    def hover(self, height_m=3.0):
        """Lifted by hand, since nothing holds its height."""
        self.arm().hold()
        self.run(0.2)
        self.vehicle.position_m, self.vehicle.velocity_mps = (0.0, 0.0, height_m), (0.0, 0.0, 0.0)
        self.run(0.3)
        return self

    def hold(self, **steering):
        self.steer(self.vehicle.hover_throttle, **steering)

    def turned_deg(self):
        return math.degrees(wrap_rad(self.last("ATTITUDE").yaw - math.radians(self.heading_deg)))


def test_offboard_is_accepted_without_setpoints_but_does_not_arm():
    rig = Px4Rig()
    rig.run(2.1)
    assert rig.set_mode(OFFBOARD) == ACCEPTED
    assert rig.command(400, 1) == TRY_LATER
    assert rig.arm().autopilot.armed and rig.texts() == []


def test_setpoints_are_dropped_unless_they_are_forwarded():
    rig = Px4Rig(parameters={"MAV_FWDEXTSP": 0})
    rig.setpoint = (7, [1, 0, 0, 0], 0, 0, 0, 0)
    rig.run(2.1)
    assert (rig.set_mode(OFFBOARD), rig.command(400, 1)) == (ACCEPTED, TRY_LATER)


def test_thrust_is_real_and_has_no_ramp():
    rig = Px4Rig().arm()
    rig.steer(0.7)
    assert rig.run(1)[-1].position_m[2] > 1.2


def test_a_lean_is_not_made_up_for():
    rig = Px4Rig().hover()
    rig.hold(roll_deg=30)
    assert rig.run(1)[-1].velocity_mps[2] < -0.6


def test_ignoring_thrust_means_none():
    rig = Px4Rig().hover()
    rig.hold(mask=7 + 64)
    assert rig.run(0.6)[-1].velocity_mps[2] < -3.9


def test_the_identity_quaternion_turns_it_to_its_own_north():
    rig = Px4Rig().hover()
    assert abs(rig.heading_deg) > 20
    rig.hold(turn_deg=-rig.heading_deg)
    rig.run(2.5)
    assert math.degrees(rig.last("ATTITUDE").yaw) == pytest.approx(0, abs=1)


@pytest.mark.parametrize(("mask", "offset_deg"), [(3, 11), (7, 0)])
def test_a_yaw_rate_only_offsets_a_fixed_heading(mask, offset_deg):
    rig = Px4Rig().hover()
    rig.hold(mask=mask, rates_dps=(0, 0, 30))
    rig.run(2)
    assert rig.turned_deg() == pytest.approx(offset_deg, abs=1)


@pytest.mark.parametrize(
    ("parameters", "timeout_s", "mode", "controller"),
    [({}, 1.0, "ALTCTL", "nobody"), (TIERCEL_SETUP, 0.5, "LAND", "firmware")],
)
def test_the_last_setpoint_is_flown_until_the_time_out(parameters, timeout_s, mode, controller):
    rig = Px4Rig(parameters=parameters).hover()
    rig.hold(roll_deg=5)
    rig.run(0.3)
    rig.setpoint = None
    assert rig.time_until(lambda: rig.autopilot.mode_name != "OFFBOARD") == pytest.approx(timeout_s, abs=0.02)
    assert math.degrees(rig.last("ATTITUDE").roll) == pytest.approx(5, abs=0.3)
    assert (rig.autopilot.mode_name, rig.autopilot.in_control) == (mode, controller)


def test_lost_heartbeats_change_nothing():
    rig = Px4Rig().hover()
    rig.heartbeats = False
    rig.run(6)
    assert rig.autopilot.in_control == "companion"


def test_a_failsafe_landing_disarms_and_then_reads_offboard_again():
    rig = Px4Rig().hover(1.0)
    rig.setpoint = None
    rig.time_until(lambda: rig.truth.on_ground)
    assert rig.vehicle.touchdown_speed_mps < 1
    assert (rig.autopilot.mode_name, rig.last("EXTENDED_SYS_STATE").landed_state) == ("LAND", 2)
    assert 2 < rig.time_until(lambda: not rig.autopilot.armed) < 6
    assert rig.autopilot.mode_name == "OFFBOARD"


@pytest.mark.parametrize(("commanded", "mode"), [(False, "OFFBOARD"), (True, "LAND")])
def test_setpoints_end_a_failsafe_landing_unasked_but_not_a_commanded_one(commanded, mode):
    rig = Px4Rig().hover()
    rig.setpoint = None
    rig.run(1)
    assert rig.autopilot.mode_name == "LAND"
    if commanded:
        assert rig.command(21) == ACCEPTED
    rig.hold()
    rig.run(0.1)
    assert rig.autopilot.mode_name == mode


def test_in_the_air_it_refuses_position_modes_and_disarming_unless_forced():
    rig = Px4Rig().hover()
    assert rig.set_mode(POSCTL) == rig.command(400, 0) == TRY_LATER
    assert rig.command(400, 0, 21196) == ACCEPTED and not rig.autopilot.armed


def test_with_no_take_off_it_disarms_after_ten_seconds():
    rig = Px4Rig().arm()
    assert rig.time_until(lambda: not rig.autopilot.armed) == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize(("override", "controller"), [(1, "companion"), (3, "pilot")])
def test_sticks_take_over_only_if_set_to(override, controller):
    rig = Px4Rig(parameters={"COM_RC_OVERRIDE": override}).hover()
    rig.autopilot.radio.channels_us[0] = 1900
    rig.run(0.05)
    assert rig.autopilot.in_control == controller


def test_the_pilot_keeps_control_against_setpoints_but_not_against_a_mode_command():
    rig = Px4Rig().hover()
    rig.autopilot.pilot_takes_over(rig.now_s)
    rig.run(1.1)
    assert (rig.autopilot.in_control, rig.last("HEARTBEAT").custom_mode) == ("pilot", ALTCTL << 16)
    assert rig.set_mode(OFFBOARD) == ACCEPTED and rig.autopilot.in_control == "companion"


@pytest.mark.parametrize("make", [Rig, Px4Rig])
def test_the_pilot_lands_either_stand_in_and_the_radio_shows_it(make):
    rig = make().hover(1.0)
    rig.stream("RC_CHANNELS", 10)
    rig.autopilot.pilot_lands(rig.now_s)
    rig.run(0.2)
    assert rig.last("RC_CHANNELS").chan3_raw == rig.autopilot.radio.channels_us[2] < 1500
    assert rig.autopilot.in_control == "pilot"
    rig.time_until(lambda: not rig.autopilot.armed, limit_s=25)
    assert rig.truth.on_ground and rig.vehicle.touchdown_speed_mps < 1


def test_heartbeats_stay_at_one_a_second_but_can_be_polled():
    rig = Px4Rig()
    assert rig.stream("HEARTBEAT", 10) == FAILED
    rig.run(2.5)
    assert len(rig.messages("HEARTBEAT")) == 3
    assert rig.command(512, 0) == ACCEPTED and len(rig.messages("HEARTBEAT")) == 4


def test_integer_parameters_travel_as_bytes_and_need_their_type():
    rig = Px4Rig()
    (five,) = struct.unpack("<f", struct.pack("<i", 5))
    rig.mav.param_set_send(1, 1, b"COM_OBL_RC_ACT", 5, REAL32)
    rig.run(0.05)
    assert rig.messages("PARAM_VALUE") == []
    rig.mav.param_set_send(1, 1, b"COM_OBL_RC_ACT", five, INT32)
    rig.run(0.05)
    assert (rig.last("PARAM_VALUE").param_value, rig.last("PARAM_VALUE").param_type) == (five, INT32)
