"""The filter's state, and the algebra that all its measurements share.

The vehicle moves in a local frame that starts at its feet. Three more states place that frame in the arena,
and only landmarks bear on them. So flow and inertia, which cannot tell where the arena is, never seem to.
"""

import math
from collections.abc import Sequence

import numpy as np

from service.geometry import Array

X, Y, Z, VX, VY, VZ = range(6)  # local frame
YAW_OFFSET = 6  # local yaw minus the autopilot's, once its jumps are taken out
YAW_DRIFT = 7  # the offset's rate
ACCEL_BIAS = slice(8, 11)
ROLL_BIAS, PITCH_BIAS = 11, 12
BARO_OFFSET = 13
RANGE_BIAS = 14
SURFACE = 15  # the height of what the range sensor sees, when that is not the floor
FLOW_X, FLOW_Y, FLOW_YAW = 16, 17, 18  # where summed flow puts the vehicle at the last frame
FLOW_SCALE = 19  # true travel over measured, less one
ORIGIN_X, ORIGIN_Y, ORIGIN_YAW = 20, 21, 22  # the local frame in the arena
TAG_SWELL = 23  # pixels by which blur and exposure move a tag's edges outward
DOWN_MOUNT = slice(24, 27)  # the error in the downward camera's mounting, about the body's axes
DOWN_ROLL, DOWN_PITCH, FLOW_SKEW = 24, 25, 26
FRONT_MOUNT = slice(27, 30)  # and in the front camera's
FRONT_FOCAL = 30  # its true focal length over the calibrated one, less one
CAMERA_LEAD = 31  # seconds by which exposures are later, on the telemetry's clock, than calibrated
FLOW_Z = 32  # where summed flow puts its height
RANGE_SCALE = 33  # true range over measured, less one
SIZE = 34

POSITION = slice(X, Z + 1)
VELOCITY = slice(VX, VZ + 1)
# In flight, small lasting errors of the map and the sensors all look like tilt, so only the floor teaches it.
TILT_BIAS = (ROLL_BIAS, PITCH_BIAS)


def row(entries: dict[int, float]) -> Array:
    """A row of a Jacobian, from the entries that are not zero."""
    result = np.zeros(SIZE)
    for index, value in entries.items():
        result[index] = value
    return result


class Kalman:
    """A mean and its covariance. An innovation is the measured value less the predicted one."""

    def __init__(self, mean: Array, sigma: Array) -> None:
        self.mean = mean
        self.covariance: Array = np.diag(sigma**2)

    def sigma(self, index: int) -> float:
        return math.sqrt(max(self.covariance[index, index], 0.0))

    def fuse(
        self,
        jacobian: Array,
        innovation: float,
        variance: float,
        gate_sigmas: float,
        held: Sequence[int] = TILT_BIAS,
    ) -> bool:
        """Take in one number, if it is inside the gate."""
        cross = self.covariance @ jacobian
        spread = float(jacobian @ cross) + variance
        if not innovation * innovation <= gate_sigmas**2 * spread:
            return False
        self.correct(held, cross[:, None] / spread, cross[:, None], np.array((innovation,)))
        return True

    def weigh(self, jacobian: Array, innovation: Array, noise: Array) -> tuple[Array, Array, float]:
        """The gain, cross-covariance and chi-square of a measurement. Nothing changes."""
        cross = self.covariance @ jacobian.T
        try:
            information = np.linalg.inv(jacobian @ cross + noise)
        except np.linalg.LinAlgError:
            return np.zeros_like(cross), cross, math.inf
        return cross @ information, cross, float(innovation @ information @ innovation)

    def correct(self, held: Sequence[int], gain: Array, cross: Array, innovation: Array) -> None:
        """Schmidt's update: the doubt in the `held` states counts, but nothing is learnt about them."""
        indices = np.array(held, dtype=int)
        shift, reduction = gain @ innovation, gain @ cross.T
        shift[indices] = reduction[indices[:, None], indices] = 0.0
        self.mean += shift
        reduced = self.covariance - reduction
        self.covariance = (reduced + reduced.T) / 2

    def transform(self, transition: Array, added_variance: Array) -> None:
        self.covariance = transition @ self.covariance @ transition.T
        self.covariance.flat[:: SIZE + 1] += added_variance

    def restart(self, index: int, value: float, jacobian: Array, variance: float) -> None:
        """Forget a state. Its error is now `jacobian` times those of the others, plus fresh noise."""
        cross = self.covariance @ jacobian
        self.mean[index] = value
        self.covariance[index, :] = self.covariance[:, index] = cross
        self.covariance[index, index] = jacobian @ cross + variance


class NoiseMeter:
    """A sensor's white noise, learnt from how much each value differs from the one before."""

    def __init__(self, least_sigma: float, first_sigma: float, memory_samples: int) -> None:
        self._least = least_sigma**2
        self._share = 1 / memory_samples
        self._last: float | None = None
        self.variance = first_sigma**2

    def add(self, value: float) -> None:
        if self._last is not None:
            sample = min((value - self._last) ** 2 / 2, 9 * self.variance)  # a step is not noise
            self.variance = max(self.variance + self._share * (sample - self.variance), self._least)
        self._last = value
