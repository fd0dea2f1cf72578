"""One camera over time: when it exposes, when its frames arrive, and how it fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from service.perception.camera import Camera, Image
from tools.bench.autopilot.gimbal import Gimbal
from tools.bench.cameras import FRAME_RATE_HZ
from tools.bench.floor import Floor
from tools.bench.hall import Hall
from tools.bench.render import NOISE_GREY, CameraRenderer
from tools.bench.truth import TargetTruth, VehicleTruth

Failure = Literal["blocked", "frozen", "dark"]
_BLACK_LEVEL = 6.0
_GIMBAL_RATE_HZ = 15


@dataclass(frozen=True)
class Exposure:
    """A frame that has been taken but not yet drawn."""

    camera: str
    arrives_s: float
    develop: Callable[[], Image]


class Shutter:
    def __init__(self, name: str, camera: Camera, hall: Hall, floor: Floor, rng: np.random.Generator) -> None:
        self.name, self._camera, self._rng = name, camera, rng
        self._hall: Hall = hall
        self._floor: Floor = floor
        self.look_at()
        self.next_s = rng.uniform(0, 1 / FRAME_RATE_HZ)
        self.rate_hz: float = FRAME_RATE_HZ
        self.failure: Failure | None = None
        self._stuck: Image | None = None
        self.gimbal: Gimbal | None = None  # that carries it

    def look_at(self, hall: Hall | None = None, floor: Floor | None = None) -> None:
        """What is not given stays as it was."""
        self._hall, self._floor = hall or self._hall, floor or self._floor
        self._renderer = CameraRenderer(self._hall, self._camera, self._floor, self._rng)

    def expose(self, vehicle: VehicleTruth, targets: Sequence[TargetTruth]) -> Exposure | None:
        self.next_s += 1 / (_GIMBAL_RATE_HZ if self.gimbal else self.rate_hz)
        if self.failure == "blocked":
            return None
        carrier, zoom = (self.gimbal.truth(vehicle), self.gimbal.zoom) if self.gimbal else (vehicle, 1.0)
        develop = partial(self._develop, self.failure, carrier, targets, zoom)
        return Exposure(self.name, vehicle.time_s + self._camera.mount.delay_s, develop)

    def _develop(
        self, failure: Failure | None, vehicle: VehicleTruth, targets: Sequence[TargetTruth], zoom: float
    ) -> Image:
        if failure == "dark":
            shape = self._camera.lens.height, self._camera.lens.width
            return self._rng.normal(_BLACK_LEVEL, NOISE_GREY, shape).clip(0, 255).astype(np.uint8)
        if failure is None:
            return self._renderer.render(vehicle, *targets, zoom=zoom)
        if self._stuck is None:
            self._stuck = self._renderer.render(vehicle, *targets, zoom=zoom)
        return self._stuck
