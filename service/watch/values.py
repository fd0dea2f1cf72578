"""What the watch says about its targets."""

from dataclasses import dataclass

import numpy as np

from service.geometry import Vec2, Vec3


@dataclass(frozen=True, slots=True)
class ModeSummary:
    weight: float
    position_m: Vec2
    sigma_m: float  # along its road, or else on each axis


@dataclass(frozen=True, slots=True)
class TargetBelief:
    """A target that has to be searched for has no modes, and so no mean or spread."""

    tag_id: int
    mean_m: Vec2 | None
    spread_m: float | None  # the root of the trace of the mixture's covariance
    modes: tuple[ModeSummary, ...]

    def likely_places_m(self, count: int) -> list[Vec2]:
        """The modes' means, each as often as its weight deserves."""
        totals = np.cumsum([mode.weight for mode in self.modes])
        chosen = np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)
        return [self.modes[index].position_m for index in chosen]


@dataclass(frozen=True, slots=True)
class WatchSummary:
    targets: tuple[TargetBelief, ...]
    place_m: Vec3 | None  # where the vehicle is heading; None while it searches
