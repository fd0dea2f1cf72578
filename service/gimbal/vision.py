"""The targets' tags in the gimbal's camera, placed by the gimbal's measured attitude and zoom."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from firmware_bridge.gimbal import GimbalSample
from service.geometry import Array, rotation_matrix
from service.gimbal.values import GimbalResult, Look, Reach
from service.perception.camera import Camera, Frame
from service.perception.estimate import Sighting
from service.perception.history import History
from service.perception.optics import Optics
from service.perception.tags import ENOUGH_WIDTH_PX, TagDetector
from service.perception.target import MAX_HEIGHT_M, NEAR_SIGMA_M
from service.scenario import Target

PERIOD_S = 0.19
_SIGMA_PER_M = 0.02  # of range: the gimbal's attitude, the vehicle's heading and the zoom's true size
_EDGE_SIGMA_PX = 0.5
_BEFORE_S = 0.15  # reports from this long before an exposure show whether the gimbal was steady
_NEAREST_S = 0.06
_STEADY_RPS = math.radians(30)
_STEADY_ZOOM = 0.02
_FLOOR_SIGMAS = 4
_SQUARE = np.array(((-1, -1), (1, -1), (1, 1), (-1, 1))) / 2  # its columns are orthonormal

Readings = Callable[[], Sequence[GimbalSample]]
Ranges = TypeVar("Ranges", float, Array)


def sighting_sigma_m(range_m: Ranges, tag_px_m: float) -> Ranges:
    """`tag_px_m` is the tag's width at 1 m, at this zoom. The range is read from that width."""
    return NEAR_SIGMA_M + _SIGMA_PER_M * range_m + _EDGE_SIGMA_PX * range_m * range_m / tag_px_m


class GimbalVision:
    """The calibration is of the widest zoom, and its mount is the camera's on a gimbal at rest."""

    def __init__(self, camera: Camera, reach: Reach, targets: Sequence[Target], readings: Readings) -> None:
        self._optics, self._mount, self._reach = Optics(camera), camera.mount, reach
        self._sizes_m = {target.tag_id: target.size_m for target in targets}
        self._readings, self._detector = readings, TagDetector()
        self._searched_s = -math.inf

    def wants(self, stamp_s: float, history: History) -> bool:
        time_s = stamp_s - self._mount.delay_s
        due = not history.grounded and time_s - self._searched_s >= PERIOD_S
        return due and self._steady_at(time_s) is not None

    def process(self, frame: Frame, history: History) -> GimbalResult | None:
        self._optics.check(frame.image)
        time_s = frame.stamp_s - self._mount.delay_s
        pose, sample = history.pose_at(time_s), self._steady_at(time_s)
        if pose is None or sample is None:
            return None
        self._searched_s, zoom = time_s, self._reach.zoom_of(sample.zoom_share or 0.0)
        origin_m, _ = self._optics.placed(pose)
        rotation = rotation_matrix(0, 0, pose.yaw_rad) @ _matrix(sample) @ self._mount.body_from_camera()
        (right_x, right_y, _), _, (_, _, rise) = rotation.T.tolist()
        pitch_rad = math.atan2(-rise, math.hypot(*rotation[:2, 2]))
        look = Look(time_s, tuple(origin_m.tolist()), pitch_rad, math.atan2(right_x, -right_y), zoom)
        sightings = []
        for tag in self._detector.detect_wider(frame.image, self._least_width_px(look)):
            if size_m := self._sizes_m.get(tag.id):
                direction, width_rad = _bearing(self._optics.rays(tag.corners) / (zoom, zoom, 1))
                range_m = size_m / width_rad
                x, y, z = (origin_m + range_m * rotation @ direction).tolist()
                sigma_m = sighting_sigma_m(range_m, self._optics.focal_px * zoom * size_m)
                if -_FLOOR_SIGMAS * sigma_m <= z <= MAX_HEIGHT_M + _FLOOR_SIGMAS * sigma_m:
                    offset_m = x - pose.position_m[0], y - pose.position_m[1]
                    sightings.append(Sighting(time_s, (x, y), offset_m, tag.id, sigma_m))
        return GimbalResult(look, tuple(sightings))

    def _least_width_px(self, look: Look) -> float:
        """Of the foreshortened side of a tag in the picture's far corner."""
        slant = math.sin(max(look.pitch_rad - math.atan(self._optics.max_slope / look.zoom), 0.0))
        tag_px_m = self._optics.focal_px * look.zoom * min(self._sizes_m.values())
        return max(tag_px_m * slant**2 / max(look.origin_m[2], MAX_HEIGHT_M), ENOUGH_WIDTH_PX)

    def _steady_at(self, time_s: float) -> GimbalSample | None:
        """The report nearest to an exposure, unless the gimbal was then slewing or zooming."""
        near = [each for each in self._readings() if abs(each.time_s - time_s) <= _BEFORE_S]
        shares = [each.zoom_share for each in near if each.zoom_share is not None]
        if len(near) < 2 or len(shares) < len(near):
            return None
        first, last = near[0], near[-1]
        turn_rad = 2 * math.acos(min(abs(np.dot(first.level_from_gimbal, last.level_from_gimbal)), 1.0))
        growth = self._reach.zoom_of(max(shares)) / self._reach.zoom_of(min(shares)) - 1
        nearest = min(near, key=lambda each: abs(each.time_s - time_s))
        steady = turn_rad <= _STEADY_RPS * (last.time_s - first.time_s) and growth <= _STEADY_ZOOM
        return nearest if steady and abs(nearest.time_s - time_s) <= _NEAREST_S else None


def _matrix(sample: GimbalSample) -> Array:
    w, x, y, z = sample.level_from_gimbal
    cross = np.array(((0, -z, y), (z, 0, -x), (-y, x, 0)))
    return np.asarray(np.eye(3) + 2 * cross @ (w * np.eye(3) + cross))


def _bearing(rays: Array) -> tuple[Array, float]:
    """The direction of a tag, and its width across the line of sight, which no slant shortens.

    A ray's meeting with the floor would move a long way with a small error in the gimbal's pitch.
    """
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    direction = rays.sum(axis=0) / np.linalg.norm(rays.sum(axis=0))
    across = rays / (rays @ direction)[:, None] - direction
    return direction, float(np.linalg.norm(_SQUARE.T @ across, ord=2))
