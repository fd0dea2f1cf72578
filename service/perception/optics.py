"""Between pixels and directions, for pinhole and fisheye lenses."""

import cv2
import numpy as np

from service.errors import BadInputError
from service.geometry import Array
from service.perception.camera import Camera, Image
from service.perception.history import Pose

_UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
_MAX_SLOPE = 5.0  # 79 degrees off the axis; the plane at unit depth is no use much further out
_ANGLES = np.linspace(0, 1.55, 2000)
_NO_MOTION = np.zeros(3)


class Optics:
    """A camera's calibration as arrays. Directions are on its axes: right, down and along the view."""

    def __init__(self, camera: Camera) -> None:
        lens = camera.lens
        self.size_px = np.array((lens.width, lens.height))
        self.focal_px = (lens.fx + lens.fy) / 2
        self._fisheye = lens.model == "fisheye"
        self._matrix = np.array(((lens.fx, 0, lens.cx), (0, lens.fy, lens.cy), (0, 0, 1)), dtype=float)
        self._distortion = np.array(lens.distortion or (0, 0, 0, 0), dtype=float)
        radii = _ANGLES * np.polynomial.polynomial.polyval(_ANGLES**2, (1, *self._distortion[:4]))
        self._radii = radii[: radii.argmax() + 1]  # of a fisheye at each of `_ANGLES`, while they still grow
        self._body_from_camera = camera.mount.body_from_camera()
        self._lever_m = np.array(camera.mount.position_m)
        corners = self.rays(np.array(((0, 0), (1, 0), (0, 1), (1, 1))) * self.size_px)
        rim = np.tan(_ANGLES[len(self._radii) - 1]) if self._fisheye else np.inf
        self.max_slope = float(min(np.hypot(corners[:, 0], corners[:, 1]).max(), rim, _MAX_SLOPE))
        # A wide lens squeezes what is off its axis.
        slope = min(self.max_slope, 1.0)
        inner, outer = self.pixels(np.array(((0.95 * slope, 0, 1), (slope, 0, 1))))[:, 0]
        self.least_focal_px = float(min((outer - inner) / (0.05 * slope), self.focal_px))

    def check(self, image: Image) -> None:
        width, height = self.size_px
        if image.shape != (height, width):
            found = " x ".join(map(str, image.shape[::-1]))
            raise BadInputError(f"a frame is {found} but its camera was calibrated at {width} x {height}")

    def placed(self, pose: Pose) -> tuple[Array, Array]:
        """The camera's position in the arena, and arena_from_camera."""
        arena_from_body = pose.rotation()
        return pose.position_m + arena_from_body @ self._lever_m, arena_from_body @ self._body_from_camera

    def rays(self, pixels: Array) -> Array:
        """The direction through each pixel, scaled to unit depth."""
        points = np.ascontiguousarray(pixels, dtype=float).reshape(-1, 1, 2)
        if self._fisheye:
            return self._fisheye_rays(points[:, 0])
        flat = cv2.undistortPoints(points, self._matrix, self._distortion, criteria=_UNDISTORT_UNTIL)
        rays = np.ones((len(points), 3))
        rays[:, :2] = flat.reshape(-1, 2)
        return rays

    def _fisheye_rays(self, pixels: Array) -> Array:
        """OpenCV's own inverse folds a pixel that is beyond a right angle back into the picture."""
        flat = (pixels - self._matrix[:2, 2]) / self._matrix.diagonal()[:2]
        radii = np.maximum(np.hypot(flat[:, :1], flat[:, 1:]), 1e-12)
        slopes = np.tan(np.interp(radii, self._radii, _ANGLES[: len(self._radii)], right=_ANGLES[-1]))
        return np.column_stack((flat * (slopes / radii), np.ones(len(flat))))

    def pixels(self, directions: Array) -> Array:
        """Where each direction appears.

        One outside the lens's field is drawn in to its rim, where a distortion polynomial still holds.
        """
        least_depth = np.hypot(directions[:, 0], directions[:, 1]) / self.max_slope + 1e-9
        points = directions.reshape(-1, 1, 3).copy()
        points[:, 0, 2] = np.maximum(directions[:, 2], least_depth)
        project = cv2.fisheye.projectPoints if self._fisheye else cv2.projectPoints
        pixels = project(points, _NO_MOTION, _NO_MOTION, self._matrix, self._distortion)[0]
        return np.asarray(pixels, dtype=float).reshape(-1, 2)


def edge_lengths(corners: Array) -> Array:
    """Of the closed polygon through `corners`."""
    edges = corners - np.roll(corners, 1, axis=0)
    lengths: Array = np.hypot(edges[:, 0], edges[:, 1])
    return lengths
