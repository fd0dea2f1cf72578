"""The rotation and delay that make the camera's turns the autopilot's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Literal

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from calibration.attitude import AttitudeTrack, roll_pitch_yaw_deg
from calibration.mount.tracking import Stretch
from calibration.mount.turns import Turn, camera_turn, readout_time_s
from service.config import looks
from service.errors import BadInputError
from service.geometry import Array, Vec3
from service.perception.camera import Mount

Way = Literal["down", "forward"]

MAX_DELAY_S = 0.3
MAX_ANGLE_SIGMA_DEG = 0.4  # what localisation needs
MAX_DELAY_SIGMA_S = 0.002
MAX_GAIN_ERROR = 0.05
MIN_TURNS = 25
MIN_ROCKING_DEG = 1.0  # rms in a stretch, about the second most used axis
MAX_MISFIT = 0.3  # of the median turn
_LEAST_TURNS = 6
_DELAYS_S = np.arange(-0.1, 0.5, 0.01)
_EARLY_S = 0.01  # the autopilot's attitude is itself a little late
_ATTITUDE_SIGMA_RAD = math.radians(0.05)
_FORWARD_FROM_OPTICAL = Rotation.from_matrix(Mount((0, 0, 0)).body_from_camera())
_AXES = ("roll (one side up, then the other)", "pitch (nose up and down)", "yaw (nose left and right)")


@dataclass(frozen=True, eq=False)
class MountFit:
    roll_pitch_yaw_deg: Vec3
    delay_s: float
    angle_sigma_deg: float
    delay_sigma_s: float
    gain: float  # the camera's pans over the autopilot's; a wrong focal length leaves its rolls alone
    readout_s: float
    times_s: Array
    autopilot_rad: Array  # each stretch's turn, on the body's axes
    camera_rad: Array
    misfit_by_delay: Array  # rows of delay and rms angle
    weaknesses: list[str]


@dataclass(frozen=True, eq=False)
class _Match:
    body_from_camera: Rotation
    delay_s: float
    gain: float
    angle_sigma_rad: float
    delay_sigma_s: float


def fit_mount(
    stretches: Iterable[Stretch | None], attitude: AttitudeTrack, way: Way, source: str
) -> MountFit:
    tried = list(stretches)
    usable = [s for s in tried if s and attitude.covers(np.subtract.outer(s.stamps_s, (0, 0.1, 0.2))).all()]

    def enough(found: Iterable[Turn | None]) -> list[Turn]:
        if len(turns := [turn for turn in found if turn]) < _LEAST_TURNS:
            raise BadInputError(
                f"{source}: the picture could be followed in {len(turns)} of {len(tried)} quarter-seconds; "
                f"it takes {MIN_TURNS}. Record for 20 s at 10 frames/s or more, facing something textured "
                "and well lit"
            )
        return turns

    # The pictures alone give a rough mount, and that tells each stretch where to look again.
    turns = enough(map(camera_turn, usable))
    scan = [_align(_felt(attitude, turns, delay_s), _seen(turns)) for delay_s in _DELAYS_S]
    best = int(np.argmin([misfit for _, misfit in scan]))
    match, readout_s = _match(turns, attitude, scan[best][0], float(_DELAYS_S[best])), 0.0
    for known in (False, True):
        expected = match.body_from_camera.inv().apply(_felt(attitude, usable, match.delay_s))
        turns = enough(map(camera_turn, usable, expected, repeat(readout_s if known else None)))
        readout_s = readout_time_s(turns)
        match = _match(turns, attitude, match.body_from_camera, match.delay_s)
    fit = MountFit(
        _angles_deg(match.body_from_camera),
        round(float(np.clip(match.delay_s, 0, MAX_DELAY_S)), 4),
        math.degrees(match.angle_sigma_rad),
        match.delay_sigma_s,
        match.gain,
        readout_s,
        np.array([turn.stamps_s for turn in turns]).mean(axis=1) - attitude.times_s[0],
        -_felt(attitude, turns, match.delay_s),
        -match.body_from_camera.apply(_seen(turns)),
        np.column_stack((_DELAYS_S, [misfit for _, misfit in scan])),
        [],
    )
    fit.weaknesses.extend(_weaknesses(fit, len(tried), match.delay_s))
    if not (fit.weaknesses or looks(Mount(fit.roll_pitch_yaw_deg), way)):
        fit.weaknesses.append(
            f"it does not look {way}: are the two cameras swapped, or is the picture mirrored?"
        )
    return fit


def _seen(turns: list[Turn]) -> Array:
    return np.array([turn.vector_rad for turn in turns])


def _felt(attitude: AttitudeTrack, spans: Sequence[Turn | Stretch], delay_s: float) -> Array:
    """later_from_earlier, on the body's axes."""
    earlier_s, later_s = np.array([span.stamps_s for span in spans]).T - delay_s
    return np.asarray((attitude.at(later_s).inv() * attitude.at(earlier_s)).as_rotvec(), float)


def _match(turns: list[Turn], attitude: AttitudeTrack, near: Rotation, delay_s: float) -> _Match:
    covariances = np.array([turn.covariance for turn in turns]) + _ATTITUDE_SIGMA_RAD**2 * np.eye(3)
    seen, whiten = _seen(turns), np.linalg.inv(np.linalg.cholesky(covariances))

    def errors(x: Array) -> Array:
        expected = (x[4], x[4], 1) * (Rotation.from_rotvec(x[:3]) * near).inv().apply(
            _felt(attitude, turns, x[3])
        )
        return np.asarray(whiten @ (seen - expected)[..., None]).ravel()

    x = np.array((0, 0, 0, delay_s, 1.0))
    for _ in range(3):  # each round learns how large an ordinary error is
        noise = max(1.5 * float(np.median(np.abs(errors(x)))), 1.0)
        found = least_squares(errors, x, loss="cauchy", f_scale=2 * noise, x_scale=(1, 1, 1, 0.1, 1))
        x, jacobian = found.x, np.asarray(found.jac)
    covariance = noise**2 * np.linalg.inv(jacobian.T @ jacobian + 1e-3 * np.eye(5))
    sigmas = math.sqrt(np.linalg.eigvalsh(covariance[:3, :3])[-1]), math.sqrt(covariance[3, 3])
    return _Match(Rotation.from_rotvec(x[:3]) * near, float(x[3]), float(x[4]), *sigmas)


def _align(felt: Array, seen: Array) -> tuple[Rotation, float]:
    """body_from_camera, and its misfit. The worst tenth are left out: the autopilot's yaw can jump."""
    kept = np.ones(len(felt), bool)
    for _ in range(2):
        left, _, right = np.linalg.svd(felt[kept].T @ seen[kept])  # SciPy's own warns of a single axis
        rotation = Rotation.from_matrix(left * (1, 1, np.linalg.det(left @ right)) @ right)
        misses = np.linalg.norm(felt - rotation.apply(seen), axis=1)
        kept = misses <= np.quantile(misses, 0.9)
    return rotation, math.sqrt(np.mean(misses[kept] ** 2))


def _angles_deg(body_from_camera: Rotation) -> Vec3:
    angles = roll_pitch_yaw_deg(body_from_camera * _FORWARD_FROM_OPTICAL.inv())
    roll, pitch, yaw = angles.round(2).tolist()
    return roll, pitch, yaw


def _weaknesses(fit: MountFit, tried: int, delay_s: float) -> list[str]:
    count, sizes = len(fit.times_s), np.linalg.norm(fit.autopilot_rad, axis=1)
    misses = np.linalg.norm(fit.camera_rad - fit.autopilot_rad, axis=1)
    sound = fit.autopilot_rad[misses <= np.quantile(misses, 0.9)]  # a jump in yaw is no turn
    spreads_deg = np.degrees(np.linalg.svd(sound, compute_uv=False)) / math.sqrt(len(sound))
    if spreads_deg[1] < MIN_ROCKING_DEG:
        idle = np.argsort(sound.std(axis=0))[:2]
        return [
            f"the vehicle turned about {'one axis only' if spreads_deg[0] > MIN_ROCKING_DEG else 'no axis'}: "
            f"rock it by 15 degrees each way in {' and in '.join(_AXES[axis] for axis in idle)} too"
        ]
    found, moving = [], sizes >= np.median(sizes)
    if count < MIN_TURNS:
        found.append(
            f"the picture could be followed in only {count} of {tried} quarter-seconds: rock for longer and "
            "more gently, a metre or more from something textured and well lit"
        )
    if not (misfit := np.median(misses[moving] / sizes[moving])) <= MAX_MISFIT:
        return [
            *found,
            f"the camera's turns miss the autopilot's by {misfit:.0%}: look for a loose camera, a mirrored "
            "or stabilised picture, or a scene that moves",
        ]
    if not abs(fit.gain - 1) <= MAX_GAIN_ERROR:
        found.append(
            f"the camera turns {fit.gain:.2f} times as far as the autopilot: the lens's focal length is "
            "wrong for this camera or resolution, or the two camera files are swapped"
        )
    if not fit.angle_sigma_deg <= MAX_ANGLE_SIGMA_DEG:
        found.append(
            f"the rotation is uncertain by {fit.angle_sigma_deg:.1f} degrees, over {MAX_ANGLE_SIGMA_DEG}: "
            "rock further and for longer, about all three axes, and keep the vehicle in one place"
        )
    if not fit.delay_sigma_s <= MAX_DELAY_SIGMA_S:
        found.append(f"the delay is uncertain by {fit.delay_sigma_s * 1000:.0f} ms: rock about once a second")
    if not -_EARLY_S <= delay_s <= MAX_DELAY_S:
        found.append(
            f"the delay is {delay_s * 1000:.0f} ms; it must be 0 to {MAX_DELAY_S * 1000:.0f}: look for "
            "frames that queue, or for a slow link to the autopilot"
        )
    return found
