"""A layout good enough to adjust from.

Two rotations fit any one view of a tag. The true one is the same from everywhere and the false one is not,
so rotations are settled first, by vote. Positions then follow from linear equations.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from calibration.survey.shots import Shot
from calibration.tag_pose import SeenTag
from service.geometry import Array, Vec3

_AGREEMENT_RAD = np.radians(10)
_CORNER_NOISE_PX = 0.3
_AUTOPILOT_VOTE = 60.0**2  # as much as a tag of that width
_ROUNDS = 3
_FLOOR_M = 0.03  # a known tag whose centre is lower than this lies flat

Ballot = tuple[Array, Array]  # rotations, of which one at most is true, and a weight for each


@dataclass(eq=False)
class Layout:
    ids: list[int]
    tag_rotations: Array  # arena_from_tag
    tag_positions_m: Array
    camera_rotations: Array  # arena_from_camera, for each shot
    camera_positions_m: Array
    scale: float = 1.0  # of the tags' true sizes to the given ones


def first_guess(shots: list[Shot], sizes_m: Mapping[int, float], known_m: Mapping[int, Vec3]) -> Layout:
    """All the tags must be linked, and two or more known."""
    ids = sorted({tag.id for shot in shots for tag in shot.tags})
    tags, cameras = _rotations(shots, len(ids))
    tag_rotations = np.array([tags[tag_id] for tag_id in ids])
    if shots[0].level_from_camera is None:
        level = _level(tag_rotations, [ids.index(n) for n, place in known_m.items() if place[2] < _FLOOR_M])
        tag_rotations, cameras = level @ tag_rotations, level @ cameras
    positions_m = _positions(shots, ids, cameras, sizes_m)
    # Heading, scale and origin come from the known tags: in the plane, that is one complex factor.
    ours, theirs = positions_m[[ids.index(tag_id) for tag_id in known_m]], np.array(list(known_m.values()))
    a, b = ((points - points.mean(axis=0)) @ (1, 1j, 0) for points in (ours, theirs))
    factor = np.vdot(a, b) / max(np.vdot(a, a).real, 1e-9)
    turn, scale = (
        Rotation.from_rotvec((0, 0, np.angle(factor))).as_matrix(),
        float(np.clip(abs(factor), 0.1, 10)),
    )
    positions_m = scale * (positions_m - ours.mean(axis=0)) @ turn.T + theirs.mean(axis=0)
    return Layout(
        ids, turn @ tag_rotations, positions_m[: len(ids)], turn @ cameras, positions_m[len(ids) :], scale
    )


def _rotations(shots: list[Shot], tag_count: int) -> tuple[dict[int, Array], Array]:
    cameras = {
        n: shot.level_from_camera for n, shot in enumerate(shots) if shot.level_from_camera is not None
    }
    if not cameras:
        n, clearest = max(((n, t) for n, s in enumerate(shots) for t in s.tags), key=lambda x: _odds(x[1])[0])
        cameras[n] = clearest.rotations[0].T
    tags: dict[int, Array] = {}
    rounds = 0
    while rounds < _ROUNDS:
        ballots: dict[int, list[Ballot]] = {}
        for n, camera in cameras.items():
            for tag in shots[n].tags:
                ballots.setdefault(tag.id, []).append((camera @ tag.rotations, _odds(tag)))
        tags = {tag_id: _elect(cast) for tag_id, cast in ballots.items()}
        for n, shot in enumerate(shots):
            cast = [(tags[t.id] @ t.rotations.swapaxes(1, 2), _odds(t)) for t in shot.tags if t.id in tags]
            if shot.level_from_camera is not None:
                cast.append((shot.level_from_camera[None], np.array([_AUTOPILOT_VOTE])))
            if cast:
                cameras[n] = _elect(cast)
        rounds += len(tags) == tag_count
    return tags, np.array([cameras[n] for n in range(len(shots))])


def _odds(tag: SeenTag) -> Array:
    likelihoods = np.exp(-(tag.errors_px**2 - tag.errors_px.min() ** 2) / _CORNER_NOISE_PX**2) + 0.02
    return np.asarray(tag.width_px**2 * likelihoods / likelihoods.sum(), float)


def _elect(ballots: list[Ballot]) -> Array:
    rotations, weights = (np.concatenate(part) for part in zip(*ballots, strict=True))
    flat = rotations.reshape(-1, 9)
    support = weights * np.exp((flat @ flat.T - 3) / _AGREEMENT_RAD**2 / 2)  # the trace is 3 - angle²
    left, _, right = np.linalg.svd((support[support.sum(axis=1).argmax()] @ flat).reshape(3, 3))
    return np.asarray(left @ right, float)


def _level(tag_rotations: Array, on_floor: list[int]) -> Array:
    """Each tag hangs upright or lies flat: "up" is the direction that most of their tops or faces share."""
    faces, tops = tag_rotations[:, :, 0], tag_rotations[:, :, 2]
    # Tags on one wall agree about their faces as well as their tops, and the tops must win that tie.
    axes, weights = np.concatenate((tops, faces)), np.repeat((1.0, 0.9), len(tops))
    support = weights * (axes @ axes.T > np.cos(2 * _AGREEMENT_RAD))
    up = faces[on_floor].sum(axis=0) if on_floor else support[support.sum(axis=1).argmax()] @ axes
    return np.asarray(Rotation.align_vectors((0, 0, 1), up)[0].as_matrix(), float)


def _positions(shots: list[Shot], ids: list[int], cameras: Array, sizes_m: Mapping[int, float]) -> Array:
    """Of the tags, then of the cameras."""
    seen = [(n, tag) for n, shot in enumerate(shots) for tag in shot.tags]
    offsets_m = np.array([cameras[n] @ tag.offset * sizes_m[tag.id] for n, tag in seen])
    weights = 1 / (offsets_m**2).sum(axis=1)
    nodes = np.array([(ids.index(tag.id), len(ids) + n) for n, tag in seen])
    rows, count = np.repeat(np.arange(len(seen)), 2), len(ids) + len(shots)
    matrix = sparse.csr_array((np.outer(weights, (1, -1)).ravel(), (rows, nodes.ravel())), (len(seen), count))
    normal = sparse.csc_array(matrix.T @ matrix + 1e-9 * sparse.eye_array(count))
    return np.asarray(spsolve(normal, matrix.T @ (weights[:, None] * offsets_m)), float)
