"""The target's tag in the downward camera, placed in the arena."""

from dataclasses import dataclass

import numpy as np

from service.geometry import Array, clamp
from service.perception.camera import Image
from service.perception.history import Pose
from service.perception.optics import Optics, edge_lengths
from service.perception.tags import Tag, TagDetector
from service.scenario import Target

ENOUGH_WIDTH_PX = 24  # the image is shrunk until a tag on the floor would be no less wide than this
MAX_SHRINK = 4
MAX_HEIGHT_M = 0.5  # of the tag above the floor
DEPTH_TOLERANCE = 0.15
TRACK_FOR_S = 0.35
MAX_SPEED_MPS = 1.5  # a faster target is still found, by searching the whole frame


@dataclass(frozen=True, slots=True, eq=False)
class Located:
    time_s: float
    position_m: Array  # the tag's centre


class TargetFinder:
    def __init__(self, optics: Optics, target: Target) -> None:
        self.last: Located | None = None
        self._optics, self._target = optics, target
        self._detector = TagDetector()

    def find(self, image: Image, time_s: float, pose: Pose) -> Located | None:
        origin_m, rotation = self._optics.placed(pose)
        width_px = self._optics.focal_px * self._target.size_m / max(origin_m[2], 0.1)
        shrink = int(clamp(width_px / ENOUGH_WIDTH_PX, 1, MAX_SHRINK))
        regions: list[tuple[Array, Array]] = [(np.zeros(2), self._optics.size_px)]
        if self.last and time_s - self.last.time_s < TRACK_FOR_S:
            centre = self._optics.pixels(((self.last.position_m - origin_m) @ rotation)[None])[0]
            reach_px = width_px * (1 + MAX_SPEED_MPS * (time_s - self.last.time_s) / self._target.size_m)
            if 2 * reach_px < self._optics.size_px.min():
                regions.insert(0, (centre - reach_px, centre + reach_px))
        for low, high in regions:
            for tag in self._detector.detect_within(image, low, high, shrink):
                if (position_m := self._place(tag, origin_m, rotation)) is not None:
                    self.last = Located(time_s, position_m)
                    return self.last
        return None

    def _place(self, tag: Tag, origin_m: Array, rotation: Array) -> Array | None:
        """The tag is level, so its size gives its depth. One that is not near the floor is not the target."""
        directions = self._optics.rays(tag.corners) @ rotation.T
        if tag.id != self._target.tag_id or not directions[:, 2].max() < 0:
            return None
        directions /= -directions[:, 2:]
        depth_m = self._target.size_m / edge_lengths(directions).mean()
        position_m: Array = origin_m + directions.mean(axis=0) * depth_m
        slack_m = DEPTH_TOLERANCE * depth_m + 0.05
        return position_m if -slack_m <= position_m[2] <= MAX_HEIGHT_M + slack_m else None
