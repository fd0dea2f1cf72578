"""The rules of Information Search RockSample. They share no code with the planners' model."""

import math
import random
from collections.abc import Sequence
from typing import Protocol

from native.baselines import EAST, NORTH, SAMPLE, SOUTH, WEST
from native.isrs import Layout

PRIZE = 10.0
EXIT_PRIZE = 5.0
MOVES = {NORTH: (0, 1), SOUTH: (0, -1), EAST: (1, 0), WEST: (-1, 0)}

STANDARD = Layout(
    8, (0, 3), ((3, 3), (4, 6), (5, 1), (6, 4), (7, 6)), ((0, 5), (1, 7), (1, 0), (2, 5), (3, 0))
)


class Player(Protocol):
    def decide(self) -> int: ...

    def update(self, action: int, looks_good: Sequence[bool]) -> None: ...


def random_layout(size: int, rocks: int, seed: int) -> Layout:
    """Rocks and beacons lie anywhere, each on a cell of its own."""
    start = 0, (size - 1) // 2
    free = [(x, y) for x in range(size) for y in range(size) if (x, y) != start]
    cells = random.Random(seed).sample(free, 2 * rocks)
    return Layout(size, start, tuple(cells[:rocks]), tuple(cells[rocks:]))


def discounted_return(layout: Layout, assignment: int, player: Player, dice: random.Random) -> float:
    """`assignment` has a bit set for each good rock. An episode has 100 steps, or enough to cross twice."""
    good = {rock: bool(assignment >> i & 1) for i, rock in enumerate(layout.rocks)}
    (x, y), total = layout.start, 0.0
    for step in range(max(100, 2 * layout.size)):
        action = player.decide()
        if action == SAMPLE and (x, y) in good:
            total += layout.discount**step * (PRIZE if good[x, y] else -PRIZE)
            good[x, y] = False
        elif action in MOVES:
            x, y = x + MOVES[action][0], y + MOVES[action][1]
            if x == layout.size:
                return total + layout.discount**step * EXIT_PRIZE
        if not ((action in MOVES or (x, y) in good) and x >= 0 and 0 <= y < layout.size):
            raise ValueError(f"action {action} is illegal at step {step}")
        looks_good = []
        for rock, beacon in zip(layout.rocks, layout.beacons, strict=True):
            efficiency = 2 ** (-math.dist((x, y), beacon) / layout.half_efficiency_distance)
            looks_good.append(good[rock] == (dice.random() < (1 + efficiency) / 2))
        player.update(action, looks_good)
    return total
