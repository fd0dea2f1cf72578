"""Learned motion patterns, as the planner takes them. `flow_tables.flow_of(model, scenario)` makes one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.geometry import Array

FIRM_HOLD = 0.95  # where a pattern has been measured


@dataclass(frozen=True, eq=False)
class FlowField:
    low_m: Array
    high_m: Array
    cells: NDArray[np.float32]  # by pattern, row and column: heading x and y, pace ratio and hold
    paces_mps: Array  # of each pattern
    places: Array  # rows of x, y, heading x, heading y and pattern: where targets are in the long run
    share: float  # the probability that a target follows one of the patterns

    def at(self, points_m: Array, patterns: NDArray[np.int_] | slice) -> Array:
        """The cells under (n, 2) points; for a slice of patterns, one set for each."""
        counts = np.array(self.cells.shape[2:0:-1])
        columns, rows = (
            ((points_m - self.low_m) / (self.high_m - self.low_m) * counts).astype(int).clip(0, counts - 1).T
        )
        return self.cells[patterns, rows, columns].astype(float)
