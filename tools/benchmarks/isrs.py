"""The macro-action search on Information Search RockSample (He, Brunskill and Roy, 2010).

Every planner plays the same games with the same CPU time a decision, once under each leaf value.
"""

import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from native.isrs import Layout, MacroRover, Planner
from tools.batch import run_batch
from tools.benchmarks._isrs_reference import MAX_ROCKS, BeaconPlayer
from tools.benchmarks._isrs_world import STANDARD, discounted_return, random_layout

BUDGET_S = 0.002
LARGE_BUDGET_S = 0.005
_REFINEMENTS_PER_LOOK = 16  # between looks at the clock

_CONTENDERS = {
    f"{leaf}{planner.name.lower()}": (planner, not leaf) for leaf in ("", "tour_") for planner in Planner
}


@dataclass(frozen=True)
class Game:
    layout: Layout
    assignment: int
    seed: int
    budget_s: float = BUDGET_S
    planner: Planner | None = Planner.PUMA  # None is the reference policy
    leaf_senses: bool = True
    refinements: float = math.inf


@dataclass(frozen=True)
class Outcome:
    total: float
    decisions: int = 0
    thinking_s: float = 0.0
    slowest_s: float = 0.0


class _TimedPlayer:
    """Time is the thread's CPU time, so that a busy machine starves no planner."""

    def __init__(self, game: Game, planner: Planner) -> None:
        self._game, self._rover = game, MacroRover(game.layout, planner, game.leaf_senses, game.seed)
        self.times_s: list[float] = []

    def decide(self) -> int:
        began_s, made = time.thread_time(), _REFINEMENTS_PER_LOOK
        while (
            self._rover.think(_REFINEMENTS_PER_LOOK)
            and made < self._game.refinements
            and time.thread_time() - began_s < self._game.budget_s
        ):
            made += _REFINEMENTS_PER_LOOK
        action = self._rover.action()
        self.times_s.append(time.thread_time() - began_s)
        return action

    def update(self, action: int, looks_good: Sequence[bool]) -> None:
        self._rover.update(action, looks_good)


def play(game: Game) -> Outcome:
    dice = random.Random(game.seed)
    if game.planner is None:
        return Outcome(discounted_return(game.layout, game.assignment, BeaconPlayer(game.layout), dice))
    player = _TimedPlayer(game, game.planner)
    total = discounted_return(game.layout, game.assignment, player, dice)
    return Outcome(total, len(player.times_s), sum(player.times_s), max(player.times_s))


def _every_assignment(layout: Layout, round_number: int) -> list[Game]:
    count = 2 ** len(layout.rocks)
    return [Game(layout, assignment, round_number * count + assignment) for assignment in range(count)]


def _opposite_assignments(layout: Layout, round_number: int) -> list[Game]:
    """Each rock is good in one game of the two, which takes most of the luck out of their mean."""
    assignment = random.Random(f"rocks {round_number}").getrandbits(len(layout.rocks))
    both = assignment, assignment ^ (2 ** len(layout.rocks) - 1)
    return [Game(layout, bits, 2 * round_number + i, LARGE_BUDGET_S) for i, bits in enumerate(both)]


def _contest(suites: dict[str, list[list[Game]]], resume: bool) -> dict[tuple[str, str], list[Outcome]]:
    entries = [
        ((suite, name), replace(game, planner=planner, leaf_senses=leaf_senses))
        for suite, rounds in suites.items()
        for name, (planner, leaf_senses) in {**_CONTENDERS, "reference": (None, True)}.items()
        if suite != "sparse_" or name in ("puma", "reference")
        for games in rounds
        for game in games
    ]
    played = run_batch("ISRS", play, [game for _, game in entries], Outcome, resume)
    outcomes: dict[tuple[str, str], list[Outcome]] = {}
    for (key, _), outcome in zip(entries, played, strict=True):
        outcomes.setdefault(key, []).append(outcome)
    return outcomes


def _error_within_assignments(returns: NDArray[np.float64]) -> float:
    """A row is a round on one layout. Every assignment is played, so only the readings leave any doubt."""
    return math.sqrt(returns.var(axis=0, ddof=1).mean() / returns.size)


def _error_between_layouts(returns: NDArray[np.float64]) -> float:
    """A row is a layout."""
    return math.sqrt(returns.mean(axis=1).var(ddof=1) / len(returns))


def _mean_decision_s(outcomes: list[Outcome]) -> float:
    return sum(outcome.thinking_s for outcome in outcomes) / sum(outcome.decisions for outcome in outcomes)


def compare(rounds: int, resume: bool = False) -> dict[str, object]:
    numbers = range(1, rounds + 1)
    suites = {
        "": [_every_assignment(STANDARD, number) for number in numbers],
        "random_": [_every_assignment(random_layout(8, 5, number), number) for number in numbers],
        "large_": [_opposite_assignments(random_layout(100, 30, number), number) for number in numbers],
        # As large, but with few enough rocks for the reference to play for them all.
        "sparse_": [
            _opposite_assignments(random_layout(100, MAX_ROCKS, number), number) for number in numbers
        ],
    }
    outcomes = _contest(suites, resume)
    returns = {
        key: np.reshape([game.total for game in games], (rounds, -1)) for key, games in outcomes.items()
    }
    result: dict[str, object] = {
        "mean_return": float(returns["", "puma"].mean()),
        "standard_error": _error_within_assignments(returns["", "puma"]),
        "ms_per_decision": 1000 * _mean_decision_s(outcomes["", "puma"]),
        "slowest_decision_ms": 1000 * max(game.slowest_s for game in outcomes["", "puma"]),
        "large_s_per_decision": _mean_decision_s(outcomes["large_", "puma"]),
        "large_slowest_decision_s": max(game.slowest_s for game in outcomes["large_", "puma"]),
        **{f"{suite}episodes": returns[suite, "puma"].size for suite in suites},
    }
    for (suite, name), these in returns.items():
        result[f"{suite}{name}_return"] = float(these.mean())
        if name == "reference":
            continue
        if suite:
            gains = these - returns[suite, "reference"]
            result[f"{suite}{name}_gain"] = float(gains.mean())
            result[f"{suite}{name}_gain_standard_error"] = _error_between_layouts(gains)
        else:
            result[f"{name}_standard_error"] = _error_within_assignments(these)
        result[f"{suite}{name}_ms"] = 1000 * _mean_decision_s(outcomes[suite, name])
    return result


def run(full: bool) -> dict[str, object]:
    return compare(10 if full else 3, resume=full)
