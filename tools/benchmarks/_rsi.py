"""RSI, after Ma, Garnett and Schneider, "Active Search for Sparse Signals with Region Sensing" (AAAI 2017).

It is told the targets' amplitude and number. It seeks one more target at a time, by the look that tells most
about it, and has no randomness: agents with the same results take the same look.
"""

import numpy as np
from scipy.special import softmax

from service.geometry import Array
from service.team.spats import Choice, Looks


class Rsi:
    """For unit noise, and looks that weigh all their cells alike."""

    def __init__(self, looks: Looks, amplitude: float, targets: int) -> None:
        self._weights, self._amplitude, self._targets = looks.weights, amplitude, targets
        self._heights = looks.weights.max(axis=1).toarray().ravel()
        self._overlaps = np.exp(-((amplitude * self._heights) ** 2) / 2)
        self._products, self._evidence = np.zeros((looks.cells, looks.cells)), np.zeros(looks.cells)
        self._declared: Array = np.zeros(looks.cells)

    def add(self, result_id: int, look: int, reading: float, block_length: int) -> None:
        row = self._weights[[look]].toarray()[0]
        self._products += np.outer(row, row)
        self._evidence += reading * row
        self._declared[:] = 0  # declaring afresh lets later readings undo a mistake
        while np.count_nonzero(self._declared) < self._targets and (chances := self._chances()).max() > 0.5:
            self._declared[chances.argmax()] = self._amplitude

    def choose(self) -> Choice:
        inside = (self._weights @ self._chances() / self._heights).clip(1e-15, 1 - 1e-15)
        outside, overlaps = 1 - inside, self._overlaps
        gains = -outside * np.log(outside + inside * overlaps) - inside * np.log(inside + outside * overlaps)
        return Choice(int(gains.argmax()), 1, self._declared.copy())

    def _chances(self) -> Array:
        """That the next target is in each cell, once the declared ones are taken out of the readings."""
        unexplained = self._evidence - self._products @ self._declared
        scores = self._amplitude * unexplained - self._amplitude**2 / 2 * self._products.diagonal()
        return np.asarray(softmax(np.where(self._declared > 0, -np.inf, scores)))
