"""What every stand-in shares: the board that a firmware runs on, and the protocol that all of them speak."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from tools.bench.autopilot.clock import BootClock
from tools.bench.autopilot.gimbal import Gimbal
from tools.bench.autopilot.height import HeightEstimator
from tools.bench.autopilot.link import SAME_TIME_S, Link, Message, MessageSource
from tools.bench.autopilot.parameters import Parameters
from tools.bench.autopilot.radio import Radio
from tools.bench.autopilot.telemetry import Telemetry
from tools.bench.autopilot.wire import Wire
from tools.bench.sensors import DistanceFunction, Sensors
from tools.bench.vehicle import STEP_S, Multirotor

Demand = tuple[float, float, float, float]  # throttle, roll and pitch as believed, yaw rate anticlockwise
MOTORS_OFF: Demand = (0.0, 0.0, 0.0, 0.0)
Controller = Literal["companion", "pilot", "firmware", "nobody"]
PILOT_DESCENT_MPS = 0.5

ACCEPTED: int = mavlink.MAV_RESULT_ACCEPTED
TRY_LATER: int = mavlink.MAV_RESULT_TEMPORARILY_REJECTED
DENIED: int = mavlink.MAV_RESULT_DENIED
UNSUPPORTED: int = mavlink.MAV_RESULT_UNSUPPORTED
FAILED: int = mavlink.MAV_RESULT_FAILED
FORCE = 21196  # as a command's param2, skips the checks on arming and disarming

UPLINK_BUFFER_BYTES = 4096  # the companion's serial driver
DOWNLINK_BUFFER_BYTES = 1024
REBOOT_SILENCE_S = 1.0


class Autopilot(ABC):
    """A flight controller on a vehicle, at the end of a serial line. All times are the bench's, from 0."""

    default_intervals_s: Mapping[int, float]  # the streams that flow unasked, by message id
    shortest_interval_s: float

    def __init__(
        self,
        vehicle: Multirotor,
        distance_m: DistanceFunction,
        rng: np.random.Generator,
        baud: int,
        parameters: Parameters,
    ) -> None:
        (self._rng,) = rng.spawn(1)
        self._vehicle = vehicle
        self._parameters = parameters
        self._uplink = Wire(baud, UPLINK_BUFFER_BYTES)
        self._downlink = Wire(baud, DOWNLINK_BUFFER_BYTES)
        self._clock = BootClock(self._rng)
        self.radio = Radio()
        self.gimbal: Gimbal | None = None
        self._steps = 0
        self._now_s = 0.0
        self._silent_until_s = 0.0
        self.sensors = Sensors(vehicle, distance_m, self._rng)
        self._telemetry = Telemetry(self.sensors, self.radio, self._boot_time_s)
        self._handlers = self._message_handlers()
        self._commands = self._command_handlers()
        self._boot()

    @property
    @abstractmethod
    def armed(self) -> bool: ...

    @property
    @abstractmethod
    def mode_name(self) -> str: ...

    @property
    @abstractmethod
    def in_control(self) -> Controller:
        """Nobody, when setpoints have timed out and neither the firmware nor the pilot has taken over.

        A disarmed vehicle is the firmware's.
        """

    @abstractmethod
    def pilot_takes_over(self, now_s: float) -> None:
        """The pilot selects the manual mode that holds height, with the sticks centred."""

    @abstractmethod
    def pilot_lands(self, now_s: float) -> None:
        """The pilot takes over and brings it straight down."""

    @abstractmethod
    def pilot_selects(self, mode_name: str, now_s: float) -> None:
        """The pilot moves the mode switch, with the sticks centred."""

    @abstractmethod
    def _start_firmware(self) -> None:
        """Make afresh everything that the firmware forgets at a reboot."""

    @abstractmethod
    def _fly(self) -> Demand:
        """One pass of the firmware's main loop."""

    def receive(self, data: bytes, now_s: float) -> None:
        """Bytes that the companion wrote at `now_s`. They take effect once they have crossed the wire."""
        self._uplink.write(data, now_s)

    def transmit(self, now_s: float) -> bytes:
        """What has come down the wire since the last call."""
        return self._downlink.read(now_s)

    def step(self, now_s: float) -> None:
        """Run the firmware and the vehicle through every whole step up to `now_s`."""
        while (self._steps + 1) * STEP_S <= now_s + SAME_TIME_S:
            throttle, roll_rad, pitch_rad, yaw_rate_rps = self._fly()
            # It steers by what it believes, so the vehicle is off by the opposite of its error.
            roll_error_rad, pitch_error_rad = self.sensors.attitude.tilt_error_rad
            self._vehicle.step(throttle, roll_rad - roll_error_rad, pitch_rad - pitch_error_rad, yaw_rate_rps)
            self._steps += 1
            self._now_s = self._steps * STEP_S
            self.sensors.update()
            self._height.update()
            self._communicate()

    def reboot(self, now_s: float) -> None:
        """The motors stop. Only the parameters survive: clock, yaw frame, mode and streams start again."""
        self.step(now_s)
        self._clock.restart(self._now_s)
        self._silent_until_s = self._now_s + REBOOT_SILENCE_S
        self.sensors.attitude.yaw_offset_rad = float(self._rng.uniform(-math.pi, math.pi))
        self._boot()

    def _boot(self) -> None:
        self._booted_at_s = self._now_s
        self._height = HeightEstimator(self.sensors)
        self._link = Link(self._downlink, self._message_sources())
        for message_id, interval_s in self.default_intervals_s.items():
            self._link.set_stream(message_id, interval_s, self._now_s)
        self._start_firmware()

    def _communicate(self) -> None:
        now_s = self._now_s
        if data := self._uplink.read(now_s):
            for message in self._link.parse(data) if now_s >= self._silent_until_s else ():
                if handler := self._handlers.get(message.get_type()):
                    handler(message)
                if now_s < self._silent_until_s:  # that was a reboot command
                    break
        if now_s >= self._silent_until_s:
            self._parameters.continue_listing(self._link, now_s)
            self._link.send_streams(now_s)
            if self.gimbal:
                self.gimbal.step(now_s, self._downlink)

    def _message_handlers(self) -> dict[str, Callable[[Message], None]]:
        return {
            **dict.fromkeys(("PARAM_REQUEST_LIST", "PARAM_REQUEST_READ", "PARAM_SET"), self._on_parameter),
            **dict.fromkeys(("COMMAND_LONG", "COMMAND_INT"), self._on_command),
            "TIMESYNC": self._on_timesync,
        }

    def _command_handlers(self) -> dict[int, Callable[[Message], int]]:
        return {
            mavlink.MAV_CMD_SET_MESSAGE_INTERVAL: self._set_message_interval,
            mavlink.MAV_CMD_REQUEST_MESSAGE: self._request_message,
            mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN: self._reboot_on_request,
        }

    def _message_sources(self) -> dict[int, MessageSource]:
        telemetry = self._telemetry
        return {
            mavlink.MAVLINK_MSG_ID_TIMESYNC: self._timesync_request,
            mavlink.MAVLINK_MSG_ID_ATTITUDE: telemetry.attitude,
            mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: telemetry.attitude_quaternion,
            mavlink.MAVLINK_MSG_ID_SCALED_IMU: telemetry.scaled_imu,
            mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR: telemetry.distance_sensor,
            mavlink.MAVLINK_MSG_ID_SCALED_PRESSURE: telemetry.scaled_pressure,
            mavlink.MAVLINK_MSG_ID_BATTERY_STATUS: telemetry.battery_status,
        }

    def _on_parameter(self, message: Message) -> None:
        self._parameters.handle(message, self._link, self._now_s)

    def _on_timesync(self, message: Message) -> None:
        if message.tc1 == 0:
            self._send(mavlink.MAVLink_timesync_message(self._boot_time_ns(), message.ts1))

    def _on_command(self, command: Message) -> None:
        link = self._link  # the answer to a reboot goes out before it
        handler = self._commands.get(command.command)
        if (result := self.gimbal.obey(command) if self.gimbal else None) is None:
            result = handler(command) if handler else UNSUPPORTED
        sender = command.get_srcSystem(), command.get_srcComponent()
        link.send(mavlink.MAVLink_command_ack_message(command.command, result, 0, 0, *sender), self._now_s)

    def _set_message_interval(self, command: Message) -> int:
        if command.param1 not in self._link.sources:
            return DENIED
        message_id, interval_us = int(command.param1), command.param2
        if interval_us == -1:
            interval_s = None
        elif interval_us == 0:
            interval_s = self.default_intervals_s.get(message_id)
        elif self.shortest_interval_s <= interval_us / 1e6 < math.inf:
            interval_s = interval_us // 1000 / 1000
        else:
            return DENIED
        self._link.set_stream(message_id, interval_s, self._now_s)
        return ACCEPTED

    def _request_message(self, command: Message) -> int:
        if command.param1 not in self._link.sources:
            return FAILED
        self._send(self._link.sources[int(command.param1)]())
        return ACCEPTED

    def _reboot_on_request(self, command: Message) -> int:
        if self.armed:
            return FAILED
        if command.param1 != 1:
            return UNSUPPORTED
        self.reboot(self._now_s)
        return ACCEPTED

    def _timesync_request(self) -> Message:
        return mavlink.MAVLink_timesync_message(0, self._boot_time_ns())

    def _boot_time_s(self) -> float:
        return self._clock.reading_s(self._now_s)

    def _boot_time_ns(self) -> int:
        return 1000 * int(self._boot_time_s() * 1e6)

    def _send(self, message: Message) -> None:
        if self._now_s >= self._silent_until_s:
            self._link.send(message, self._now_s)

    def _say(self, severity: int, text: str) -> None:
        self._send(mavlink.MAVLink_statustext_message(severity, text.encode()))
