"""Yaw actions: the vehicle hovers and turns to face a landmark, then turns back before it flies on."""

import math

from native.mission_search import NOTCH_DEG

_REST_STEPS = 10  # after a look, so that a landmark which is not really there cannot hold the vehicle


class Look:
    """Headings are in notches to the left of the start's, and change by one a step."""

    def __init__(self) -> None:
        self._flown = self._flying = self._furthest = self._resting = 0

    @property
    def angle_rad(self) -> float:
        return math.radians(NOTCH_DEG * self._flying)

    @property
    def is_turning(self) -> bool:
        return bool(self._flying or self._flown)

    def choose(self, proposed: int) -> None:
        """A look that has begun is finished, whatever is proposed meanwhile."""
        if not self._flown:
            self._furthest = 0 if self._resting else proposed
        self._flying = self._flown + (self._furthest > self._flown) - (self._furthest < self._flown)

    def finish_step(self, tag_seen: bool) -> None:
        self._resting = _REST_STEPS if self.is_turning else max(self._resting - 1, 0)
        self._flown = self._flying
        if tag_seen or self._flown == self._furthest:
            self._furthest = 0
