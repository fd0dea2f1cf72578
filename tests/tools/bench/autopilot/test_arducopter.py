"""Each behaviour and trap of the real firmware, provoked over the wire and judged from the truth."""

import math

import numpy as np
import pytest

from tests.tools.bench.autopilot.rig import (
    ACCEPTED,
    ALT_HOLD,
    FAILED,
    GUIDED,
    GUIDED_NOGPS,
    LAND,
    STABILIZE,
    Rig,
    set_up,
)


def climbs_mps(path):
    return np.array([truth.velocity_mps[2] for truth in path])


def angles_deg(rig):
    """As the autopilot reports them, with yaw counted from the heading at arming."""
    attitude = rig.last("ATTITUDE")
    turn_deg = math.remainder(math.degrees(attitude.yaw) - rig.heading_deg, 360)
    return math.degrees(attitude.roll), math.degrees(attitude.pitch), turn_deg


def landed_state(rig):
    return rig.last("EXTENDED_SYS_STATE").landed_state


def test_early_arming_is_refused_and_only_the_text_says_why():
    rig = Rig()
    rig.set_mode(GUIDED_NOGPS)
    rig.run(1.8)
    assert rig.command(400, 1) == FAILED
    assert rig.texts() == ["PreArm: System not initialised"]
    rig.run(0.2)
    assert rig.command(400, 1) == ACCEPTED
    rig.run(1)
    assert rig.last("HEARTBEAT").base_mode & 128
    assert rig.last("HEARTBEAT").custom_mode == GUIDED_NOGPS


@pytest.mark.parametrize(("mode", "reason"), [(GUIDED, "Need Position"), (LAND, "not armable")])
def test_disarmed_it_enters_modes_in_which_it_will_not_arm(mode, reason):
    rig = Rig()
    rig.run(2)
    assert rig.set_mode(mode) == ACCEPTED
    assert rig.command(400, 1) == FAILED
    assert reason in rig.texts()[-1]


def test_in_the_air_it_refuses_guided_and_disarming_unless_forced():
    rig = Rig().hover()
    assert rig.set_mode(GUIDED) == rig.command(400, 0) == FAILED
    assert (rig.autopilot.mode_name, rig.autopilot.armed) == ("GUIDED_NOGPS", True)
    assert rig.command(400, 0, 21196) == ACCEPTED
    assert climbs_mps(rig.run(0.4))[-1] < -3


def test_half_thrust_stays_down_and_it_disarms_after_ten_seconds():
    rig = Rig().arm()
    rig.steer(0.5)
    assert rig.time_until(lambda: not rig.autopilot.armed) == pytest.approx(10, abs=0.05)
    assert all(truth.on_ground for truth in rig.path)


@pytest.mark.parametrize("parameters", [{}, None])
def test_take_off_is_late_announced_early_and_overshoots(parameters):
    rig = Rig(parameters=parameters).arm()
    rig.steer(0.7)
    announced_s = rig.time_until(lambda: landed_state(rig) == 2)
    early_s = rig.time_until(lambda: not rig.truth.on_ground)
    assert 3 < announced_s + early_s < 4
    assert 0.4 < early_s < 1.2
    assert 1.25 < climbs_mps(rig.run(2.5)).max() < 1.6


@pytest.mark.parametrize(
    ("thrust", "climb_mps"), [(0.7, 1), (0.33, -0.51), (0.5, 0), (7, 2.5), (math.nan, 0)]
)
def test_thrust_is_a_climb_rate_with_two_slopes(thrust, climb_mps):
    rig = Rig().hover(5)
    rig.steer(thrust)
    assert climbs_mps(rig.run(8))[200:].mean() == pytest.approx(climb_mps, abs=0.07)


@pytest.mark.parametrize(
    ("acceleration_cmss", "jerk_mps3", "halfway_s"), [(100, 5, 1.1), (250, 20, 0.46), (250, 2, 1.22)]
)
def test_climb_is_limited_in_acceleration_and_jerk(acceleration_cmss, jerk_mps3, halfway_s):
    rig = Rig(parameters=set_up(WPNAV_ACCEL_Z=acceleration_cmss, PSC_JERK_Z=jerk_mps3)).hover()
    rig.run(2)
    rig.steer(0.9)
    assert rig.time_until(lambda: rig.truth.velocity_mps[2] > 1) == pytest.approx(halfway_s, abs=0.15)


def test_it_makes_up_lost_height_because_its_target_is_a_position():
    rig = Rig().hover()
    start_m = rig.truth.position_m[2]
    rig.vehicle.hover_throttle *= 2
    assert min(truth.position_m[2] for truth in rig.run(3)) < start_m - 0.4
    assert rig.run(4)[-1].position_m[2] == pytest.approx(start_m, abs=0.25)


def test_left_alone_it_wanders_in_height_and_level_is_not_level():
    rig = Rig().hover()
    path = rig.run(20)
    assert 0.05 < np.ptp([truth.position_m[2] for truth in path]) < 0.7
    true_tilt_rad = np.mean([truth.roll_pitch_yaw_rad[:2] for truth in path], axis=0)
    assert math.degrees(np.hypot(*true_tilt_rad)) == pytest.approx(0.5, abs=0.05)
    assert angles_deg(rig) == pytest.approx((0, 0, 0), abs=0.1)
    assert abs(math.degrees(path[-1].roll_pitch_yaw_rad[2] - path[0].roll_pitch_yaw_rad[2])) == pytest.approx(
        2, abs=0.05
    )


def test_the_option_for_real_thrust_makes_half_thrust_a_fast_climb():
    rig = Rig().hover()
    rig.mav.param_set_send(1, 1, b"GUID_OPTIONS", 8, 6)
    rig.steer(0.5, roll_deg=10)
    assert climbs_mps(rig.run(2))[-1] == pytest.approx(4.9, abs=0.7)
    rig.setpoint, last_m = None, rig.truth.position_m[2]
    assert abs(climbs_mps(rig.run(6))[-1]) < 0.3
    assert rig.truth.position_m[2] > last_m + 4


@pytest.mark.parametrize("fault", [{"mask": 3}, {"mask": 7 + 64}, {"length": 1.002}, {"length": math.nan}])
def test_a_bad_setpoint_is_dropped_silently_and_the_last_flown_until_the_time_out(fault):
    rig = Rig(parameters={}).hover()
    rig.steer(roll_deg=5)
    rig.run(0.5)
    said = rig.texts()
    rig.steer(roll_deg=-5, **fault)
    rig.run(2.9)
    assert angles_deg(rig)[0] == pytest.approx(5, abs=0.2)
    rig.run(0.8)
    assert angles_deg(rig)[0] == pytest.approx(0, abs=0.2)
    assert rig.texts() == said


def test_nothing_limits_the_lean_and_the_height_holds():
    rig = Rig().hover()
    rig.steer(pitch_deg=-50)
    path = rig.run(1.5)
    assert angles_deg(rig)[1] == pytest.approx(-50, abs=0.3)
    assert path[-1].velocity_mps[0] > 10
    assert path[-1].position_m[2] == pytest.approx(path[0].position_m[2], abs=0.4)


@pytest.mark.parametrize(("limit_dps", "peak_dps"), [(0, (110, 200)), (45, (44, 55))])
def test_the_identity_quaternion_spins_it_to_its_own_north(limit_dps, peak_dps):
    rig = Rig(parameters=set_up(ATC_RATE_Y_MAX=limit_dps)).hover()
    rig.steer(turn_deg=90 - rig.heading_deg)
    rig.run(6)
    rig.setpoint = (7, [1, 0, 0, 0], 0, 0, 0, 0.5)
    rates_dps = np.degrees([truth.body_rates_rps[2] for truth in rig.run(4)])
    assert peak_dps[0] < rates_dps.max() < peak_dps[1]
    assert rates_dps[9] < 27  # 270°/s² for 0.1 s
    assert math.degrees(rig.last("ATTITUDE").yaw) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize(("mask", "offset_deg"), [(0, 4.5), (7, 0)])
def test_a_yaw_rate_only_offsets_a_fixed_heading(mask, offset_deg):
    rig = Rig().hover()
    rig.steer(mask=mask, rates_dps=(0, 0, 30))
    rig.run(3)
    assert angles_deg(rig)[2] == pytest.approx(offset_deg, abs=0.2)


def test_rates_alone_are_integrated():
    rig = Rig().hover()
    rig.steer(mask=128, rates_dps=(5, -3, 30), length=0)
    rig.run(2)
    assert angles_deg(rig) == pytest.approx((9.4, -5.6, 58), rel=0.05)


def test_a_steady_descent_lands_is_noticed_late_and_disarms_later():
    rig = Rig().hover()
    rig.steer(0.33)
    rig.time_until(lambda: rig.truth.on_ground)
    assert 1.5 < rig.time_until(lambda: landed_state(rig) == 1) < 2.5
    assert rig.time_until(lambda: not rig.autopilot.armed) == pytest.approx(10, abs=0.05)


def test_the_land_command_ignores_setpoints_descends_at_once_and_disarms():
    rig = Rig().hover(2)
    rig.steer(0.8, roll_deg=10)
    assert rig.command(21) == ACCEPTED
    assert climbs_mps(rig.run(3))[100:].mean() == pytest.approx(-0.5, abs=0.1)
    assert (rig.last("HEARTBEAT").custom_mode, landed_state(rig)) == (LAND, 4)
    assert angles_deg(rig)[0] == pytest.approx(0, abs=0.2)
    rig.time_until(lambda: rig.truth.on_ground)
    assert 1.5 < rig.time_until(lambda: not rig.autopilot.armed) < 2.5
    assert rig.vehicle.touchdown_speed_mps == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    "options", [{"parameters": {}}, {"parameters": set_up(MAV_GCS_SYSID=255)}, {"system_id": 2}]
)
def test_an_unwatched_companion_can_die_and_it_coasts_and_never_lands(options):
    rig = Rig(**options).hover()
    rig.steer(pitch_deg=-10)
    rig.run(1)
    rig.setpoint, rig.heartbeats = None, False
    assert rig.run(4)[-1].velocity_mps[0] > 0.5
    assert rig.run(8)[-1].position_m[2] > 1.3
    assert rig.autopilot.mode_name == "GUIDED_NOGPS"


def test_lost_heartbeats_land_it_after_a_pause_whatever_is_sent_afterwards():
    rig = Rig().hover()
    rig.heartbeats = False  # the setpoints go on, and do not count
    assert rig.time_until(lambda: rig.autopilot.mode_name == "LAND") == pytest.approx(1.95, abs=0.07)
    assert np.abs(climbs_mps(rig.run(3.9))).max() < 0.2
    assert rig.last("HEARTBEAT").system_status == 5
    rig.heartbeats = True
    assert climbs_mps(rig.run(1))[-1] < -0.35
    rig.time_until(lambda: not rig.autopilot.armed)
    assert rig.autopilot.mode_name == "LAND"
    assert rig.texts()[1:3] == ["GCS Failsafe", "GCS Failsafe Cleared"]


def test_lost_heartbeats_on_the_ground_disarm_it_and_block_arming():
    rig = Rig().arm()
    rig.heartbeats = False
    assert rig.time_until(lambda: not rig.autopilot.armed) < 2.1
    assert rig.command(400, 1) == FAILED
    assert rig.texts()[-1] == "PreArm: GCS failsafe on"


@pytest.mark.parametrize(("options", "mode"), [(16, "ALT_HOLD"), (0, "LAND")])
def test_whether_a_lost_companion_takes_the_pilots_mode_depends_on_fs_options(options, mode):
    rig = Rig(parameters=set_up(FS_OPTIONS=options)).hover()
    rig.autopilot.pilot_selects("ALT_HOLD", rig.now_s)
    rig.heartbeats = False
    rig.run(3)
    assert rig.autopilot.mode_name == mode


def test_the_pilot_takes_over_but_a_mode_command_overrides_the_pilot():
    rig = Rig().hover()
    rig.stream("RC_CHANNELS", 10)
    rig.steer(0.8, roll_deg=10)
    rig.autopilot.pilot_selects("ALT_HOLD", rig.now_s)
    assert np.abs(climbs_mps(rig.run(2))).max() < 0.2
    assert angles_deg(rig)[0] == pytest.approx(0, abs=0.2)
    assert (rig.last("HEARTBEAT").custom_mode, rig.last("RC_CHANNELS").chan3_raw) == (ALT_HOLD, 1500)
    assert rig.set_mode(GUIDED_NOGPS) == ACCEPTED
    rig.run(1)
    assert angles_deg(rig)[0] == pytest.approx(10, abs=0.2)


def test_stabilize_with_the_throttle_down_drops_it():
    rig = Rig().hover()
    assert rig.set_mode(STABILIZE) == ACCEPTED
    rig.run(1)
    assert rig.vehicle.touchdown_speed_mps > 4
