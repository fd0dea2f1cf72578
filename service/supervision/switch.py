"""A switch on the pilot's radio as an operator: flipped up it says `start`, and down `land`."""

import math

from service.orders import Order

_LOW_US, _HIGH_US = (900, 1300), (1700, 2100)
_SETTLED_S = 1.0  # down this long first, so that neither a glitch nor switching the radio on can start it


class StartSwitch:
    def __init__(self, channel: int) -> None:
        self._index = channel - 1
        self._low_since_s = math.inf
        self._primed = False
        self._started = False

    def order(self, radio_us: tuple[int, ...], now_s: float) -> Order | None:
        pulse_us = radio_us[self._index] if self._index < len(radio_us) else 0
        if _LOW_US[0] <= pulse_us <= _LOW_US[1]:
            self._low_since_s = min(self._low_since_s, now_s)
            self._primed = now_s - self._low_since_s >= _SETTLED_S
            started, self._started = self._started, False
            return Order("land", by="switch") if started else None
        self._low_since_s = math.inf
        if _LOW_US[1] < pulse_us < _HIGH_US[0]:  # passing the middle of a three-way switch
            return None
        primed, self._primed = self._primed, False
        if primed and _HIGH_US[0] <= pulse_us <= _HIGH_US[1]:
            self._started = True
            return Order("start", by="switch")
        return None
