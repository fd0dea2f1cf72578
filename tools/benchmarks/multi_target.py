"""Two targets on a lattice of streets: the watch that flies, against greedy and single-step search."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields

from service.geometry import Vec2
from service.watch.roads import Roads
from service.watch.watcher import Craft, Foresight, Glimpse, Habits, Watcher
from tools.batch import run_batch
from tools.benchmarks import _streets as streets
from tools.benchmarks._ratio import paired_ratio, standard_error

STEPS = 200
DISTANCE_COST_PER_M = 0.1
REFINEMENTS = 100  # of each search, so that a seed fixes a run
_FIRST_SEED = 1001  # the watch is tuned on lower ones
_GREEDY = ("greedy_fickle", "greedy_committed")
_POLICIES = ("mmpbd", "naive", *_GREEDY)
_TARGETS = range(streets.TARGETS)
_CRAFT = Craft(
    speed_mps=streets.SPEED_MPS,
    view_m=(streets.VIEW_M, streets.VIEW_M),
    round_view=True,
    near_sigma_m=streets.NEAR_SIGMA_M,
    sigma_per_m=streets.SIGMA_PER_M,
    detection_probability=0.995,
)


@dataclass(frozen=True)
class Game:
    policy: str
    seed: int
    steps: int = STEPS
    refinements: int = REFINEMENTS


@dataclass(frozen=True)
class Score:
    cost: float  # the summed traces of the beliefs, and the flying
    true_cost: float  # with the squared errors of the beliefs' means in place of their traces
    distance_m: float
    modes: float  # of a target, on average
    error_m: float  # RMS, of a belief's mean
    ms_per_decision: float


class Greedy:
    """Flies to where the most uncertain target's best mode, by weight and nearness, will be on arrival.

    It chooses the target anew on every step or, if `committed`, only once it has seen the last one.
    """

    def __init__(self, watcher: Watcher, committed: bool) -> None:
        self._watcher, self._committed = watcher, committed
        self._target: int | None = None

    def aim(self, aircraft_m: Vec2, glimpses: Sequence[Glimpse | None]) -> Vec2:
        if self._target is None or not self._committed or glimpses[self._target]:
            self._target = max(_TARGETS, key=self._watcher.trace_m2)
        mode = max(
            self._watcher.modes(self._target),
            key=lambda each: each.weight / (streets.VIEW_M + math.dist(aircraft_m, (each.x, each.y))),
        )
        lead_s = max(1.0, (math.dist(aircraft_m, (mode.x, mode.y)) - streets.VIEW_M) / streets.SPEED_MPS)
        lead_s = min(lead_s, max(streets.BLOCK_M - mode.arc, 0.0) / streets.TARGET_SPEED_MPS)
        return mode.x + lead_s * mode.vx, mode.y + lead_s * mode.vy


def watcher_for(world: streets.Streets, game: Game) -> Watcher:
    roads = Roads.network(streets.STREETS)
    habits = [
        Habits(tag_id, roads, streets.TARGET_SPEED_MPS, stride_sigma_m=streets.STRIDE_SIGMA_M)
        for tag_id in _TARGETS
    ]
    foresight = Foresight(DISTANCE_COST_PER_M, single_steps=game.policy == "naive")
    watcher = Watcher(habits, _CRAFT, foresight, game.seed)
    for target, car in enumerate(world.cars):
        place = roads.ends_m.index((car.start, car.end)), car.said_arc_m
        watcher.expect(target, [place], streets.START_SIGMA_M)
    return watcher


def play(game: Game) -> Score:
    world = streets.Streets(game.seed)
    watcher = watcher_for(world, game)
    greedy = Greedy(watcher, game.policy == "greedy_committed") if game.policy in _GREEDY else None
    glimpses: list[Glimpse | None] = [None] * streets.TARGETS
    traces_m2 = errors_m2 = modes = deciding_s = 0.0
    for _ in range(game.steps):
        began_s, here_m = time.process_time(), world.aircraft_m
        aim_m = greedy.aim(here_m, glimpses) if greedy else watcher.plan(here_m, game.refinements)
        deciding_s += time.process_time() - began_s
        glimpses = [Glimpse(*reading) if reading else None for reading in world.step(aim_m)]
        watcher.update(world.aircraft_m, 0.0, glimpses)
        for target, car in enumerate(world.cars):
            belief = watcher.belief(target)
            assert belief.mean_m is not None  # a target that keeps to its roads is never lost
            traces_m2 += watcher.trace_m2(target)
            errors_m2 += math.dist(belief.mean_m, car.place_m) ** 2
            modes += len(belief.modes)
    flying, beliefs = DISTANCE_COST_PER_M * world.flown_m, game.steps * streets.TARGETS
    return Score(
        cost=traces_m2 + flying,
        true_cost=errors_m2 + flying,
        distance_m=world.flown_m,
        modes=modes / beliefs,
        error_m=math.sqrt(errors_m2 / beliefs),
        ms_per_decision=1e3 * deciding_s / game.steps,
    )


def run(full: bool) -> dict[str, object]:
    count = 100 if full else 30
    games = [Game(policy, _FIRST_SEED + index) for policy in _POLICIES for index in range(count)]
    played = iter(run_batch("Watching", play, games, Score, resume=full))
    scores = {policy: [next(played) for _ in range(count)] for policy in _POLICIES}

    def column(policy: str, key: str = "cost") -> list[float]:
        return [getattr(score, key) for score in scores[policy]]

    greedy = min(_GREEDY, key=lambda policy: sum(column(policy)))
    result: dict[str, object] = {"runs": count, "steps": STEPS, "better_greedy": greedy}
    result |= paired_ratio("cost_ratio", column("mmpbd"), column(greedy))
    result |= paired_ratio("true_cost_ratio", column("mmpbd", "true_cost"), column(greedy, "true_cost"))
    result |= paired_ratio("naive_cost_ratio", column("naive"), column(greedy))
    for policy in _POLICIES:
        result |= {f"{policy}_{f.name}": statistics.fmean(column(policy, f.name)) for f in fields(Score)}
        for key in ("cost", "distance_m", "error_m"):
            result[f"{policy}_{key}_standard_error"] = standard_error(column(policy, key))
    return result
