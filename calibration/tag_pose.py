"""Where a tag is, seen from a camera. A tag's axes are its `Landmark`'s: out of the face, right and up."""

from dataclasses import dataclass

import cv2
import numpy as np

from service.geometry import Array
from service.perception.camera import Image
from service.perception.optics import Optics, edge_lengths
from service.perception.tags import TagDetector

UNIT_CORNERS = np.array(((0, -1, -1), (0, 1, -1), (0, 1, 1), (0, -1, 1))) / 2  # in the order of `Tag.corners`
_BORDER_PX = 3  # a tag that the frame's edge cuts can still decode, with wrong corners
_PLANE_FROM_TAG = np.array(((0.0, 1.0, 0.0), (0.0, 0.0, -1.0), (-1.0, 0.0, 0.0)))  # IPPE's right, down, in


@dataclass(frozen=True, eq=False)
class SeenTag:
    id: int
    corners_px: Array
    rays: Array  # unit directions of its corners
    offset: Array  # of its centre, on the camera's axes, in tag sizes
    rotations: Array  # the two camera_from_tag that fit a flat square, the better first
    errors_px: Array  # of each

    @property
    def width_px(self) -> float:
        return float(edge_lengths(self.corners_px).mean())


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), float)


def see_tags(image: Image, detector: TagDetector, optics: Optics) -> list[SeenTag]:
    optics.check(image)
    last_px = optics.size_px - 1 - _BORDER_PX
    whole = [t for t in detector.detect(image) if ((t.corners >= _BORDER_PX) & (t.corners <= last_px)).all()]
    return [seen for tag in whole if (seen := pose_of(tag.id, tag.corners, optics))]


def pose_of(tag_id: int, corners_px: Array, optics: Optics) -> SeenTag | None:
    rays = optics.rays(corners_px)
    if not np.hypot(rays[:, 0], rays[:, 1]).max() <= optics.max_slope:
        return None
    square = UNIT_CORNERS @ _PLANE_FROM_TAG.T
    count, turns, offsets, errors = cv2.solvePnPGeneric(
        square, rays[:, :2].copy(), np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_IPPE_SQUARE
    )
    if count < 2 or not np.isfinite([*turns, *offsets]).all():
        return None
    rotations = np.array([cv2.Rodrigues(turn)[0] @ _PLANE_FROM_TAG for turn in turns])
    errors_px = np.asarray(errors, float).ravel() * optics.focal_px
    return SeenTag(
        tag_id, corners_px, unit(rays), np.asarray(offsets[0], float).ravel(), rotations, errors_px
    )
