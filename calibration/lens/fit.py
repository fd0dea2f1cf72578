"""Fits a lens to views of a board, and judges how far to trust it."""

import contextlib
import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from calibration.lens.album import MIN_VIEWS, Size, View, corner_counts, empty_zones, listed
from calibration.lens.model import folds_over, matrix_of
from service.errors import BadInputError
from service.geometry import Array
from service.perception.camera import Lens

Model = Literal["auto", "pinhole", "fisheye"]

ENOUGH_VIEWS = 6
MIN_TILT_DEG = 12.0  # of the third most tilted view; face on, distance and focal length cannot be told apart
MIN_COVERAGE = 0.33
MAX_FOCAL_SIGMA = 0.007  # from corner noise
NOTED_FOCAL_SWAY, MAX_FOCAL_SWAY = 0.01, 0.03  # from views that disagree
MAX_CENTRE_SIGMA_DEG = 1.0
MAX_ASPECT_ERROR = 0.015
MAX_RMS_PX = 1.0  # at 640 px across, and in proportion above that
_FISHEYE_WINS = 0.8  # when its error is under this share of the pinhole's
_FISHEYE_FOCALS = (0.3, 0.5, 0.8)  # first guesses, as shares of the width
_STRAY_VIEW = 4.0  # times the median error, and over half of the most allowed
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9)


@dataclass(frozen=True, eq=False)
class _Solution:
    lens: Lens
    turns: Array  # a rotation vector and a shift for each view: camera_from_board
    shifts_m: Array
    rms_px: float
    held: tuple[int, ...] = ()  # the coefficients that were kept at zero


@dataclass(frozen=True, eq=False)
class LensFit:
    lens: Lens
    views: list[View]
    residuals_px: list[Array]
    tilts_deg: Array  # for each view, how its normal leans across and down the image
    rms_px: float
    sigmas_px: Array  # of fx, fy, cx and cy
    coverage: float
    weaknesses: list[str]
    notes: list[str]


def fit_lens(views: list[View], size: Size, model: Model = "auto") -> LensFit:
    solution, notes = _solve(views, size, model), []
    errors_px = np.array([rms_px(residual) for residual, _ in _linearised(solution, views)])
    stray = errors_px > max(_STRAY_VIEW * np.median(errors_px), _most_rms_px(size) / 2)
    if stray.any() and (~stray).sum() >= MIN_VIEWS:
        names = [view.name for view, bad in zip(views, stray, strict=True) if bad]
        notes.append(f"left out as blurred or misread: {listed(names)}")
        views = [view for view, bad in zip(views, stray, strict=True) if not bad]
        solution = _solve(views, size, model)
    linear = _linearised(solution, views)
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in solution.turns])
    tilts_deg = np.degrees(np.arcsin(normals[:, :2] * np.sign(normals[:, 2:])))
    counts = corner_counts(views, size)
    residuals_px, coverage = [residual for residual, _ in linear], float((counts > 0).mean())
    noise_px, sway_px = _sigmas(linear)
    sigmas_px, lens = np.maximum(noise_px, sway_px), solution.lens
    fit = LensFit(lens, views, residuals_px, tilts_deg, solution.rms_px, sigmas_px, coverage, [], notes)
    zones = ", ".join(empty_zones(counts))
    fit.weaknesses.extend(_weaknesses(fit, noise_px, zones))
    if not (fit.weaknesses or (sway := sway_px[0] / lens.fx) <= NOTED_FOCAL_SWAY):
        (notes if sway <= MAX_FOCAL_SWAY else fit.weaknesses).append(
            f"the views disagree about the focal length by {sway:.1%}: fix the focus, keep the board flat "
            "and still, and add tilted views; `tiercel calibrate tape` checks the result"
        )
    if zones and coverage >= MIN_COVERAGE:
        notes.append(f"the distortion is less sure where few corners fell: {zones}")
    return fit


def rms_px(residual_px: Array) -> float:
    return math.sqrt(2 * np.mean(residual_px**2))


def _most_rms_px(size: Size) -> float:
    return MAX_RMS_PX * max(1.0, max(size) / 640)


def _weaknesses(fit: LensFit, noise_px: Array, zones: str) -> list[str]:
    lens, found = fit.lens, []
    if len(fit.views) < ENOUGH_VIEWS:
        found.append(f"only {len(fit.views)} views show the board: take about 20")
    if (tilt_deg := np.sort(np.hypot(*fit.tilts_deg.T))[-3]) < MIN_TILT_DEG:
        found.append(
            f"the board is nearly face on in all but two views at most ({tilt_deg:.0f} degrees), which hides "
            "the focal length: tilt it by 30 to 45 degrees, in every direction"
        )
    if fit.coverage < MIN_COVERAGE:
        found.append(f"corners cover only {fit.coverage:.0%} of the image: bring the board to the {zones}")
    if not (share := max(noise_px[:2] / (lens.fx, lens.fy))) <= MAX_FOCAL_SIGMA:
        found.append(
            f"the focal length is uncertain by {share:.1%}, over {MAX_FOCAL_SIGMA:.1%}: add views that are "
            "nearer and more tilted"
        )
    elif not (off_deg := math.degrees(max(noise_px[2:]) / lens.fx)) <= MAX_CENTRE_SIGMA_DEG:
        found.append(f"the centre is uncertain by {off_deg:.1f} degrees: add tilted views near the edges")
    if not (aspect := abs(lens.fx / lens.fy - 1)) <= MAX_ASPECT_ERROR:
        found.append(
            f"fx and fy differ by {aspect:.1%}, though pixels are nearly always square: the board is bent or "
            "was printed stretched, or the pictures were resized"
        )
    if not fit.rms_px <= _most_rms_px((lens.width, lens.height)):
        found.append(
            f"corners miss the model by {fit.rms_px:.2f} px: fix the focus, and keep the board flat and still"
        )
    if folds_over(lens):
        found.append("the distortion turns back inside the image: add views in its corners")
    return found


def _solve(views: list[View], size: Size, model: Model) -> _Solution:
    pinhole = _pinhole(views, size) if model != "fisheye" else None
    fisheye = _fisheye(views, size) if model != "pinhole" else None
    if fisheye and not (pinhole and fisheye.rms_px > _FISHEYE_WINS * pinhole.rms_px):
        return fisheye
    if pinhole is None:
        raise BadInputError(
            f"the {len(views)} views are too weak for any lens to be fitted: tilt the board by 30 to 45 "
            "degrees in every direction, since views that are face on hide the focal length"
        )
    return pinhole


def _pinhole(views: list[View], size: Size) -> _Solution | None:
    """With fewer coefficients, if the last ones run wild beyond the corners that were seen."""
    boards = [view.corners.board_m.astype(np.float32) for view in views]
    pixels = [view.corners.pixels.astype(np.float32) for view in views]
    first = None
    for flags, held in ((0, ()), (cv2.CALIB_FIX_K3, (4,)), (cv2.CALIB_FIX_K3 | cv2.CALIB_FIX_K2, (1, 4))):
        with contextlib.suppress(cv2.error):
            found = cv2.calibrateCamera(boards, pixels, size, np.eye(3), np.zeros(5), flags=flags)
            solution = _solution("pinhole", size, held, *found)
            first = first or solution
            if solution and first and not folds_over(solution.lens):
                return solution if solution.rms_px < 1.25 * first.rms_px else first
    return first


def _fisheye(views: list[View], size: Size) -> _Solution | None:
    boards = [view.corners.board_m[None] for view in views]
    pixels = [view.corners.pixels[None] for view in views]
    fisheye, solutions = cv2.fisheye, []
    flags = fisheye.CALIB_USE_INTRINSIC_GUESS | fisheye.CALIB_RECOMPUTE_EXTRINSIC | fisheye.CALIB_FIX_SKEW
    for share in _FISHEYE_FOCALS:
        focal = share * max(size)
        guess = np.array(((focal, 0, size[0] / 2), (0, focal, size[1] / 2), (0, 0, 1)))
        with contextlib.suppress(cv2.error):
            found = fisheye.calibrate(boards, pixels, size, guess, np.zeros(4), flags=flags, criteria=_UNTIL)
            solutions.append(_solution("fisheye", size, (), *found))
    return min(filter(None, solutions), key=lambda solution: solution.rms_px, default=None)


def _solution(
    model: Literal["pinhole", "fisheye"], size: Size, held: tuple[int, ...], rms: float, *found: object
) -> _Solution | None:
    matrix, distortion, turns, shifts = (np.asarray(each, float) for each in found)
    fx, fy, cx, cy = matrix[(0, 1, 0, 1), (0, 1, 2, 2)].round(3).tolist()
    if not (
        math.isfinite(rms) and 0 < min(fx, fy) <= max(fx, fy) < 1e5 and 0 < cx < size[0] and 0 < cy < size[1]
    ):
        return None
    lens = Lens(*size, fx, fy, cx, cy, model, tuple(distortion.ravel().round(7).tolist()))
    return _Solution(lens, turns.reshape(-1, 3), shifts.reshape(-1, 3), rms, held)


def _linearised(solution: _Solution, views: list[View]) -> list[tuple[Array, Array]]:
    """Each view's residuals, and how they depend on the lens once its own pose has taken up what it can."""
    lens, result = solution.lens, []
    fisheye = lens.model == "fisheye"
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    for view, turn, shift_m in zip(views, solution.turns, solution.shifts_m, strict=True):
        points = view.corners.board_m[:, None]
        pixels, jacobian = map(
            np.asarray, project(points, turn, shift_m, matrix_of(lens), np.array(lens.distortion))
        )
        by_lens, by_pose = (
            (jacobian[:, :8], jacobian[:, 8:14]) if fisheye else (jacobian[:, 6:], jacobian[:, :6])
        )
        by_lens = np.delete(by_lens, [4 + index for index in solution.held], axis=1)
        basis = np.linalg.qr(by_pose)[0]
        result.append((view.corners.pixels - pixels.reshape(-1, 2), by_lens - basis @ (basis.T @ by_lens)))
    return result


def _sigmas(linear: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Of fx, fy, cx and cy: from corner noise, and from leaving out one view at a time (the jackknife).

    A bent board or a rolling shutter spoils whole views, which only the second can see.
    """
    weights = np.array([jacobian.T @ jacobian for _, jacobian in linear])
    pulls = np.array([jacobian.T @ residual.ravel() for residual, jacobian in linear])
    total = weights.sum(axis=0)
    total += 1e-12 * np.diag(total.diagonal() + 1)
    variance = np.concatenate([residual for residual, _ in linear]).var()
    moves = np.linalg.solve(total - weights, (pulls.sum(axis=0) - pulls)[..., None])[..., 0]
    noise, sway = variance * np.linalg.inv(total).diagonal(), (len(linear) - 1) * moves.var(axis=0)
    return np.sqrt(np.abs(noise[:4])), np.sqrt(sway[:4])
