"""The belief about one target of the three fields: particles that each follow a learned pattern."""

import numpy as np

from service.learning.motion_model import MotionModel
from service.learning.tracks import NO_SAMPLES, Array, Samples, joined
from service.learning.velocity_field import VelocityField
from service.learning.view_choice import Particles, Zoom
from tools.benchmarks._three_fields import STEP_S, is_inside

COUNT = 60
# The model counts only targets that were caught, so it underrates a pattern that keeps slipping past.
UNSEEN_SHARE = 0.3  # more, of the particles of a target not yet measured
_GRADIENT = 5.0  # of a field, by which an error of position becomes one of velocity


class Belief:
    def __init__(self, model: MotionModel, entry: Array, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self.samples = NO_SAMPLES
        self.positions = np.tile(entry, (COUNT, 1))
        self._draw_patterns()

    def advance(self) -> Particles:
        """Moves on by one step. The target is known not to have left yet."""
        velocities, _ = self._flow(self.positions)
        velocities, self._variances = self._flow(self.positions + velocities * STEP_S / 2)
        self.positions = self.positions + velocities * STEP_S
        self._keep(is_inside(self.positions))
        return Particles(self.positions, field_variances=self._variances)

    def seen(self, time_s: float, position: Array, velocity: Array, zoom: Zoom) -> None:
        self.record(time_s, position, velocity, zoom)
        self.place(position, zoom)

    def record(self, time_s: float, position: Array, velocity: Array, zoom: Zoom) -> None:
        noise = zoom.velocity_sigma_mps**2 + (_GRADIENT * zoom.position_sigma_m) ** 2
        sample = Samples(np.array([time_s]), position[None], velocity[None], np.array([noise]))
        self.samples = joined([self.samples, sample])

    def place(self, position: Array, zoom: Zoom) -> None:
        self.positions = self._rng.normal(position, zoom.position_sigma_m, (COUNT, 2))
        self._draw_patterns()

    def missed(self, center: Array, zoom: Zoom) -> None:
        unseen = np.asarray((abs(self.positions - center) > np.divide(zoom.size_m, 2)).any(axis=1))
        if not self._keep(unseen):
            self.positions = self._rng.normal(self.positions, zoom.size_m[0] / 2)  # every particle was wrong
            self._draw_patterns()

    def _draw_patterns(self) -> None:
        fields = [*(pattern.field for pattern in self._model.patterns), self._model.prior]
        shares = self._model.probabilities(self.samples)
        if not len(self.samples.times_s):
            shares *= 1 - UNSEEN_SHARE
            shares[-1] += UNSEEN_SHARE
        self._patterns = self._rng.choice(len(fields), COUNT, p=shares)
        self._fields: dict[int, VelocityField] = {
            index: fields[index].given(self.samples) if len(self.samples.times_s) else fields[index]
            for index in np.unique(self._patterns).tolist()
        }
        self._leanings = self._rng.normal(size=(COUNT, 2))  # kept, since an error in a field persists

    def _flow(self, points: Array) -> tuple[Array, Array]:
        means, variances = np.zeros((COUNT, 2)), np.zeros(COUNT)
        for index, field in self._fields.items():
            some = self._patterns == index
            means[some], variances[some] = field.predict(points[some])
        return means + np.sqrt(variances)[:, None] * self._leanings, variances

    def _keep(self, possible: np.typing.NDArray[np.bool_]) -> bool:
        """Replaces the other particles by copies of these. False if there are none."""
        if not possible.any():
            return False
        sources = np.where(possible, np.arange(COUNT), self._rng.choice(np.flatnonzero(possible), COUNT))
        self.positions, self._patterns = self.positions[sources], self._patterns[sources]
        self._leanings, self._variances = self._leanings[sources], self._variances[sources]
        return True
