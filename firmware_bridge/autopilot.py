"""The conversation with the one autopilot that the link has locked on to."""

import math

from firmware_bridge import outgoing, telemetry
from firmware_bridge.clock import MAX_ROUND_TRIP_S, Clock, timesync_answer
from firmware_bridge.commands import Commands, Goal
from firmware_bridge.firmware import Firmware
from firmware_bridge.outbox import Outbox, needed_baud
from firmware_bridge.parameters import Parameters
from firmware_bridge.streams import Streams
from firmware_bridge.values import Mode, Sample, Setpoint
from firmware_bridge.wire import Message, mavlink

MESSAGE_IDS = (
    *telemetry.MESSAGE_IDS,
    mavlink.MAVLINK_MSG_ID_HEARTBEAT,
    mavlink.MAVLINK_MSG_ID_TIMESYNC,
    mavlink.MAVLINK_MSG_ID_COMMAND_ACK,
    mavlink.MAVLINK_MSG_ID_STATUSTEXT,
    mavlink.MAVLINK_MSG_ID_PARAM_VALUE,
)
_HEARTBEAT_PERIOD_S = 0.2
_ANSWER_LASTS_S = 2.0
_REBOOT_STEP_S = 0.25


class Autopilot:
    def __init__(
        self, firmware: Firmware, system: int, component: int, baud: int, parameters: Parameters
    ) -> None:
        self.firmware = firmware
        self.system = system
        self.component = component
        self.heard_s = -math.inf
        self.armed = False
        self.mode, self.mode_name = Mode.OTHER, ""
        self.reboots = 0
        # Until it is seen disarmed it may be in a failsafe, which our heartbeats would cancel.
        self.may_send = False
        self.commands = Commands(system, component)
        self.outbox = Outbox(system, baud)
        self.streams = Streams(firmware.streams)
        self.telemetry = telemetry.Telemetry()
        self._clock = Clock()
        self._baud = baud
        self._needed_baud = needed_baud(firmware.streams)
        self._parameters = parameters
        self._requirements = firmware.requirements(system)
        self._uptime_s: dict[int, float] = {}  # by the message that told it
        self._heartbeat_sent_s = -math.inf
        for requirement in self._requirements:
            parameters.watch(*requirement.names)

    def on_message(self, message: Message, now_s: float) -> Sample | None:
        message_id = message.get_msgId()
        self.streams.on_message(message_id, now_s)
        if message_id in telemetry.MESSAGE_IDS:
            if message_id == mavlink.MAVLINK_MSG_ID_ATTITUDE:
                self._watch_uptime(message_id, message.time_boot_ms / 1000, now_s)
            return self.telemetry.on_message(message, self._clock, now_s)
        if message_id == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self._on_heartbeat(message, now_s)
        elif message_id == mavlink.MAVLINK_MSG_ID_TIMESYNC:
            if message.tc1 == 0:
                self.outbox.put_report(timesync_answer(message, now_s), now_s)
            elif self._clock.on_reply(message, now_s):  # a reboot stops the streams, but not these
                self._watch_uptime(message_id, message.tc1 * 1e-9, now_s)
        elif message_id == mavlink.MAVLINK_MSG_ID_COMMAND_ACK:
            self.commands.on_ack(message, now_s)
        elif message_id == mavlink.MAVLINK_MSG_ID_STATUSTEXT:
            self.commands.on_text(message, now_s)
        elif message_id == mavlink.MAVLINK_MSG_ID_PARAM_VALUE:
            self._parameters.on_value(message.param_id, self.firmware.parameter_value(message), now_s)
        return None

    def send_setpoint(self, setpoint: Setpoint, now_s: float) -> None:
        message = None
        if outgoing.is_flyable(setpoint):
            values = self._parameters.values
            message = self.firmware.attitude_target(setpoint, values, self.system, self.component, now_s)
        self.outbox.put_setpoint(message, now_s)

    def transmit(self, now_s: float) -> bytes:
        if not (self.may_send and self.outbox.has_room(now_s)):
            return b""
        urgent = self._clock.due(now_s) + self.commands.due(now_s)
        if now_s - self._heartbeat_sent_s >= _HEARTBEAT_PERIOD_S:
            self._heartbeat_sent_s = now_s
            urgent.append(outgoing.heartbeat())
        if command := self.streams.next_request(now_s):
            urgent.append(command.message(self.system, self.component))
        elif request := self._parameters.next_request(self.system, self.component, now_s):
            urgent.append(request)
        return self.outbox.flush(urgent, now_s)

    def problem(self, now_s: float) -> str | None:
        """The first reason not to fly on this link, causes before their effects."""
        if not self.may_send:
            return "the vehicle was already armed: nothing is sent to it until it has landed and disarmed"
        if self._baud < self._needed_baud:
            return (
                f"{self._baud} baud is too slow, at least {self._needed_baud} needed: set both ends to 921600"
            )
        if now_s - self._clock.answered_s > _ANSWER_LASTS_S:
            return (
                "the autopilot is heard but does not answer: "
                "if this lasts, check the wire from the companion's TX to its RX"
            )
        if self._clock.round_trip_s > MAX_ROUND_TRIP_S:
            return (
                f"the clocks cannot be synchronised: replies take {self._clock.round_trip_s * 1000:.0f} ms, "
                f"at most {MAX_ROUND_TRIP_S * 1000:.0f} ms allowed. Use a direct serial cable"
            )
        if not self._clock.synchronised:
            return "synchronising with the autopilot's clock"
        if problem := self.streams.problem(now_s):
            return problem
        if now_s - self.telemetry.attitude_s > telemetry.MAX_AGE_S:
            return (
                f"no valid attitude newer than {telemetry.MAX_AGE_S} s: "
                "if this lasts, check the cable and the companion's CPU load"
            )
        return self._parameter_problem()

    def _parameter_problem(self) -> str | None:
        problems = []
        for requirement in self._requirements:
            if problem := requirement.problem(self._parameters.values):
                names = requirement.names
                if self._parameters.values.keys().isdisjoint(names) and not all(
                    map(self._parameters.unanswered, names)
                ):
                    return f"reading {' or '.join(names)} from the autopilot"
                problems.append(problem)
        return "; ".join(problems) or None

    def _on_heartbeat(self, heartbeat: Message, now_s: float) -> None:
        previous_name = self.mode_name
        self.heard_s = now_s
        self.armed = bool(heartbeat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        self.mode, self.mode_name = self.firmware.mode(heartbeat.custom_mode)
        self.may_send |= not self.armed
        self.commands.on_heartbeat(self.mode, self.armed)
        if self.mode_name != previous_name and self.mode is not Mode.COMPANION:
            # A retry would now overrule the pilot or a failsafe.
            goals = (Goal.CONTROL, Goal.ARM) if self.mode is Mode.LAND else tuple(Goal)
            self.commands.cancel(f"the mode changed to {self.mode_name}", *goals)

    def _watch_uptime(self, message_id: int, uptime_s: float, now_s: float) -> None:
        if uptime_s < self._uptime_s.get(message_id, -math.inf) - _REBOOT_STEP_S:
            self.reboots += 1
            self.commands.cancel("the autopilot rebooted", *Goal)
            self.outbox.put_setpoint(None, now_s)
            self.streams = Streams(self.firmware.streams)
            self._clock = Clock()
            self._parameters.forget()
            self._uptime_s.clear()
        self._uptime_s[message_id] = uptime_s
