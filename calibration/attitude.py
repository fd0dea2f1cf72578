"""The autopilot's attitude through a log, at any instant."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation, Slerp

from firmware_bridge.values import AttitudeSample
from service.errors import BadInputError
from service.geometry import Array
from service.recording.reader import Log

MIN_STANDING_S = 1.0
_MIN_SAMPLES = 50
_MAX_GAP_S = 0.1
_STILL_RAD = np.radians(0.3)  # no hand is this steady
_STILL_RPS = 0.02
_LEVEL_RAD = np.radians(5.0)


class AttitudeTrack:
    """If the log begins with the vehicle standing, that is taken as level, as the daemon takes it."""

    def __init__(self, samples: Sequence[AttitudeSample]) -> None:
        self.times_s, kept = np.unique([sample.time_s for sample in samples], return_index=True)
        angles = np.array([(each.roll_rad, each.pitch_rad, each.yaw_rad) for each in samples], float)[kept]
        rates_rps = np.array([sample.body_rates_rps for sample in samples])[kept]
        moved = np.abs(angles[:, :2] - angles[0, :2]).max(axis=1) > _STILL_RAD
        moved |= np.linalg.norm(rates_rps, axis=1) > _STILL_RPS
        until_s = self.times_s[moved.argmax() if moved.any() else -1] - 0.2  # a lift begins gently
        self.stood_until_s: float | None = None
        if until_s - self.times_s[0] >= MIN_STANDING_S and np.hypot(*angles[0, :2]) < _LEVEL_RAD:
            self.stood_until_s = float(until_s)
            angles[:, :2] -= angles[self.times_s < until_s, :2].mean(axis=0)
        self._slerp = Slerp(self.times_s, Rotation.from_euler("xyz", angles))

    @classmethod
    def of(cls, log: Log) -> Self | None:
        samples = [log.decode(json, AttitudeSample) for _, json in log.messages({"/autopilot/attitude"})]
        return cls(samples) if len({sample.time_s for sample in samples}) >= _MIN_SAMPLES else None

    @classmethod
    def required(cls, log: Log) -> Self:
        if (track := cls.of(log)) is None:
            raise BadInputError(f"{log.path}: holds no attitude from the autopilot; see `tiercel check`")
        return track

    def at(self, times_s: Array) -> Rotation:
        """level_from_body, with the autopilot's own north."""
        return self._slerp(np.clip(times_s, self.times_s[0], self.times_s[-1]))

    def covers(self, times_s: Array) -> NDArray[np.bool_]:
        padded_s = np.concatenate(([-np.inf], self.times_s, [np.inf]))
        return np.asarray(np.diff(padded_s)[np.searchsorted(self.times_s, times_s)] <= _MAX_GAP_S)


def roll_pitch_yaw_deg(rotation: Rotation) -> Array:
    """At a pitch of 90, roll and yaw turn about one axis and can both be large. Any such pair will do."""
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(rotation.as_euler("xyz", degrees=True), float)
