"""Landmarks in a camera's frames, looked for where the estimate says they should be."""

import math

import numpy as np

from service.geometry import Array
from service.perception.boxes import Boxes
from service.perception.camera import Camera, Frame
from service.perception.history import History, Pose
from service.perception.landmarks import landmark_corners
from service.perception.measurements import LandmarkView, SeenLandmark
from service.perception.optics import Optics, edge_lengths
from service.perception.tags import Tag, TagDetector
from service.scenario import Scenario

PERIOD_S = 0.19  # half as long while unsure
UNSURE_M = 0.08
SEARCH_EVERY_S = 2.0  # the whole frame, while no landmark turns up where it should
LOST_FOR_S = 3.0  # and every frame for this long, once one has turned up elsewhere
MIN_WIDTH_PX = 9
MAX_REGIONS = 8
FLOOR_TILT_DEG = 30  # the downward camera looks for landmarks that lean back at least this far
SLACK_RAD = 0.02
BORDER_PX = 2  # a tag that the frame's edge cuts can still decode, with wrong corners

_Region = tuple[Array, Array]  # low and high corner


class LandmarkFinder:
    """For one thread. It shares nothing with the estimator but the snapshots that it is given."""

    def __init__(
        self, camera: Camera, scenario: Scenario, detector: TagDetector, period_s: float, downward: bool
    ) -> None:
        self._mount, self._optics = camera.mount, Optics(camera)
        self._detector, self._period_s, self._downward = detector, period_s, downward
        tags = [tag for tag in scenario.tags if not downward or tag.tilt_deg >= FLOOR_TILT_DEG]
        self._whole_frame: _Region = (np.zeros(2), self._optics.size_px)
        self._boxes = Boxes.of(scenario.obstacles)
        self._indices = {tag.id: index for index, tag in enumerate(tags)}
        corners_m = np.array([landmark_corners(tag) for tag in tags]).reshape(-1, 4, 3)
        self._corners_m, self._centres_m = corners_m, corners_m.mean(axis=1)
        self._sizes_m = np.array([tag.size_m for tag in tags])
        normals = np.cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 3] - corners_m[:, 0])
        self._normals = normals / self._sizes_m[:, None] ** 2
        self._due_s = self._search_due_s = self._lost_until_s = -math.inf
        self._planned: tuple[float, list[_Region]] = (-math.inf, [])

    def wants(self, stamp_s: float, history: History) -> bool:
        time_s = stamp_s - self._mount.delay_s
        if history.grounded or not self._indices or time_s < self._due_s:
            return False
        if (pose := history.pose_at(time_s)) is None:
            return False
        self._planned = time_s, self._regions(pose, history)
        self._due_s = time_s + self._period_s / 2
        return bool(self._planned[1]) or self._must_search(time_s)

    def process(self, frame: Frame, history: History) -> LandmarkView | None:
        self._optics.check(frame.image)
        time_s = frame.stamp_s - self._mount.delay_s
        if (pose := history.pose_at(time_s)) is None:
            return None
        self._due_s = time_s + self._period_s / (2 if history.position_sigma_m > UNSURE_M else 1)
        planned_s, regions = self._planned
        tags = self._detect(frame, regions if planned_s == time_s else self._regions(pose, history))
        if not tags and self._must_search(time_s):
            self._search_due_s = time_s + SEARCH_EVERY_S
            tags = self._detect(frame, [self._whole_frame])
            if any(self._astray(tag, pose) for tag in tags):
                self._lost_until_s = time_s + LOST_FOR_S
        elif tags:
            self._search_due_s, self._lost_until_s = time_s + SEARCH_EVERY_S, -math.inf
        seen = tuple(filter(None, map(self._undistort, tags)))
        return LandmarkView(time_s, self._mount, seen, self._downward) if seen else None

    def _must_search(self, time_s: float) -> bool:
        return time_s >= self._search_due_s or time_s < self._lost_until_s

    def _astray(self, tag: Tag, pose: Pose) -> bool:
        """Whether a landmark is somewhere other than expected."""
        origin_m, rotation = self._optics.placed(pose)
        expected = self._optics.pixels((self._corners_m[self._indices[tag.id]] - origin_m) @ rotation)
        return bool(np.abs(expected - tag.corners).max() > SLACK_RAD * self._optics.focal_px)

    def _detect(self, frame: Frame, regions: list[_Region]) -> list[Tag]:
        """The whole landmarks in those regions, each once."""
        found: dict[int, Tag] = {}
        last_px = self._optics.size_px - 1 - BORDER_PX
        for region in regions:
            for tag in self._detector.detect_within(frame.image, *region):
                if tag.id in self._indices and ((tag.corners >= BORDER_PX) & (tag.corners <= last_px)).all():
                    found.setdefault(tag.id, tag)
        return list(found.values())

    def _undistort(self, tag: Tag) -> SeenLandmark | None:
        corners = self._optics.rays(tag.corners)[:, :2]
        if not np.hypot(*corners.T).max() <= self._optics.max_slope:
            return None  # at a fisheye's rim
        pixel_size = float(edge_lengths(corners).sum() / edge_lengths(tag.corners).sum())
        return SeenLandmark(tag.id, tuple((x, y) for x, y in corners.tolist()), pixel_size)

    def _regions(self, pose: Pose, history: History) -> list[_Region]:
        """Where to look for the largest landmarks that might be in view."""
        optics, doubt_m = self._optics, 3 * history.position_sigma_m
        origin_m, rotation = optics.placed(pose)
        offsets_m = self._centres_m - origin_m
        distances_m = np.maximum(np.linalg.norm(offsets_m, axis=1), 0.01)
        doubts_rad = SLACK_RAD + 3 * history.yaw_sigma_rad + doubt_m / distances_m
        facing = np.minimum((doubt_m - (offsets_m * self._normals).sum(axis=1)) / distances_m, 1)
        ahead = np.clip(offsets_m @ rotation[:, 2] / distances_m, 0.01, 1)
        widths_px = optics.focal_px * self._sizes_m * facing / (distances_m * ahead)
        in_field = np.arccos(ahead) - doubts_rad < math.atan(optics.max_slope)
        candidates = np.flatnonzero(in_field & (widths_px >= MIN_WIDTH_PX))
        if not candidates.size:
            return []
        boxes = self._boxes.near(origin_m, distances_m[candidates].max())
        candidates = candidates[~boxes.block(origin_m, offsets_m[candidates], -doubt_m / 2 - 0.02)]
        if not candidates.size:
            return []
        candidates = candidates[np.argsort(-widths_px[candidates], kind="stable")]
        directions = (self._corners_m[candidates] - origin_m).reshape(-1, 3) @ rotation
        pixels = optics.pixels(directions).reshape(-1, 4, 2)
        low, high = pixels.min(axis=1), pixels.max(axis=1)
        doubts_px = (optics.focal_px * doubts_rad / np.maximum(ahead, 0.5))[candidates, None]
        whole = ((low + doubts_px / 2 > 0) & (high - doubts_px / 2 < optics.size_px)).all(axis=1)
        margins_px = doubts_px + (high - low) / 4  # the white border too
        low, high = (low - margins_px).clip(0, optics.size_px), (high + margins_px).clip(0, optics.size_px)
        chosen = np.flatnonzero(whole)[:MAX_REGIONS]
        if (high - low)[chosen].prod(axis=1).sum() > optics.size_px.prod():
            return [self._whole_frame]
        return [(low[index], high[index]) for index in chosen]
