"""Reads the autopilot's parameters without waiting, and judges them against requirements."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from firmware_bridge.wire import Message, mavlink

_ATTEMPTS = 3
_RETRY_S = 0.5
_REFRESH_S = 5.0  # so that a change made from a ground station is noticed
_MAX_NAME_LENGTH = 16


@dataclass(frozen=True, slots=True)
class Requirement:
    names: tuple[str, ...]  # what different releases call it
    accepts: Callable[[float], bool]
    remedy: str
    purpose: str

    def problem(self, values: Mapping[str, float]) -> str | None:
        for name in self.names:
            if name in values:
                if self.accepts(values[name]):
                    return None
                return f"{name} is {values[name]:g}: {self.remedy}, so that {self.purpose}"
        return (
            f"the autopilot has not reported {' or '.join(self.names)}: "
            f"check that its firmware has it, and {self.remedy}, so that {self.purpose}"
        )


@dataclass(slots=True)
class _Watch:
    next_s: float = -math.inf
    attempts: int = 0  # since the last answer


class Parameters:
    """Keeps `values` current for every watched name. A name that the firmware lacks never appears there."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}
        self._watches: dict[str, _Watch] = {}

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
        self._watches = {name: _Watch() for name in self._watches}

    def on_value(self, name: str, value: float, now_s: float) -> None:
        if name in self._watches and math.isfinite(value):
            self.values[name] = value
            self._watches[name] = _Watch(now_s + _REFRESH_S)

    def next_request(self, system: int, component: int, now_s: float) -> Message | None:
        """One at a time, because the firmware's queue for them is short."""
        for name, watch in self._watches.items():
            if now_s >= watch.next_s:
                watch.attempts += 1
                watch.next_s = now_s + (_RETRY_S if watch.attempts <= _ATTEMPTS else _REFRESH_S)
                return mavlink.MAVLink_param_request_read_message(system, component, name.encode(), -1)
        return None
