"""The conversation with the one autopilot that the link has locked on to."""

import math
from collections.abc import Iterator

from firmware_bridge import outgoing, telemetry
from firmware_bridge.clock import Clock, timesync_answer
from firmware_bridge.commands import ARM, DISARM, Commands, Goal
from firmware_bridge.firmware import Firmware
from firmware_bridge.neighbours import Neighbours
from firmware_bridge.outbox import Outbox, needed_baud
from firmware_bridge.parameters import Parameters
from firmware_bridge.prearm import PreArm
from firmware_bridge.priming import Priming
from firmware_bridge.requirements import Requirements
from firmware_bridge.streams import Streams
from firmware_bridge.values import Finding, Level, Mode, Request, Sample, Setpoint
from firmware_bridge.wire import COMPANION_COMPONENT, Message, mavlink, printable

MESSAGE_IDS = (
    *telemetry.MESSAGE_IDS,
    mavlink.MAVLINK_MSG_ID_HEARTBEAT,
    mavlink.MAVLINK_MSG_ID_TIMESYNC,
    mavlink.MAVLINK_MSG_ID_COMMAND_ACK,
    mavlink.MAVLINK_MSG_ID_STATUSTEXT,
    mavlink.MAVLINK_MSG_ID_PARAM_VALUE,
)
_HEARTBEAT_PERIOD_S = 0.2
_DISARMED_LASTS_S = 1.2  # a heartbeat at the slowest rate
_REBOOT_STEP_S = 0.25
_UNANSWERED_S = 0.4  # just short of the time-out for setpoints
_DROPPED_SETPOINTS = 30


class Autopilot:
    def __init__(
        self,
        firmware: Firmware,
        system: int,
        component: int,
        baud: int,
        parameters: Parameters,
        passive: bool,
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
        self.telemetry = telemetry.Telemetry()
        self.neighbours = Neighbours(firmware, system, parameters.values)
        self.requirements = Requirements(() if passive else firmware.requirements(system), parameters)
        self._baud = baud
        self._needed_baud = needed_baud(firmware.streams, passive)
        self._parameters = parameters
        self._passive = passive
        self._priming = Priming(firmware.setpoint_lead_s)
        self._heartbeat_sent_s = self._acked_s = -math.inf
        self._dropped = 0  # setpoints in a row
        parameters.bytewise = firmware.bytewise_parameters
        parameters.watch(firmware.vision_parameter)
        self._begin()

    def _begin(self) -> None:
        """What a reboot makes void."""
        firmware = self.firmware
        self.streams = Streams(firmware.streams, firmware.unwanted_ids, firmware.slow_stream_remedy)
        self._clock = Clock()
        self._pre_arm = PreArm(firmware)
        self._uptime_s: dict[int, float] = {}  # by the message that told it

    @property
    def setpoints_dropped(self) -> bool:
        return self._dropped >= _DROPPED_SETPOINTS

    def heeds(self, now_s: float) -> bool:
        """A firmware that watches setpoints has to be asked for its mode, so only answers prove anything."""
        answered_s = max(self._clock.answered_s, self._acked_s)
        return self.firmware.watches_heartbeats or now_s - answered_s <= _UNANSWERED_S

    def on_message(self, message: Message, now_s: float) -> Sample | None:
        message_id = message.get_msgId()
        self.streams.on_message(message_id, now_s)
        if message_id in telemetry.MESSAGE_IDS:
            if message_id == mavlink.MAVLINK_MSG_ID_ATTITUDE:
                self._watch_uptime(message_id, message.time_boot_ms / 1000, now_s)
            elif message_id == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
                self._pre_arm.on_status(message, now_s)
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
            if message.target_component in (0, COMPANION_COMPONENT):
                self._acked_s = now_s
        elif message_id == mavlink.MAVLINK_MSG_ID_STATUSTEXT:
            self.commands.on_text(message, now_s)
            self._pre_arm.on_text(printable(message.text), now_s)
        elif message_id == mavlink.MAVLINK_MSG_ID_PARAM_VALUE:
            self._parameters.on_value(message, now_s)
        return None

    def expire(self, now_s: float) -> None:
        self.commands.expire(now_s)
        self.telemetry.expire(now_s)
        self._parameters.expire(now_s)

    def request(self, goal: Goal, now_s: float) -> Request:
        if goal in (Goal.LAND, Goal.DISARM):
            self._stop_priming(f"replaced by {goal.value}")
            return self.commands.start(goal, self.firmware.land if goal is Goal.LAND else DISARM, now_s)
        if goal is Goal.CONTROL and self._is_parked(now_s):
            self._priming.start(now_s)
        command = self.firmware.take_control if goal is Goal.CONTROL else ARM
        request = self.commands.start(goal, command, self._priming.ready_s(now_s))
        self._priming.serve(request, now_s)
        return request

    def cancel(self, why: str) -> None:
        self.commands.cancel(why, *Goal)
        self._parameters.cancel_writes(why)
        self._priming.stop()
        self._dropped = 0

    def send_setpoint(self, setpoint: Setpoint, now_s: float) -> None:
        self._priming.stop()
        self._put_setpoint(setpoint, now_s)

    def transmit(self, now_s: float, heartbeats: bool) -> bytes:
        if not (self.may_send and self.outbox.has_room(now_s)):
            return b""
        if idle := self._priming.setpoint(self.telemetry.attitude, now_s):
            if self._is_parked(now_s):
                self._put_setpoint(idle, now_s)
            else:
                self._stop_priming("the vehicle is not known to be disarmed on the ground")
        urgent = self._clock.due(now_s) + self.commands.due(now_s)
        if heartbeats and not self._passive and now_s - self._heartbeat_sent_s >= _HEARTBEAT_PERIOD_S:
            self._heartbeat_sent_s = now_s
            urgent.append(outgoing.heartbeat())
        command = self.streams.next_request(now_s)
        if command is None and not (self.armed or self._passive):
            command = self._pre_arm.question(now_s)
        if command:
            urgent.append(command.message(self.system, self.component))
        if request := self._parameters.next_request(self.system, self.component, now_s):
            urgent.append(request)
        return self.outbox.flush(urgent, now_s)

    def findings(self, now_s: float) -> Iterator[Finding]:
        """Causes come before their effects."""
        found = f"{self._baud} baud"
        if self._baud >= self._needed_baud:
            yield Finding("baud", Level.OK, f"{found}, at least {self._needed_baud} needed")
        else:
            text = f"{found} is too slow, at least {self._needed_baud} needed: set both ends to 921600"
            yield Finding("baud", Level.FAIL, text)
        yield from self._clock.findings(now_s)
        yield from self.streams.findings(now_s)
        age_s = now_s - self.telemetry.attitude_s
        if age_s <= telemetry.MAX_AGE_S:
            yield Finding("attitude age", Level.OK, f"the newest attitude is {age_s * 1000:.0f} ms old")
        else:
            yield Finding(
                "attitude age",
                Level.FAIL if self._clock.synchronised and self.streams.measured(now_s) else Level.WAIT,
                f"no valid attitude newer than {telemetry.MAX_AGE_S} s: "
                "if this lasts, check the cable and the companion's CPU load",
            )
        yield from self.requirements.findings()
        if not self._passive:
            yield from self.neighbours.findings(now_s)
        if not self.armed:
            yield self._pre_arm.finding(self.mode_name, not self._passive, now_s)

    def _is_parked(self, now_s: float) -> bool:
        disarmed = not self.armed and now_s - self.heard_s <= _DISARMED_LASTS_S
        return disarmed and self.telemetry.on_ground is not False

    def _stop_priming(self, why: str) -> None:
        """Commands that were held back for it could no longer succeed."""
        self._priming.stop()
        self.commands.cancel_unsent(why, Goal.CONTROL, Goal.ARM)

    def _put_setpoint(self, setpoint: Setpoint, now_s: float) -> None:
        message = None
        if outgoing.is_flyable(setpoint):
            values = self._parameters.values
            message = self.firmware.attitude_target(setpoint, values, self.system, self.component, now_s)
        self._dropped = 0 if message else self._dropped + 1
        self.outbox.put_setpoint(message, now_s)

    def _on_heartbeat(self, heartbeat: Message, now_s: float) -> None:
        previous_name = self.mode_name
        self.heard_s = now_s
        self.armed = bool(heartbeat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        self.mode, self.mode_name = self.firmware.mode(heartbeat.custom_mode)
        self.may_send |= not self.armed
        self.commands.on_heartbeat(self.mode, self.armed)
        if self.armed:
            self._parameters.cancel_writes("the vehicle is armed")
        if self.mode_name != previous_name and self.mode is not Mode.COMPANION:
            self._priming.stop()
            # A retry would now overrule the pilot or a failsafe.
            goals = (Goal.CONTROL, Goal.ARM) if self.mode is Mode.LAND else tuple(Goal)
            self.commands.cancel(f"the mode changed to {self.mode_name}", *goals)

    def _watch_uptime(self, message_id: int, uptime_s: float, now_s: float) -> None:
        if uptime_s < self._uptime_s.get(message_id, -math.inf) - _REBOOT_STEP_S:
            self.reboots += 1
            self.cancel("the autopilot rebooted")
            self.outbox.put_setpoint(None, now_s)
            self._parameters.forget()
            self._begin()
        self._uptime_s[message_id] = uptime_s
