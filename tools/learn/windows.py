"""The forecasting test: see 8 points of a track, 0.4 s apart for pedestrians, and predict the next 12."""

from collections.abc import Sequence

import numpy as np

from service.learning.forecast import expected_paths
from service.learning.motion_model import MotionModel, Settings, Track
from service.learning.tracks import GAP_S, Array

SEEN, PREDICTED, STRIDE = 8, 12, 8
POINT_S = 0.4


def spaced(track: Track) -> Track:
    """A camera's sightings are thinned to about `POINT_S`; twelve of them would be over in a blink."""
    interval_s = float(np.median(np.diff(track.times_s)))
    stride = round(POINT_S / interval_s) if 0 < interval_s < POINT_S / 2 else 1
    return Track(track.id, track.times_s[::stride], track.positions_m[::stride])


def is_long(track: Track) -> bool:
    return bool(_starts(spaced(track)))


def _starts(track: Track) -> list[int]:
    """Of the windows that span no gap: an id may be used again for a later target."""
    intervals_s, span = np.diff(track.times_s), SEEN + PREDICTED - 1
    starts = range(0, len(intervals_s) - span + 1, STRIDE)
    longest_s = max(GAP_S, 3 * float(np.median(intervals_s))) if starts else 0
    return [start for start in starts if intervals_s[start : start + span].max() <= longest_s]


class Windows:
    """Every window of some tracks, or `most` of them spread evenly. There must be at least one."""

    def __init__(self, tracks: Sequence[Track], most: int | None = None) -> None:
        places = [(track, start + SEEN) for track in map(spaced, tracks) for start in _starts(track)]
        if most is not None and len(places) > most:
            places = [places[index * len(places) // most] for index in range(most)]
        self.seen = [Track(t.id, t.times_s[n - SEEN : n], t.positions_m[n - SEEN : n]) for t, n in places]
        self.times_s = np.array([track.times_s[n : n + PREDICTED] for track, n in places])
        self.truth_m = np.array([track.positions_m[n : n + PREDICTED] for track, n in places])
        self._ahead_s = self.times_s - [[track.times_s[-1]] for track in self.seen]
        self._starts_m = np.array([track.positions_m[-1] for track in self.seen])
        self._velocities_mps: dict[float, Array] = {}

    def errors_m(self, paths_m: Array) -> Array:
        """For each window and predicted point."""
        return np.asarray(np.linalg.norm(paths_m - self.truth_m, axis=-1))

    def straight(self, recent_s: float = 0.0) -> Array:
        """Constant velocity: by default that between the last two points."""
        moves_m = self._ahead_s[..., None] * self._velocities(recent_s)[:, None]
        return np.asarray(self._starts_m[:, None] + moves_m)

    def forecasts(self, model: MotionModel, probabilities: Array, settings: Settings) -> Array:
        """As `model.forecast` would give under other settings, for all windows at once."""
        fields, velocities_mps = [each.field for each in model.patterns], self._velocities(settings.recent_s)
        return expected_paths(fields, probabilities, self._starts_m, velocities_mps, self._ahead_s, settings)

    def _velocities(self, recent_s: float) -> Array:
        if recent_s not in self._velocities_mps:
            self._velocities_mps[recent_s] = np.array([t.last_velocity_mps(recent_s) for t in self.seen])
        return self._velocities_mps[recent_s]
