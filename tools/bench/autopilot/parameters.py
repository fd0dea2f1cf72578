"""A firmware's stored settings, and MAVLink's protocol for reading and changing them."""

import math
import struct
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from pymavlink.dialects.v20 import common as mavlink

from tools.bench.autopilot.link import Link, Message

INT8: int = mavlink.MAV_PARAM_TYPE_INT8
INT16: int = mavlink.MAV_PARAM_TYPE_INT16
INT32: int = mavlink.MAV_PARAM_TYPE_INT32
REAL32: int = mavlink.MAV_PARAM_TYPE_REAL32
_LARGEST = {INT8: 2**7 - 1, INT16: 2**15 - 1, INT32: 2**31 - 1}


class Parameter(NamedTuple):
    default: float
    type: int


class Parameters:
    """They outlast a reboot. Integers travel as their numeric value."""

    def __init__(self, table: Mapping[str, Parameter], changes: Mapping[str, float]) -> None:
        self._table = table
        self._names = list(table)
        self._unlisted: deque[str] = deque()
        self.values = {name: float(parameter.default) for name, parameter in table.items()}
        for name, value in changes.items():
            if name not in table or not math.isfinite(value):
                raise ValueError(f"{name} = {value}: give a finite value to one of {', '.join(table)}")
            self._store(name, value)

    def handle(self, message: Message, link: Link, now_s: float) -> None:
        """Answer PARAM_REQUEST_LIST, PARAM_REQUEST_READ or PARAM_SET. An unknown name gets no answer."""
        if message.get_type() == "PARAM_REQUEST_LIST":
            self._unlisted = deque(self._names)
            return
        name = message.param_id
        if message.get_type() == "PARAM_SET":
            if name not in self._table or (value := self._decode(message)) is None:
                return
            if math.isfinite(value):
                self._store(name, value)
        elif message.param_index != -1:
            name = self._names[message.param_index] if 0 <= message.param_index < len(self._names) else ""
        if name in self._table:
            link.send(self._report(name), now_s)

    def continue_listing(self, link: Link, now_s: float) -> None:
        if self._unlisted and link.has_room(now_s):
            link.send(self._report(self._unlisted.popleft()), now_s)

    def _decode(self, message: Message) -> float | None:
        return float(message.param_value)

    def _encode(self, name: str) -> float:
        return self.values[name]

    def _store(self, name: str, value: float) -> None:
        if largest := _LARGEST.get(self._table[name].type):
            value = max(-largest - 1, min(largest, math.trunc(value)))
        self.values[name] = float(value)

    def _report(self, name: str) -> Message:
        return mavlink.MAVLink_param_value_message(
            name.encode(),
            self._encode(name),
            self._table[name].type,
            len(self._names),
            self._names.index(name),
        )


class BytewiseParameters(Parameters):
    """Integers travel as their four bytes in the float field. A change of the wrong type gets no answer."""

    def _decode(self, message: Message) -> float | None:
        if message.param_type != self._table[message.param_id].type:
            return None
        if message.param_type == REAL32:
            return float(message.param_value)
        return float(struct.unpack("<i", struct.pack("<f", message.param_value))[0])

    def _encode(self, name: str) -> float:
        if self._table[name].type == REAL32:
            return self.values[name]
        return float(struct.unpack("<f", struct.pack("<i", int(self.values[name])))[0])
