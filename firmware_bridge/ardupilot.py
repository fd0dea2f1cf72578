"""All that is particular to ArduCopter."""

from collections.abc import Collection, Mapping, Sequence

from firmware_bridge.commands import Command
from firmware_bridge.outgoing import attitude_and_rates
from firmware_bridge.parameters import number
from firmware_bridge.requirements import Requirement, bits, choices
from firmware_bridge.streams import SENSOR_STREAMS, Stream
from firmware_bridge.values import Level, Mode, Setpoint
from firmware_bridge.wire import Message, mavlink

_LAND = 9
_GUIDED_NOGPS = 20
_MODES = {_GUIDED_NOGPS: Mode.COMPANION, _LAND: Mode.LAND}
_REAL_THRUST = 8  # of GUID_OPTIONS
_CONTINUE_GUIDED = 4  # of FS_OPTIONS
_CONTINUE_PILOTED = 16
_ATTITUDE_AND_RATES = 0  # a mask that ignores only some of the rates is dropped without a word
# Older releases give these in centimetres, newer ones in metres under another name.
_METRES_PER_UNIT = {"WPNAV_SPEED_UP": 0.01, "WPNAV_SPEED_DN": 0.01, "WPNAV_ACCEL_Z": 0.01}

_FAILSAFE_OPTIONS = bits(
    {
        0: "AUTO goes on without the radio",
        1: "AUTO goes on without the companion",
        2: "guided flight goes on without the radio",
        3: "a landing goes on",
        4: "pilot's modes go on without the companion",
        5: "release the gripper",
    }
)
_RETURNS = {1: "RTL", 2: "RTL", 3: "SmartRTL or RTL", 4: "SmartRTL or land", 6: "landing sequence or RTL"}
_BATTERY_ACTIONS = choices(_RETURNS | {0: "nothing", 1: "land", 5: "stop the motors", 7: "brake or land"})
_NO_CLIMB = "cannot start a return flight, which climbs"

_THRUST_IS_CLIMB_RATE = Requirement(
    ("GUID_OPTIONS",),
    lambda options: not int(options) & _REAL_THRUST,
    lambda options: int(options) & ~_REAL_THRUST,
    "a setpoint's thrust means climb rate",
    bits({0: "arm from the radio", 2: "ignore the pilot's yaw", 3: "thrust is real thrust"}),
)
_CLIMB = Requirement(
    ("WPNAV_SPEED_UP", "WP_SPD_UP"),
    lambda speed_mps: speed_mps > 0,
    2.5,
    "the vehicle can climb",
    scales=_METRES_PER_UNIT,
)
_DESCENT = Requirement(
    ("WPNAV_SPEED_DN", "WP_SPD_DN"),
    lambda speed_mps: speed_mps > 0,
    1.5,
    "the vehicle can descend",
    scales=_METRES_PER_UNIT,
)
_CONTROL = (
    _THRUST_IS_CLIMB_RATE,
    _CLIMB,
    _DESCENT,
    Requirement(
        ("WPNAV_ACCEL_Z", "WP_ACC_Z"),
        lambda limit_mps2: 2 <= limit_mps2 <= 3,
        2.5,
        "the altitude loop does not oscillate",
        scales=_METRES_PER_UNIT,
    ),
    Requirement(
        ("PSC_JERK_Z", "PSC_JERK_D", "PSC_D_JERK"),
        lambda jerk_mps3: jerk_mps3 >= 15,
        20,
        "the altitude loop does not oscillate",
    ),
)
_COMPANION_LOSS = (
    Requirement(
        ("GUID_TIMEOUT",),
        lambda seconds: 0 <= seconds <= 1,
        0.2,
        "the vehicle levels within 1 s after setpoints stop",
    ),
    Requirement(
        ("FS_GCS_ENABLE",),
        lambda action: action == 5,
        5,
        "the vehicle lands if the companion dies",
        choices(_RETURNS | {0: "nothing", 5: "land", 7: "brake or land"}),
    ),
    Requirement(
        ("FS_GCS_TIMEOUT",),
        lambda seconds: 0 < seconds <= 3,
        2,
        "the landing starts within 3 s after the companion dies",
    ),
)
_OTHER_FAILSAFES = (
    Requirement(
        ("FS_OPTIONS",),
        lambda options: bool(int(options) & _CONTINUE_PILOTED),
        lambda options: int(options) | _CONTINUE_PILOTED,
        "losing the companion does not take STABILIZE, ALT_HOLD or LOITER from the pilot. "
        "Even so, it disarms a vehicle that has landed, or is in STABILIZE or ACRO with the throttle at zero",
        _FAILSAFE_OPTIONS,
        level=Level.WARN,
        title="pilot's control",
        otherwise="As it is, the firmware switches to LAND, and the pilot must move the mode switch again",
    ),
    Requirement(
        ("FS_THR_ENABLE",),
        lambda action: action == 3,
        3,
        "losing the radio lands the vehicle, with no climb towards the ceiling",
        choices(_RETURNS | {0: "nothing", 3: "land", 4: _RETURNS[3], 5: _RETURNS[4], 7: "brake or land"}),
    ),
    Requirement(
        ("FS_OPTIONS",),
        lambda options: not int(options) & _CONTINUE_GUIDED,
        lambda options: int(options) & ~_CONTINUE_GUIDED,
        "a flight does not go on once the pilot cannot take over",
        _FAILSAFE_OPTIONS,
        level=Level.WARN,
        optional=True,
    ),
    Requirement(
        ("FENCE_ACTION",),
        lambda action: action in (0, 2, 4),
        2,
        f"a fence breach {_NO_CLIMB}",
        choices(
            {0: "report", 1: "RTL or land", 2: "land", 3: _RETURNS[3], 4: "brake or land", 5: _RETURNS[4]}
        ),
        level=Level.WARN,
        optional=True,
        only_if="FENCE_ENABLE",
    ),
    *(
        Requirement(
            (name,),
            lambda action: action in (0, 1, 7),
            1,
            f"a {state} battery {_NO_CLIMB}, or stop the motors",
            _BATTERY_ACTIONS,
            level=Level.WARN,
            optional=True,
        )
        for name, state in (("BATT_FS_LOW_ACT", "low"), ("BATT_FS_CRT_ACT", "critical"))
    ),
)


class ArduCopter:
    name = "ArduCopter"
    autopilot_id: int = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
    streams: Sequence[Stream] = (*SENSOR_STREAMS, Stream(mavlink.MAVLINK_MSG_ID_HEARTBEAT, 10, minimum_hz=5))
    unwanted_ids: Sequence[int] = ()
    slow_stream_remedy = "check the cable and turn off other streams on this port"
    take_control = Command(mavlink.MAV_CMD_DO_SET_MODE, (1, _GUIDED_NOGPS))
    land = Command(mavlink.MAV_CMD_DO_SET_MODE, (1, _LAND))
    setpoint_lead_s = 0.0
    explain_pre_arm: Command | None = Command(mavlink.MAV_CMD_RUN_PREARM_CHECKS)
    pre_arm_modes: Collection[str] = ("GUIDED_NOGPS", "STABILIZE", "ACRO", "ALT_HOLD", "LAND")
    watches_heartbeats = True
    bytewise_parameters = False
    vision_parameter = "VISO_TYPE"
    camera_component: int | None = None
    forwarding_remedy = "set bit 1 (value 2) of this port's MAVn_OPTIONS (SERIALn_OPTIONS 1024 before 4.7)"

    def mode(self, custom_mode: int) -> tuple[Mode, str]:
        known = mavlink.enums["COPTER_MODE"].get(custom_mode)
        name = known.name.removeprefix("COPTER_MODE_") if known else f"mode {custom_mode}"
        return _MODES.get(custom_mode, Mode.OTHER), name

    def requirements(self, system: int) -> Sequence[Requirement]:
        watched = Requirement(
            ("MAV_GCS_SYSID", "SYSID_MYGCS"),
            lambda watched: watched == system,
            system,
            "the failsafe watches the companion's heartbeats",
        )
        return (*_CONTROL, *_COMPANION_LOSS, watched, *_OTHER_FAILSAFES)

    def hover_thrust(self, parameters: Mapping[str, float]) -> float | None:
        return None

    def parameter_file(self, values: Mapping[str, float], types: Mapping[str, int], system: int) -> str:
        return "".join(f"{name},{number(value)}\n" for name, value in sorted(values.items()))

    def attitude_target(
        self, setpoint: Setpoint, parameters: Mapping[str, float], system: int, component: int, now_s: float
    ) -> Message | None:
        # Thrust 0.5 holds height; 1 and 0 are the fastest climb and descent, which differ.
        climb_mps = setpoint.climb_rate_mps
        fastest_mps = (_CLIMB if climb_mps > 0 else _DESCENT).value(parameters) or 0.0
        options = parameters.get("GUID_OPTIONS", _REAL_THRUST)
        if not (fastest_mps > 0 and _THRUST_IS_CLIMB_RATE.accepts(options)):
            return None
        thrust = min(1.0, max(0.0, 0.5 + 0.5 * climb_mps / fastest_mps))
        attitude, rates_rps = attitude_and_rates(setpoint)
        return mavlink.MAVLink_set_attitude_target_message(
            round(now_s * 1000) % 2**32, system, component, _ATTITUDE_AND_RATES, attitude, *rates_rps, thrust
        )
