"""Vectors, angles and boxes. The arena's z is up; the body's axes are forward, left, up."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vec2 = tuple[float, float]
Vec3 = tuple[float, float, float]
Array = NDArray[np.float64]

GRAVITY_MPS2 = 9.80665


def clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


def wrap_rad(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


def rotate(vector: Sequence[float], angle_rad: float) -> Vec2:
    """The horizontal part of `vector`, turned anticlockwise."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return cos * vector[0] - sin * vector[1], sin * vector[0] + cos * vector[1]


def rotation_matrix(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    """parent_from_child. Written out because SciPy takes ten times as long for one rotation."""
    cr, sr = math.cos(roll_rad), math.sin(roll_rad)
    cp, sp = math.cos(pitch_rad), math.sin(pitch_rad)
    cy, sy = math.cos(yaw_rad), math.sin(yaw_rad)
    return np.array(
        (
            (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
            (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
            (-sp, cp * sr, cp * cr),
        )
    )


def segment_hits_box(
    start: Sequence[float], end: Sequence[float], low: Sequence[float], high: Sequence[float]
) -> bool:
    """Whether a segment touches an axis-aligned box, in as many dimensions as `start` has."""
    enter, leave = 0.0, 1.0
    for a, b, lo, hi in zip(start, end, low, high, strict=False):
        if a == b:
            if not lo <= a <= hi:
                return False
        else:
            near, far = sorted(((lo - a) / (b - a), (hi - a) / (b - a)))
            enter, leave = max(enter, near), min(leave, far)
    return enter <= leave
