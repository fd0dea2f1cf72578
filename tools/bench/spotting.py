"""How soon, and how steadily, any of the daemon's cameras had a target in sight."""

import math
from collections.abc import Sequence

from service.geometry import Vec2
from service.orders import Status

_RIGHT_WITHIN_M = 0.5  # of where a target is when the status is read, up to 0.3 s after the exposure
_HUNTING = ("search", "follow", "reacquire")


class Spotting:
    def __init__(self) -> None:
        self.first_s: float | None = None  # from the first step
        self._began_s: float | None = None
        self._told_m: list[Vec2 | None] = [None, None]
        self._seen: dict[int, bool] = {}  # by step

    @property
    def steps(self) -> tuple[int, int]:
        """Those with a true sighting, and all."""
        return sum(self._seen.values()), len(self._seen)

    def hear(self, status: Status, targets_m: Sequence[Vec2], now_s: float) -> None:
        before_m = self._told_m
        self._told_m = [status.target_m, status.gimbal.last_seen_m if status.gimbal else None]
        if status.phase not in _HUNTING:
            return
        self._began_s = now_s if self._began_s is None else self._began_s
        fresh_m = [new for new, old in zip(self._told_m, before_m, strict=True) if new and new != old]
        seen = any(math.dist(told, true) <= _RIGHT_WITHIN_M for told in fresh_m for true in targets_m)
        self._seen[status.steps] = seen or self._seen.get(status.steps, False)
        if seen and self.first_s is None:
            self.first_s = now_s - self._began_s
