"""A real firmware on the bench's quadrotor, with a pilot at its radio. Times are the bench's."""

import contextlib
import math
from typing import Literal

from firmware_bridge.wire import Decoder, Encoder, Message, mavlink
from service.errors import BadInputError
from tools.bench.autopilot.board import UPLINK_BUFFER_BYTES
from tools.bench.autopilot.wire import Wire
from tools.bench.external.instruments import Instruments
from tools.bench.external.quadrotor import Quadrotor
from tools.bench.external.simulator import Simulator
from tools.bench.vehicle import STEP_S

_LOW_US, _CENTRE_US, _HIGH_US = 1000, 1500, 2000
_THROTTLE, _MODE_SWITCH = 2, 4
_BAUD = 921600
_BOOT_LIMIT_S = 90.0
_ASKING_PERIOD_S = 1.0
_SETTLING_S = 3.0  # it must stay ready this long, since some checks only begin late
_SETPOINT_LASTS_S = 1.0
_FORCE = 21196


class ExternalAutopilot:
    def __init__(
        self,
        simulator: Simulator,
        vehicle: Quadrotor,
        instruments: Instruments,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._simulator, self._vehicle, self._instruments = simulator, vehicle, instruments
        self._cleanup = cleanup
        self._radio_us = [*[_CENTRE_US] * 4, *[_LOW_US] * 4]
        self._steps = 0
        # ArduCopter dates a message from the baud rate and the bytes behind it, so they must be paced.
        self._uplink = Wire(_BAUD, UPLINK_BUFFER_BYTES)
        self._downlink = b""
        self._from_firmware = Decoder(
            [
                mavlink.MAVLINK_MSG_ID_HEARTBEAT,
                mavlink.MAVLINK_MSG_ID_SYS_STATUS,
                mavlink.MAVLINK_MSG_ID_STATUSTEXT,
            ]
        )
        self._from_companion = Decoder([mavlink.MAVLINK_MSG_ID_SET_ATTITUDE_TARGET])
        self._encoder = Encoder(system=254)  # not one that a failsafe watches
        self._system = 0
        self._setpoint_s = -math.inf
        self._can_arm = self._pilot_flies = self._pilot_descends = False
        self.armed = False
        self.mode_name = ""
        self.said: list[str] = []  # the firmware's STATUSTEXTs

    @property
    def in_control(self) -> Literal["companion", "pilot", "firmware", "nobody"]:
        if not self.armed:
            return "nobody"
        if self.mode_name == self._simulator.companion_mode:
            return "companion" if self._steps * STEP_S - self._setpoint_s <= _SETPOINT_LASTS_S else "nobody"
        if self.mode_name == self._simulator.landing_mode:
            return "firmware"
        return "pilot" if self._pilot_flies else "nobody"

    def boot(self) -> None:
        """Runs the firmware, as fast as it goes, until its checks pass. The bench's time then starts."""
        ready_s = 0.0
        while ready_s < _SETTLING_S:
            if self._steps * STEP_S > _BOOT_LIMIT_S:
                raise BadInputError(
                    f"the simulator's firmware cannot arm after {_BOOT_LIMIT_S:.0f} s: check its parameters "
                    f"against docs/firmware.md. It last said: {'; '.join(self.said[-3:]) or 'nothing'}"
                )
            self._run_for(_ASKING_PERIOD_S)
            self._command(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_SYS_STATUS)
            ready_s = ready_s + _ASKING_PERIOD_S if self._can_arm else 0.0
        self._run_for(_ASKING_PERIOD_S)
        self._uplink, self._downlink = Wire(_BAUD, UPLINK_BUFFER_BYTES), b""
        self._steps = 0
        self._vehicle.restart_clock()

    def receive(self, data: bytes, now_s: float) -> None:
        if data:
            self._uplink.write(data, now_s)
            if self._from_companion.feed(data):
                self._setpoint_s = now_s

    def transmit(self, now_s: float) -> bytes:
        self._listen()
        data, self._downlink = self._downlink, b""
        return data

    def step(self, now_s: float) -> None:
        while (self._steps + 1) * STEP_S <= now_s + 1e-9:
            if data := self._uplink.read(self._steps * STEP_S):
                self._simulator.write(data)
            self._radio_us[_THROTTLE] = self._throttle_us()
            self._vehicle.drive(self._simulator.exchange(self._instruments.read(), self._radio_us))
            self._steps += 1

    def pilot_takes_over(self, now_s: float) -> None:
        """Moves the mode switch to the mode that holds height, with the sticks centred."""
        self.step(now_s)
        self._pilot_flies = True
        self._radio_us[_MODE_SWITCH] = _HIGH_US

    def pilot_lands(self, now_s: float) -> None:
        """Eases the throttle down, and closes it on the floor so that the firmware disarms."""
        self.pilot_takes_over(now_s)
        self._pilot_descends = True

    def close(self) -> None:
        with self._cleanup, contextlib.suppress(OSError):  # the simulator leaves while we talk to it
            self._command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, _FORCE)
            self._run_for(0.2)
            self._command(mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, self._simulator.leave_param1)
            self._run_for(2.0)

    def _throttle_us(self) -> int:
        """In the air the pilot keeps it in the middle, ready to take over."""
        if self._vehicle.on_ground:
            return _LOW_US if self._pilot_descends else self._simulator.waiting_us
        return self._simulator.descending_us if self._pilot_descends else _CENTRE_US

    def _run_for(self, duration_s: float) -> None:
        self.step(self._steps * STEP_S + duration_s)
        self._listen()

    def _command(self, command: int, param1: float, param2: float = 0) -> None:
        message = mavlink.MAVLink_command_long_message(
            self._system, 1, command, 0, param1, param2, 0, 0, 0, 0, 0
        )
        self._uplink.write(self._encoder.encode(message), self._steps * STEP_S)

    def _listen(self) -> None:
        if data := self._simulator.read():
            self._downlink += data
            for message in self._from_firmware.feed(data):
                self._note(message)

    def _note(self, message: Message) -> None:
        match message.get_type():
            case "HEARTBEAT" if message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
                self._system = message.get_srcSystem()
                self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
                self.mode_name = self._simulator.mode_name(message.custom_mode)
            case "SYS_STATUS":
                self._can_arm = bool(
                    message.onboard_control_sensors_health & mavlink.MAV_SYS_STATUS_PREARM_CHECK
                )
            case "STATUSTEXT":
                self.said.append(message.text)
