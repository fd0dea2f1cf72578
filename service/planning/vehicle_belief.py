"""Where the vehicle is: on each horizontal axis, a bank of Kalman filters, one for each possible start.

The start's error is bounded, so the belief has much thinner tails than one Gaussian would, and the tails
decide which gaps can be flown. Safety rests on this estimate, so it takes nothing from the model of the
target, which may be wrong.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from service.geometry import Array, rotate
from service.planning.values import Action, Observation, StepResponse
from service.scenario import Start

DRIFT_SIGMA_M = 0.02
VEER_SIGMA_RAD = math.radians(1)
FIX_SIGMA_M = 0.5
LANDMARK_FIX_SIGMA_M = 0.05
LOST_SIGMAS = 6.0  # a fix this far out means that the vehicle is not where it was believed to be
ESTIMATE_MEMORY = 0.9  # the correlation, from step to step, of an outside estimator's error
TAIL_SIGMAS = 4.0  # the tail that risks are judged in
TAIL_STEPS = 3  # of drift, allowed for because thin tails thicken faster than a Gaussian's

_STARTS = np.linspace(-2, 2, 21)  # in sigmas; the two ends hold all that lies beyond them
_START_WEIGHTS = np.diff(ndtr((_STARTS[1:] + _STARTS[:-1]) / 2), prepend=0, append=1)
_PROBES = np.linspace(-6, 6, 61)


class VehicleBelief:
    """`safe_centre_m` and `safe_sigma_m` are the Gaussian that has the belief's tails."""

    def __init__(self, start: Start, response: StepResponse) -> None:
        self.response, self._yaw_rad = response, math.radians(start.yaw_deg)
        self._means_m: Array = np.array(start.position[:2])[:, None] + start.sigma_m * _STARTS
        self._weights: Array = np.tile(_START_WEIGHTS, (2, 1))
        self._variances_m2: Array = np.zeros(2)
        self.height_m = start.position[2]
        self.velocity_mps: Array = np.zeros(2)
        self.fix_precision = FIX_SIGMA_M**-2
        self._summarise()

    def relocate(self, position: Sequence[float], sigma_m: Sequence[float]) -> None:
        self._means_m, self._weights = np.array(position[:2], float)[:, None], np.ones((2, 1))
        self._variances_m2 = np.array(sigma_m, float) ** 2
        self.height_m = float(position[2])
        self.fix_precision = 0.0  # an outside estimate improves only at a landmark
        self._summarise()

    def update(self, action: Action, observation: Observation) -> tuple[Array, Array]:
        """Returns how a sampled error in x and y carries over: the share kept, and fresh noise's sigma."""
        response, old_sigma_m = self.response, self.sigma_m
        wanted_mps = response.speed_mps * np.array(rotate(action.direction, self._yaw_rad))
        lag_mps = self.velocity_mps - wanted_mps
        self.velocity_mps = wanted_mps + response.velocity_carry * lag_mps
        if observation.velocity_mps is not None:
            self.velocity_mps = np.array(observation.velocity_mps, float)
        if observation.position_sigma_m is None:
            fix_sigma_m = LANDMARK_FIX_SIGMA_M if observation.tag_seen else FIX_SIGMA_M
            self._fuse(wanted_mps + response.travel_carry * lag_mps, observation.position, fix_sigma_m)
            kept = np.maximum(1 - (self.sigma_m / fix_sigma_m) ** 2, 0.0)
        else:
            self.relocate(observation.position, observation.position_sigma_m)
            kept = np.minimum(ESTIMATE_MEMORY * self.sigma_m / np.maximum(old_sigma_m, 1e-6), 1.0)
        return kept, np.sqrt(np.maximum(self.sigma_m**2 - (kept * old_sigma_m) ** 2, 0.0))

    def _fuse(self, travel_m: Array, fix_m: Sequence[float], fix_sigma_m: float) -> None:
        means_m = self._means_m + travel_m[:, None]
        variances_m2 = self._variances_m2 + DRIFT_SIGMA_M**2 + (VEER_SIGMA_RAD * travel_m[::-1]) ** 2
        surprises_m = np.array(fix_m[:2], float)[:, None] - means_m
        misfits = surprises_m**2 / (variances_m2 + fix_sigma_m**2)[:, None]
        least = misfits.min(axis=1)
        gains = np.where(least > LOST_SIGMAS**2, 1.0, variances_m2 / (variances_m2 + fix_sigma_m**2))
        weights = self._weights * np.exp((least[:, None] - misfits) / 2) + 1e-30
        self._weights = weights / weights.sum(axis=1, keepdims=True)
        self._means_m = means_m + gains[:, None] * surprises_m
        self._variances_m2 = gains * fix_sigma_m**2
        self.height_m = float(fix_m[2])
        self.fix_precision = FIX_SIGMA_M**-2
        self._summarise()

    def _summarise(self) -> None:
        self.mean_m: Array = (self._weights * self._means_m).sum(axis=1)
        offsets_m = self._means_m - self.mean_m[:, None]
        self.sigma_m: Array = np.sqrt((self._weights * offsets_m**2).sum(axis=1) + self._variances_m2)
        spreads_m = np.sqrt(self._variances_m2 + TAIL_STEPS * DRIFT_SIGMA_M**2)
        probes_m = np.maximum(self.sigma_m, spreads_m)[:, None] * _PROBES
        scores = (probes_m[:, :, None] - offsets_m[:, None, :]) / spreads_m[:, None, None]
        below = np.log((ndtr(scores) * self._weights[:, None, :]).sum(axis=2) + 1e-300)
        above = np.log((ndtr(-scores) * self._weights[:, None, :]).sum(axis=2) + 1e-300)
        tail = math.log(ndtr(-TAIL_SIGMAS))
        low_m = np.array([np.interp(tail, below[axis], probes_m[axis]) for axis in range(2)])
        high_m = np.array([np.interp(-tail, -above[axis], probes_m[axis]) for axis in range(2)])
        tail_sigma_m = (high_m - low_m) / (2 * TAIL_SIGMAS)
        thinner = tail_sigma_m < self.sigma_m
        self.safe_centre_m: Array = self.mean_m + np.where(thinner, (low_m + high_m) / 2, 0.0)
        self.safe_sigma_m = float(np.minimum(tail_sigma_m, self.sigma_m).max())
