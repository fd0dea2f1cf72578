"""All that is particular to PX4."""

import math
from collections.abc import Collection, Mapping, Sequence

from firmware_bridge.commands import Command
from firmware_bridge.outgoing import attitude_and_rates, turn_rate_rps
from firmware_bridge.parameters import number
from firmware_bridge.requirements import Requirement, bits, choices
from firmware_bridge.streams import SENSOR_STREAMS, Stream
from firmware_bridge.values import Level, Mode, Setpoint
from firmware_bridge.wire import Message, mavlink

_AUTO = 4
_OFFBOARD = 6
_MAIN_MODES = {
    1: "MANUAL",
    2: "ALTCTL",
    3: "POSCTL",
    5: "ACRO",
    _OFFBOARD: "OFFBOARD",
    7: "STABILIZED",
    10: "TERMINATION",
}
_AUTO_MODES = {2: "TAKEOFF", 3: "HOLD", 4: "MISSION", 5: "RTL", 6: "LAND", 8: "FOLLOW", 9: "PRECLAND"}
_MODES = {"OFFBOARD": Mode.COMPANION, "LAND": Mode.LAND}
_ATTITUDE_AND_YAW_RATE = 3  # mask 0 would publish a rate setpoint beside the attitude
_MIN_HOVER, _MAX_HOVER = 0.1, 0.8
_STICKS_OVERRIDE_ALL = 3  # of COM_RC_OVERRIDE
_EXCEPT_OFFBOARD = 4  # of COM_RCL_EXCEPT

_LINK_ACTIONS = choices({0: "nothing", 1: "hold", 2: "return", 3: "land", 5: "terminate", 6: "disarm"})
_NO_CLIMB = "cannot start a return flight, which climbs"

_REQUIREMENTS = (
    Requirement(
        ("MAV_FWDEXTSP",),
        lambda forwarded: forwarded == 1,
        1,
        "setpoints reach the controllers",
        choices({0: "setpoints are dropped", 1: "setpoints are used"}),
    ),
    Requirement(
        ("MPC_THR_HOVER",),
        lambda thrust: _MIN_HOVER <= round(thrust, 6) <= _MAX_HOVER,
        0.5,
        "take-off starts from a plausible hover thrust",
    ),
    Requirement(
        ("COM_OBL_RC_ACT",),
        lambda action: action == 4,
        4,
        "the vehicle lands if the companion dies",
        choices(
            dict(
                enumerate(
                    ("position", "altitude", "stabilized", "return", "land", "hold", "terminate", "disarm")
                )
            )
        ),
    ),
    Requirement(
        ("COM_OF_LOSS_T",),
        lambda seconds: 0.45 <= seconds <= 0.5,
        0.5,
        "a dead companion's last thrust is flown for at most 0.5 s, and tiercel lets go before that",
    ),
    Requirement(
        ("COM_RC_OVERRIDE",),
        lambda options: int(options) & _STICKS_OVERRIDE_ALL == _STICKS_OVERRIDE_ALL,
        lambda options: int(options) | _STICKS_OVERRIDE_ALL,
        "moving a stick takes over, from the companion and from a landing",
        bits({0: "sticks override automatic modes", 1: "sticks override OFFBOARD"}),
    ),
    Requirement(
        ("COM_RC_IN_MODE",),
        lambda source: source != 4,
        3,
        "the pilot can take over. Losing the companion never takes a manual mode from the pilot: "
        "that failsafe acts only in OFFBOARD",
        choices({0: "radio", 1: "joystick", 2: "either", 3: "the first heard", 4: "sticks are disabled"}),
        optional=True,
        title="pilot's control",
    ),
    Requirement(
        ("NAV_RCL_ACT",),
        lambda action: action == 3,
        3,
        "losing the radio lands the vehicle, with no climb towards the ceiling",
        _LINK_ACTIONS,
    ),
    Requirement(
        ("COM_RCL_EXCEPT",),
        lambda modes: not int(modes) & _EXCEPT_OFFBOARD,
        lambda modes: int(modes) & ~_EXCEPT_OFFBOARD,
        "a flight does not go on once the pilot cannot take over",
        bits({bit: f"{mode} ignores radio loss" for bit, mode in enumerate(("MISSION", "HOLD", "OFFBOARD"))}),
    ),
    Requirement(
        ("NAV_DLL_ACT",),
        lambda action: action in (0, 1, 3),
        3,
        f"losing the ground station {_NO_CLIMB}, or stop the motors",
        _LINK_ACTIONS,
        level=Level.WARN,
        optional=True,
    ),
    Requirement(
        ("GF_ACTION",),
        lambda action: action in (0, 1, 2, 5),
        5,
        f"a fence breach {_NO_CLIMB}, or stop the motors",
        choices(dict(enumerate(("nothing", "warn", "hold", "return", "terminate", "land")))),
        level=Level.WARN,
        optional=True,
    ),
    Requirement(
        ("COM_LOW_BAT_ACT",),
        lambda action: action in (0, 2),
        2,
        f"a low battery {_NO_CLIMB}",
        choices({0: "warn", 1: "return", 2: "land", 3: "return, then land"}),
        level=Level.WARN,
        optional=True,
    ),
)


class PX4:
    name = "PX4"
    autopilot_id: int = mavlink.MAV_AUTOPILOT_PX4
    # Its heartbeat stream is fixed at 1 Hz, and CURRENT_MODE does not tell of arming.
    streams: Sequence[Stream] = (
        *SENSOR_STREAMS,
        Stream(mavlink.MAVLINK_MSG_ID_HEARTBEAT, 10, minimum_hz=5, polled=True),
    )
    # Over its byte budget it slows every stream alike, ours included.
    unwanted_ids: Sequence[int] = (
        mavlink.MAVLINK_MSG_ID_ODOMETRY,
        mavlink.MAVLINK_MSG_ID_HIGHRES_IMU,
        mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION,
        mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
        mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
    )
    slow_stream_remedy = "check the cable, and set this port's MAV_n_MODE to 2 (Onboard) and MAV_n_RATE to 0"
    take_control = Command(mavlink.MAV_CMD_DO_SET_MODE, (1, _OFFBOARD))
    # Unlike a failsafe landing, it holds when setpoints resume; unlike a mode change, it needs no position.
    land = Command(mavlink.MAV_CMD_NAV_LAND, (0, 0, 0, math.nan, math.nan, math.nan, math.nan))
    setpoint_lead_s = 1.5
    explain_pre_arm: Command | None = None  # it sends text only to ground stations
    pre_arm_modes: Collection[str] = ()  # each needs something of its own: sticks, a position or setpoints
    watches_heartbeats = False
    bytewise_parameters = True
    vision_parameter = "EKF2_EV_CTRL"
    camera_component: int | None = mavlink.MAV_COMP_ID_CAMERA
    forwarding_remedy = "set this port's MAV_n_FORWARD to 0"

    def mode(self, custom_mode: int) -> tuple[Mode, str]:
        main, sub = custom_mode >> 16 & 0xFF, custom_mode >> 24
        name = (_AUTO_MODES.get(sub) if main == _AUTO else _MAIN_MODES.get(main)) or f"mode {main}.{sub}"
        return _MODES.get(name, Mode.OTHER), name

    def requirements(self, system: int) -> Sequence[Requirement]:
        return _REQUIREMENTS

    def hover_thrust(self, parameters: Mapping[str, float]) -> float | None:
        thrust = parameters.get("MPC_THR_HOVER")
        return None if thrust is None else min(_MAX_HOVER, max(_MIN_HOVER, thrust))

    def parameter_file(self, values: Mapping[str, float], types: Mapping[str, int], system: int) -> str:
        if unread := sorted(values.keys() - types.keys()):
            raise ValueError(f"{', '.join(unread)}: not read from the autopilot, so the type is unknown")
        return "# Vehicle-Id Component-Id Name Value Type\n" + "".join(
            f"{system}\t{mavlink.MAV_COMP_ID_AUTOPILOT1}\t{name}\t{number(value)}\t{types[name]}\n"
            for name, value in sorted(values.items())
        )

    def attitude_target(
        self, setpoint: Setpoint, parameters: Mapping[str, float], system: int, component: int, now_s: float
    ) -> Message | None:
        if setpoint.thrust is None or not math.isfinite(setpoint.thrust):
            return None
        attitude, _ = attitude_and_rates(setpoint)
        rates_rps = (0.0, 0.0, turn_rate_rps(setpoint))  # it takes this one to be about the vertical
        thrust = min(1.0, max(0.0, setpoint.thrust))
        return mavlink.MAVLink_set_attitude_target_message(
            round(now_s * 1000) % 2**32,
            system,
            component,
            _ATTITUDE_AND_YAW_RATE,
            attitude,
            *rates_rps,
            thrust,
        )
