"""The hall, its landmarks and the toy car as textured rectangles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from service.geometry import Array, rotation_matrix
from service.scenario import Landmark, Target
from tools.bench.floor import Floor
from tools.bench.hall import Hall
from tools.bench.texture import TagTexture, Texture, TiledTexture, mottle, to_grey
from tools.bench.truth import TargetTruth

_STICKER_LIFT_M = 0.005


@dataclass(frozen=True, slots=True)
class Face:
    """A rectangle that shows only from the side on which `across_m` runs right and `down_m` runs down."""

    corner_m: Sequence[float]  # top left
    across_m: Sequence[float]
    down_m: Sequence[float]
    texture: Texture
    lift_m: float | None = 0.0  # it covers what is less than this in front of it; None covers nothing


class Faces:
    """Faces as arrays, so that a camera can sift all of them at once."""

    def __init__(self, faces: Sequence[Face]) -> None:
        self.textures = [face.texture for face in faces]
        self.lifts_m = [face.lift_m for face in faces]
        self.is_room = np.array([lift_m is None for lift_m in self.lifts_m])
        self.is_lifted = np.array([lift_m != 0 for lift_m in self.lifts_m])
        corner, across, down = np.array([(f.corner_m, f.across_m, f.down_m) for f in faces]).swapaxes(0, 1)
        corners = np.stack((corner, corner + across, corner + across + down, corner + down), axis=1)
        self.corners_m = np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=1.0)
        right, below = (edge / np.linalg.norm(edge, axis=1, keepdims=True) for edge in (across, down))
        normals = np.cross(below, right)
        self.planes = np.column_stack((normals, -(normals * corner).sum(axis=1)))
        self.parent_from_face = np.zeros((len(faces), 4, 3))  # takes (u, v, 1) to (x, y, z, 1)
        self.parent_from_face[:, :3] = np.stack((right, below, corner), axis=2)
        self.parent_from_face[:, 3, 2] = 1.0


def hall_faces(hall: Hall, floor: Floor) -> Faces:
    wall_x, wall_y, ceiling = _paint(165, 7, 0.008), _paint(150, 7, 0.008), _paint(190, 5, 0.016)
    (x0, y0, _), (x1, y1, height) = hall.low_m, hall.high_m
    length, width, down = x1 - x0, y1 - y0, (0.0, 0.0, -height)
    faces = [
        Face((x0, y1, 0), (length, 0, 0), (0, -width, 0), floor, None),
        Face((x0, y0, height), (length, 0, 0), (0, width, 0), ceiling, None),
        Face((x1, y1, height), (0, -width, 0), down, wall_x, None),
        Face((x0, y0, height), (0, width, 0), down, wall_x, None),
        Face((x0, y1, height), (length, 0, 0), down, wall_y, None),
        Face((x1, y0, height), (-length, 0, 0), down, wall_y, None),
    ]
    cardboard = [_paint(grey, 11, 0.003) for grey in (105, 80, 145)]
    for low, high in hall.boxes:
        faces += _box_faces(low, (high[0], high[1], min(high[2], height)), *cardboard)
    return Faces(faces + [_landmark_face(landmark) for landmark in hall.scenario.tags])


def car_faces(hall: Hall, target: Target) -> Faces:
    """In the car's own frame. The top of its tag is towards its nose."""
    length_m, width_m, height_m = hall.car_size_m
    plastic = [_paint(grey, 5, 0.002) for grey in (50, 40, 70)]
    body = _box_faces((-length_m / 2, -width_m / 2, 0.0), (length_m / 2, width_m / 2, height_m), *plastic)
    tag = TagTexture(target.tag_id, target.size_m)
    side_m = tag.side_m
    corner_m = (side_m / 2, side_m / 2, height_m)
    return Faces([*body, Face(corner_m, (0, -side_m, 0), (-side_m, 0, 0), tag, _STICKER_LIFT_M)])


def arena_from_car(target: TargetTruth) -> Array:
    pose = np.eye(4)
    pose[:3, :3] = rotation_matrix(0.0, 0.0, target.heading_rad)
    pose[:2, 3] = target.position_m
    return pose


def _box_faces(
    low: Sequence[float], high: Sequence[float], ends: Texture, sides: Texture, top: Texture
) -> list[Face]:
    (x0, y0, _), (x1, y1, height) = low, high
    length, width, down = x1 - x0, y1 - y0, (0.0, 0.0, -height)
    return [
        Face((x0, y1, height), (0, -width, 0), down, ends),
        Face((x1, y0, height), (0, width, 0), down, ends),
        Face((x0, y0, height), (length, 0, 0), down, sides),
        Face((x1, y1, height), (-length, 0, 0), down, sides),
        Face((x0, y1, height), (length, 0, 0), (0, -width, 0), top),
    ]


def _landmark_face(landmark: Landmark) -> Face:
    tag = TagTexture(landmark.id, landmark.size_m)
    _, across, up = landmark.arena_from_tag().T * tag.side_m
    corner = np.array(landmark.position) + (up - across) / 2
    return Face(corner.tolist(), across.tolist(), (-up).tolist(), tag, _STICKER_LIFT_M)


@cache
def _paint(mean_grey: int, spread_grey: int, texel_m: float) -> TiledTexture:
    """The same in every run, so that both cameras see one hall."""
    field = mottle(np.random.default_rng(mean_grey), 512, coarsest=64, roughness=0.75)
    return TiledTexture(to_grey(mean_grey + spread_grey * field), texel_m)
