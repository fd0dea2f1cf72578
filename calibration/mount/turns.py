"""How the camera turned in a stretch, told apart from how it was carried along.

A hand never turns a camera about its own centre, and a few centimetres of travel look like degrees of turn.
So the scene is fitted as a plane with bumps. The bumps loosen each point along the direction in which travel
moves it, which stays well posed when there is no travel at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from calibration.mount.tracking import Stretch
from service.geometry import Array

_ITERATIONS = 12
_LEAST_NOISE_PX = 0.05
_MOST_NOISE_PX = 1.5
_LEAST_BUMPS = 0.01
_BUMPS_DOUBT = 6.0  # neighbours share their bumps, so these do not average out as noise does
_HELD_ITERATIONS = 4  # in which the travel catches up with a given turn
_MEDIAN_TO_SIGMA = 1.4826
_READOUT_SIGMA_S = 0.03
# The unknowns: the turn, the travel over the plane's distance, the plane's two slopes, the readout time.
_PRIOR_SIGMAS = (10.0, 10.0, 10.0, 0.3, 0.3, 0.3, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Turn:
    stamps_s: tuple[float, float]
    vector_rad: Array  # later_from_earlier, on the camera's axes
    covariance: Array
    readout_s: float
    readout_sigma_s: float


def readout_time_s(turns: Sequence[Turn | None]) -> float:
    """What a rolling shutter takes from the top row to the bottom one, by turns that left it free."""
    times_s, sigmas_s = np.array([(turn.readout_s, turn.readout_sigma_s) for turn in turns if turn]).T
    return float(np.quantile(times_s, 0.5, weights=sigmas_s**-2, method="inverted_cdf"))


def camera_turn(
    stretch: Stretch, near_rad: Array | None = None, readout_s: float | None = None
) -> Turn | None:
    """`near_rad` only says where to start looking."""
    crude = Rotation.align_vectors(stretch.rays[1], stretch.rays[0])[0]
    rotation = (crude if near_rad is None else Rotation.from_rotvec(near_rad)).as_matrix()
    prior = np.append(np.zeros(8), readout_s or 0.0)
    stiffness = np.append(_PRIOR_SIGMAS, _READOUT_SIGMA_S if readout_s is None else 1e-6) ** -2.0
    state, bumps = prior.copy(), 0.5
    for iteration in range(_ITERATIONS):
        residuals, parallax, jacobian = _linearise(stretch, rotation, state)
        reach = np.linalg.norm(parallax, axis=1) + 1e-12
        along = parallax / reach[:, None]
        off_along = (residuals * along).sum(axis=1)
        off_across = np.sqrt(np.maximum((residuals**2).sum(axis=1) - off_along**2, 0))
        noise = max(_MEDIAN_TO_SIGMA * float(np.median(off_across)), _LEAST_NOISE_PX)
        if iteration > 2:
            bumps = np.clip(np.quantile(np.abs(off_along) / reach, 0.75), _LEAST_BUMPS, 1.0)
        # A point that is nearer than the plane is swung further by a change in the direction of travel.
        nearer = off_along * reach / (reach**2 + (noise / bumps) ** 2)
        sideways = np.eye(2) - along[:, :, None] * along[:, None]
        jacobian[..., 3:6] += nearer[:, None, None] * sideways @ stretch.sharpness
        slack = 1 - noise / np.hypot(noise, _BUMPS_DOUBT * bumps * reach)
        whiten = (np.eye(2) - slack[:, None, None] * along[:, :, None] * along[:, None]) / noise
        errors = (whiten @ residuals[..., None])[..., 0]
        trust = 1 / np.sqrt(1 + (errors**2).sum(axis=1) / 6)
        rows = (trust[:, None, None] * whiten @ jacobian).reshape(-1, 9)
        held = np.arange(9) < (3 if near_rad is not None and iteration < _HELD_ITERATIONS else 0)
        covariance = np.linalg.inv(rows.T @ rows + np.diag(stiffness + 1e12 * held))
        step = covariance @ (rows.T @ (trust[:, None] * errors).ravel() - stiffness * (state - prior))
        rotation = cv2.Rodrigues(step[:3])[0] @ rotation
        state[3:] += step[3:]
    if not noise <= _MOST_NOISE_PX:
        return None
    vector_rad = Rotation.from_matrix(rotation).as_rotvec()
    return Turn(stretch.stamps_s, vector_rad, covariance[:3, :3], state[8], np.sqrt(covariance[8, 8]))


def _linearise(stretch: Stretch, rotation: Array, state: Array) -> tuple[Array, Array, Array]:
    """Each point's error, and how its own nearness and the unknowns would move it."""
    before, after = stretch.rays + state[8] * stretch.skews
    travel, turned, nearness = state[3:6], before @ rotation.T, before @ (*state[6:8], 1.0)
    moved = turned + nearness[:, None] * travel
    lengths = np.linalg.norm(moved, axis=1, keepdims=True)
    seen = stretch.sharpness / lengths[..., None]
    parallax = seen @ travel
    by_readout = seen @ (stretch.skews[0] @ rotation.T - lengths * stretch.skews[1])[..., None]
    by_slopes = parallax[:, :, None] * before[:, None, :2]
    jacobian = np.cross(turned[:, None], seen), seen * nearness[:, None, None], by_slopes, by_readout
    return (seen @ (lengths * after - moved)[..., None])[..., 0], parallax, np.concatenate(jacobian, axis=2)
