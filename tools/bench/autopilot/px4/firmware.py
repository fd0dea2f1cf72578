"""PX4's modes, arming and failsafes, and the messages in which it differs from other firmware."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from tools.bench.autopilot.board import (
    ACCEPTED,
    DENIED,
    FAILED,
    FORCE,
    MOTORS_OFF,
    PILOT_DESCENT_MPS,
    TRY_LATER,
    Autopilot,
    Controller,
    Demand,
)
from tools.bench.autopilot.link import Message, MessageSource
from tools.bench.autopilot.parameters import BytewiseParameters
from tools.bench.autopilot.px4.flight import Flight
from tools.bench.autopilot.px4.setpoint import read_setpoint
from tools.bench.autopilot.px4.settings import (
    AUTO,
    FACTORY_DEFAULTS,
    NEED_POSITION,
    NOT_ARMABLE,
    OFFBOARD_LOSS_MODES,
    OFFBOARD_LOSS_STOPS_MOTORS,
    PILOTED,
    RC_OVERRIDE_AUTO,
    RC_OVERRIDE_OFFBOARD,
    TIERCEL_SETUP,
    Mode,
    custom_mode,
)
from tools.bench.autopilot.radio import HALF_TRAVEL_US, STICKS
from tools.bench.autopilot.setpoint import Setpoint
from tools.bench.autopilot.telemetry import UNKNOWN_UINT16, autopilot_version
from tools.bench.sensors import DistanceFunction
from tools.bench.vehicle import Multirotor

PRE_ARM_S = 2.0  # the real firmware takes about 10 s
VERSION = 0x010F0000  # 1.15.0-dev


class PX4(Autopilot):
    """`parameters` are the changes from the factory defaults; None means the set-up that tiercel asks for.

    Like the real firmware on a companion's link, it explains nothing in STATUSTEXT.
    """

    default_intervals_s = MappingProxyType(
        {
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0,
            mavlink.MAVLINK_MSG_ID_TIMESYNC: 0.1,
            mavlink.MAVLINK_MSG_ID_ATTITUDE: 0.01,
            mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: 0.02,
            mavlink.MAVLINK_MSG_ID_HIGHRES_IMU: 0.02,
            mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR: 0.1,
            mavlink.MAVLINK_MSG_ID_SCALED_PRESSURE: 1.0,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: 0.2,
            mavlink.MAVLINK_MSG_ID_BATTERY_STATUS: 2.0,
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: 0.2,
            mavlink.MAVLINK_MSG_ID_RC_CHANNELS: 0.05,
        }
    )
    shortest_interval_s = 0.001

    def __init__(
        self,
        vehicle: Multirotor,
        distance_m: DistanceFunction,
        rng: np.random.Generator,
        baud: int = 921600,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        stored = BytewiseParameters(FACTORY_DEFAULTS, TIERCEL_SETUP if parameters is None else parameters)
        self._settings = stored.values
        super().__init__(vehicle, distance_m, rng, baud, stored)

    @property
    def armed(self) -> bool:
        return self._flight is not None

    @property
    def mode_name(self) -> str:
        return self._mode.name

    @property
    def in_control(self) -> Controller:
        if not self.armed or self._mode is Mode.LAND:
            return "firmware"
        if self._failsafe:  # the sticks are live, but the pilot has not asked for them
            return "nobody"
        return "companion" if self._mode is Mode.OFFBOARD else "pilot"

    def pilot_selects(self, mode_name: str, now_s: float) -> None:
        if mode_name not in Mode.__members__:
            raise ValueError(f"PX4 has no mode {mode_name!r}; choose from {', '.join(Mode.__members__)}")
        self.step(now_s)
        self.radio.select(list(Mode).index(Mode[mode_name]), airborne=not self._landed)
        self._sticks_us = self.radio.channels_us[STICKS]
        self._intend(Mode[mode_name])

    def pilot_takes_over(self, now_s: float) -> None:
        self.pilot_selects(Mode.ALTCTL.name, now_s)

    def pilot_lands(self, now_s: float) -> None:
        self.pilot_takes_over(now_s)
        self.radio.throttle = -PILOT_DESCENT_MPS / max(self._settings["MPC_Z_VEL_MAX_DN"], PILOT_DESCENT_MPS)

    def _start_firmware(self) -> None:
        self._flight: Flight | None = None
        self._intended = self._after_disarming = Mode.LOITER
        self._setpoint = Setpoint(throttle=0.0)
        self._setpoint_at_s = -math.inf
        self._sticks_us = self.radio.channels_us[STICKS]

    @property
    def _landed(self) -> bool:
        return self._flight is None or self._flight.landed

    @property
    def _setpoints_flow(self) -> bool:
        return self._now_s - self._setpoint_at_s < self._settings["COM_OF_LOSS_T"]

    @property
    def _failsafe(self) -> bool:
        """Nothing latches it: OFFBOARD is still what was asked for, and comes back with the setpoints."""
        return self._intended is Mode.OFFBOARD and self.armed and not self._setpoints_flow

    @property
    def _mode(self) -> Mode:
        if self._failsafe:
            return OFFBOARD_LOSS_MODES.get(self._settings["COM_OBL_RC_ACT"], Mode.LAND)
        return self._intended

    # The main loop

    def _fly(self) -> Demand:
        self._watch_sticks()
        settings, flight = self._settings, self._flight
        if flight is None:
            return MOTORS_OFF
        demand = flight.update(self._mode_setpoint())
        if flight.landed and flight.has_flown:
            self.radio.throttle = -1.0
        patience_s = settings["COM_DISARM_LAND" if flight.has_flown else "COM_DISARM_PRFLT"]
        if 0 < patience_s <= flight.landed_for_s or (
            self._failsafe and settings["COM_OBL_RC_ACT"] in OFFBOARD_LOSS_STOPS_MOTORS
        ):
            self._disarm()
        return demand

    def _mode_setpoint(self) -> Setpoint:
        settings, mode, stick = self._settings, self._mode, self.radio.throttle
        if mode is Mode.OFFBOARD:
            return self._setpoint
        if mode is Mode.LAND:
            return Setpoint(climb_mps=-abs(settings["MPC_LAND_SPEED"]))
        if mode is Mode.ALTCTL:
            speed_mps = settings["MPC_Z_VEL_MAX_UP" if stick > 0 else "MPC_Z_VEL_MAX_DN"]
            return Setpoint(climb_mps=stick * speed_mps)
        hover, end = settings["MPC_THR_HOVER"], settings["MPC_THR_MAX" if stick > 0 else "MPC_MANTHR_MIN"]
        return Setpoint(throttle=hover + abs(stick) * (end - hover))

    def _watch_sticks(self) -> None:
        was_us, self._sticks_us = self._sticks_us, self.radio.channels_us[STICKS]
        if was_us == self._sticks_us or self._landed:
            return
        moved_us = max(abs(now - was) for now, was in zip(self._sticks_us, was_us, strict=True))
        bit = RC_OVERRIDE_OFFBOARD if self._mode is Mode.OFFBOARD else RC_OVERRIDE_AUTO
        if (
            100 * moved_us / HALF_TRAVEL_US > self._settings["COM_RC_STICK_OV"]
            and self._mode not in PILOTED
            and int(self._settings["COM_RC_OVERRIDE"]) & bit
        ):
            self._intend(Mode.ALTCTL)

    def _can_run(self, mode: Mode) -> bool:
        return self._setpoints_flow if mode is Mode.OFFBOARD else mode not in NEED_POSITION

    def _intend(self, mode: Mode) -> int:
        """Obeyed whoever chose the present mode, the pilot included."""
        if self.armed and not self._can_run(mode):
            return TRY_LATER
        self._intended = mode
        if mode not in NOT_ARMABLE:
            self._after_disarming = mode
        return ACCEPTED

    def _disarm(self) -> None:
        self._flight = None
        self._intended = self._after_disarming
        self.radio.throttle = -1.0

    def _fit_to_arm(self) -> bool:
        """In the present mode, so not in the one that it boots in."""
        booted = self._now_s - self._booted_at_s >= PRE_ARM_S
        return booted and self._can_run(self._mode) and self._mode not in NOT_ARMABLE

    # What comes in

    def _message_handlers(self) -> dict[str, Callable[[Message], None]]:
        return {**super()._message_handlers(), "SET_ATTITUDE_TARGET": self._on_attitude_target}

    def _command_handlers(self) -> dict[int, Callable[[Message], int]]:
        return {
            **super()._command_handlers(),
            mavlink.MAV_CMD_DO_SET_MODE: self._set_mode,
            mavlink.MAV_CMD_COMPONENT_ARM_DISARM: self._arm_or_disarm,
            mavlink.MAV_CMD_NAV_LAND: lambda _: self._intend(Mode.LAND),
        }

    def _on_attitude_target(self, message: Message) -> None:
        addressed = self._settings["MAV_FWDEXTSP"] and message.target_component in (0, 1)
        if addressed and (setpoint := read_setpoint(message)):
            self._setpoint, self._setpoint_at_s = setpoint, self._now_s

    def _set_mode(self, command: Message) -> int:
        flags, main, sub = command.param1, command.param2, command.param3 if command.param2 == AUTO else 0
        if not all(0 <= number < 256 for number in (flags, main, sub)):
            return TRY_LATER
        number = custom_mode(int(main), int(sub))
        known = int(flags) & mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED and number in list(Mode)
        return self._intend(Mode(number)) if known else TRY_LATER

    def _arm_or_disarm(self, command: Message) -> int:
        """Forcing skips no check on arming when the command comes from outside."""
        if command.param1 == 1:
            if not (self.armed or self._fit_to_arm()):
                return TRY_LATER
            self._flight = self._flight or Flight(self._settings, self.sensors, self._height)
            return ACCEPTED
        if command.param1 != 0:
            return DENIED
        if not (self._landed or command.param2 == FORCE):
            return TRY_LATER
        if self.armed:
            self._disarm()
        return ACCEPTED

    def _set_message_interval(self, command: Message) -> int:
        if command.param1 == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            return FAILED
        return ACCEPTED if super()._set_message_interval(command) == ACCEPTED else FAILED

    def _request_message(self, command: Message) -> int:
        return ACCEPTED if super()._request_message(command) == ACCEPTED else DENIED

    # What goes out

    def _message_sources(self) -> dict[int, MessageSource]:
        telemetry = self._telemetry
        return {
            **super()._message_sources(),
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: self._heartbeat,
            mavlink.MAVLINK_MSG_ID_HIGHRES_IMU: telemetry.highres_imu,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: lambda: telemetry.sys_status(self._fit_to_arm()),
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: self._extended_sys_state,
            mavlink.MAVLINK_MSG_ID_RC_CHANNELS: lambda: telemetry.rc_channels(UNKNOWN_UINT16),
            mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION: lambda: autopilot_version(
                VERSION, mavlink.MAV_PROTOCOL_CAPABILITY_PARAM_ENCODE_BYTEWISE
            ),
        }

    def _heartbeat(self) -> Message:
        base_mode = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_STABILIZE_ENABLED
        if self._mode in PILOTED:
            base_mode |= mavlink.MAV_MODE_FLAG_MANUAL_INPUT_ENABLED
        elif self._mode is not Mode.OFFBOARD:
            base_mode |= mavlink.MAV_MODE_FLAG_AUTO_ENABLED | mavlink.MAV_MODE_FLAG_GUIDED_ENABLED
        if self.armed:
            base_mode |= mavlink.MAV_MODE_FLAG_SAFETY_ARMED
            status = mavlink.MAV_STATE_CRITICAL if self._failsafe else mavlink.MAV_STATE_ACTIVE
        else:
            status = mavlink.MAV_STATE_STANDBY if self._fit_to_arm() else mavlink.MAV_STATE_UNINIT
        return mavlink.MAVLink_heartbeat_message(
            mavlink.MAV_TYPE_QUADROTOR, mavlink.MAV_AUTOPILOT_PX4, base_mode, self._mode, status, 3
        )

    def _extended_sys_state(self) -> Message:
        """A blind descent is not reported as a landing."""
        state = mavlink.MAV_LANDED_STATE_ON_GROUND if self._landed else mavlink.MAV_LANDED_STATE_IN_AIR
        return mavlink.MAVLink_extended_sys_state_message(mavlink.MAV_VTOL_STATE_UNDEFINED, state)
