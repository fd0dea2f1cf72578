"""The airframe as each loop meets it: a delay, then a second-order lag, from command to rate of change."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import signal
from scipy.optimize import least_squares

from service.flight import TICK_S
from service.geometry import Array

_LEAST, _FIRST, _MOST = (0.3, 0.0, 0.02, 0.3), (1.0, 0.03, 0.15, 1.0), (2.0, 0.3, 1.5, 3.0)


@dataclass(frozen=True)
class Plant:
    gain: float
    delay_s: float
    lag_s: float  # the mean, whatever the damping
    damping: float

    @property
    def denominator(self) -> tuple[float, float, float]:
        return (self.lag_s / (2 * self.damping)) ** 2, self.lag_s, 1.0

    def filter(self) -> tuple[Array, Array]:
        """From tick to tick, with the delay."""
        above, below = signal.bilinear((self.gain,), self.denominator, 1 / TICK_S)
        part, whole = math.modf(self.delay_s / TICK_S)
        return np.convolve(above, (*[0.0] * int(whole), 1 - part, part)), np.asarray(below, float)


def fit_plant(commanded: Array, answered: Array, usable: NDArray[np.bool_]) -> tuple[Plant, float]:
    """Also the share of the answer's variance that the plant explains."""

    def errors(x: Array) -> Array:
        misses = (signal.lfilter(*Plant(*x).filter(), commanded) - answered)[usable]
        return np.asarray(misses - misses.mean(), float)

    found = least_squares(errors, _FIRST, bounds=(_LEAST, _MOST), x_scale=_FIRST)
    return Plant(*found.x.tolist()), float(1 - np.var(found.fun) / max(answered[usable].var(), 1e-12))
