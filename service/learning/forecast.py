"""Carries targets forward along the fields, each keeping its own pace and, for a while, its own deviation."""

from collections.abc import Sequence

import numpy as np

from service.learning.settings import Settings
from service.learning.tracks import Array
from service.learning.velocity_field import VelocityField

STEP_S = 0.4
MOST_STEPS = 500
NEGLIGIBLE = 0.01  # a pattern's probability
FASTEST_PACE = 2.0


def expected_paths(
    fields: Sequence[VelocityField],
    probabilities: Array,
    starts_m: Array,
    velocities_mps: Array,
    ahead_s: Array,
    settings: Settings,
) -> Array:
    """Positions (targets, times, 2) at `ahead_s` (targets, times). What no field claims goes straight on."""
    straight_m = starts_m[:, None] + ahead_s[..., None] * velocities_mps[:, None]
    bends_m = np.zeros_like(straight_m)
    for field, shares in zip(fields, probabilities.T, strict=False):
        if (some := shares > NEGLIGIBLE).any():
            paths_m = follow(field, starts_m[some], velocities_mps[some], ahead_s[some], settings)
            bends_m[some] += shares[some, None, None] * (paths_m - straight_m[some])
    return np.asarray(straight_m + (1 - settings.straight_share) * bends_m)


def follow(
    field: VelocityField, starts_m: Array, velocities_mps: Array, ahead_s: Array, settings: Settings
) -> Array:
    """As `expected_paths`, along one field."""
    horizon_s = max(float(ahead_s.max(initial=0.0)), STEP_S)
    steps = min(int(np.ceil(horizon_s / STEP_S - 1e-6)), MOST_STEPS)
    step_s = horizon_s / steps

    def flow(points_m: Array, coasting_mps: Array) -> Array:
        """Where the field is unknown its mean falls to zero, but a target carries on."""
        mean_mps, variance = field.predict(points_m)
        return mean_mps + (variance / field.prior_variance)[:, None] * coasting_mps

    flow_mps = flow(starts_m - velocities_mps * settings.recent_s / 2, velocities_mps)
    paces = _paces(flow_mps, velocities_mps, settings)
    residual_mps = velocities_mps - paces * flow_mps
    path_m = [starts_m]
    for step in range(steps):
        flow_mps = flow(path_m[-1] + velocities_mps * step_s / 2, flow_mps)
        velocities_mps = paces * flow_mps + residual_mps * np.exp(
            -(step + 0.5) * step_s / settings.residual_s
        )
        path_m.append(path_m[-1] + velocities_mps * step_s)
    before = np.clip(ahead_s // step_s, 0, steps - 1).astype(int)
    shares = (ahead_s / step_s - before)[..., None]
    paths_m, rows = np.stack(path_m, axis=1), np.arange(len(starts_m))[:, None]
    return np.asarray(paths_m[rows, before] * (1 - shares) + paths_m[rows, before + 1] * shares)


def _paces(flow_mps: Array, velocities_mps: Array, settings: Settings) -> Array:
    """Each target's speed as a share of its field's, drawn towards 1."""
    doubt = settings.steady_mps**2
    paces = ((flow_mps * velocities_mps).sum(axis=1) + doubt) / ((flow_mps**2).sum(axis=1) + doubt)
    return np.asarray(paces.clip(0.0, FASTEST_PACE)[:, None])
