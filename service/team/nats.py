"""NATS: Thompson sampling for a camera whose noise grows with distance.

After Ghods, Durkin and Schneider, "Multi-Agent Active Search using Realistic Depth-Aware Noise Model" (ICRA
2021). A target reads 1 - |n|, and is missed if that is under a half. The paper's Gaussian update is replaced
by Bayes's rule, which is exact here: every tag names its target, so an empty look is all there is to weigh.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, erfinv, ndtr

from service.geometry import Array, rotate
from service.planning import Sensing
from service.team.ground import Grid, Ground, Window
from service.team.messages import Look

_SUREST = 0.98  # no look is trusted further
_EDGE_SIGMAS = 0.7  # a position's error lasts from look to look, so the picture's edges are drawn in
_LEAST_SIGMA_M = 0.03
_FARTHEST_RANGES = 3.0
_LEAST_UNSEEN = 1e-6
_STRAY_M = 60.0  # evidence fades to 1/e in the time that a target takes to drive this far
_DRAWS_PER_PATCH = 2.0


@dataclass(frozen=True)
class Eye:
    """A target `range_m` away is read with the sensing's `detection_probability`."""

    sensing: Sensing
    range_m: float

    def chances(self, squares_m2: ArrayLike) -> Array:
        """Of reading a tag at each squared distance. The noise goes inversely as the pixels on it."""
        sharpness = erfinv(min(self.sensing.detection_probability, _SUREST)) * self.range_m**2
        return np.asarray(np.minimum(erf(sharpness / np.maximum(squares_m2, 1e-6)), _SUREST))

    def best_height_m(self, heights_m: Array) -> float:
        """The one that trades width against certainty best: the most targets read along a lane."""
        slopes = np.linspace(0, self.sensing.footprint_aside, 8)
        read = self.chances(heights_m[:, None] ** 2 * (1 + slopes**2)).mean(axis=1)
        return float(heights_m[np.argmax(heights_m * read)])


class Nats:
    """`unseen` is, for each patch, the chance that a target there has escaped every look."""

    def __init__(self, ground: Ground, eye: Eye, random: np.random.Generator) -> None:
        self._ground, self._eye, self._random = ground, eye, random
        self.unseen: Grid = ground.floor.astype(np.float32)

    def rule_out(self, look: Look, sigma_m: float, driven_m: float = 0.0) -> None:
        """Takes in a look, since which a target could have driven `driven_m`."""
        height_m = look.position_m[2]
        if not 0 < height_m < _FARTHEST_RANGES * self._eye.range_m:
            return
        half_m = np.minimum(height_m * np.array((look.ahead, look.aside)), self._eye.range_m)
        axes = np.array((rotate((1, 0), look.yaw_rad), rotate((0, 1), look.yaw_rad)))
        window, offsets_m, shown = self._ground.sight(look.position_m, math.hypot(*half_m))
        framed = ndtr((half_m - np.abs(offsets_m @ axes.T)) / max(sigma_m, _LEAST_SIGMA_M) - _EDGE_SIGMAS)
        read = self._eye.chances(np.vecdot(offsets_m, offsets_m) + height_m**2)
        chances = shown * framed[..., 0] * framed[..., 1] * read
        unseen = self.unseen[window]
        unseen *= 1 - chances * math.exp(-driven_m / _STRAY_M)
        np.maximum(unseen, _LEAST_UNSEEN * self._ground.floor[window], out=unseen)

    def age(self, driven_m: float) -> None:
        if driven_m > 0:
            self.unseen += (self._ground.floor - self.unseen) * np.float32(-math.expm1(-driven_m / _STRAY_M))

    def draw(self, window: Window) -> Grid:
        """Targets on each patch, in many worlds drawn from the posterior, scaled to the mean `unseen`.

        A lane sees so little of a building that one world would leave most of them tied at nothing.
        """
        unseen = self.unseen[window]
        scale = _DRAWS_PER_PATCH * unseen.size / max(float(unseen.sum()), _LEAST_UNSEEN)
        return np.asarray(np.floor(unseen * scale + self._random.random(unseen.shape, np.float32)) / scale)
