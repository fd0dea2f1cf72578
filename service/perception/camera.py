"""A camera's calibration file, and one frame from it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from service.geometry import Array, rotation_matrix
from service.scenario import Degrees
from service.toml_file import Table, read_toml, refuse

Image = NDArray[np.uint8]
Side = Annotated[int, Meta(ge=64, le=8192)]
Pixels = Annotated[float, Meta(gt=0, le=100_000)]
Offset = Annotated[float, Meta(ge=-1, le=1)]

# OpenCV's camera axes are right, down and along the view.
_FORWARD_FROM_OPTICAL: Array = np.array(((0.0, 0.0, 1.0), (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0)))
COEFFICIENT_COUNTS = {"pinhole": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}


class Lens(Table, frozen=True):
    """Intrinsics in OpenCV's conventions."""

    width: Side
    height: Side
    fx: Pixels
    fy: Pixels
    cx: Pixels
    cy: Pixels
    model: Literal["pinhole", "fisheye"] = "pinhole"
    distortion: tuple[float, ...] = ()


class Mount(Table, frozen=True):
    """Zero angles look forward, upright; a pitch of 90 looks down with the image's top to the front."""

    roll_pitch_yaw_deg: tuple[Degrees, Degrees, Degrees]
    position_m: tuple[Offset, Offset, Offset] = (0.0, 0.0, 0.0)  # forward, left, up from the centre
    delay_s: Annotated[float, Meta(ge=0, le=0.3)] = 0.0  # from mid-exposure to the frame's time stamp

    def body_from_camera(self) -> Array:
        return rotation_matrix(*map(math.radians, self.roll_pitch_yaw_deg)) @ _FORWARD_FROM_OPTICAL


class Camera(Table, frozen=True):
    format_version: Literal[1]
    lens: Lens
    mount: Mount


@dataclass(frozen=True, slots=True)
class Frame:
    stamp_s: float  # on the monotonic clock; the exposure was `Mount.delay_s` earlier
    image: Image  # grey, height x width


def load_camera(path: Path) -> Camera:
    camera = read_toml(path, Camera)
    check_lens(camera.lens, path)
    return camera


def check_lens(lens: Lens, path: Path) -> None:
    counts = COEFFICIENT_COUNTS[lens.model]
    if len(lens.distortion) not in counts:
        allowed = f"a list of {' or '.join(map(str, counts))} numbers for a {lens.model} lens"
        raise refuse(path, "lens.distortion", lens.distortion, allowed)
    for key, centre, side in (("lens.cx", lens.cx, lens.width), ("lens.cy", lens.cy, lens.height)):
        if centre >= side:
            raise refuse(path, key, centre, f"inside the image, below {side}")
