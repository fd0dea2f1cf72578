"""Asks for telemetry streams, measures what arrives, and asks again when it falls short."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from firmware_bridge.commands import Command
from firmware_bridge.wire import mavlink

_WINDOW_S = 1.0
_ASK_AGAIN_S = 1.0
_MAX_COUNTED = 2000


@dataclass(frozen=True, slots=True)
class Stream:
    message_id: int
    rate_hz: float
    minimum_hz: float  # below this it is asked for again
    essential: bool = False  # below its minimum the link cannot be flown on

    @property
    def name(self) -> str:
        return str(mavlink.mavlink_map[self.message_id].msgname)


class Streams:
    """Acknowledgements are ignored: they do not name the stream, and an accepted rate can still be slowed."""

    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams
        self._arrivals_s = {stream.message_id: deque[float](maxlen=_MAX_COUNTED) for stream in streams}
        self._asked_s: dict[int, float] = {}

    def on_message(self, message_id: int, now_s: float) -> None:
        if message_id in self._arrivals_s:
            self._arrivals_s[message_id].append(now_s)

    def rates_hz(self, now_s: float) -> dict[str, float]:
        return {stream.name: self._rate_hz(stream, now_s) for stream in self._streams}

    def problem(self, now_s: float) -> str | None:
        for stream in self._streams:
            if stream.essential and (rate_hz := self._rate_hz(stream, now_s)) < stream.minimum_hz:
                return (
                    f"{stream.name} arrives at {rate_hz:.0f} Hz, at least {stream.minimum_hz:.0f} Hz needed: "
                    "if this lasts, check the cable and turn off other streams on this port"
                )
        return None

    def next_request(self, now_s: float) -> Command | None:
        for stream in self._streams:
            asked_s = self._asked_s.get(stream.message_id, -math.inf)
            if now_s - asked_s >= _ASK_AGAIN_S and (
                asked_s == -math.inf or self._rate_hz(stream, now_s) < stream.minimum_hz
            ):
                self._asked_s[stream.message_id] = now_s
                interval_us = round(1e6 / stream.rate_hz)
                return Command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, (stream.message_id, interval_us))
        return None

    def _rate_hz(self, stream: Stream, now_s: float) -> float:
        arrivals_s = self._arrivals_s[stream.message_id]
        while arrivals_s and arrivals_s[0] <= now_s - _WINDOW_S:
            arrivals_s.popleft()
        return len(arrivals_s) / _WINDOW_S
