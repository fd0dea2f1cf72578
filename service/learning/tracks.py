"""Tracks of a target, and the bounded sets of velocity measurements that they are reduced to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

GAP_S = 2.5  # at one sighting a second, one may be missed
LONGEST_S = 60.0
SHORTEST_S = 2.0
MOST_SAMPLES = 256


class Samples(NamedTuple):
    """Velocities measured along a track. They are all that a model keeps of it."""

    times_s: Array
    positions_m: Array
    velocities_mps: Array
    noise_variances: Array  # of each component of each velocity, in (m/s)^2

    def thinned(self, most: int) -> "Samples":
        if len(self.times_s) <= most:
            return self
        kept = np.linspace(0, len(self.times_s) - 1, most).round().astype(int)
        return Samples(*(column[kept] for column in self))


NO_SAMPLES = Samples(np.zeros(0), np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))


def joined(parts: Iterable[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(NO_SAMPLES, *parts, strict=True)))


@dataclass(frozen=True, init=False, eq=False)
class Track:
    """One target's positions in the arena frame. The id must be unique across flights and vehicles."""

    id: str
    times_s: Array
    positions_m: Array

    def __init__(self, id: str, times_s: ArrayLike, positions_m: ArrayLike) -> None:
        times, positions = np.array(times_s, float), np.array(positions_m, float)
        if times.ndim != 1 or positions.shape != (len(times), 2) or not len(times):
            raise ValueError(f"track {id} needs one (x, y) for each of at least one time")
        if not (np.isfinite(times).all() and np.isfinite(positions).all() and (np.diff(times) >= 0).all()):
            raise ValueError(f"track {id} needs finite numbers, and times that never fall")
        object.__setattr__(self, "id", id)
        object.__setattr__(self, "times_s", times)
        object.__setattr__(self, "positions_m", positions)

    def samples(self, step_s: float, noise_mps: float) -> Samples:
        """Differences of positions averaged over `step_s`, so that a fast camera gives less noise."""
        ages_s = self.times_s[-1] - self.times_s
        step_s = max(step_s, ages_s[0] / MOST_SAMPLES)
        slots = np.floor(ages_s / step_s + 0.5)
        starts = np.flatnonzero(np.diff(slots, prepend=np.inf))
        counts = np.diff(starts, append=len(slots))
        times_s = self.times_s[-1] - np.add.reduceat(ages_s, starts) / counts
        positions_m = np.add.reduceat(self.positions_m, starts) / counts[:, None]
        spans_s = np.diff(times_s)
        kept = spans_s >= step_s / 2  # two sightings that straddle a slot's edge give mostly noise
        return Samples(
            (times_s[1:] - spans_s / 2)[kept],
            ((positions_m[1:] + positions_m[:-1]) / 2)[kept],
            np.diff(positions_m, axis=0)[kept] / spans_s[kept, None],
            np.full(kept.sum(), noise_mps**2),
        )

    def last_velocity_mps(self, window_s: float) -> Array:
        """The slope over the last `window_s`, and over two distinct times at least."""
        ages_s = self.times_s[-1] - self.times_s
        if ages_s[0] == 0:
            return np.zeros(2)
        recent = ages_s <= max(window_s, ages_s[ages_s > 0][-1]) * (1 + 1e-6)
        offsets_s = ages_s[recent].mean() - ages_s[recent]
        positions_m = self.positions_m[recent] - self.positions_m[-1]
        return np.asarray(offsets_s @ positions_m / (offsets_s @ offsets_s))


def tracks_of(
    sightings: Iterable[Sequence[float]],
    name: str = "track",
    gap_s: float = GAP_S,
    longest_s: float = LONGEST_S,
    shortest_s: float = SHORTEST_S,
) -> list[Track]:
    """Splits one tag's sightings, each (t_s, x_m, y_m), at gaps and into pieces of at most `longest_s`.

    An id is `name` and the piece's first time, so `name` should tell the flight and the tag. Pieces too short
    to show a velocity are left out.
    """
    rows = np.array(list(sightings), float).reshape(-1, 3)
    rows = rows[np.isfinite(rows).all(axis=1)]
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    tracks = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows[:, 0]) > gap_s) + 1):
        for piece in np.split(run, np.flatnonzero(np.diff((run[:, 0] - run[:1, 0]) // longest_s)) + 1):
            if len(piece) and piece[-1, 0] - piece[0, 0] >= shortest_s:
                tracks.append(Track(f"{name}@{piece[0, 0]:.3f}", piece[:, 0], piece[:, 1:]))
    return tracks
