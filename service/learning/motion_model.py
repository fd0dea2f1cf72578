"""How targets move: a Dirichlet-process mixture of Gaussian-process velocity fields (DP-GP).

After Wei, Lu, Zhu, Ferrari et al., "Camera Control for Learning Nonlinear Target Dynamics via Bayesian
Nonparametric Dirichlet-Process Gaussian-Process (DP-GP) Models" (IROS 2014). Whole tracks are clustered. Each
takes the mode of its collapsed Gibbs conditional rather than a draw, so the same tracks give the same model.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from service.learning.forecast import expected_paths
from service.learning.model_file import ModelRecord, TrackRecord, read_record, write_record
from service.learning.settings import Settings
from service.learning.tracks import MOST_SAMPLES, Array, Samples, Track, joined, tracks_of
from service.learning.velocity_field import VelocityField

__all__ = ["MotionModel", "Pattern", "Settings", "Track", "load_model", "save_model", "tracks_of"]

MOST_TRACKS = 500
MOST_PATTERNS = 24
MOST_FORGOTTEN_IDS = 20_000
REVISITS = 16  # earlier tracks that are assigned again with each new one
NEW_PATTERN_MARGIN = 1.0  # in log odds: a piece of a lap that contradicts nothing joins the other pieces


@dataclass(frozen=True, eq=False)
class Pattern:
    """An immutable snapshot. The weights of a model's patterns and its `new_share` sum to 1."""

    field: VelocityField
    weight: float
    track_count: int

    @property
    def prior_variance(self) -> float:
        return self.field.prior_variance

    @property
    def samples_m(self) -> Array:
        """Where it was measured, pooled into at most 512 points."""
        return self.field.points_m

    @property
    def sample_velocities_mps(self) -> Array:
        return self.field.velocities_mps

    def predict(self, points_m: ArrayLike) -> tuple[Array, Array]:
        """The mean velocity (n, 2), and the variance (n,) of each of its components."""
        return self.field.predict(points_m)


class MotionModel:
    """One thread may change it. `patterns`, heaviest first, is replaced whole and can be handed to others."""

    def __init__(self, low_m: ArrayLike, high_m: ArrayLike, settings: Settings) -> None:
        self.low_m, self.high_m = np.array(low_m, float)[:2], np.array(high_m, float)[:2]
        self.settings = settings
        self.of_region = True  # False if the corners only bound a table's tracks
        self.prior = VelocityField(settings)
        self.patterns: tuple[Pattern, ...] = ()
        self._samples: dict[str, Samples] = {}  # oldest first
        self._labels: dict[str, int] = {}
        self._fields: dict[int, VelocityField] = {}
        self._forgotten: dict[str, None] = {}
        self._turn = 0

    @classmethod
    def empty(cls, low_m: ArrayLike, high_m: ArrayLike) -> "MotionModel":
        """For a ground robot in this region. Routes turn as sharply in a large one: the kernel is capped."""
        extent_m = float(np.max(np.subtract(high_m, low_m)[:2]))
        length_m = min(max(extent_m / 10, 0.7), 1.2)
        return cls(low_m, high_m, Settings(length_m=length_m, cell_m=length_m / 2))

    @property
    def track_count(self) -> int:
        return len(self._samples)

    @property
    def new_share(self) -> float:
        """The probability that the next target follows a pattern not seen before."""
        return self.settings.concentration / (self.track_count + self.settings.concentration)

    @property
    def samples_by_track(self) -> Mapping[str, Samples]:
        """All that the model rests on. Another model takes these through `add_samples`."""
        return MappingProxyType(self._samples)

    def knows(self, track_id: str) -> bool:
        return track_id in self._samples or track_id in self._forgotten

    def samples_of(self, track: Track) -> Samples:
        return track.samples(self.settings.step_s, self.settings.noise_mps)

    def add_track(self, track: Track) -> bool:
        """False, with nothing changed, if its id was counted before or it is too short to show a velocity."""
        return self.add_samples(track.id, self.samples_of(track))

    def add_samples(self, track_id: str, samples: Samples, revisits: int = REVISITS) -> bool:
        """As `add_track`, for velocities that are already measured."""
        if self.knows(track_id) or not len(samples.times_s):
            return False
        earlier = list(self._samples)
        self._samples[track_id] = samples.thinned(MOST_SAMPLES)
        self._assign(track_id)
        for _ in range(min(revisits, len(earlier))):
            self._turn += 1
            self._assign(earlier[self._turn % len(earlier)])
        if revisits:
            self._merge(self._labels[track_id])
        self._publish()
        return True

    def sweep(self, most: int = 5) -> None:
        """Assigns every track again, until none moves or `most` times."""
        for _ in range(most):
            if not sum(self._assign(track_id) for track_id in self._samples):
                break
        for label in list(self._fields):
            if label in self._fields:
                self._merge(label)
        self._publish()

    def probabilities(self, track: Track | Samples) -> Array:
        """That the track follows each of `patterns` and, last, one not seen before."""
        samples = self.samples_of(track) if isinstance(track, Track) else track
        scores = [math.log(each.track_count) + each.field.log_likelihood(samples) for each in self.patterns]
        scores.append(math.log(self.settings.concentration) + self.prior.log_likelihood(samples))
        return np.asarray(softmax(scores))

    def forecast(self, track: Track, times_s: ArrayLike) -> Array:
        """The expected positions (n, 2) at later times on the track's clock."""
        ahead_s = np.asarray(times_s, float).reshape(-1) - track.times_s[-1]
        start_m, velocity_mps = track.positions_m[-1:], track.last_velocity_mps(self.settings.recent_s)[None]
        fields, probabilities = [each.field for each in self.patterns], self.probabilities(track)[None]
        paths_m = expected_paths(fields, probabilities, start_m, velocity_mps, ahead_s[None], self.settings)
        return np.asarray(paths_m[0])

    def _assign(self, track_id: str) -> bool:
        """Gives the track its most probable pattern, given all the others. True if it moved."""
        samples = self._samples[track_id]
        former = self._labels.pop(track_id, None)
        counts = Counter(self._labels.values())
        fields = {label: self._fitted(label) if label == former else self._fields[label] for label in counts}
        scores = {label: math.log(counts[label]) + fields[label].log_likelihood(samples) for label in counts}
        fresh = former if former is not None and former not in counts else max(self._fields, default=0) + 1
        scores[fresh] = (
            math.log(self.settings.concentration) + self.prior.log_likelihood(samples) - NEW_PATTERN_MARGIN
        )
        label = self._labels[track_id] = max(scores, key=scores.__getitem__)
        if label != former:
            self._fields = fields | {label: self._fitted(label)}
        return label != former

    def _merge(self, label: int) -> None:
        """Joins the pattern to one that is the same field. Single tracks seldom undo such a split."""

        def support(other: int) -> float:
            small, large = sorted((self._fields[label], self._fields[other]), key=lambda f: len(f.points_m))
            return large.support_for(small)

        supports = {other: support(other) for other in self._fields if other != label}
        if supports and max(supports.values()) > 0:
            other = max(supports, key=supports.__getitem__)
            self._labels.update(dict.fromkeys(self._members(label), other))
            del self._fields[label]
            self._fields[other] = self._fitted(other)

    def _members(self, label: int) -> list[str]:
        return [track_id for track_id in self._samples if self._labels.get(track_id) == label]

    def _fitted(self, label: int) -> VelocityField:
        return VelocityField(self.settings, joined(self._samples[each] for each in self._members(label)))

    def _forget(self, label: int, track_ids: Sequence[str]) -> None:
        for track_id in track_ids:
            del self._samples[track_id], self._labels[track_id]
            self._forgotten[track_id] = None
        while len(self._forgotten) > MOST_FORGOTTEN_IDS:
            del self._forgotten[next(iter(self._forgotten))]
        if self._members(label):
            self._fields[label] = self._fitted(label)
        else:
            del self._fields[label]

    def _publish(self) -> None:
        """Past the limits the oldest tracks go, so a route that is no longer driven fades."""
        while len(self._samples) > MOST_TRACKS:
            oldest = next(iter(self._samples))
            self._forget(self._labels[oldest], [oldest])
        while True:
            counts = Counter(self._labels[track_id] for track_id in self._samples)
            if len(counts) <= MOST_PATTERNS:
                break
            lightest = min(counts, key=counts.__getitem__)  # the oldest among equals
            self._forget(lightest, self._members(lightest))
        total = self.track_count + self.settings.concentration
        self.patterns = tuple(
            Pattern(self._fields[label], count / total, count) for label, count in counts.most_common()
        )

    def to_record(self) -> ModelRecord:
        tracks = [
            TrackRecord(track_id, self._labels[track_id], np.column_stack(samples).tolist())
            for track_id, samples in self._samples.items()
        ]
        low_m, high_m = self.low_m.tolist(), self.high_m.tolist()
        return ModelRecord(low_m, high_m, self.settings, tracks, list(self._forgotten), self.of_region)

    @classmethod
    def from_record(cls, record: ModelRecord) -> "MotionModel":
        model = cls(record.low_m, record.high_m, record.settings)
        model.of_region = record.of_region
        for track in record.tracks:
            rows = np.array(track.samples)
            model._samples[track.id] = Samples(rows[:, 0], rows[:, 1:3], rows[:, 3:5], rows[:, 5])
            model._labels[track.id] = track.pattern
        model._fields = {label: model._fitted(label) for label in set(model._labels.values())}
        model._forgotten = dict.fromkeys(record.forgotten)
        model._turn = REVISITS * (len(record.tracks) + len(record.forgotten))
        model._publish()
        return model


def save_model(model: MotionModel, path: Path) -> None:
    """Atomic and synced. Raises BadInputError, with any former file unchanged, if it cannot be written."""
    write_record(model.to_record(), path)


def load_model(path: Path) -> MotionModel:
    """Raises BadInputError for a file that is missing, foreign, damaged or from a newer release."""
    return MotionModel.from_record(read_record(path))
