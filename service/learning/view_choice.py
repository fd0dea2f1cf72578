"""Chooses a camera's next view and zoom: for what it teaches about the fields, and about where targets are.

A particle is worth the expected KL gain of the fields from a velocity measured there, plus beta times the
mutual information on its target's position. The best view covers the most worth.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.learning.covering import best_cover
from service.learning.motion_model import MotionModel
from service.learning.tracks import Array

BETA = 0.1


@dataclass(frozen=True)
class Zoom:
    """A footprint on the ground, along the particles' axes, and the noise of what is measured in it."""

    size_m: tuple[float, float]
    position_sigma_m: float
    velocity_sigma_mps: float


@dataclass(frozen=True, eq=False)
class Particles:
    """Where one target may be when the look is taken."""

    positions_m: Array  # (n, 2)
    weights: Array | None = None  # summing to 1, or to less for a target that matters less; equal by default
    pattern_probabilities: Array | None = (
        None  # as `MotionModel.probabilities`; by default the model's weights
    )
    field_variances: Array | None = None  # (n,), if the caller knows the field that each particle follows


@dataclass(frozen=True, eq=False)
class View:
    center_m: Array
    zoom: int  # its place among the zooms offered
    value: float  # 0 if no particle is in reach
    covered: NDArray[np.bool_]  # for the particles of all targets, in order


def particle_values(
    target: Particles, zooms: Sequence[Zoom], model: MotionModel | None = None, beta: float = BETA
) -> Array:
    """The worth (zooms, n) of having each particle in view. With no model it is mutual information alone."""
    positions_m = target.positions_m
    if not len(positions_m):
        return np.zeros((len(zooms), 0))
    weights = np.full(len(positions_m), 1 / len(positions_m)) if target.weights is None else target.weights
    shares = weights / max(weights.sum(), 1e-300)
    spread_m2 = (shares @ (positions_m - shares @ positions_m) ** 2).mean()
    position_noises = np.array([[zoom.position_sigma_m**2] for zoom in zooms])
    velocity_noises = np.array([[zoom.velocity_sigma_mps**2] for zoom in zooms])
    # No prediction is sharper than a measurement, even when every particle sits on one spot.
    gains = beta * np.log1p(max(spread_m2, position_noises.min()) / position_noises)
    if target.field_variances is not None:
        gains = gains + np.log1p(target.field_variances / velocity_noises)
    elif model is not None:
        patterns = model.patterns
        probabilities = target.pattern_probabilities
        if probabilities is None:
            probabilities = np.array([*(pattern.weight for pattern in patterns), model.new_share])
        for field, probability in zip(
            [*(p.field for p in patterns), model.prior], probabilities, strict=True
        ):
            if probability > 1e-3:
                gains = gains + probability * np.log1p(field.predict(positions_m)[1] / velocity_noises)
    return np.asarray(gains * weights)


def best_view(
    positions_m: Array,
    values: Array,
    zooms: Sequence[Zoom],
    low_m: ArrayLike = -np.inf,
    high_m: ArrayLike = np.inf,
    grid_m: float | None = None,
) -> View:
    """For values (zooms, n) from `particle_values`. To share work, zero what another camera covers."""
    covers = [
        best_cover(positions_m, worth, zoom.size_m, low_m, high_m, grid_m)
        for zoom, worth in zip(zooms, values, strict=True)
    ]
    best = max(range(len(zooms)), key=lambda index: (covers[index].weight, zooms[index].size_m))
    return View(covers[best].center_m, best, covers[best].weight, covers[best].covered)


def choose_view(
    targets: Sequence[Particles],
    zooms: Sequence[Zoom],
    model: MotionModel | None = None,
    beta: float = BETA,
    low_m: ArrayLike = -np.inf,
    high_m: ArrayLike = np.inf,
    grid_m: float | None = None,
) -> View:
    """The best view whose centre lies from `low_m` to `high_m`; see `best_cover`."""
    positions_m = np.concatenate([np.zeros((0, 2)), *(target.positions_m for target in targets)])
    values = [np.zeros((len(zooms), 0)), *(particle_values(target, zooms, model, beta) for target in targets)]
    return best_view(positions_m, np.hstack(values), zooms, low_m, high_m, grid_m)
