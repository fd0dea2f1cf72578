"""Optical flow: the vehicle's travel and turn between frames of the downward camera."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from service.geometry import Array, rotate
from service.perception import features
from service.perception.boxes import Boxes, Mask
from service.perception.camera import Image
from service.perception.flow_fit import MIN_FEATURES, fit_motion
from service.perception.history import History, Pose
from service.perception.measurements import Motion
from service.perception.optics import Optics
from service.perception.target import Located
from service.scenario import Scenario

MIN_HEIGHT_M = 0.3
MIN_DEPTH_M = 0.15  # from the camera to a surface that is worth tracking
MAX_GAP_S = 0.35
WORKING_WIDTH_PX = 320
MAX_SLOPE = 1.5  # from straight down; further out are walls
REPLENISH_BELOW = 0.75  # of the features that the last search left us with
REPLENISH_EVERY_S = 1.0
BOX_MARGIN_M = 0.05
TARGET_RADIUS_TAGS = 0.8  # masks the bold corners of the tag; the fit leaves out the rest of the target
TARGET_MEMORY_S = 0.25
STILL_PX = 0.25
ROCKED_PX = 0.7
STUCK_MEMORY_S = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class _Eye:
    """The camera at one exposure, in the arena."""

    pose: Pose
    position_m: Array
    rotation: Array

    def slopes(self, rays: Array) -> Array:
        """How far each ray moves along x and y for each metre down."""
        directions = rays @ self.rotation.T
        slopes: Array = directions[:, :2] / np.maximum(-directions[:, 2:], 1e-6)
        return slopes


class Flow:
    def __init__(self, optics: Optics, scenario: Scenario) -> None:
        self._optics = optics
        self._boxes = Boxes.of(scenario.obstacles)
        self._target_radii_m = {each.tag_id: TARGET_RADIUS_TAGS * each.size_m for each in scenario.targets}
        self._halvings = max(round(math.log2(optics.size_px[0] / WORKING_WIDTH_PX)), 0)
        self._scale = 2**self._halvings
        # A fisheye's outer parts show walls: the features' grid covers only the rest.
        rim = optics.pixels(np.array(((-1, 0, 0), (0, -1, 0), (1, 0, 0), (0, 1, 0))) * MAX_SLOPE + (0, 0, 1))
        self._corner_px = rim.min(axis=0).clip(0).astype(int)
        (left, top), (right, bottom) = self._corner_px, rim.max(axis=0).astype(int) + 1
        self._crop = np.s_[top:bottom, left:right]
        self._image: Image = np.zeros((0, 0), np.uint8)
        self._points = np.zeros((0, 2))
        self._time_s = self._replenished_s = self._stuck_s = -math.inf
        self._replenished = 0

    def measure(
        self, image: Image, time_s: float, pose: Pose, history: History, targets: Iterable[Located]
    ) -> Motion | None:
        """The motion since the last frame; None if it cannot be told, which never means standing still."""
        if not pose.position_m[2] >= MIN_HEIGHT_M:
            self._time_s = -math.inf
            return None
        image, motion = features.reduce(image[self._crop], self._halvings), None
        start = history.pose_at(self._time_s) if 0 < time_s - self._time_s <= MAX_GAP_S else None
        if start and len(self._points) >= MIN_FEATURES:
            recent = [target for target in targets if time_s - target.time_s <= TARGET_MEMORY_S]
            before, after = (_Eye(each, *self._optics.placed(each)) for each in (start, pose))
            motion = self._track(image, time_s, before, after, history, recent)
        if motion is None:
            self._points = self._points[:0]
        too_few = len(self._points) <= REPLENISH_BELOW * self._replenished
        if too_few or time_s - self._replenished_s > REPLENISH_EVERY_S:
            self._points = features.replenish(image, self._points)
            self._replenished, self._replenished_s = len(self._points), time_s
        self._image, self._time_s = image, time_s
        return motion

    def _track(
        self, image: Image, time_s: float, before: _Eye, after: _Eye, history: History, targets: list[Located]
    ) -> Motion | None:
        slopes = before.slopes(self._rays(self._points))
        surfaces_m, possible = self._surfaces(before, slopes, history)
        usable = possible.any(axis=1) & (np.hypot(*slopes.T) < MAX_SLOPE)
        for target in targets:
            places_m = before.position_m[:2] + slopes * (before.position_m[2] - target.position_m[2])
            usable &= np.hypot(*(places_m - target.position_m[:2]).T) > self._target_radii_m[target.tag_id]
        if usable.sum() < MIN_FEATURES:
            return None
        slopes, possible = slopes[usable], possible[usable]

        # Each feature's offset from the second camera, for each surface that it might lie on.
        depths_m = before.position_m[2] - surfaces_m
        offsets_m = np.column_stack((slopes, np.full(len(slopes), -1.0)))[:, None, :] * depths_m[:, None]
        offsets_m += before.position_m - after.position_m
        likeliest_m = offsets_m[np.arange(len(slopes)), possible.argmax(axis=1)]
        guesses = (self._optics.pixels(likeliest_m @ after.rotation) - self._corner_px) / self._scale
        points, found = features.follow(self._image, image, self._points[usable], guesses)
        found &= ~self._stuck(self._points[usable], points, time_s, before, after)
        if found.sum() < MIN_FEATURES:
            return None
        points, offsets_m, possible = points[found], offsets_m[found], possible[found]

        slopes = after.slopes(self._rays(points))
        drops_m = np.maximum(-offsets_m[:, :, 2:], MIN_DEPTH_M / 2)
        misses = offsets_m[:, :, :2] / drops_m - slopes[:, None, :]
        choices = np.where(possible, np.hypot(misses[..., 0], misses[..., 1]), np.inf).argmin(axis=1)
        chosen = np.arange(len(slopes)), choices
        gate_m = 4 * history.speed_sigma_mps * (time_s - self._time_s)
        pixel_rad = self._scale / self._optics.focal_px
        travel_m = np.subtract(after.pose.position_m, before.pose.position_m)
        misses_m = (misses * drops_m)[chosen]
        fit = fit_motion(slopes, misses_m, drops_m[chosen][:, 0], travel_m[:2], pixel_rad, gate_m)
        if fit is None:
            return None
        self._points, choices = points[fit.inliers], choices[fit.inliers]
        nearness = 1 / depths_m[choices]
        return Motion(
            start_s=self._time_s,
            end_s=time_s,
            travel_m=rotate((travel_m[:2] + fit.shift_m).tolist(), -before.pose.yaw_rad),
            turn_rad=after.pose.yaw_rad - before.pose.yaw_rad + fit.turn_rad,
            travel_sigma_m=fit.shift_sigma_m,
            turn_sigma_rad=fit.turn_sigma_rad,
            depth_m=float(nearness.sum() / (nearness @ nearness)),  # near features weigh most in the fit
            raised_share=np.count_nonzero(choices) / len(choices),
            features=len(choices),
            lead_s=history.lead_s,
            climb_m=float(travel_m[2] + fit.climb_m),
            climb_sigma_m=fit.climb_sigma_m,
        )

    def _rays(self, points: Array) -> Array:
        return self._optics.rays(points * self._scale + self._corner_px)

    def _stuck(self, starts: Array, ends: Array, time_s: float, before: _Eye, after: _Eye) -> Mask:
        """Dust, a sensor's fixed pattern and the vehicle's own legs stay put in the picture as it rocks.

        On a blank floor they are all there is to follow, and would read as standing still.
        """
        still: Mask = np.hypot(*(ends - starts).T) < STILL_PX
        rocked_px = (
            math.dist(before.rotation[:, 2], after.rotation[:, 2]) * self._optics.focal_px / self._scale
        )
        if rocked_px > ROCKED_PX and still.sum() >= MIN_FEATURES / 2:
            self._stuck_s = time_s
        return still & (time_s - self._stuck_s < STUCK_MEMORY_S)

    def _surfaces(self, eye: _Eye, slopes: Array, history: History) -> tuple[Array, Mask]:
        """The heights of the level surfaces in view, and features by surfaces: which might lie on which.

        They are the ground, the tops of mapped boxes, and whatever else the range sensor has found.
        """
        origin_m = eye.position_m
        margin_m = BOX_MARGIN_M + 3 * history.position_sigma_m
        boxes = self._boxes.near(origin_m, origin_m[2] * min(np.abs(slopes).max(), MAX_SLOPE) + margin_m)
        heights_m, possible = np.array([history.ground_m]), np.ones((len(slopes), 1), dtype=bool)
        if boxes.tops_m.size:
            to_floor_m = np.column_stack((slopes, np.full(len(slopes), -1.0))) * origin_m[2]
            on_floor = ~boxes.block(origin_m, to_floor_m, BOX_MARGIN_M)
            on_top = boxes.top_hits(origin_m, slopes, margin_m)
            tops_m = list(dict.fromkeys(boxes.tops_m.tolist()))  # a map's many boxes share one height
            heights_m = np.append(heights_m, tops_m)
            levels = (on_top[:, boxes.tops_m == top_m].any(axis=1) for top_m in tops_m)
            possible = np.column_stack((on_floor, *levels))
        if history.surface_m > MIN_DEPTH_M and np.abs(heights_m - history.surface_m).min() > BOX_MARGIN_M:
            heights_m = np.append(heights_m, history.surface_m)
            possible = np.column_stack((possible, np.ones(len(slopes), dtype=bool)))
        return heights_m, possible & (origin_m[2] - heights_m > MIN_DEPTH_M)
