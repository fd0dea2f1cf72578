"""Keeps a camera's newest frame, and draws nothing until somebody asks what was found in it."""

import math
from collections.abc import Sequence

import numpy as np

from service.eye import Glance
from service.geometry import Array, rotation_matrix
from service.gimbal.values import GimbalResult
from service.live.messages import Mark, View
from service.perception.camera import Camera, Image, Mount
from service.perception.down import DownResult
from service.perception.estimate import Sighting
from service.perception.history import History
from service.perception.measurements import LandmarkView
from service.perception.optics import Optics
from service.scenario import Target

_LINGER_S = 0.3  # most frames are not searched, so one with a find is shown in their place for this long
_UPRIGHT = Mount((0.0, 0.0, 0.0)).body_from_camera()
_RING = np.array([(math.cos(turn), math.sin(turn), 0.0) for turn in np.arange(12) * math.tau / 12])


class Viewfinder:
    def __init__(self, camera: Camera, targets: Sequence[Target]) -> None:
        self._optics = Optics(camera)
        self._sizes_m: dict[int | None, float] = {target.tag_id: target.size_m for target in targets}
        self._newest: tuple[Glance[object], Image] | None = None
        self._found: tuple[Glance[object], Image] | None = None

    def keep(self, glance: Glance[object], image: Image) -> None:
        """From the camera's thread."""
        self._newest, result = (glance, image), glance.result
        if (
            isinstance(result, LandmarkView)
            or (isinstance(result, DownResult) and result.view)
            or (isinstance(result, DownResult | GimbalResult) and result.sightings)
        ):
            self._found = self._newest

    def view(self, now_s: float, history: History) -> View | None:
        found = self._found
        shown = found if found and now_s - found[0].stamp_s < _LINGER_S else self._newest
        if shown is None:
            return None
        glance, image = shown
        marks = None if history.grounded else self._marks(glance.result, history)
        return View(glance.camera, now_s - glance.stamp_s, image.shape[1], image.tobytes(), marks)

    def _marks(self, result: object, history: History) -> list[Mark]:
        if isinstance(result, LandmarkView):
            return [
                self._mark(f"landmark {seen.id}", np.column_stack((seen.corners, np.ones(4))))
                for seen in result.landmarks
            ]
        if isinstance(result, GimbalResult):
            look = result.look
            zoomed = rotation_matrix(0, look.pitch_rad, look.yaw_rad) @ _UPRIGHT * (look.zoom, look.zoom, 1)
            return [self._ring(each, np.array(look.origin_m), zoomed) for each in result.sightings]
        if not isinstance(result, DownResult):
            return []
        marks = self._marks(result.view, history)
        for sighting in result.sightings:
            if pose := history.pose_at(sighting.time_s):
                marks.append(self._ring(sighting, *self._optics.placed(pose)))
        return marks

    def _ring(self, sighting: Sighting, origin_m: Array, arena_from_camera: Array) -> Mark:
        ring_m = (*sighting.position_m, 0.0) + _RING * self._sizes_m[sighting.tag_id]
        label = f"target {sighting.tag_id}" if len(self._sizes_m) > 1 else "target"
        return self._mark(label, (ring_m - origin_m) @ arena_from_camera)

    def _mark(self, label: str, directions: Array) -> Mark:
        return Mark(label, [(x, y) for x, y in self._optics.pixels(directions).round(1).tolist()])
