"""The targets' tags in the downward camera, placed in the arena."""

from collections.abc import Iterator, Sequence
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
NEAR_SIGMA_M = 0.01
SIGMA_PER_M = 0.015  # of range: about a degree of error in the tilt and the mounting


@dataclass(frozen=True, slots=True, eq=False)
class Located:
    time_s: float
    position_m: Array  # the tag's centre
    tag_id: int


def sighting_sigma_m(range_m: float) -> float:
    return NEAR_SIGMA_M + SIGMA_PER_M * range_m


class TargetFinder:
    def __init__(self, optics: Optics, targets: Sequence[Target], detector: TagDetector) -> None:
        self.last: dict[int, Located] = {}  # of each tag
        self._optics, self._detector = optics, detector
        self._sizes_m = {target.tag_id: target.size_m for target in targets}

    def find(self, image: Image, time_s: float, pose: Pose) -> list[Located]:
        origin_m, rotation = self._optics.placed(pose)
        found: dict[int, Located] = {}
        for tag in self._tags(image, time_s, origin_m, rotation):
            if (position_m := self._place(tag, origin_m, rotation)) is not None:
                self.last[tag.id] = found.setdefault(tag.id, Located(time_s, position_m, tag.id))
                if len(found) == len(self._sizes_m):
                    break
        return list(found.values())

    def _tags(self, image: Image, time_s: float, origin_m: Array, rotation: Array) -> Iterator[Tag]:
        """Those near where a lone target last was, and then all."""
        optics, size_m = self._optics, min(self._sizes_m.values())
        width_rad = size_m / max(origin_m[2], 0.1)
        least_px = optics.least_focal_px * width_rad
        last = next(iter(self.last.values()), None)
        if len(self._sizes_m) == 1 and last and (since_s := time_s - last.time_s) < TRACK_FOR_S:
            centre = optics.pixels(((last.position_m - origin_m) @ rotation)[None])[0]
            reach_px = optics.focal_px * width_rad * (1 + MAX_SPEED_MPS * since_s / size_m)
            if 2 * reach_px < optics.size_px.min():
                window = centre - reach_px, centre + reach_px
                yield from self._detector.detect_within(image, *window, shrink_for(least_px))
        yield from self._detector.detect_wider(image, least_px)

    def _place(self, tag: Tag, origin_m: Array, rotation: Array) -> Array | None:
        """The tag is level, so its size gives its depth. One that is not near the floor is not a target."""
        rays = self._optics.rays(tag.corners)
        directions, in_field = rays @ rotation.T, np.hypot(*rays.T[:2]).max() <= self._optics.max_slope
        if not (tag.id in self._sizes_m and in_field and directions[:, 2].max() < 0):
            return None
        directions /= -directions[:, 2:]
        depth_m = self._sizes_m[tag.id] / edge_lengths(directions).mean()
        position_m: Array = origin_m + directions.mean(axis=0) * depth_m
        slack_m = DEPTH_TOLERANCE * depth_m + 0.05
        return position_m if -slack_m <= position_m[2] <= MAX_HEIGHT_M + slack_m else None
