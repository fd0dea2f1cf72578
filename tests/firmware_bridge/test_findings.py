"""The link's share of preflight, and the parameters that mend it."""

import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.link import Link
from firmware_bridge.parameters import number
from firmware_bridge.values import Level, Odometry, Outcome
from tests.firmware_bridge.pair import STAND_INS, Pair
from tests.firmware_bridge.rig import GROUND_STATION, Rig, frame, heartbeat
from tools.bench.autopilot import PX4, ArduCopter
from tools.bench.autopilot.arducopter.settings import TIERCEL_SETUP as ARDUCOPTER_SETUP
from tools.bench.autopilot.px4.settings import TIERCEL_SETUP as PX4_SETUP

both = pytest.mark.parametrize("stand_in", STAND_INS)
SETUPS = {ArduCopter: ARDUCOPTER_SETUP, PX4: PX4_SETUP}
FACTORY_FILES = {
    ArduCopter: "FS_GCS_ENABLE,5\nFS_GCS_TIMEOUT,2\nFS_THR_ENABLE,3\nGUID_TIMEOUT,0.2\nMAV_GCS_SYSID,1\n"
    "PSC_JERK_Z,20\nWPNAV_ACCEL_Z,250\n",
    PX4: "# Vehicle-Id Component-Id Name Value Type\n"
    "1\t1\tCOM_OBL_RC_ACT\t4\t6\n1\t1\tCOM_OF_LOSS_T\t0.5\t9\n"
    "1\t1\tCOM_RC_OVERRIDE\t3\t6\n1\t1\tNAV_RCL_ACT\t3\t6\n",
}


def named(link, name):
    (found,) = [found for found in link.findings() if found.name == name]
    return found


@both
def test_a_sound_vehicle_never_fails_on_its_way_to_passing(stand_in):
    pair = Pair(stand_in)
    pair.autopilot.step(2.0)  # it has finished starting
    pair.now_s = 2.0
    pair.autopilot.transmit(2.0)
    for _ in range(30):
        pair.run(0.1)
        assert Level.FAIL not in {found.level for found in pair.link.findings()}
    assert pair.link.status.not_ready is None and pair.link.parameter_fixes() == {}
    for name in ("autopilot", "answers", "baud", "ATTITUDE", "SCALED_IMU", "pilot's control"):
        assert named(pair.link, name).level is Level.OK
    assert f"arrives at {pair.link.rates_hz['SCALED_IMU']:.0f} Hz" in named(pair.link, "SCALED_IMU").text


@both
def test_factory_settings_are_all_named_printed_and_mended_only_when_asked(stand_in):
    pair = Pair(stand_in, parameters={})
    link = pair.link
    pair.run(2.5)
    fixes = link.parameter_fixes()
    assert {name for name, found in pair.troubles().items() if found.level is Level.FAIL} == fixes.keys()
    assert link.parameter_file(fixes) == FACTORY_FILES[stand_in]
    assert link.arm(pair.now_s).outcome is link.request_control(pair.now_s).outcome is Outcome.REFUSED
    assert "PARAM_SET" not in pair.kinds_sent()
    for request in [link.set_parameter(name, value, pair.now_s) for name, value in fixes.items()]:
        assert pair.settle(request).outcome is Outcome.ACCEPTED
    pair.link = Link(921600)  # which reads them afresh
    pair.ready()


@pytest.mark.parametrize(
    ("stand_in", "name", "value", "level", "words"),
    [
        (ArduCopter, "FS_GCS_ENABLE", 1, Level.FAIL, "is 1 (RTL): set it to 5 (land), so that the vehicle"),
        (ArduCopter, "WPNAV_ACCEL_Z", 100, Level.FAIL, "is 100: set it to 250"),
        # A bit's number, entered in place of its value.
        (
            ArduCopter,
            "FS_OPTIONS",
            4,
            Level.WARN,
            "is 4 (bit 2 = 4: guided flight goes on without the radio)",
        ),
        (ArduCopter, "FS_OPTIONS", 0, Level.WARN, "the firmware switches to LAND, and the pilot must move"),
        (PX4, "COM_RC_OVERRIDE", 1, Level.FAIL, "is 1 (bit 0 = 1: sticks override automatic modes): set it"),
        (PX4, "COM_RCL_EXCEPT", 5, Level.FAIL, "OFFBOARD ignores radio loss): set it to 1 (bit 0 = 1"),
        (PX4, "COM_OBL_RC_ACT", 7, Level.FAIL, "is 7 (disarm): set it to 4 (land)"),
        (PX4, "COM_OF_LOSS_T", 0.0, Level.FAIL, "is 0: set it to 0.5"),
        (PX4, "COM_RC_IN_MODE", 4, Level.FAIL, "is 4 (sticks are disabled): set it to 3"),
        (PX4, "MAV_FWDEXTSP", 0, Level.FAIL, "is 0 (setpoints are dropped): set it to 1"),
        (PX4, "MPC_THR_HOVER", 0.95, Level.FAIL, "is 0.95: set it to 0.5"),
        (PX4, "COM_LOW_BAT_ACT", 3, Level.WARN, "is 3 (return, then land): set it to 2 (land)"),
    ],
)
def test_a_wrong_parameter_gives_its_value_meaning_and_remedy(stand_in, name, value, level, words):
    pair = Pair(stand_in, parameters={**SETUPS[stand_in], name: value})
    pair.run(0.6)
    told = {found.level for found in pair.troubles().values() if words in found.text and name in found.text}
    assert told == {level}
    assert list(pair.link.parameter_fixes()) == [name]


def test_two_wishes_for_one_bitmask_are_met_together_and_other_bits_kept():
    rig = Rig(FS_OPTIONS=4 + 8).ready()
    assert rig.link.parameter_fixes() == {"FS_OPTIONS": 8 + 16}


def test_a_newer_name_is_mended_in_its_own_unit():
    rig = Rig(WPNAV_ACCEL_Z=None, WP_ACC_Z=1.0)
    rig.run(1)
    assert rig.link.parameter_fixes() == {"WP_ACC_Z": 2.5}


@pytest.mark.parametrize(("enabled", "fixes"), [(0, {}), (1, {"FENCE_ACTION": 2})])
def test_a_fences_action_matters_only_while_it_is_on(enabled, fixes):
    assert Rig(FENCE_ENABLE=enabled, FENCE_ACTION=1).ready().link.parameter_fixes() == fixes


@both
def test_a_slow_line_is_blamed_before_the_streams_that_it_slows(stand_in):
    pair = Pair(stand_in, baud=38400)
    pair.run(3)
    assert "38400 baud is too slow" in pair.link.status.not_ready and "921600" in pair.link.status.not_ready
    assert pair.troubles()["ATTITUDE"].level is Level.FAIL
    assert (
        f"arrives at {pair.link.rates_hz['ATTITUDE']:.0f} Hz, at least 50" in pair.troubles()["ATTITUDE"].text
    )


@both
def test_an_autopilot_that_cannot_hear_us_fails_however_much_it_says(stand_in):
    pair = Pair(stand_in)
    pair.mangle = lambda data: data + pair.link.transmit(pair.now_s) + GROUND_STATION
    pair.run(3.5, alive=False)
    assert pair.troubles()["answers"].level is Level.FAIL and "TX" in pair.link.status.not_ready


def test_heartbeats_that_would_hide_a_dead_companion_stop_a_flight():
    rig = Rig().ready()
    rig.say(heartbeat(autopilot=8, vehicle=6), system=7, component=190)
    rig.run(0.1)
    assert "component 190 also sends heartbeats as system 7" in rig.link.status.not_ready
    rig.run(5)
    assert rig.link.status.not_ready is None


@pytest.mark.parametrize(("vision", "level", "count"), [(0, Level.OK, 2), (1, Level.WARN, 100)])
def test_odometry_is_thinned_for_a_ground_stations_radio_only_if_unused(vision, level, count):
    rig = Rig(VISO_TYPE=vision).ready()
    rig.link.receive(GROUND_STATION, rig.now_s)
    still = (0.0, 0.0, 0.0)
    rig.run(1, lambda: rig.link.send_odometry(Odometry(rig.now_s, *[still] * 6, 0.0, 0, 1.0)))
    assert (named(rig.link, "ground station").level, len(rig.of("ODOMETRY"))) == (level, count)


@both
@pytest.mark.parametrize("case", ["fraction", "huge", "nan", "unknown"])
def test_a_write_that_cannot_be_made_says_why_and_sends_nothing(stand_in, case):
    integer = "NAV_RCL_ACT" if stand_in is PX4 else "FS_GCS_ENABLE"
    name, value, words = {
        "fraction": (integer, 1.5, "does not fit"),
        "huge": (integer, 2.0**40, "does not fit"),
        "nan": (integer, math.nan, "not a finite"),
        "unknown": ("NO_SUCH", 1, "does not report such a parameter"),
    }[case]
    pair = Pair(stand_in)
    pair.run(0.1)
    request = pair.settle(pair.link.set_parameter(name, value, pair.now_s))
    assert request.outcome is not Outcome.ACCEPTED and words in request.reason
    assert "PARAM_SET" not in pair.kinds_sent()


@pytest.mark.parametrize("value", [-1, 0, 2**24 + 1, -(2**31)])
def test_px4_integers_arrive_exactly(value):
    pair = Pair(PX4)
    pair.run(0.1)
    assert pair.settle(pair.link.set_parameter("NAV_DLL_ACT", value, pair.now_s)).outcome is Outcome.ACCEPTED
    assert pair.link.parameters.values["NAV_DLL_ACT"] == value
    assert f"\tNAV_DLL_ACT\t{value}\t6\n" in pair.link.parameter_file({"NAV_DLL_ACT": value})


def test_a_write_that_the_autopilot_ignores_is_not_accepted():
    rig = Rig().ready()
    request = rig.link.set_parameter("GUID_TIMEOUT", 0.25, rig.now_s)
    rig.run(3.1)
    assert request.outcome is Outcome.UNANSWERED and len(rig.of("PARAM_SET")) == 3


def test_nothing_is_written_to_an_armed_vehicle():
    rig = Rig().ready()
    pending = rig.link.set_parameter("GUID_TIMEOUT", 0.25, rig.now_s)
    rig.armed = True
    rig.link.receive(frame(heartbeat(armed=True)), rig.now_s)
    refused = rig.link.set_parameter("FS_OPTIONS", 0, rig.now_s)
    rig.run(1)
    assert "armed" in pending.reason and "armed" in refused.reason and not rig.of("PARAM_SET")


def test_a_parameter_file_needs_an_autopilot():
    with pytest.raises(ValueError, match="no autopilot has been heard"):
        Link(921600).parameter_file({})


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_backup_restores_every_value_exactly(value):
    assert struct.unpack("<f", struct.pack("<f", float(number(value)))) == (value,)
