"""What passes between the gimbal's parts."""

import math
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from service.geometry import Vec2
from service.perception.estimate import Sighting
from service.toml_file import Table

Pitch = Annotated[float, Meta(ge=-90, le=90)]
Yaw = Annotated[float, Meta(ge=-180, le=180)]


class Reach(Table, frozen=True):
    """What the gimbal can do. Pitch is below the horizon, and yaw to the left of the vehicle's nose."""

    pitch_deg: tuple[Pitch, Pitch] = (0.0, 90.0)
    yaw_deg: tuple[Yaw, Yaw] = (-135.0, 135.0)
    slew_deg_s: Annotated[float, Meta(ge=10, le=1000)] = 90.0
    max_zoom: Annotated[float, Meta(ge=1, le=40)] = 1.0  # the magnification at 100%; 1 for a fixed lens

    def zoom_of(self, share: float) -> float:
        return 1 + share * (self.max_zoom - 1)

    def share_of(self, zoom: float) -> float:
        return (zoom - 1) / (self.max_zoom - 1) if self.max_zoom > 1 else 0.0

    @property
    def slew_rps(self) -> float:
        return math.radians(self.slew_deg_s)


@dataclass(frozen=True, slots=True)
class Aim:
    place_m: Vec2  # on the floor
    zoom: float


@dataclass(frozen=True, slots=True)
class Look:
    """Where the camera really was, and faced, for a frame that was searched."""

    time_s: float
    origin_m: tuple[float, float, float]
    pitch_rad: float  # below the horizon
    yaw_rad: float  # in the arena
    zoom: float


@dataclass(frozen=True, slots=True)
class GimbalResult:
    look: Look
    sightings: tuple[Sighting, ...]
