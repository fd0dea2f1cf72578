"""The cable between the daemon and the autopilot: what can go wrong with it, and a tap on it."""

import math
from collections import deque
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

_GROUND_STATION = 255, 190
_GROUND_STATION_PERIOD_S = 0.5


class Line:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._tap = mavlink.MAVLink(None)
        self._tap.robust_parsing = True
        self._station = mavlink.MAVLink(None, *_GROUND_STATION)
        self._up: deque[tuple[float, bytes]] = deque()
        self._down: deque[tuple[float, bytes]] = deque()
        self._station_s = -math.inf
        self.unplugged = False
        self.one_way = False  # nothing reaches the autopilot
        self.corruption = 0.0  # the share of bytes changed
        self.delay_s = 0.0  # each way
        self.echoes = False
        self.ground_station = False

    def from_daemon(self, data: bytes, now_s: float) -> list[Any]:
        """Returns the messages as the daemon sent them."""
        self._carry(self._up, data, now_s)
        if self.echoes:
            self._carry(self._down, data, now_s)
        return list(self._tap.parse_buffer(data) or ()) if data else []

    def from_autopilot(self, data: bytes, now_s: float) -> None:
        self._carry(self._down, data, now_s)
        if self.ground_station and now_s - self._station_s >= _GROUND_STATION_PERIOD_S:
            self._station_s = now_s
            heartbeat = self._station.heartbeat_encode(
                mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0
            )
            for direction in (self._up, self._down):
                self._carry(direction, bytes(heartbeat.pack(self._station)), now_s)

    def to_autopilot(self, now_s: float) -> bytes:
        return _arrived(self._up, now_s)

    def to_daemon(self, now_s: float) -> bytes:
        return _arrived(self._down, now_s)

    def _carry(self, direction: deque[tuple[float, bytes]], data: bytes, now_s: float) -> None:
        if self.unplugged or not data or (self.one_way and direction is self._up):
            return
        if self.corruption:
            hit = self._rng.random(len(data)) < self.corruption
            data = (
                np.frombuffer(data, np.uint8) ^ hit * self._rng.integers(1, 256, len(data), np.uint8)
            ).tobytes()
        direction.append((now_s + self.delay_s, data))


def _arrived(direction: deque[tuple[float, bytes]], now_s: float) -> bytes:
    chunks = []
    while direction and direction[0][0] <= now_s:
        chunks.append(direction.popleft()[1])
    return b"".join(chunks)
