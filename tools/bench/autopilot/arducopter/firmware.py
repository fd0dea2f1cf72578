"""ArduCopter's modes, arming and failsafes, and the messages in which it differs from other firmware."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from tools.bench.autopilot.arducopter.flight import Flight
from tools.bench.autopilot.arducopter.setpoint import read_setpoint
from tools.bench.autopilot.arducopter.settings import (
    FACTORY_DEFAULTS,
    FS_OPTIONS_CONTINUE_LANDING,
    FS_OPTIONS_CONTINUE_PILOTED,
    NEED_POSITION,
    NOT_ARMABLE,
    PILOTED,
    TIERCEL_SETUP,
    Mode,
)
from tools.bench.autopilot.board import (
    ACCEPTED,
    DENIED,
    FAILED,
    FORCE,
    MOTORS_OFF,
    PILOT_DESCENT_MPS,
    TRY_LATER,
    UNSUPPORTED,
    Autopilot,
    Controller,
    Demand,
)
from tools.bench.autopilot.link import Message, MessageSource
from tools.bench.autopilot.parameters import Parameters
from tools.bench.autopilot.setpoint import HOLD, Setpoint
from tools.bench.autopilot.telemetry import autopilot_version
from tools.bench.sensors import DistanceFunction
from tools.bench.vehicle import Multirotor

PRE_ARM_S = 2.0  # the real firmware takes about 25 s
VERDICT_LAG_S = 1.0  # SYS_STATUS tells of checks that are run once a second
FAILSAFE_PAUSE_S = 4.0
SHORTEST_GUIDED_TIMEOUT_S = 0.1
VERSION = 0x04070000  # 4.7.0-dev


class ArduCopter(Autopilot):
    """`parameters` are the changes from the factory defaults; None means the set-up that tiercel asks for."""

    default_intervals_s = MappingProxyType(
        {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1.0, mavlink.MAVLINK_MSG_ID_TIMESYNC: 10.0}
    )
    shortest_interval_s = 0.003

    def __init__(
        self,
        vehicle: Multirotor,
        distance_m: DistanceFunction,
        rng: np.random.Generator,
        baud: int = 921600,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        stored = Parameters(FACTORY_DEFAULTS, TIERCEL_SETUP if parameters is None else parameters)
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
        if self._mode in PILOTED:
            return "pilot"
        return "companion" if self._setpoints_flow else "nobody"

    def pilot_selects(self, mode_name: str, now_s: float) -> None:
        if mode_name not in Mode.__members__:
            raise ValueError(
                f"ArduCopter has no mode {mode_name!r}; choose from {', '.join(Mode.__members__)}"
            )
        self.step(now_s)
        self.radio.select(list(Mode).index(Mode[mode_name]), airborne=not self._landed)
        self._enter(Mode[mode_name])

    def pilot_takes_over(self, now_s: float) -> None:
        self.pilot_selects(Mode.ALT_HOLD.name, now_s)

    def pilot_lands(self, now_s: float) -> None:
        self.pilot_takes_over(now_s)
        self.radio.throttle = -PILOT_DESCENT_MPS / max(
            self._settings["PILOT_SPEED_UP"] / 100, PILOT_DESCENT_MPS
        )

    def _start_firmware(self) -> None:
        self._flight: Flight | None = None
        self._mode = Mode.STABILIZE
        self._mode_since_s = self._now_s
        self._descend_from_s = self._now_s
        self._setpoint = HOLD
        self._setpoint_at_s = self._now_s
        self._station_heard_at_s = math.inf  # it cannot be missed before it has been heard
        self._station_lost = False
        self._station_changed_s = -math.inf

    @property
    def _landed(self) -> bool:
        return self._flight is None or self._flight.landed

    @property
    def _setpoints_flow(self) -> bool:
        timeout_s = max(self._settings["GUID_TIMEOUT"], SHORTEST_GUIDED_TIMEOUT_S)
        return self._now_s - self._setpoint_at_s <= timeout_s

    # The main loop

    def _fly(self) -> Demand:
        self._watch_ground_station()
        if self._flight is None:
            return MOTORS_OFF
        settings, flight = self._settings, self._flight
        acceleration_cmss = settings["PILOT_ACCEL_Z" if self._mode is Mode.ALT_HOLD else "WPNAV_ACCEL_Z"]
        demand = flight.update(self._mode_setpoint(), acceleration_cmss / 100)
        if flight.landed:
            self.radio.throttle = -1.0
            if self._mode is Mode.LAND or 0 < settings["DISARM_DELAY"] <= flight.idle_for_s:
                self._disarm()
        return demand

    def _mode_setpoint(self) -> Setpoint:
        settings, stick = self._settings, self.radio.throttle
        if self._mode is Mode.GUIDED_NOGPS:
            return self._setpoint if self._setpoints_flow else HOLD
        if self._mode is Mode.LAND:
            paused = self._now_s < self._descend_from_s
            return HOLD if paused else Setpoint(climb_mps=-abs(settings["LAND_SPEED"]) / 100)
        if self._mode is Mode.STABILIZE:
            return Setpoint(throttle=settings["MOT_THST_HOVER"] * (1 + stick))
        return Setpoint(climb_mps=stick * settings["PILOT_SPEED_UP"] / 100)

    def _watch_ground_station(self) -> None:
        settings = self._settings
        lost = self._now_s - self._station_heard_at_s > settings["FS_GCS_TIMEOUT"]
        if lost == self._station_lost or not settings["FS_GCS_ENABLE"]:
            return
        self._station_lost, self._station_changed_s = lost, self._now_s
        outcome = self._respond_to_lost_station() if lost else " Cleared"
        self._say(mavlink.MAV_SEVERITY_WARNING, f"GCS Failsafe{outcome}")

    def _respond_to_lost_station(self) -> str:
        options = int(self._settings["FS_OPTIONS"])
        if not self.armed:
            return ""
        if self._landed:
            self._disarm()
            return " - Disarming"
        if self._mode is Mode.LAND and options & FS_OPTIONS_CONTINUE_LANDING:
            return " - Continuing Landing"
        if self._mode in PILOTED and options & FS_OPTIONS_CONTINUE_PILOTED:
            return " - Continuing Pilot Control"
        self._enter(Mode.LAND)  # without a position, every action falls back to this
        self._descend_from_s = self._mode_since_s + FAILSAFE_PAUSE_S
        return ""

    def _enter(self, mode: Mode) -> bool:
        if mode is self._mode:
            return True
        if self.armed and mode in NEED_POSITION:
            self._say(mavlink.MAV_SEVERITY_WARNING, f"Mode change to {mode.name} failed: requires position")
            return False
        self._mode = mode
        self._mode_since_s = self._descend_from_s = self._now_s
        self._setpoint = HOLD
        self._send(self._heartbeat())
        return True

    def _disarm(self) -> None:
        self._flight = None
        self.radio.throttle = -1.0
        self._say(mavlink.MAV_SEVERITY_INFO, "Disarming motors")

    def _pre_arm_failure(self) -> str | None:
        if self._now_s - self._booted_at_s < PRE_ARM_S:
            return "PreArm: System not initialised"
        if self._station_lost:
            return "PreArm: GCS failsafe on"
        if self._mode in NEED_POSITION:
            return "PreArm: Need Position Estimate"
        return None

    def _reports_fit(self) -> bool:
        return not self._pre_arm_failure() and self._now_s - self._station_changed_s >= VERDICT_LAG_S

    # What comes in

    def _message_handlers(self) -> dict[str, Callable[[Message], None]]:
        return {
            **super()._message_handlers(),
            **dict.fromkeys(("HEARTBEAT", "MANUAL_CONTROL", "RC_CHANNELS_OVERRIDE"), self._on_sign_of_life),
            "SET_ATTITUDE_TARGET": self._on_attitude_target,
        }

    def _command_handlers(self) -> dict[int, Callable[[Message], int]]:
        return {
            **super()._command_handlers(),
            mavlink.MAV_CMD_DO_SET_MODE: self._set_mode,
            mavlink.MAV_CMD_COMPONENT_ARM_DISARM: self._arm_or_disarm,
            mavlink.MAV_CMD_NAV_LAND: lambda _: ACCEPTED if self._enter(Mode.LAND) else FAILED,
            mavlink.MAV_CMD_RUN_PREARM_CHECKS: self._run_pre_arm_checks,
        }

    def _on_sign_of_life(self, message: Message) -> None:
        if message.get_srcSystem() == self._settings["MAV_GCS_SYSID"]:
            self._station_heard_at_s = self._now_s

    def _on_attitude_target(self, message: Message) -> None:
        if self._mode is Mode.GUIDED_NOGPS and (setpoint := read_setpoint(message, self._settings)):
            self._setpoint, self._setpoint_at_s = setpoint, self._now_s

    def _set_mode(self, command: Message) -> int:
        """Obeyed whoever chose the present mode, the pilot included."""
        if not (
            0 <= command.param1 < 256 and int(command.param1) & mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        ):
            return DENIED
        known = command.param2 in list(Mode)
        return ACCEPTED if known and self._enter(Mode(int(command.param2))) else FAILED

    def _arm_or_disarm(self, command: Message) -> int:
        forced = command.param2 == FORCE
        if command.param1 == 1:
            return ACCEPTED if self.armed else self._arm(forced)
        if command.param1 != 0:
            return UNSUPPORTED
        if not (self._landed or forced):
            return FAILED
        if self.armed:
            self._disarm()
        return ACCEPTED

    def _run_pre_arm_checks(self, _: Message) -> int:
        if self.armed:
            return TRY_LATER
        if failure := self._pre_arm_failure():
            self._say(mavlink.MAV_SEVERITY_CRITICAL, failure)
        return ACCEPTED

    def _arm(self, forced: bool) -> int:
        failure = self._pre_arm_failure()
        if forced and self._mode not in NEED_POSITION:
            failure = None
        if self._mode in NOT_ARMABLE:
            failure = f"Arm: {self._mode.name} mode not armable"
        if failure:
            self._say(mavlink.MAV_SEVERITY_CRITICAL, failure)
            return FAILED
        self._flight = Flight(self._settings, self.sensors, self._height)
        self._say(mavlink.MAV_SEVERITY_INFO, "Arming motors")
        return ACCEPTED

    # What goes out

    def _message_sources(self) -> dict[int, MessageSource]:
        telemetry = self._telemetry
        return {
            **super()._message_sources(),
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: self._heartbeat,
            mavlink.MAVLINK_MSG_ID_RAW_IMU: telemetry.raw_imu,
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: lambda: telemetry.sys_status(self._reports_fit()),
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: self._extended_sys_state,
            mavlink.MAVLINK_MSG_ID_RC_CHANNELS: lambda: telemetry.rc_channels(unused_us=0),
            mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION: lambda: autopilot_version(
                VERSION, mavlink.MAV_PROTOCOL_CAPABILITY_PARAM_ENCODE_C_CAST
            ),
        }

    def _heartbeat(self) -> Message:
        base_mode = (
            mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
            | mavlink.MAV_MODE_FLAG_STABILIZE_ENABLED
            | mavlink.MAV_MODE_FLAG_MANUAL_INPUT_ENABLED
            | (mavlink.MAV_MODE_FLAG_SAFETY_ARMED if self.armed else 0)
        )
        status = mavlink.MAV_STATE_STANDBY if self._landed else mavlink.MAV_STATE_ACTIVE
        return mavlink.MAVLink_heartbeat_message(
            type=mavlink.MAV_TYPE_QUADROTOR,
            autopilot=mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
            base_mode=base_mode,
            custom_mode=self._mode,
            system_status=mavlink.MAV_STATE_CRITICAL if self._station_lost else status,
            mavlink_version=3,
        )

    def _extended_sys_state(self) -> Message:
        if self._landed:
            state = mavlink.MAV_LANDED_STATE_ON_GROUND
        elif self._mode is Mode.LAND:
            state = mavlink.MAV_LANDED_STATE_LANDING
        else:
            state = mavlink.MAV_LANDED_STATE_IN_AIR
        return mavlink.MAVLink_extended_sys_state_message(mavlink.MAV_VTOL_STATE_MC, state)
