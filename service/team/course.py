"""The way that a drone has chosen: how far along it is, and what is holding it up."""

import numpy as np

from service.geometry import Array

_NEAR_STRIDES = 0.7  # along both axes, for a place to count as passed
_WITHIN = 6  # places; a drone that has left its way rejoins it among these
_LEAD = 4  # the most places by which the errand runs ahead of a drone that is moving
_MOST_SKIPS = 3
_STILL_STEPS, _LOST_STEPS = 5, 10  # the planner may go round by a landmark


class Course:
    """`places_m` are a stride apart, and `promises` say how much was unseen at each when it was chosen."""

    def __init__(self, stride_m: float) -> None:
        self._stride_m = stride_m
        self.clear()

    def clear(self) -> None:
        self.places_m: Array = np.empty((0, 2))
        self.promises: Array = np.empty(0)
        self._idle = self._still = self._skips = 0

    def __len__(self) -> int:
        return len(self.places_m)

    @property
    def is_stuck(self) -> bool:
        """The way is open, but the planner will not fly it."""
        return self._still >= _STILL_STEPS or self._idle >= _LOST_STEPS

    def extend(self, places_m: Array, promises: Array) -> None:
        self.places_m, self.promises = (
            np.vstack((self.places_m, places_m)),
            np.append(self.promises, promises),
        )

    def replace(self, places_m: Array) -> None:
        """Without forgetting how long it has been held up."""
        self.places_m, self.promises = places_m, np.zeros(len(places_m))

    def advance(self, rest_m: Array, moved: bool, was_free: bool) -> None:
        """`rest_m` is where the drone would stop, and `was_free` whether its last errand led anywhere."""
        gaps = np.abs(self.places_m[: _WITHIN + 2 * self._idle] - rest_m).max(axis=1) / self._stride_m
        near = np.flatnonzero(gaps < _NEAR_STRIDES)
        passed = int(near[0]) + 1 if len(near) else int(gaps.argmin()) if len(gaps) else 0
        self._skips *= not moved
        if not passed and self._still and len(gaps) and gaps[0] < 1.5:
            passed = int(self._skips < _MOST_SKIPS)  # as near as the planner cares to go
            self._skips += 1
        if passed:
            self.places_m, self.promises = self.places_m[passed:], self.promises[passed:]
            self._idle = self._still = 0
        elif was_free:
            self._idle, self._still = self._idle + 1, 0 if moved else self._still + 1

    def errand_m(self, rest_m: Array, open_count: int) -> Array:
        """The end of the straight ahead, among the first `open_count`; further on if the drone is balking."""
        places_m = self.places_m[:open_count]
        if self._idle > 1:
            return np.asarray(places_m[min(self._idle + 1, len(places_m) - 1)])
        strides_m = np.diff(places_m[:_LEAD], axis=0, prepend=[rest_m])
        straight = strides_m @ strides_m[0] > 0.6 * self._stride_m * np.linalg.norm(strides_m[0])
        return np.asarray(places_m[int(np.logical_and.accumulate(straight[1:]).sum())])
