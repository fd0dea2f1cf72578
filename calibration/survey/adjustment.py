"""Bundle adjustment of every tag's pose and size and every camera's pose, with their uncertainty."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu
from scipy.spatial.transform import Rotation

from calibration.survey.first_guess import Layout
from calibration.survey.shots import Shot
from calibration.tag_pose import UNIT_CORNERS, unit
from service.geometry import Array, Vec3
from service.perception.optics import Optics

TAPE_SIGMA_M = 0.005
_TILT_SIGMA_RAD = np.radians(0.5)  # of the autopilot's attitude in one picture
_HUNG_SIGMA_RAD = np.radians(1.5)  # with no autopilot: how well a tag is upright or flat
_SIZE_SIGMA = 0.004  # of one tag against the others
# Shared by all pictures: the log of the tags' size, the log of the focal length, how many pixels the detector
# swells a tag by, and the error of the camera's mounting.
_SHARED_SIGMAS = np.array((0.3, 0.004, 0.3, *np.radians((0.4, 0.4, 0.4))))
_LEAST_NOISE_PX = 0.15
_REPEATS = 1.5  # errors that recur from picture to picture do not average out
_MAX_ITERATIONS = 40
_NUDGE = 1e-6
_TAG, _CAMERA = 7, 6  # unknowns: a turn, a position and, for a tag, the log of its size


@dataclass(frozen=True, eq=False)
class Adjusted:
    layout: Layout
    sizes: Array  # of each tag, over what was given for it
    position_sigmas_m: Array  # along the least certain direction
    angle_sigmas_deg: Array
    errors_px: Array  # of each tag: the median over its pictures of the corners' rms
    noise_px: float


class _Problem:
    def __init__(
        self,
        shots: list[Shot],
        start: Layout,
        optics: Optics,
        sizes_m: Mapping[int, float],
        known_m: Mapping[int, Vec3],
    ) -> None:
        seen = [(n, tag) for n, shot in enumerate(shots) for tag in shot.tags]
        self._start, self._sizes_m = start, np.array([sizes_m[tag_id] for tag_id in start.ids])
        self._shot_of = np.array([n for n, _ in seen])
        self.tag_of = np.array([start.ids.index(tag.id) for _, tag in seen])
        self._known, self._known_m = [start.ids.index(each) for each in known_m], list(known_m.values())
        self._rays, pixels = (
            np.array([tag.rays for _, tag in seen]),
            np.array([t.corners_px for _, t in seen]),
        )
        steps = [unit(optics.rays(pixels + step)).reshape(-1, 4, 3) - self._rays for step in np.eye(2)]
        self._pixels_from_ray = np.linalg.pinv(np.stack(steps, axis=3))
        edges = unit(pixels - np.roll(pixels, 1, axis=1))
        self._swell_px = edges - np.roll(edges, -1, axis=1)
        ups = [shot.level_from_camera[2] for shot in shots if shot.level_from_camera is not None]
        self._ups = np.array(ups) if ups else None  # on each camera's axes
        self.noise_px = 1.0
        tags = np.zeros((len(start.ids), _TAG))
        cameras = np.zeros((len(shots), _CAMERA))
        tags[:, 3:6], cameras[:, 3:6] = start.tag_positions_m, start.camera_positions_m
        self.first = np.concatenate((tags.ravel(), cameras.ravel(), (np.log(start.scale), 0, 0, 0, 0, 0)))
        self._splits = tags.size, tags.size + cameras.size

    def parts(self, x: Array) -> tuple[Array, Array, Array]:
        """Views of the tags' unknowns, the cameras' and the shared ones."""
        tags, cameras, shared = np.split(x, self._splits)
        return tags.reshape(-1, _TAG), cameras.reshape(-1, _CAMERA), shared

    def layout(self, x: Array) -> Layout:
        (tags, cameras, shared), start = self.parts(x), self._start
        tag_turns, camera_turns = (Rotation.from_rotvec(each[:, :3]).as_matrix() for each in (tags, cameras))
        return Layout(
            start.ids,
            tag_turns @ start.tag_rotations,
            tags[:, 3:6],
            camera_turns @ start.camera_rotations,
            cameras[:, 3:6],
            float(np.exp(shared[0])),
        )

    def errors(self, x: Array) -> list[Array]:
        """In sigmas. Rows by sighting, by camera, by tag for its size and for its place, and one shared."""
        (tags, _, shared), layout = self.parts(x), self.layout(x)
        sizes_m = self._sizes_m * np.exp(shared[0] + tags[:, 6])
        corners_m = sizes_m[:, None, None] * UNIT_CORNERS @ layout.tag_rotations.swapaxes(1, 2)
        corners_m += layout.tag_positions_m[:, None]
        offsets_m = corners_m[self.tag_of] - layout.camera_positions_m[self._shot_of, None]
        rays = unit(offsets_m @ layout.camera_rotations[self._shot_of] * (1, 1, np.exp(-shared[1])))
        misses_px = (self._pixels_from_ray @ (rays - self._rays)[..., None])[..., 0] + shared[
            2
        ] * self._swell_px
        tilts, places = np.zeros((len(layout.camera_rotations), 2)), np.zeros((len(tags), 5))
        places[self._known, :3] = (layout.tag_positions_m[self._known] - self._known_m) / TAPE_SIGMA_M
        if self._ups is None:
            flat = np.abs(self._start.tag_rotations[:, 2, :1]) > 0.7
            upward = layout.tag_rotations[:, 2]  # how far each of the tag's axes points up
            places[:, 3:] = (
                np.tanh(np.where(flat, upward[:, 1:], upward[:, :2]) / 0.1) * 0.1 / _HUNG_SIGMA_RAD
            )
        else:
            ups = Rotation.from_rotvec(shared[3:]).apply(self._ups)
            tilts = (layout.camera_rotations @ ups[..., None])[:, :2, 0] / _TILT_SIGMA_RAD
        sightings = misses_px.reshape(-1, 8) / self.noise_px
        return [sightings, tilts, tags[:, 6:] / _SIZE_SIGMA, places, (shared / _SHARED_SIGMAS)[None]]

    def linearise(self, x: Array) -> tuple[sparse.csr_array, Array, Array]:
        """The weighted Jacobian and errors, and the weights.

        No row depends on two tags or two cameras, so one difference serves the same unknown of them all.
        """
        blocks = self.errors(x)
        errors = np.concatenate(blocks, axis=None)
        # Cauchy's weights, for all that can be plain wrong: a sighting, a tilt, the size of one tag.
        trusts = [1 / np.sqrt(1 + (b**2).mean(axis=1) / 6 * (n < 3)) for n, b in enumerate(blocks)]

        def by_row(values: list[Array]) -> Array:
            return np.concatenate([np.repeat(v, b.shape[1]) for v, b in zip(values, blocks, strict=True)])

        tags, cameras, shared = self.parts(np.arange(len(x), dtype=float))
        no_tag, no_camera = np.zeros(len(cameras)), np.zeros(len(tags))  # any will do: their slopes are zero
        each_tag, each_camera, one = np.arange(len(tags), dtype=float), np.arange(len(cameras)), np.zeros(1)
        owners = (
            by_row([self.tag_of, no_tag, each_tag, each_tag, one]),
            by_row([self._shot_of, each_camera.astype(float), no_camera, no_camera, one]),
            np.zeros(len(errors)),
        )
        weights, slopes, columns = by_row(trusts), [], []
        for places, owner in zip((tags, cameras, shared[None]), owners, strict=True):
            for unknowns in places.astype(int).T:
                nudged = x.copy()
                nudged[unknowns] += _NUDGE
                slopes.append(weights * (np.concatenate(self.errors(nudged), axis=None) - errors) / _NUDGE)
                columns.append(unknowns[owner.astype(int)])
        rows = np.tile(np.arange(len(errors)), len(slopes))
        jacobian = sparse.csr_array((np.ravel(slopes), (rows, np.ravel(columns))), (len(errors), len(x)))
        jacobian.eliminate_zeros()
        return jacobian, weights * errors, weights


def adjust(
    shots: list[Shot],
    start: Layout,
    optics: Optics,
    sizes_m: Mapping[int, float],
    known_m: Mapping[int, Vec3],
) -> Adjusted:
    problem = _Problem(shots, start, optics, sizes_m, known_m)
    x = _minimise(problem, problem.first)
    # The cameras' poses take up part of each error.
    spare = max(1 - _CAMERA * len(shots) / (8 * len(problem.tag_of)), 0.25)
    misses_px = np.sqrt((problem.errors(x)[0] ** 2).mean(axis=1)) * problem.noise_px
    problem.noise_px = _REPEATS * max(float(np.median(misses_px) / np.sqrt(spare)), _LEAST_NOISE_PX)
    x = _minimise(problem, x)
    misses_px = np.sqrt(2 * (problem.errors(x)[0] ** 2).mean(axis=1)) * problem.noise_px
    tags, _, shared = problem.parts(x)
    covariance = _factor(problem.linearise(x)[0], 1e-12).solve(np.eye(len(x), tags.size))[: tags.size]
    each = np.einsum("iaib->iab", covariance.reshape(tags.shape * 2))
    angles, places = (
        np.sqrt(np.abs(np.linalg.eigvalsh(each[:, a : a + 3, a : a + 3])[:, -1])) for a in (0, 3)
    )
    errors_px = np.array([np.median(misses_px[problem.tag_of == index]) for index in range(len(tags))])
    sizes = np.exp(shared[0] + tags[:, 6])
    return Adjusted(problem.layout(x), sizes, places, np.degrees(angles), errors_px, problem.noise_px)


def _minimise(problem: _Problem, x: Array) -> Array:
    """Levenberg-Marquardt. SciPy's takes a sparse problem only through LSMR, which crawls on this one."""
    damping = 1e-4
    for _ in range(_MAX_ITERATIONS):
        jacobian, errors, weights = problem.linearise(x)
        for _ in range(8):
            trial = x - _factor(jacobian, damping).solve(jacobian.T @ errors)
            with np.errstate(all="ignore"):
                gain = errors @ errors - np.sum((weights * np.concatenate(problem.errors(trial), None)) ** 2)
            if gain > 0:
                x, damping = trial, damping / 10
                break
            damping = max(damping, 1e-7) * 10
        if (not gain > 0.05 and damping < 1e-7) or not gain > 0:
            break
    return x


def _factor(jacobian: sparse.csr_array, damping: float) -> "SuperLU[np.float64]":
    normal = jacobian.T @ jacobian
    damped = sparse.csc_array(normal + sparse.diags_array(damping * normal.diagonal() + 1e-6))
    return splu(damped, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
