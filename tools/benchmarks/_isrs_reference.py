"""A yardstick for any ISRS layout: the optimal policy among those that believe a reading only on its beacon.

Each rock is then unknown, good or done with, and dynamic programming over those states is exact. With more
than MAX_ROCKS rocks it plays for those that can be checked and reached soonest.
"""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from native.baselines import EAST, NORTH, SAMPLE, SOUTH, WEST
from native.isrs import Cell, Layout
from tools.benchmarks._isrs_world import EXIT_PRIZE, MOVES, PRIZE

MAX_ROCKS = 12
_UNKNOWN, _GOOD, _DONE = range(3)


def _steps(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


class BeaconPolicy:
    """A state is a number in base 3 with a digit for each of `rocks`."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        pairs = list(zip(layout.beacons, layout.rocks, strict=True))
        errands = [_steps(layout.start, beacon) + _steps(beacon, rock) for beacon, rock in pairs]
        self.rocks: list[int] = np.argsort(errands, kind="stable")[:MAX_ROCKS].tolist()
        self.stops = [pairs[rock] for rock in self.rocks]  # where to go, by the rock's digit
        count = len(self.rocks)
        self.digits = np.indices((3,) * count, np.int8).reshape(count, 3**count)[::-1].T
        self._on_arrival = np.zeros(self.digits.shape, np.float32)
        progress = self.digits.sum(axis=1)
        for level in reversed(range(2 * count)):
            states = np.flatnonzero(progress == level)
            for i, (beacon, rock) in enumerate(self.stops):
                unknown, good = (states[self.digits[states, i] == digit] for digit in (_UNKNOWN, _GOOD))
                outcomes = [
                    self.options(unknown + digit * 3**i, beacon).max(axis=1) for digit in (_GOOD, _DONE)
                ]
                self._on_arrival[unknown, i] = np.mean(outcomes, axis=0)
                self._on_arrival[good, i] = PRIZE + layout.discount * self.options(good + 3**i, rock).max(
                    axis=1
                )

    def options(self, states: NDArray[np.intp], cell: Cell) -> NDArray[np.float32]:
        """For each state, the value of each rock's next stop, and last that of leaving."""
        discount = self._layout.discount
        legs = [[discount ** _steps(cell, stop) for stop in stops] + [0] for stops in self.stops]
        by_digit = np.array(legs, np.float32).reshape(-1, 3)[np.arange(len(legs)), self.digits[states]]
        leaving = np.full(
            (len(states), 1), EXIT_PRIZE * discount ** (self._layout.size - 1 - cell[0]), np.float32
        )
        return np.hstack([by_digit * self._on_arrival[states], leaving])


_policy_for = functools.lru_cache(maxsize=1)(BeaconPolicy)


class BeaconPlayer:
    def __init__(self, layout: Layout) -> None:
        self._policy, self._cell, self._state = _policy_for(layout), layout.start, 0

    def decide(self) -> int:
        policy = self._policy
        best = int(policy.options(np.array([self._state]), self._cell).argmax())
        if best == len(policy.rocks):
            return EAST
        x, y = policy.stops[best][policy.digits[self._state, best]]
        east, north = x - self._cell[0], y - self._cell[1]
        if east:
            return EAST if east > 0 else WEST
        return NORTH if north > 0 else SOUTH if north < 0 else SAMPLE

    def update(self, action: int, looks_good: Sequence[bool]) -> None:
        east, north = MOVES.get(action, (0, 0))
        self._cell = self._cell[0] + east, self._cell[1] + north
        for i, (beacon, rock) in enumerate(self._policy.stops):
            digit = self._policy.digits[self._state, i]
            if digit == _UNKNOWN and self._cell == beacon:
                self._state += 3**i * (_GOOD if looks_good[self._policy.rocks[i]] else _DONE)
            elif digit == _GOOD and self._cell == rock and action == SAMPLE:
                self._state += 3**i
