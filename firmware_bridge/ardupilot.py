"""All that is particular to ArduCopter."""

from collections.abc import Mapping, Sequence

from firmware_bridge.commands import Command
from firmware_bridge.outgoing import attitude_and_rates
from firmware_bridge.parameters import Requirement
from firmware_bridge.streams import Stream
from firmware_bridge.values import Mode, Setpoint
from firmware_bridge.wire import Message, mavlink

_LAND = 9
_GUIDED_NOGPS = 20
_MODES = {_GUIDED_NOGPS: Mode.COMPANION, _LAND: Mode.LAND}
_REAL_THRUST_BIT = 8  # of GUID_OPTIONS
_ATTITUDE_AND_RATES = 0  # a mask that ignores only some of the rates is dropped without a word
# Older releases give these speeds in cm/s, newer ones in m/s under another name.
_CLIMB_MPS_PER_UNIT = {"WPNAV_SPEED_UP": 0.01, "WP_SPD_UP": 1.0}
_DESCENT_MPS_PER_UNIT = {"WPNAV_SPEED_DN": 0.01, "WP_SPD_DN": 1.0}
_MULTIROTORS = (
    mavlink.MAV_TYPE_QUADROTOR,
    mavlink.MAV_TYPE_HEXAROTOR,
    mavlink.MAV_TYPE_OCTOROTOR,
    mavlink.MAV_TYPE_TRICOPTER,
    mavlink.MAV_TYPE_COAXIAL,
    mavlink.MAV_TYPE_DECAROTOR,
    mavlink.MAV_TYPE_DODECAROTOR,
)


def _thrust_is_climb_rate(guided_options: float) -> bool:
    return not int(guided_options) & _REAL_THRUST_BIT


def _speed_mps(parameters: Mapping[str, float], mps_per_unit: Mapping[str, float]) -> float:
    return next((parameters[name] * scale for name, scale in mps_per_unit.items() if name in parameters), 0.0)


class ArduCopter:
    name = "ArduCopter"
    streams: Sequence[Stream] = (
        Stream(mavlink.MAVLINK_MSG_ID_ATTITUDE, 100, minimum_hz=50, essential=True),
        Stream(mavlink.MAVLINK_MSG_ID_SCALED_IMU, 100, minimum_hz=50, essential=True),
        Stream(mavlink.MAVLINK_MSG_ID_HEARTBEAT, 10, minimum_hz=5),
        Stream(mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR, 50, minimum_hz=5),
        Stream(mavlink.MAVLINK_MSG_ID_SCALED_PRESSURE, 20, minimum_hz=10),
        Stream(mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE, 10, minimum_hz=5),
        Stream(mavlink.MAVLINK_MSG_ID_SYS_STATUS, 2, minimum_hz=1),
    )
    take_control = Command(mavlink.MAV_CMD_DO_SET_MODE, (1, _GUIDED_NOGPS))
    land = Command(mavlink.MAV_CMD_DO_SET_MODE, (1, _LAND))

    def recognises(self, heartbeat: Message) -> bool:
        return heartbeat.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA and heartbeat.type in _MULTIROTORS

    def mode(self, custom_mode: int) -> tuple[Mode, str]:
        known = mavlink.enums["COPTER_MODE"].get(custom_mode)
        name = known.name.removeprefix("COPTER_MODE_") if known else f"mode {custom_mode}"
        return _MODES.get(custom_mode, Mode.OTHER), name

    def requirements(self, system: int) -> Sequence[Requirement]:
        return (
            Requirement(
                ("GUID_OPTIONS",),
                _thrust_is_climb_rate,
                "clear bit 3 (value 8)",
                "a setpoint's thrust means climb rate",
            ),
            Requirement(
                tuple(_CLIMB_MPS_PER_UNIT),
                lambda speed: speed > 0,
                "set it above 0",
                "the vehicle can climb",
            ),
            Requirement(
                tuple(_DESCENT_MPS_PER_UNIT),
                lambda speed: speed > 0,
                "set it above 0",
                "the vehicle can descend",
            ),
            Requirement(
                ("WPNAV_ACCEL_Z", "WP_ACC_Z"),
                lambda limit: 200 <= limit <= 300 or 2 <= limit <= 3,
                "set it to 2.5 m/s2, which is 250 for WPNAV_ACCEL_Z",
                "the altitude loop does not oscillate",
            ),
            Requirement(
                ("PSC_JERK_Z", "PSC_JERK_D", "PSC_D_JERK"),
                lambda jerk_mps3: jerk_mps3 >= 15,
                "set it to 20 (at least 15)",
                "the altitude loop does not oscillate",
            ),
            Requirement(
                ("GUID_TIMEOUT",),
                lambda seconds: 0 <= seconds <= 1,
                "set it to 0.5 (at most 1)",
                "the vehicle levels soon after setpoints stop",
            ),
            Requirement(
                ("FS_GCS_ENABLE",),
                lambda action: action == 5,
                "set it to 5 (land)",
                "the vehicle lands if the companion dies",
            ),
            Requirement(
                ("FS_GCS_TIMEOUT",),
                lambda seconds: 0 < seconds <= 3,
                "set it to 2 (at most 3)",
                "that landing starts soon after the companion dies",
            ),
            Requirement(
                ("MAV_GCS_SYSID", "SYSID_MYGCS"),
                lambda watched: watched == system,
                f"set it to {system}",
                "the failsafe watches the companion's heartbeats",
            ),
        )

    def parameter_value(self, message: Message) -> float:
        return float(message.param_value)  # integers travel as their numeric value

    def attitude_target(
        self, setpoint: Setpoint, parameters: Mapping[str, float], system: int, component: int, now_s: float
    ) -> Message | None:
        # Thrust 0.5 holds height; 1 and 0 are the fastest climb and descent, which differ.
        climb_mps = setpoint.climb_rate_mps
        fastest_mps = _speed_mps(parameters, _CLIMB_MPS_PER_UNIT if climb_mps > 0 else _DESCENT_MPS_PER_UNIT)
        if not (fastest_mps > 0 and _thrust_is_climb_rate(parameters.get("GUID_OPTIONS", _REAL_THRUST_BIT))):
            return None
        thrust = min(1.0, max(0.0, 0.5 + 0.5 * climb_mps / fastest_mps))
        attitude, rates_rps = attitude_and_rates(setpoint)
        return mavlink.MAVLink_set_attitude_target_message(
            round(now_s * 1000) % 2**32, system, component, _ATTITUDE_AND_RATES, attitude, *rates_rps, thrust
        )
