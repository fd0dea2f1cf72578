"""What the planner's thread needs of a motion model, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from service.geometry import Array
from service.planning.flow_field import FlowField


@dataclass(frozen=True, eq=False)
class Lesson:
    flow: FlowField
    variances: Array  # a square grid on the flow's rectangle: how little is known of the velocity there

    def variances_at(self, points_m: Array) -> Array:
        shares = (points_m - self.flow.low_m) / (self.flow.high_m - self.flow.low_m)
        columns, rows = (shares * len(self.variances)).astype(int).clip(0, len(self.variances) - 1).T
        return np.asarray(self.variances[rows, columns])
