"""Carries a target forward along one field, keeping its own deviation from that field for a while."""

import numpy as np

from service.learning.tracks import Array
from service.learning.velocity_field import VelocityField

STEP_S = 0.4
MOST_STEPS = 500


def follow(
    field: VelocityField, starts_m: Array, velocities_mps: Array, ahead_s: Array, residual_s: float
) -> Array:
    """Positions (targets, times, 2) at `ahead_s` from now, of targets with these positions and velocities."""
    horizon_s = max(float(ahead_s.max(initial=0.0)), STEP_S)
    steps = min(int(np.ceil(horizon_s / STEP_S - 1e-9)), MOST_STEPS)
    step_s = horizon_s / steps

    def flow(points_m: Array, coasting_mps: Array) -> Array:
        """Where the field is unknown its mean falls to zero, but a target carries on."""
        mean_mps, variance = field.predict(points_m)
        return mean_mps + (variance / field.prior_variance)[:, None] * coasting_mps

    flow_mps = flow(starts_m - velocities_mps * field.settings.recent_s / 2, velocities_mps)
    residual_mps = velocities_mps - flow_mps
    path_m = [starts_m]
    for step in range(steps):
        flow_mps = flow(path_m[-1] + velocities_mps * step_s / 2, flow_mps)
        velocities_mps = flow_mps + residual_mps * np.exp(-(step + 0.5) * step_s / residual_s)
        path_m.append(path_m[-1] + velocities_mps * step_s)
    before = np.clip(ahead_s // step_s, 0, steps - 1).astype(int)
    shares = (ahead_s / step_s - before)[:, None]
    paths_m = np.stack(path_m, axis=1)
    return np.asarray(paths_m[:, before] * (1 - shares) + paths_m[:, before + 1] * shares)
