"""One velocity field: two Gaussian processes that share a kernel, on inducing points that follow the data.

Measurements in one cell are pooled at their centroid. So the cost depends on the ground that a route covers
and not on the size of the building, and a corner keeps its shape in both.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from service.learning.settings import Settings
from service.learning.tracks import NO_SAMPLES, Array, Samples, joined

MOST_CELLS = 512
MOST_COMPARED = 48  # samples of a track in its likelihood
SLOWEST_PACE = 0.4
JITTER = 1e-8  # as a share of the prior's variance
CELL_KEY = np.array([1.0, 1.0j])


class VelocityField:
    """Immutable, so any thread may read it. With no samples it is the prior."""

    def __init__(self, settings: Settings, samples: Samples = NO_SAMPLES) -> None:
        self.settings = settings
        self.prior_variance = settings.speed_mps**2
        self._samples = samples
        cell_m = settings.cell_m
        while True:
            keys, cells = np.unique(np.floor(samples.positions_m / cell_m) @ CELL_KEY, return_inverse=True)
            if len(keys) <= MOST_CELLS:
                break
            cell_m *= 1.25
        self.length_m = max(settings.length_m, cell_m)  # or the field would sag between its points
        precisions = 1 / (samples.noise_variances + settings.residual_mps**2)
        totals = np.bincount(cells, precisions)

        def pooled(values: Array) -> Array:
            return np.stack([np.bincount(cells, precisions * part) / totals for part in values.T], axis=1)

        self.points_m = pooled(samples.positions_m)
        self.velocities_mps = pooled(samples.velocities_mps)
        # One target's samples in a cell share their residual, so many of them never make it certain.
        noises = 1 / totals + settings.residual_mps**2 / 8 + JITTER * self.prior_variance
        self._noises = noises
        self._inverse = np.linalg.inv(self._kernel(self.points_m, self.points_m) + np.diag(noises))
        self._coefficients = self._inverse @ self.velocities_mps

    def given(self, samples: Samples) -> "VelocityField":
        """This field, had it also seen `samples`."""
        return VelocityField(self.settings, joined([self._samples, samples]))

    def predict(self, points_m: ArrayLike) -> tuple[Array, Array]:
        """The mean velocity (n, 2), and the variance (n,) of each of its components."""
        cross = self._kernel(np.asarray(points_m, float).reshape(-1, 2), self.points_m)
        explained = np.einsum("ij,ij->i", cross @ self._inverse, cross)
        return cross @ self._coefficients, np.maximum(self.prior_variance - explained, 0.0)

    def log_likelihood(self, samples: Samples, most: int = MOST_COMPARED) -> float:
        """Of one target's samples: the field at the target's own pace, plus a fading residual, plus noise."""
        times_s, positions_m, velocities_mps, noise_variances = samples.thinned(most)
        settings = self.settings
        cross = self._kernel(positions_m, self.points_m)
        mean_mps = cross @ self._coefficients
        covariance = self._kernel(positions_m, positions_m) - cross @ self._inverse @ cross.T
        covariance += settings.residual_mps**2 * np.exp(
            -abs(times_s - times_s[:, None]) / settings.residual_s
        )
        covariance += np.diag(noise_variances + JITTER * self.prior_variance)
        columns = np.hstack([velocities_mps - mean_mps, settings.pace_spread * mean_mps])
        products = columns.T @ np.linalg.solve(covariance, columns)
        # The pace is one number for both components: a rank-one term, taken by Sherman and Morrison's rule.
        misfit, shared, pace = products[:2, :2].trace(), products[:2, 2:].trace(), products[2:, 2:].trace()
        spread = np.linalg.slogdet(2 * np.pi * covariance)[1] + np.log1p(pace) / 2
        # Its best value is bounded below, or driving a route backwards would pass for a negative pace.
        best = max(shared / (1 + pace), (SLOWEST_PACE - 1) / max(settings.pace_spread, 1e-9))
        return float(-(misfit - 2 * best * shared + best**2 * (1 + pace)) / 2 - spread)

    def support_for(self, other: "VelocityField") -> float:
        """The log Bayes factor that the other's measurements come from this field and not from a new one."""
        unrelated_s = np.linspace(0.0, 1e5 * self.settings.residual_s, len(other.points_m))
        pooled = Samples(unrelated_s, other.points_m, other.velocities_mps, other._noises)
        prior = VelocityField(self.settings)
        return self.log_likelihood(pooled, MOST_CELLS) - prior.log_likelihood(pooled, MOST_CELLS)

    def _kernel(self, left_m: Array, right_m: Array) -> Array:
        exponents = cdist(left_m, right_m, "sqeuclidean") / (-2 * self.length_m**2)
        return self.prior_variance * np.exp(np.maximum(exponents, -40.0))  # denormal numbers are slow
