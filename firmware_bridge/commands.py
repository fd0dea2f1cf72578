"""Mode and arming commands: retried until acknowledged, and believed once a heartbeat shows the result."""

import enum
import math
from collections import deque
from dataclasses import dataclass, field

from firmware_bridge.values import Mode, Outcome, Request
from firmware_bridge.wire import COMPANION_COMPONENT, Message, mavlink, printable

_ATTEMPTS = 3
_RETRY_S = 0.5
_SEND_WITHIN_S = 1.5  # so that a stalled caller does not send old wishes
_ANSWER_WITHIN_S = 3.0
_IN_PROGRESS_S = 5.0
_EXPLANATION_S = 0.3  # the text that explains a refusal can follow it
_RESULTS = {1: "temporarily rejected", 2: "denied", 3: "unsupported", 4: "failed"}


class Goal(enum.Enum):
    CONTROL = "taking control"
    LAND = "landing"
    ARM = "arming"
    DISARM = "disarming"

    def reached(self, mode: Mode, armed: bool) -> bool:
        if self in (Goal.ARM, Goal.DISARM):
            return armed == (self is Goal.ARM)
        return mode is (Mode.COMPANION if self is Goal.CONTROL else Mode.LAND)


_OPPOSITE = {Goal.CONTROL: Goal.LAND, Goal.LAND: Goal.CONTROL, Goal.ARM: Goal.DISARM, Goal.DISARM: Goal.ARM}


@dataclass(frozen=True, slots=True)
class Command:
    id: int
    parameters: tuple[float, ...] = ()

    def message(self, system: int, component: int, confirmation: int = 0) -> Message:
        padded = self.parameters + (0.0,) * (7 - len(self.parameters))
        return mavlink.MAVLink_command_long_message(system, component, self.id, confirmation, *padded)


# The second parameter stays 0: another value would skip the checks, or stop the motors in the air.
ARM = Command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, (1.0,))
DISARM = Command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, (0.0,))


@dataclass(slots=True)
class _Pending:
    command: Command
    asked_s: float
    deadline_s: float
    request: Request = field(default_factory=Request)
    attempts: int = 0
    sent_s: float = -math.inf
    result: int | None = None
    replaces: bool = False  # the opposite command went out just before
    skip_ack: bool = False  # the next one may answer that command


class Commands:
    def __init__(self, system: int, component: int) -> None:
        self._system = system
        self._component = component
        self._pending: dict[Goal, _Pending] = {}
        self._warnings: deque[tuple[float, str]] = deque(maxlen=8)

    def start(self, goal: Goal, command: Command, from_s: float) -> Request:
        """Asking again for what is on its way gives the same request; asking for the opposite ends it.

        Nothing is sent before `from_s`, and time-outs count from then.
        """
        if goal not in self._pending:
            pending = self._pending[goal] = _Pending(command, from_s, from_s + _ANSWER_WITHIN_S)
            if old := self._pending.get(_OPPOSITE[goal]):
                pending.replaces = old.attempts > 0
                pending.skip_ack = pending.replaces and old.command.id == command.id and old.result is None
                self.cancel(f"replaced by {goal.value}", _OPPOSITE[goal])
        return self._pending[goal].request

    def cancel(self, why: str, *goals: Goal) -> None:
        for goal in goals:
            if goal in self._pending:
                self._finish(goal, Outcome.REFUSED, f"{goal.value} cancelled: {why}")

    def cancel_unsent(self, why: str, *goals: Goal) -> None:
        self.cancel(
            why, *(goal for goal in goals if goal in self._pending and not self._pending[goal].attempts)
        )

    def on_heartbeat(self, mode: Mode, armed: bool) -> None:
        for goal, pending in list(self._pending.items()):
            # Just after the opposite command, a heartbeat may still show the state from before it.
            in_doubt = pending.replaces and pending.result is None and pending.attempts == 1
            if pending.attempts and not in_doubt and goal.reached(mode, armed):
                self._finish(goal, Outcome.ACCEPTED, "")

    def on_ack(self, ack: Message, now_s: float) -> None:
        if ack.target_system not in (0, self._system) or ack.target_component not in (0, COMPANION_COMPONENT):
            return
        for pending in self._pending.values():
            if pending.command.id != ack.command or not pending.attempts:
                continue
            if pending.skip_ack:
                pending.skip_ack = False
            elif pending.result in (None, mavlink.MAV_RESULT_IN_PROGRESS):
                pending.result = ack.result
                if ack.result == mavlink.MAV_RESULT_IN_PROGRESS:
                    pending.deadline_s = now_s + _IN_PROGRESS_S
                elif ack.result == mavlink.MAV_RESULT_ACCEPTED:
                    pending.deadline_s = now_s + _ANSWER_WITHIN_S
                else:
                    pending.deadline_s = now_s + _EXPLANATION_S

    def on_text(self, message: Message, now_s: float) -> None:
        if message.severity > mavlink.MAV_SEVERITY_WARNING:
            return
        text = printable(message.text)
        if message.chunk_seq and self._warnings:
            text = self._warnings.pop()[1][:200] + text
        self._warnings.append((now_s, text))

    def expire(self, now_s: float) -> None:
        for goal, pending in list(self._pending.items()):
            if now_s < pending.deadline_s:
                continue
            if pending.result in (None, mavlink.MAV_RESULT_IN_PROGRESS):
                outcome, what = Outcome.UNANSWERED, "got no answer from the autopilot"
            elif pending.result == mavlink.MAV_RESULT_ACCEPTED:
                outcome, what = Outcome.REFUSED, "was acknowledged, but no heartbeat showed it"
            else:
                outcome, what = Outcome.REFUSED, f"refused ({_RESULTS.get(pending.result, pending.result)})"
            said = "; ".join(dict.fromkeys(text for at_s, text in self._warnings if at_s >= pending.asked_s))
            self._finish(goal, outcome, f"{goal.value} {what}" + (f": {said}" if said else ""))

    def due(self, now_s: float) -> list[Message]:
        messages = []
        for pending in self._pending.values():
            if (
                pending.result is None
                and pending.attempts < _ATTEMPTS
                and pending.sent_s + _RETRY_S <= now_s
                and pending.asked_s <= now_s <= pending.asked_s + _SEND_WITHIN_S
            ):
                messages.append(pending.command.message(self._system, self._component, pending.attempts))
                pending.skip_ack &= pending.attempts == 0
                pending.attempts += 1
                pending.sent_s = now_s
        return messages

    def _finish(self, goal: Goal, outcome: Outcome, reason: str) -> None:
        request = self._pending.pop(goal).request
        request.outcome, request.reason = outcome, reason
