"""Block-sparse Bayesian learning: the Gaussian posterior of a mostly empty map, given sums over its cells.

The prior is diag(gamma) x B over blocks of consecutive cells, and EM fits both. Each round works in the space
of readings, which are far fewer than cells. All readings have unit noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from service.geometry import Array

ROUNDS = 30
_DENSE_ENTRIES = 30_000  # in a smaller matrix, a sparse product's overhead outweighs what it saves
_LEAST_SCALE = 1e-12


@dataclass(frozen=True, eq=False)
class BlockPrior:
    scales: Array  # gamma, one for each block
    within: Array  # B, the covariance of one block's cells

    def times(self, columns: Array) -> Array:
        blocks = columns.reshape(len(self.scales), len(self.within), -1)
        if len(self.within) > 1:  # a single cell's B stays 1
            blocks = self.within @ blocks
        return (blocks * self.scales[:, None, None]).reshape(columns.shape)

    def draw(self, rng: np.random.Generator) -> Array:
        variances, axes = np.linalg.eigh(self.within)
        spreads = np.sqrt(np.outer(self.scales, variances.clip(0)))
        return np.asarray(rng.normal(0, spreads) @ axes.T).ravel()


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Array
    prior: BlockPrior
    weights: Array  # (readings, cells)
    gain: Array  # (cells, readings)

    def covariance(self) -> Array:
        count, length = len(self.prior.scales), len(self.prior.within)
        covariance = -self.gain @ self.prior.times(self.weights.T).T
        blocks = np.einsum("aiaj->aij", covariance.reshape(count, length, count, length))  # a view
        blocks += self.prior.scales[:, None, None] * self.prior.within
        return covariance

    def draw(self, rng: np.random.Generator) -> Array:
        """A draw from the prior, corrected as its own readings would correct it. No large factor needed."""
        guess = self.prior.draw(rng)
        return np.asarray(self.mean + guess - self.gain @ rng.normal(self.weights @ guess))


def fit(weights: Array, readings: Array, scales: Array, rounds: int = ROUNDS) -> Posterior:
    """For readings = weights @ map + unit noise. EM starts from `scales`, whose number sets the blocks."""
    count, length = len(scales), weights.shape[1] // len(scales)
    prior, columns, noise = BlockPrior(scales, np.eye(length)), weights.T.copy(), np.eye(len(readings))
    is_sparse = weights.size > _DENSE_ENTRIES and 10 * np.count_nonzero(weights) < weights.size
    forward: Any = sparse.csr_array(weights) if is_sparse else weights
    back = forward.T.tocsr() if is_sparse else columns
    for _ in range(rounds):
        cross = prior.times(columns)
        solved = back @ _inverse(forward @ cross + noise)
        pull = solved @ readings
        mean = prior.times(pull)
        fitted = mean * pull
        if length == 1:
            fitted[mean < 0] = 0  # no target is negative, so such a cell has earned no variance
        # tr(B^-1 C) for each block, in a form that needs no inverse of B.
        excess = (fitted - np.einsum("ij,ij->i", solved, cross)).reshape(count, length).sum(axis=1)
        scales = np.maximum(prior.scales * (1 + excess / length), _LEAST_SCALE)
        within = prior.within
        if length > 1:
            means = mean.reshape(count, length)
            gains, crosses = (each.reshape(count, length, -1) for each in (prior.times(solved), cross))
            explained = np.tensordot(gains / scales[:, None, None], crosses, ([0, 2], [0, 2]))
            within = ((prior.scales / scales).sum() * within + means.T / scales @ means - explained) / count
            within = (within + within.T) / 2
        prior = BlockPrior(scales, within)
    gain = prior.times(back @ _inverse(forward @ prior.times(columns) + noise))
    return Posterior(gain @ readings, prior, weights, gain)


def _inverse(matrix: Array) -> Array:
    """Of a positive definite matrix, in a third of the time that a general inverse takes."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the readings' covariance is not positive definite")
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return np.asarray(root.T @ root)
