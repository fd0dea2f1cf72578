"""The camera's motion, from features at several depths of which some may be moving."""

import math
from dataclasses import dataclass

import numpy as np

from service.geometry import Array
from service.perception.boxes import Mask

MIN_FEATURES = 8
MIN_SHARE = 0.2  # of the features; chance agreement among mistracked ones stays below it
AGREE_PX = 0.6
AGREE_M = 0.0015  # for what the predicted climb and turn get wrong
MAX_RESIDUAL_PX = 0.35
LEAST_SIGMA_PX = 0.05
GRADIENT_SIGMA = 0.05  # of the ground; travel over a slope stretches the picture, as a climb would

_PRIOR = np.diag((1e-6,) * 4 + ((LEAST_SIGMA_PX / GRADIENT_SIGMA) ** 2,) * 2)


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    """What the camera did beyond the prediction, on the arena's axes."""

    shift_m: Array
    climb_m: float
    turn_rad: float
    shift_sigma_m: float
    climb_sigma_m: float
    turn_sigma_rad: float
    inliers: Mask


def fit_motion(
    slopes: Array, misses_m: Array, depths_m: Array, travel_m: Array, pixel_rad: float, gate_m: float
) -> Fit | None:
    """Fit a shift, a climb and a turn to the largest group of features that move as one.

    `misses_m` is how far each feature's place on its surface seems to have moved back, given the predicted
    `travel_m`. A group that is within `gate_m` of the prediction is preferred to a larger one that is not.
    """
    needed = max(MIN_FEATURES, MIN_SHARE * len(slopes))
    if len(slopes) < needed:
        return None
    misses, pixels_m = misses_m[:, 0] + 1j * misses_m[:, 1], depths_m * pixel_rad
    agree = np.abs(misses[:, None] - misses) < AGREE_PX * pixels_m + AGREE_M
    votes = agree.sum(axis=1)
    expected_votes = votes * (np.abs(misses) < gate_m + AGREE_PX / 2 * pixels_m)
    inliers = agree[(expected_votes if expected_votes.max() >= needed else votes).argmax()]

    design = np.zeros((len(slopes), 2, 6))  # in pixels, by shift x and y, climb, turn, and gradient x and y
    design[:, 0, 0] = design[:, 1, 1] = 1 / pixels_m
    design[:, :, 2] = slopes / pixels_m[:, None]
    design[:, :, 3] = slopes[:, ::-1] * (-1 / pixel_rad, 1 / pixel_rad)
    design[:, :, 4:] = travel_m[:, None] * design[:, None, :, 2]
    seen_px = misses_m / pixels_m[:, None]
    for _ in range(3):
        if inliers.sum() < needed:
            return None
        used, rows = inliers, design[inliers].reshape(-1, 6)
        covariance = np.linalg.inv(rows.T @ rows + _PRIOR)
        solution = covariance @ (seen_px[used].ravel() @ rows)
        errors_px = np.hypot(*(seen_px - design @ solution).T)
        typical_px = np.sort(errors_px[used])[used.sum() // 2]
        inliers = errors_px < min(max(2.5 * typical_px, 3 * LEAST_SIGMA_PX), AGREE_PX + typical_px)
        if (inliers == used).all():
            break
    sigma_px = math.sqrt(np.sum(errors_px[used] ** 2) / (len(rows) - 4))
    if not sigma_px <= MAX_RESIDUAL_PX:
        return None
    x_m, y_m, climb_m, turn_rad = (
        np.sqrt(covariance.diagonal()[:4]) * max(sigma_px, LEAST_SIGMA_PX)
    ).tolist()
    return Fit(solution[:2], float(solution[2]), float(solution[3]), max(x_m, y_m), climb_m, turn_rad, used)
