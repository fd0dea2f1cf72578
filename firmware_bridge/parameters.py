"""Reads and writes the autopilot's parameters without waiting."""

import math
import struct
from dataclasses import dataclass, field

from firmware_bridge.values import Outcome, Request
from firmware_bridge.wire import Message, mavlink

_ATTEMPTS = 3
_READ_RETRY_S = 0.2
_WRITE_RETRY_S = 0.5
_WRITE_WITHIN_S = 3.0
_REFRESH_S = 5.0  # so that a change made from a ground station is noticed
_MAX_NAME_LENGTH = 16
_MAX_FLOAT = 3e38
_FLOAT_PRECISION = 1e-6
_INTEGER_FORMATS = {
    mavlink.MAV_PARAM_TYPE_UINT8: "<B3x",
    mavlink.MAV_PARAM_TYPE_INT8: "<b3x",
    mavlink.MAV_PARAM_TYPE_UINT16: "<H2x",
    mavlink.MAV_PARAM_TYPE_INT16: "<h2x",
    mavlink.MAV_PARAM_TYPE_UINT32: "<I",
    mavlink.MAV_PARAM_TYPE_INT32: "<i",
}


def number(value: float) -> str:
    """For a parameter file: every digit of an integer, and enough to restore a 32-bit float exactly."""
    if value == int(value):
        return str(int(value))
    short = f"{value:.7g}"
    return short if struct.pack("<f", float(short)) == struct.pack("<f", value) else f"{value:.9g}"


def _fits(value: float, kind: int) -> bool:
    if kind not in _INTEGER_FORMATS:
        return True
    try:
        struct.pack(_INTEGER_FORMATS[kind], int(value))
    except struct.error:
        return False
    return value == int(value)


@dataclass(slots=True)
class _Watch:
    next_s: float = -math.inf
    attempts: int = 0  # since the last answer


@dataclass(slots=True)
class _Write:
    value: float
    deadline_s: float
    request: Request = field(default_factory=Request)
    attempts: int = 0
    next_s: float = -math.inf
    echoed: bool = False


class Parameters:
    """Keeps `values` current for every watched name. A name that the firmware lacks never appears there."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}
        self.types: dict[str, int] = {}  # MAV_PARAM_TYPE
        self.revision = 0  # steps whenever `values` or `unanswered` changes
        self.bytewise = False  # integers travel as raw bytes inside the float field
        self._watches: dict[str, _Watch] = {}
        self._writes: dict[str, _Write] = {}

    def watch(self, *names: str) -> None:
        for name in names:
            if not (name.isascii() and 0 < len(name) <= _MAX_NAME_LENGTH):
                raise ValueError(f"parameter name {name!r}: 1 to {_MAX_NAME_LENGTH} ASCII characters allowed")
            self._watches.setdefault(name, _Watch())

    def unanswered(self, name: str) -> bool:
        """Whether a watched name has been asked for often enough to call it missing."""
        return name not in self.values and self._watches[name].attempts > _ATTEMPTS

    def forget(self) -> None:
        self.values.clear()
        self.types.clear()
        self.revision += 1
        self._watches = {name: _Watch() for name in self._watches}

    def write(self, name: str, value: float, now_s: float) -> Request:
        """It is read first if need be, because a write must name its type."""
        self.watch(name)
        if not abs(value) <= _MAX_FLOAT:
            return Request(Outcome.REFUSED, f"{name} not set: {value} is not a finite 32-bit number")
        if name in self._writes and self._writes[name].value != value:
            self._finish(name, Outcome.REFUSED, "replaced by another value")
        return self._writes.setdefault(name, _Write(value, now_s + _WRITE_WITHIN_S)).request

    def cancel_writes(self, why: str) -> None:
        for name in list(self._writes):
            self._finish(name, Outcome.REFUSED, why)

    def expire(self, now_s: float) -> None:
        for name, write in list(self._writes.items()):
            if name in self.types and not _fits(write.value, self.types[name]):
                self._finish(name, Outcome.REFUSED, f"{write.value:g} does not fit its integer type")
            elif now_s < write.deadline_s:
                continue
            elif write.echoed:
                self._finish(name, Outcome.REFUSED, f"the autopilot kept {self.values[name]:g}")
            elif name in self.values:
                self._finish(name, Outcome.UNANSWERED, "no answer from the autopilot")
            else:
                self._finish(name, Outcome.UNANSWERED, "the autopilot does not report such a parameter")

    def on_value(self, message: Message, now_s: float) -> None:
        name, value, kind = message.param_id, float(message.param_value), message.param_type
        if self.bytewise and kind in _INTEGER_FORMATS:
            value = float(struct.unpack(_INTEGER_FORMATS[kind], struct.pack("<f", value))[0])
        if name not in self._watches or not math.isfinite(value):
            return
        self.revision += self.values.get(name) != value
        self.values[name], self.types[name] = value, kind
        self._watches[name] = _Watch(now_s + _REFRESH_S)
        if (write := self._writes.get(name)) and write.attempts:
            # Another value is not yet a refusal: it may answer a read that crossed the write.
            write.echoed = True
            if math.isclose(value, write.value, rel_tol=0 if kind in _INTEGER_FORMATS else _FLOAT_PRECISION):
                self._writes.pop(name).request.outcome = Outcome.ACCEPTED

    def next_request(self, system: int, component: int, now_s: float) -> Message | None:
        """One at a time, because the firmware's queue for them is short."""
        for name, write in self._writes.items():
            kind = self.types.get(name)
            due = write.attempts < _ATTEMPTS and write.next_s <= now_s < write.deadline_s
            if due and kind is not None and _fits(write.value, kind):
                write.attempts += 1
                write.next_s = now_s + _WRITE_RETRY_S
                value = write.value
                if self.bytewise and kind in _INTEGER_FORMATS:
                    (value,) = struct.unpack("<f", struct.pack(_INTEGER_FORMATS[kind], int(value)))
                return mavlink.MAVLink_param_set_message(system, component, name.encode(), value, kind)
        for name, watch in self._watches.items():
            if now_s >= watch.next_s:
                watch.attempts += 1
                self.revision += watch.attempts == _ATTEMPTS + 1
                watch.next_s = now_s + (_READ_RETRY_S if watch.attempts <= _ATTEMPTS else _REFRESH_S)
                return mavlink.MAVLink_param_request_read_message(system, component, name.encode(), -1)
        return None

    def _finish(self, name: str, outcome: Outcome, why: str) -> None:
        request = self._writes.pop(name).request
        request.outcome, request.reason = outcome, f"{name} not set: {why}"
