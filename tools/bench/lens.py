"""A real lens as ideal pinhole views: one for an ordinary lens, the faces of a cube for a wide one."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from service.geometry import Array
from service.perception.camera import Image, Lens
from tools.bench.canvas import Canvas

_ONE_VIEW_COSINE = math.cos(math.radians(60))
_IMAGE_CIRCLE_RAD = math.radians(100)  # a fisheye's picture is black beyond
_ELSEWHERE_PX = -100.0
# view_from_camera, looking ahead, right, left, down and up
_CUBE = np.array(
    (
        ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
        ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
        ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
        ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
        ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    ),
    dtype=float,
)


class View:
    def __init__(self, lens: Lens, view_from_camera: Array, pixels: NDArray[np.bool_]) -> None:
        rays = lens_rays(lens)[pixels] @ view_from_camera.T
        ideal_px = rays[:, :2] / rays[:, 2:] * (lens.fx, lens.fy)
        centre_px = 2 - np.floor(ideal_px.min(axis=0))
        ideal_px += centre_px
        self.canvas = Canvas(*(math.ceil(side) + 3 for side in ideal_px.max(axis=0)))
        matrix = np.array(((lens.fx, 0, centre_px[0]), (0, lens.fy, centre_px[1]), (0, 0, 1)))
        self.canvas_from_camera: Array = matrix @ view_from_camera
        self._maps = np.full((2, *pixels.shape), _ELSEWHERE_PX, np.float32)
        self._maps[:, pixels] = ideal_px.T
        self._border = cv2.BORDER_CONSTANT if pixels.all() else cv2.BORDER_TRANSPARENT

    def project(self, image: Image) -> None:
        """Fills in this view's pixels."""
        cv2.remap(self.canvas.image, self._maps[0], self._maps[1], cv2.INTER_LINEAR, image, self._border)


def views_of(lens: Lens) -> list[View]:
    rays = lens_rays(lens)
    lit = np.asarray(rays.any(axis=2))
    if rays[lit, 2].min() > _ONE_VIEW_COSINE:
        return [View(lens, _CUBE[0], lit)]
    faces = np.where(lit, (rays @ _CUBE[:, 2].T).argmax(axis=2), -1)
    return [View(lens, _CUBE[face], faces == face) for face in np.unique(faces[lit])]


@cache
def lens_rays(lens: Lens) -> Array:
    """The unit direction of the light that reaches each pixel; zero where none does."""
    pixels = np.mgrid[: lens.width, : lens.height].T.astype(float)
    if lens.model == "fisheye":
        flat = (pixels - (lens.cx, lens.cy)) / (lens.fx, lens.fy)
        angles = np.linspace(0, _IMAGE_CIRCLE_RAD, 4000)
        radii = angles * np.polynomial.polynomial.polyval(angles**2, (1, *lens.distortion))
        rising, radius = slice(int(radii.argmax()) + 1), np.linalg.norm(flat, axis=2).clip(1e-12)
        angle = np.interp(radius, radii[rising], angles[rising], right=np.nan)
        rays: Array = np.dstack((flat * (np.sin(angle) / radius)[..., None], np.cos(angle)))
        return np.nan_to_num(rays)
    matrix = np.array(((lens.fx, 0, lens.cx), (0, lens.fy, lens.cy), (0, 0, 1)))
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)
    flat = np.asarray(
        cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, np.array(lens.distortion), criteria=until)
    )
    rays = np.dstack((flat.reshape(pixels.shape), np.ones(pixels.shape[:2])))
    return np.asarray(rays / np.linalg.norm(rays, axis=2, keepdims=True))
