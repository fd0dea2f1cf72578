"""SPATS: one agent's part in a search for a few targets, by Thompson sampling and with no coordinator.

After Ghods, Banerjee and Schneider, "Decentralized Multi-Agent Active Search for Sparse Signals" (UAI 2021).
A look reads a weighted sum of cells, plus noise. The agent draws one map from its posterior and takes the
look that would most reduce its error if that map were true. Teammates draw other maps, and so spread out.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from service.geometry import Array
from service.team.sparse_posterior import BlockPrior, Posterior, fit

MOST_CELLS = 2048
MOST_LOOKS = 16_384
MOST_RESULTS = 256
LONGEST_BLOCK = 128
LARGEST_READING = 1e4  # in units of the noise
_FIRST_VARIANCE = 8.0
_LEAST_GAIN = 0.01  # of the best. Any look buys another draw, so one that is 100 times dearer never wins


class Choice(NamedTuple):
    look: int
    block_length: int  # goes with the look's result to every teammate
    estimate: Array  # the posterior mean that the choice rested on


class _Result(NamedTuple):
    look: int
    reading: float
    block_length: int
    precision: float


class Looks:
    """The looks on offer, as rows of cell weights. Immutable, so agents can share one.

    With the `shape` of the grid, whose cells are in row-major order, a rectangle costs only its four corners.
    """

    def __init__(
        self, weights: "Array | sparse.csr_array[np.float64]", shape: tuple[int, int] | None = None
    ) -> None:
        self.weights: Any = sparse.csr_array(weights).astype(np.float64)
        self.count: int = self.weights.shape[0]
        self.cells: int = self.weights.shape[-1]
        if not (0 < self.cells <= MOST_CELLS and 0 < self.count <= MOST_LOOKS):
            raise ValueError(
                f"{self.count} looks over {self.cells} cells; 1 to {MOST_LOOKS} looks over 1 to "
                f"{MOST_CELLS} cells are allowed, so use larger cells"
            )
        if not np.isfinite(self.weights.data).all() or (shape and math.prod(shape) != self.cells):
            raise ValueError("each look needs one finite weight for each cell of the grid")
        self._shape, terms = None, self.weights
        if shape:
            down, along = (sparse.eye_array(side) - sparse.eye_array(side, k=-1) for side in shape)
            corners = self.weights @ sparse.kron(down, along, format="csr")
            corners.eliminate_zeros()
            if 2 * corners.nnz < terms.nnz:
                self._shape, terms = shape, corners
        self._terms = terms.astype(np.float32)
        self._entries = np.ravel_multi_index(self.weights.tocoo().coords, self.weights.shape)
        self._totals: Any = sparse.csr_array(
            (self.weights.data, np.arange(self.weights.nnz), self.weights.indptr),
            (self.count, self.weights.nnz),
            np.float32,
        )

    def gains(self, covariance: Array, error: Array) -> Array:
        """For each look with unit noise, the expected fall in the square of the estimate's `error`."""
        table: NDArray[np.float32] = covariance.astype(np.float32)
        if self._shape:
            grid = table.reshape(*self._shape, self.cells)
            for lines in (grid, grid.swapaxes(0, 1)):  # a summed-area table; cumsum is 5 times slower
                for index in range(1, len(lines)):
                    lines[index] += lines[index - 1]
        crosses: NDArray[np.float32] = self._terms @ table
        variances = np.maximum(self._totals @ crosses.take(self._entries), 0) + 1
        misses = self.weights @ error
        mended = 2 * misses * (crosses @ error.astype(np.float32)) / variances
        return np.asarray(mended - (misses**2 + 1) * np.vecdot(crosses, crosses) / variances**2)


class Spats:
    """`noise_sigma` is that of one reading. Each agent needs an `rng` with a seed of its own."""

    def __init__(self, looks: Looks, noise_sigma: float, team_size: int, rng: np.random.Generator) -> None:
        if not (0 < noise_sigma < math.inf and team_size >= 1):
            raise ValueError("the noise must be positive and finite, and the team must have a member")
        self._looks, self._sigma, self._rng = looks, noise_sigma, rng
        self._team_block = self._divisor(looks.cells // team_size)
        self._results: dict[Hashable, _Result] = {}  # in order of arrival

    def add(
        self, result_id: Hashable, look: int, reading: float, block_length: int = 1, trust: float = 1.0
    ) -> bool:
        """False, with nothing changed, for an id that is held or a result that no look could give.

        `trust`, up to 1, divides the noise's variance. Past MOST_RESULTS, the first to arrive is dropped.
        """
        reading /= self._sigma
        fits = 0 <= look < self._looks.count and abs(reading) <= LARGEST_READING and 0 < trust <= 1
        if result_id in self._results or not fits or block_length < 1:
            return False
        self._results[result_id] = _Result(look, reading, block_length, trust)
        if len(self._results) > MOST_RESULTS:
            del self._results[next(iter(self._results))]
        return True

    def age(self, kept: float) -> None:
        """Multiplies the trust in every result by `kept`, from 0 to 1, since targets may have moved."""
        if not 0 <= kept <= 1:
            raise ValueError(f"the share kept is {kept}; it must be from 0 to 1")
        self._results = {
            key: each._replace(precision=each.precision * kept) for key, each in self._results.items()
        }

    def estimate(self) -> Array:
        """Each cell's expected content, fitted with no blocks."""
        if not self._results:
            return np.zeros(self._looks.cells)
        return self._fit(np.full(self._looks.cells, 0.5)).mean * self._sigma

    def choose(self, costs: ArrayLike | None = None) -> Choice:
        """The look of most gain for its cost: its whole time, with travel, or infinity if out of reach."""
        costs = np.ones(self._looks.count) if costs is None else np.asarray(costs, float)
        if costs.shape != (self._looks.count,) or not (costs > 0).all() or np.isinf(costs).all():
            raise ValueError("each look needs a positive cost, and one of them a finite cost")
        cells = self._looks.cells
        if self._results:
            latest = next(reversed(self._results.values())).block_length
            length = self._team_block if latest > self._team_block else self._divisor(latest // 2)
            posterior = self._fit(self._rng.uniform(size=cells // length))
            guess = posterior.draw(self._rng)
        else:
            length, side = cells, self._team_block
            prior = BlockPrior(np.full(cells // side, _FIRST_VARIANCE), np.eye(side) + (side > 1))
            posterior = Posterior(np.zeros(cells), prior, np.zeros((0, cells)), np.zeros((cells, 0)))
            guess = self._rng.laplace(size=cells)
        gains = self._looks.gains(posterior.covariance(), posterior.mean - guess.clip(0))
        gains[np.isinf(costs)] = -np.inf
        best = gains.max()
        rates = (gains.clip(0) + _LEAST_GAIN * best) / costs if best > 0 else gains * costs
        return Choice(int(rates.argmax()), length, posterior.mean * self._sigma)

    def _fit(self, scales: Array) -> Posterior:
        """Results of the same look are pooled into one reading, which is then scaled to unit noise."""
        rows = np.array(list(self._results.values()))
        looks, groups = np.unique(rows[:, 0].astype(int), return_inverse=True)
        roots = np.sqrt(np.bincount(groups, rows[:, 3]))
        readings = np.bincount(groups, rows[:, 1] * rows[:, 3]) / np.maximum(roots, 1e-150)
        return fit(self._looks.weights[looks].toarray() * roots[:, None], readings, scales)

    def _divisor(self, most: int) -> int:
        lengths = range(min(most, LONGEST_BLOCK), 1, -1)
        return next((length for length in lengths if self._looks.cells % length == 0), 1)
