"""What must be true of any lens, wherever its numbers came from."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from service.geometry import Array
from service.perception.camera import COEFFICIENT_COUNTS, Camera, Lens, Mount
from service.perception.optics import Optics
from service.toml_file import refuse

_FISHEYE_REACH_RAD = math.radians(79)  # the daemon uses no more of the field


def check_coefficients(path: Path, key: str, model: str, values: Sequence[float]) -> None:
    if len(values) not in COEFFICIENT_COUNTS[model]:
        raise refuse(
            path,
            key,
            values,
            f"{' or '.join(map(str, COEFFICIENT_COUNTS[model]))} numbers for a {model} lens",
        )


def optics_of(lens: Lens) -> Optics:
    return Optics(Camera(1, lens, Mount((0.0, 0.0, 0.0))))


def matrix_of(lens: Lens) -> Array:
    return np.array(((lens.fx, 0, lens.cx), (0, lens.fy, lens.cy), (0, 0, 1)), float)


def folds_over(lens: Lens, share: float = 1.0) -> bool:
    """Whether the radial distortion turns back within `share` of the way to the image's corners."""
    half_x, half_y = max(lens.cx, lens.width - lens.cx), max(lens.cy, lens.height - lens.cy)
    corner = math.hypot(half_x / lens.fx, half_y / lens.fy)
    k = (*lens.distortion, *[0.0] * 8)
    if lens.model == "fisheye":
        angle = np.linspace(0, _FISHEYE_REACH_RAD, 500)
        radius = angle * np.polyval((k[3], k[2], k[1], k[0], 1), angle**2)
    else:
        slope = np.linspace(0, 5, 2000)
        radius = slope * np.polyval((k[4], k[1], k[0], 1), slope**2) / np.polyval((*k[7:4:-1], 1), slope**2)
    turning = np.flatnonzero(~(np.diff(radius) > 0))
    return bool(turning.size and radius[turning[0]] < share * corner)
