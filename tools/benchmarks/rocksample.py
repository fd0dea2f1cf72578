"""The planner's solver on RockSample (Smith and Simmons, 2004), a problem with published results."""

import math
import random
import statistics
from dataclasses import dataclass

from native.baselines import EAST, FIRST_CHECK, NORTH, SAMPLE, SOUTH, WEST, Rover
from native.mission_search import UNLIMITED_EPISODES
from tools.batch import run_batch

BUDGET_S = 0.02
DISCOUNT = 0.95
HALF_EFFICIENCY_DISTANCE = 20.0
PRIZE = 10.0
MAX_STEPS = 90  # where the discount falls to 0.01

_MOVES = {NORTH: (0, 1), SOUTH: (0, -1), EAST: (1, 0), WEST: (-1, 0)}


@dataclass(frozen=True)
class Layout:
    size: int
    start: tuple[int, int]
    rocks: tuple[tuple[int, int], ...]


LAYOUTS = {
    "7_8": Layout(7, (0, 3), ((2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6))),
    "11_11": Layout(
        11, (0, 5), ((0, 3), (0, 7), (1, 8), (2, 4), (3, 3), (3, 8), (4, 3), (5, 8), (6, 1), (9, 3), (9, 9))
    ),
}


@dataclass(frozen=True)
class Game:
    layout: Layout
    seed: int
    budget_s: float = BUDGET_S
    episodes: int = UNLIMITED_EPISODES


def rover_for(layout: Layout, seed: int) -> Rover:
    fields: dict[str, float | list[int]] = {
        "size": layout.size,
        "rocks": len(layout.rocks),
        "rock_x": [x for x, _ in layout.rocks],
        "rock_y": [y for _, y in layout.rocks],
        "start_x": layout.start[0],
        "start_y": layout.start[1],
        "half_efficiency_distance": HALF_EFFICIENCY_DISTANCE,
        "discount": DISCOUNT,
    }
    return Rover(fields, seed)


def play(game: Game) -> float:
    """The discounted return, by rules that share no code with the solver's model."""
    layout, dice, rover = game.layout, random.Random(game.seed), rover_for(game.layout, game.seed)
    good = {rock: dice.random() < 0.5 for rock in layout.rocks}
    place, total = layout.start, 0.0
    for step in range(MAX_STEPS):
        action, looks_good = rover.plan(game.episodes, game.budget_s), False
        if action in _MOVES:
            place = place[0] + _MOVES[action][0], place[1] + _MOVES[action][1]
            if place[0] == layout.size:
                return total + DISCOUNT**step * PRIZE
        elif action == SAMPLE:
            total += DISCOUNT**step * (PRIZE if good[place] else -PRIZE)
            good[place] = False
        else:
            rock = layout.rocks[action - FIRST_CHECK]
            accuracy = (1 + 2 ** (-math.dist(place, rock) / HALF_EFFICIENCY_DISTANCE)) / 2
            looks_good = good[rock] == (dice.random() < accuracy)
        rover.update(action, looks_good)
    return total


def run(full: bool) -> dict[str, object]:
    count = 400 if full else 60
    games = [Game(layout, seed) for layout in LAYOUTS.values() for seed in range(1, count + 1)]
    returns = run_batch("RockSample", play, games, float, resume=full)
    result: dict[str, object] = {"episodes": count, "budget_s": BUDGET_S}
    for index, name in enumerate(LAYOUTS):
        these = returns[index * count : (index + 1) * count]
        result[f"return_{name}"] = statistics.fmean(these)
        result[f"standard_error_{name}"] = statistics.stdev(these) / math.sqrt(count)
    return result
