"""A GP from (climb rate, command) to the change in climb rate, whose outdated samples fade and go."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from service.geometry import Array, Vec2

_TOLERATED = 4.0  # variances of disagreement with newer samples, before a sample's noise is raised
_NOISE_GROWTH = 4.0
_OUTDATED_NOISE = 10.0  # times the base noise
_STRIKES = 4  # updates in a row as outdated, and a sample is deleted
_CLUSTER, _CLUSTER_SPAN = 4, 20  # so many outdated samples among so many neighbours mark a change
_GLITCH_SIGMAS, _CONFIRMING_SIGMAS = 4.0, 1.5
_RECENT = 10


@dataclass(frozen=True)
class Kernel:
    """Squared-exponential."""

    sigma_mps: float
    lengths: Vec2  # of the climb rate and of the command
    noise_mps2: float  # the variance of a sample that is up to date

    def between(self, a: Array, b: Array) -> Array:
        gaps = (a[:, None, :] - b[None, :, :]) / self.lengths
        covariance: Array = self.sigma_mps**2 * np.exp(-0.5 * (gaps[..., 0] ** 2 + gaps[..., 1] ** 2))
        return covariance


class Dynamics:
    """With `retires` off it is a plain GP on the last `capacity` samples."""

    def __init__(self, kernel: Kernel, capacity: int = 150, retires: bool = True) -> None:
        self.kernel, self._capacity, self._retires = kernel, capacity, retires
        self._samples: Array = np.empty((0, 3))  # the newest first: climb rate, command, change
        self._strikes = np.empty(0, int)
        self._factor: Array = np.empty((0, 0))  # of the samples' covariance, with their noise
        self._whitened: Array = np.empty(0)
        self._redundant = 0
        self._doubted: tuple[Array, float] | None = None
        self._surprises: deque[float] = deque(maxlen=_RECENT)
        self.noises_mps2: Array = np.empty(0)
        self.glitches = 0

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def surprise(self) -> float:
        """The root mean square of the last few errors of prediction, in sigmas."""
        return math.sqrt(np.mean(np.square(self._surprises))) if self._surprises else 0.0

    def predict(self, climb_mps: Array | float, command: Array | float) -> tuple[Array, Array]:
        """The change's mean and its variance without the noise, in the shape of the arguments."""
        points = np.stack(np.broadcast_arrays(climb_mps, command), axis=-1)
        cross = self.kernel.between(self._samples[:, :2], points.reshape(-1, 2))
        if len(self):
            cross = solve_triangular(self._factor, cross, lower=True, check_finite=False)
        variance = np.maximum(self.kernel.sigma_mps**2 - (cross**2).sum(axis=0), 0.0)
        return (self._whitened @ cross).reshape(points.shape[:-1]), variance.reshape(points.shape[:-1])

    def add(self, climb_mps: float, command: float, change_mps: float) -> None:
        """The newest sample is always believed, so a startling one waits for the next to bear it out.

        A spike in the climb rate errs one way and then the other. A changed vehicle errs the same way twice.
        """
        sample = np.array((climb_mps, command, change_mps))
        if not np.isfinite(sample).all():
            self.glitches += 1
            return
        mean, variance = self.predict(climb_mps, command)
        sigmas = float((change_mps - mean) / np.sqrt(variance + self.kernel.noise_mps2))
        self._surprises.append(sigmas)
        doubted, self._doubted = self._doubted, None
        if doubted and sigmas * math.copysign(1, doubted[1]) > _CONFIRMING_SIGMAS:
            self._admit(doubted[0])
            self._admit(sample)
            return
        self.glitches += doubted is not None
        if abs(sigmas) > _GLITCH_SIGMAS and self._retires:
            self._doubted = sample, sigmas
        else:
            self._admit(sample)

    def _admit(self, sample: Array) -> None:
        kept = self._strikes < _STRIKES
        if kept.sum() >= self._capacity:
            kept[self._redundant] = False
        self._samples = np.vstack((sample, self._samples[kept]))
        self._strikes = np.concatenate(((0,), self._strikes[kept]))
        covariance = self.kernel.between(self._samples[:, :2], self._samples[:, :2])
        if self._retires:
            self._retire(covariance)
        else:
            self.noises_mps2, self._redundant = np.full(len(self), self.kernel.noise_mps2), len(self) - 1
            self._factor = cholesky(covariance + np.diag(self.noises_mps2), lower=True)
            self._whitened = solve_triangular(self._factor, self._samples[:, 2], lower=True)

    def _retire(self, covariance: Array) -> None:
        """A change outdates all that came before it, even where nothing newer has been tried.

        Old and new samples side by side can make more thrust look like less, and then it is never tried.
        """
        least = np.zeros(len(self))
        self._weigh(covariance, least.tolist())
        outdated_mps2 = _OUTDATED_NOISE * self.kernel.noise_mps2
        outdated = np.flatnonzero(self.noises_mps2 > outdated_mps2)
        clusters = np.flatnonzero(outdated[_CLUSTER - 1 :] - outdated[: 1 - _CLUSTER] < _CLUSTER_SPAN)
        if len(clusters):
            cluster = outdated[clusters[0] :][:_CLUSTER]
            least[cluster[0] :] = self.noises_mps2[cluster].max()
            self._weigh(covariance, least.tolist())
        self._strikes = np.where(self.noises_mps2 > outdated_mps2, self._strikes + 1, 0)

    def _weigh(self, covariance: Array, least: list[float]) -> None:
        """Each sample's noise is set by how well the newer ones predict it.

        That is a Cholesky factorisation, newest first, which chooses each pivot's noise as it gets there.
        """
        count, base = len(self), self.kernel.noise_mps2
        factor, whitened = np.zeros((count, count)), np.zeros(count)
        noises, variances = np.empty(count), np.empty(count)
        for index, change in enumerate(self._samples[:, 2].tolist()):
            row = factor[index, :index]
            column = covariance[index:, index] - factor[index:, :index] @ row
            variance, residual = max(float(column[0]), 0.0), change - float(row @ whitened[:index])
            noise = base + _NOISE_GROWTH * max(0.0, residual**2 - _TOLERATED * (variance + base))
            noise = max(noise, least[index])
            pivot = math.sqrt(variance + noise)
            factor[index:, index] = column / pivot
            factor[index, index], whitened[index] = pivot, residual / pivot
            noises[index], variances[index] = noise, variance
        self._factor, self._whitened, self.noises_mps2 = factor, whitened, noises
        # Dropping the oldest would let a long hover push out all that is known of climbing.
        self._redundant = int(np.argmin(variances / noises))
