"""Who watches which target, agreed by Lagrange multipliers and with no coordinator.

The team maximises the summed value of what it watches, given that a target counts for one drone only. That
constraint has one multiplier for each target, its price. A drone takes what is worth most above the prices,
and sets each of those multipliers to the most that it would pay. This is ascent on the dual one coordinate
at a time, as in Bertsekas's auction: it needs no step size, no common clock and no message in particular.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from service.geometry import Array

MOST_TARGETS = 256  # so `bids` has at most 512 numbers
MOST_ID = 2**24  # whole numbers up to this survive single precision
SILENT_S = 6.0  # with a message a second and 30% lost, a live teammate is this quiet under 0.1% of the time
LOYALTY = 0.1  # a held target counts this share more, so that near-equals do not trade it back and forth
_TIE = 1e-5  # bids this close are equal, and the lower member wins


class Heard(NamedTuple):
    """A teammate's latest bids, and the time since they arrived by our own clock."""

    bids: Sequence[float]
    age_s: float


class Agreement:
    """One drone's side. Call `update` about once a message, and send `bids` to every teammate.

    `capacity` is how many targets this drone can watch at once, and may be changed between updates.
    `bids` is target, price, target, price...
    """

    def __init__(self, member: int, capacity: int = 1) -> None:
        if capacity < 1:
            raise ValueError(f"the capacity is {capacity}; it must be 1 target or more")
        self._member, self.capacity = member, capacity
        self.own: tuple[int, ...] = ()
        self.bids: tuple[float, ...] = ()

    def update(self, values: Mapping[int, float], heard: Mapping[int, Heard]) -> tuple[int, ...]:
        """The targets that are ours, best first, given our value for each and the teammates' bids by member.

        The team must share the targets' ids and the values' unit. A target that is left out, or whose value
        is not a positive number, is never ours. A silent teammate's targets are free.
        """
        return self.update_views(list(values), [list(values.values())], heard)

    def update_views(
        self, targets: Sequence[int], values: ArrayLike, heard: Mapping[int, Heard]
    ) -> tuple[int, ...]:
        """As `update`, for a drone that takes one of several views: `values` is (views, targets)."""
        table = np.asarray(values, float)
        if table.ndim != 2 or table.shape[1] != len(targets) or len(set(targets)) < len(targets):
            raise ValueError("each view needs one value for each target, and each target an id of its own")
        if len(targets) > MOST_TARGETS or not all(0 <= target <= MOST_ID for target in targets):
            raise ValueError(f"at most {MOST_TARGETS} targets are allowed, with ids from 0 to {MOST_ID}")
        table = np.where(np.isfinite(table), table, 0.0)
        prices = self._prices(targets, heard)
        held = np.array([target in self.own for target in targets], bool)
        chosen = self._best(table * (1 + LOYALTY * held) - prices)[1]
        held[:] = False
        held[chosen] = True
        offers = prices[chosen] + self._margins(table * (1 + LOYALTY * held) - prices, chosen)
        self.own = tuple(targets[index] for index in chosen)
        self.bids = tuple(float(number) for pair in zip(self.own, offers, strict=True) for number in pair)
        return self.own

    def _prices(self, targets: Sequence[int], heard: Mapping[int, Heard]) -> Array:
        """The highest live bid that we have not beaten. Numbers that are no bid are passed over."""
        prices: dict[float, float] = {}
        for member, (bids, age_s) in heard.items():
            if member != self._member and age_s <= SILENT_S:
                rank = 1 + math.copysign(_TIE, self._member - member)
                for target, price in zip(bids[::2], bids[1::2], strict=False):
                    if prices.get(target, 0.0) < price * rank < math.inf:
                        prices[target] = price * rank
        # The bids as sent settle a contest. Judged by newer values, both sides might give way.
        for target, offer in zip(self.bids[::2], self.bids[1::2], strict=True):
            if offer >= prices.get(target, math.inf):
                del prices[target]
        return np.array([prices.get(target, 0.0) for target in targets])

    def _best(self, profits: Array) -> tuple[float, list[int]]:
        """The greatest total profit of any view, and the targets that make it up."""
        if not profits.size:
            return 0.0, []
        gains = profits.clip(0)
        if self.capacity < gains.shape[1]:
            gains = np.sort(gains, axis=1)[:, -self.capacity :]
        totals = gains @ np.ones(gains.shape[1])
        row = profits[totals.argmax()]
        order = np.argsort(-row, kind="stable")[: self.capacity]
        return float(totals.max()), order[row[order] > 0].tolist()

    def _margins(self, profits: Array, chosen: list[int]) -> Array:
        """How far the price of each chosen target could rise before another choice would be as good."""

        def loss(without: list[int]) -> float:
            rest = profits.copy()
            rest[:, without] = 0
            return total - self._best(rest)[0]

        total = self._best(profits)[0]
        margins = np.array([loss([index]) for index in chosen])
        if len(chosen) > 1 and margins.sum() > 0:  # targets in one view share its lead over the next view
            margins *= min(1.0, loss(chosen) / margins.sum())
        return margins
