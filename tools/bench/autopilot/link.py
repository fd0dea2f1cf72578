"""The autopilot's end of the MAVLink 2 link: framing, addressing and message streams."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from pymavlink.dialects.v20 import common as mavlink

from tools.bench.autopilot.wire import Wire

Message: TypeAlias = Any  # pymavlink's classes are untyped
MessageSource = Callable[[], Message]

SYSTEM_ID = 1
COMPONENT_ID = 1
SAME_TIME_S = 1e-9  # rounding must not cost a step
REPLY_RESERVE_BYTES = 256  # streams leave this much of the buffer for replies


class Link:
    """Lasts for one boot. `sources` makes, by id, each message that can be streamed or requested."""

    def __init__(self, downlink: Wire, sources: Mapping[int, MessageSource]) -> None:
        self._downlink = downlink
        self.sources = sources
        self._codec = mavlink.MAVLink(None, SYSTEM_ID, COMPONENT_ID)
        self._codec.robust_parsing = True
        self._intervals_s: dict[int, float] = {}
        self._due_s: dict[int, float] = {}
        self._next_due_s = math.inf

    def parse(self, data: bytes) -> list[Message]:
        """The sound messages for this system, less any echo of its own."""
        return [
            message
            for message in self._codec.parse_buffer(data) or ()
            if message.get_msgId() >= 0
            and getattr(message, "target_system", 0) in (0, SYSTEM_ID)
            and (message.get_srcSystem(), message.get_srcComponent()) != (SYSTEM_ID, COMPONENT_ID)
        ]

    def send(self, message: Message, now_s: float) -> None:
        """Whole or not at all."""
        frame = message.pack(self._codec)
        if len(frame) <= self._downlink.space(now_s):
            self._downlink.write(frame, now_s)
            self._codec.seq = (self._codec.seq + 1) % 256

    def has_room(self, now_s: float) -> bool:
        return self._downlink.space(now_s) > REPLY_RESERVE_BYTES

    def set_stream(self, message_id: int, interval_s: float | None, now_s: float) -> None:
        """None stops the stream."""
        if interval_s is None:
            self._due_s.pop(message_id, None)
        else:
            self._intervals_s[message_id] = interval_s
            self._due_s[message_id] = self._next_due_s = now_s

    def send_streams(self, now_s: float) -> None:
        """Most overdue first. On a full line they slow down, and nothing says so."""
        while self._next_due_s <= now_s + SAME_TIME_S and self._due_s and self.has_room(now_s):
            message_id = min(self._due_s, key=self._due_s.__getitem__)
            due_s, interval_s = self._due_s[message_id], self._intervals_s[message_id]
            if due_s <= now_s + SAME_TIME_S:
                self.send(self.sources[message_id](), now_s)
                kept_up = due_s + interval_s > now_s + SAME_TIME_S
                self._due_s[message_id] = (due_s if kept_up else now_s) + interval_s
            self._next_due_s = min(self._due_s.values())
