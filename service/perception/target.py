"""The target's tag in the downward camera, placed in the arena."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from service.geometry import Array
from service.perception.camera import Image
from service.perception.history import Pose
from service.perception.optics import Optics, edge_lengths
from service.perception.tags import Tag, TagDetector, shrink_for
from service.scenario import Target

MAX_HEIGHT_M = 0.5  # of the tag above the floor
DEPTH_TOLERANCE = 0.15
TRACK_FOR_S = 0.35
MAX_SPEED_MPS = 1.5  # a faster target is still found, by searching the whole frame


@dataclass(frozen=True, slots=True, eq=False)
class Located:
    time_s: float
    position_m: Array  # the tag's centre


class TargetFinder:
    def __init__(self, optics: Optics, target: Target, detector: TagDetector) -> None:
        self.last: Located | None = None
        self._optics, self._target, self._detector = optics, target, detector

    def find(self, image: Image, time_s: float, pose: Pose) -> Located | None:
        origin_m, rotation = self._optics.placed(pose)
        for tag in self._tags(image, time_s, origin_m, rotation):
            if (position_m := self._place(tag, origin_m, rotation)) is not None:
                self.last = Located(time_s, position_m)
                return self.last
        return None

    def _tags(self, image: Image, time_s: float, origin_m: Array, rotation: Array) -> Iterator[Tag]:
        """Those near where the target last was, and then all."""
        optics, width_rad = self._optics, self._target.size_m / max(origin_m[2], 0.1)
        least_px = optics.least_focal_px * width_rad
        if self.last and (since_s := time_s - self.last.time_s) < TRACK_FOR_S:
            centre = optics.pixels(((self.last.position_m - origin_m) @ rotation)[None])[0]
            reach_px = optics.focal_px * width_rad * (1 + MAX_SPEED_MPS * since_s / self._target.size_m)
            if 2 * reach_px < optics.size_px.min():
                window = centre - reach_px, centre + reach_px
                yield from self._detector.detect_within(image, *window, shrink_for(least_px))
        yield from self._detector.detect_wider(image, least_px)

    def _place(self, tag: Tag, origin_m: Array, rotation: Array) -> Array | None:
        """The tag is level, so its size gives its depth. One that is not near the floor is not the target."""
        rays = self._optics.rays(tag.corners)
        directions, in_field = rays @ rotation.T, np.hypot(*rays.T[:2]).max() <= self._optics.max_slope
        if not (tag.id == self._target.tag_id and in_field and directions[:, 2].max() < 0):
            return None
        directions /= -directions[:, 2:]
        depth_m = self._target.size_m / edge_lengths(directions).mean()
        position_m: Array = origin_m + directions.mean(axis=0) * depth_m
        slack_m = DEPTH_TOLERANCE * depth_m + 0.05
        return position_m if -slack_m <= position_m[2] <= MAX_HEIGHT_M + slack_m else None
