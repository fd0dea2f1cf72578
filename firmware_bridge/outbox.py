"""Keeps what is sent within what the line can carry, so that no queue forms in front of a setpoint."""

import math
from collections import deque
from collections.abc import Sequence

from firmware_bridge.streams import Stream
from firmware_bridge.wire import BITS_PER_BYTE, Encoder, Message, frame_bytes, mavlink

USABLE_SHARE = 0.8
_BURST_S = 0.02
_MIN_BURST_BYTES = 400  # a setpoint, a heartbeat, a time request and one ODOMETRY
_SETPOINT_LASTS_S = 0.05
_REPORT_LASTS_S = 0.1
_MAX_QUEUED_CHUNKS = 40
_CHUNK_PERIOD_S = 0.05  # keeps text from crowding out odometry, and spares the radio that relays it
_OTHER_BYTES_PER_S = 1000  # time sync, commands, parameters and text
_UPLINK_HZ = {
    mavlink.MAVLINK_MSG_ID_SET_ATTITUDE_TARGET: 100,
    mavlink.MAVLINK_MSG_ID_ODOMETRY: 30,
    mavlink.MAVLINK_MSG_ID_DEBUG_VECT: 30,
}


def needed_baud(streams: Sequence[Stream], passive: bool) -> int:
    """The least that carries a flight's load in the busier direction."""
    up = sum(frame_bytes(message_id) * rate_hz for message_id, rate_hz in _UPLINK_HZ.items())
    down = sum(frame_bytes(stream.message_id) * stream.rate_hz for stream in streams)
    return math.ceil(
        ((down if passive else max(up, down)) + _OTHER_BYTES_PER_S) * BITS_PER_BYTE / USABLE_SHARE
    )


class Outbox:
    """A token bucket. Urgent messages may overdraw it; the rest wait until they fit, or go stale."""

    def __init__(self, system: int, baud: int) -> None:
        self._encoder = Encoder(system)
        self._bytes_per_s = USABLE_SHARE * baud / BITS_PER_BYTE
        self._burst_bytes = max(_BURST_S * self._bytes_per_s, _MIN_BURST_BYTES)
        self._credit_bytes = self._burst_bytes
        self._refilled_s = -math.inf
        self._setpoint: tuple[Message | None, float] = (None, -math.inf)
        self._reports: dict[int, tuple[Message, float]] = {}
        self._chunks: deque[Message] = deque()
        self._next_chunk_s = -math.inf

    def put_setpoint(self, message: Message | None, now_s: float) -> None:
        self._setpoint = (message, now_s + _SETPOINT_LASTS_S)

    def put_report(self, message: Message, now_s: float) -> None:
        """Replaces any unsent message of the same kind."""
        self._reports[message.get_msgId()] = (message, now_s + _REPORT_LASTS_S)

    def put_text(self, chunks: Sequence[Message]) -> None:
        """When too much waits, the oldest texts go, whole."""
        self._chunks.extend(chunks)
        while len(self._chunks) > _MAX_QUEUED_CHUNKS:
            self._chunks.popleft()
            while self._chunks[0].chunk_seq:
                self._chunks.popleft()

    def has_room(self, now_s: float) -> bool:
        earned_bytes = max(0.0, now_s - self._refilled_s) * self._bytes_per_s
        self._credit_bytes = min(self._credit_bytes + earned_bytes, self._burst_bytes)
        self._refilled_s = now_s
        return self._credit_bytes > 0

    def flush(self, urgent: Sequence[Message], now_s: float) -> bytes:
        """Call only when it `has_room`."""
        setpoint, expires_s = self._setpoint
        self._setpoint = (None, -math.inf)
        frames = [self._spend(setpoint)] if setpoint is not None and now_s <= expires_s else []
        frames += [self._spend(message) for message in urgent]
        if self._chunks and now_s >= self._next_chunk_s and self._fits(self._chunks[0]):
            self._next_chunk_s = now_s + _CHUNK_PERIOD_S
            frames.append(self._spend(self._chunks.popleft()))
        for message_id, (message, expires_s) in list(self._reports.items()):
            if now_s > expires_s:
                del self._reports[message_id]
            elif self._fits(message):
                del self._reports[message_id]
                frames.append(self._spend(message))
        return b"".join(frames)

    def _fits(self, message: Message) -> bool:
        return frame_bytes(message.get_msgId()) <= self._credit_bytes

    def _spend(self, message: Message) -> bytes:
        frame = self._encoder.encode(message)
        self._credit_bytes -= len(frame)
        return frame
