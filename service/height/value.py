"""A GP value function over (height error, climb rate), and the policy that is greedy in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from service.control.learned import Policy
from service.geometry import Array

Model = Callable[[Array, Array], tuple[Array, Array]]  # as `Dynamics.predict`

_LENGTH_SPACINGS = 1.2
_JITTER = 1e-4
_SWEEPS = 5
_ACTIONS = 17


@dataclass(frozen=True)
class Task:
    """A step costs sqrt(error² + its variance + `softness_m`²), plus the two quadratic terms."""

    step_s: float
    error_m: float  # the support points reach this far each way
    climb_mps: float
    points: tuple[int, int]
    command: float  # the largest
    softness_m: float
    discount: float = 0.9
    command_cost: float = 0.0
    climb_cost: float = 0.0


class _Axis:
    """The kernel is a product over the two axes, so its expectation and its inverse are too."""

    def __init__(self, reach: float, count: int, shape: tuple[int, ...]) -> None:
        """`shape` is that of the means that `weights` is given."""
        self._work: tuple[Array, Array] = np.empty((*shape, count)), np.empty((*shape, count))
        self.points: Array = np.linspace(-reach, reach, count)
        self._length2 = (_LENGTH_SPACINGS * (self.points[1] - self.points[0])) ** 2
        gaps = self.points[:, None] - self.points
        self._inverse = np.linalg.inv(np.exp(-0.5 * gaps**2 / self._length2) + _JITTER * np.eye(count))

    def weights(self, mean: Array, variance: Array) -> Array:
        """Of the support values, in the expected value at a Gaussian. They sum to 1, to keep sweeps tame."""
        # In place, since fresh arrays of this size cost more in page faults than the arithmetic does.
        kernel, weights = self._work
        np.subtract(mean.clip(self.points[0], self.points[-1])[..., None], self.points, out=kernel)
        kernel *= kernel
        kernel *= -0.5 / (self._length2 + variance[..., None])
        np.exp(np.maximum(kernel, -50.0, out=kernel), out=kernel)
        count = len(self.points)
        np.matmul(kernel.reshape(-1, count), self._inverse, out=weights.reshape(-1, count))
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights


class ValueFunction:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._errors = _Axis(task.error_m, task.points[0], (*task.points, _ACTIONS))
        self._climbs = _Axis(task.climb_mps, task.points[1], (task.points[1], _ACTIONS))
        self._commands = np.linspace(-task.command, task.command, _ACTIONS)
        self.values: Array = np.zeros(task.points)

    def improve(self, model: Model) -> Policy:
        """Value iteration, carried on from the last call. Arrays run over error, climb rate and command."""
        task, climb_mps = self._task, self._climbs.points[:, None]
        change_mps, variance = model(climb_mps, self._commands)
        error_m = self._errors.points[:, None, None] + task.step_s * (climb_mps + change_mps / 2)
        error_variance = variance * (task.step_s / 2) ** 2
        rewards = -np.sqrt(error_m**2 + error_variance + task.softness_m**2)
        rewards -= task.command_cost * self._commands**2 + task.climb_cost * (climb_mps + change_mps) ** 2
        by_error = self._errors.weights(error_m, error_variance)
        by_climb = self._climbs.weights(climb_mps + change_mps, variance)
        worst = rewards.min() / (1 - task.discount)
        for _ in range(_SWEEPS):
            expected = np.einsum("evui,vui->evu", by_error, by_climb @ self.values.T)
            returns = rewards + task.discount * expected
            # Some weights are negative, so nothing else keeps the values among those that can be earned.
            self.values = returns.max(axis=2).clip(worst, 0.0)
        return Policy(task.error_m, task.climb_mps, tuple(map(tuple, self._best(returns).round(3).tolist())))

    def _best(self, returns: Array) -> Array:
        """The top of a parabola through the best command and its neighbours."""
        best = returns.argmax(axis=2)
        middle = best.clip(1, _ACTIONS - 2)
        low, mid, high = (np.take_along_axis(returns, middle[..., None] + n, 2)[..., 0] for n in (-1, 0, 1))
        bend = 2 * mid - low - high
        peak = np.where(bend > 1e-12, middle + (high - low) / (2 * np.maximum(bend, 1e-12)), best)
        commands: Array = np.interp(peak, np.arange(_ACTIONS), self._commands)
        return commands
