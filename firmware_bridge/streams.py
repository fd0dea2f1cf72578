"""Asks for telemetry streams, measures what arrives, and asks again when it falls short."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firmware_bridge.commands import Command
from firmware_bridge.values import Finding, Level
from firmware_bridge.wire import mavlink

_WINDOW_S = 1.0
_ASK_AGAIN_S = 1.0
_MEASURED_AFTER_S = 2.0  # from the first request
_MAX_COUNTED = 2000
_OFF = -1
_OFF_ATTEMPTS = 2


@dataclass(frozen=True, slots=True)
class Stream:
    message_id: int
    rate_hz: float
    minimum_hz: float  # below this it is asked for again
    essential: bool = False  # below its minimum the link cannot be flown on
    polled: bool = False  # each message is asked for singly

    @property
    def name(self) -> str:
        return str(mavlink.mavlink_map[self.message_id].msgname)


SENSOR_STREAMS = (
    Stream(mavlink.MAVLINK_MSG_ID_ATTITUDE, 100, minimum_hz=50, essential=True),
    Stream(mavlink.MAVLINK_MSG_ID_SCALED_IMU, 100, minimum_hz=50, essential=True),
    Stream(mavlink.MAVLINK_MSG_ID_SYS_STATUS, 10, minimum_hz=3),
    Stream(mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR, 50, minimum_hz=5),
    Stream(mavlink.MAVLINK_MSG_ID_SCALED_PRESSURE, 20, minimum_hz=10),
    Stream(mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE, 10, minimum_hz=5),
    Stream(mavlink.MAVLINK_MSG_ID_RC_CHANNELS, 10, minimum_hz=5),
)
_SOURCES = {
    mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR: "check that a rangefinder is fitted and set up",
    mavlink.MAVLINK_MSG_ID_RC_CHANNELS: "check that the pilot's radio is on and bound",
}


class Streams:
    """Acknowledgements are ignored: they do not name the stream, and an accepted rate can still be slowed."""

    def __init__(self, streams: Sequence[Stream], unwanted_ids: Sequence[int], remedy: str) -> None:
        self._remedy = remedy
        self._to_stop = deque(list(unwanted_ids) * _OFF_ATTEMPTS)
        self._started_s = math.inf
        self._streams = streams
        self._arrivals_s = {stream.message_id: deque[float](maxlen=_MAX_COUNTED) for stream in streams}
        self._asked_s: dict[int, float] = {}

    def on_message(self, message_id: int, now_s: float) -> None:
        if message_id in self._arrivals_s:
            self._arrivals_s[message_id].append(now_s)

    def rates_hz(self, now_s: float) -> dict[str, float]:
        return {stream.name: self._rate_hz(stream, now_s) for stream in self._streams}

    def measured(self, now_s: float) -> bool:
        """Whether the streams have had time to reach their rates."""
        return now_s - self._started_s >= _MEASURED_AFTER_S

    def findings(self, now_s: float) -> Iterator[Finding]:
        for stream in self._streams:
            name, rate_hz = stream.name, self._rate_hz(stream, now_s)
            found = f"{name} arrives at {rate_hz:.0f} Hz"
            if rate_hz >= stream.minimum_hz:
                yield Finding(name, Level.OK, found)
                continue
            level = (Level.FAIL if self.measured(now_s) else Level.WAIT) if stream.essential else Level.WARN
            remedy = _SOURCES.get(stream.message_id, self._remedy) if rate_hz == 0 else self._remedy
            text = f"{found}, at least {stream.minimum_hz:.0f} Hz needed: if this lasts, {remedy}"
            yield Finding(name, level, text)

    def next_request(self, now_s: float) -> Command | None:
        self._started_s = min(self._started_s, now_s)
        for stream in self._streams:
            waited_s = now_s - self._asked_s.get(stream.message_id, -math.inf)
            if stream.polled:
                if waited_s >= 1 / stream.rate_hz:
                    self._asked_s[stream.message_id] = now_s
                    return Command(mavlink.MAV_CMD_REQUEST_MESSAGE, (stream.message_id,))
            elif waited_s >= _ASK_AGAIN_S and (
                waited_s == math.inf or self._rate_hz(stream, now_s) < stream.minimum_hz
            ):
                self._asked_s[stream.message_id] = now_s
                interval_us = round(1e6 / stream.rate_hz)
                return Command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, (stream.message_id, interval_us))
        if self._to_stop:
            return Command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, (self._to_stop.popleft(), _OFF))
        return None

    def _rate_hz(self, stream: Stream, now_s: float) -> float:
        arrivals_s = self._arrivals_s[stream.message_id]
        while arrivals_s and arrivals_s[0] <= now_s - _WINDOW_S:
            arrivals_s.popleft()
        return len(arrivals_s) / _WINDOW_S
