"""How soon the target is first seen in a whole building, against single-step ABT and a coverage sweep."""

import itertools
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from service.planning import Assumption, Planner, Tuning
from tools.batch import run_batch
from tools.benchmarks._large_setup import setup_costs
from tools.benchmarks._lawnmower import Lawnmower
from tools.benchmarks._ratio import ratio_of_totals
from tools.sim.buildings import building
from tools.sim.furnishing import Motion
from tools.sim.world import World

Searcher = Literal["planner", "single_step", "lawnmower"]

BUDGET_S = 0.01
_FIRST_BUILDING = 1001  # the planner is tuned on lower seeds
_ASSUMPTIONS: tuple[Assumption, ...] = ("known", "unknown")
_building = lru_cache(maxsize=4)(building)


@dataclass(frozen=True)
class Case:
    """Every searcher meets the same building, start and dice."""

    building: int
    motion: Motion
    assume: Assumption
    seed: int


@dataclass(frozen=True)
class Search:
    steps: int  # a crash, or no sighting, counts as the step limit
    sighted: bool
    crashed: bool
    flown: int
    cpu_s: float  # in deciding and in updating the belief


Pair = tuple[Case, dict[Searcher, Search]]


def search(job: tuple[Case, Searcher]) -> Search:
    case, searcher = job
    scenario = _building(case.building, motion=case.motion)
    world, limit, cpu_s = World(scenario, case.seed), scenario.goal.max_steps, 0.0
    tuning = Tuning(macro_actions=False) if searcher == "single_step" else Tuning()
    pilot = (
        Lawnmower(scenario)
        if searcher == "lawnmower"
        else Planner(scenario, case.seed, assume=case.assume, tuning=tuning)
    )
    for flown in range(1, limit + 1):
        began_s = time.process_time()
        action = pilot.act(world.position) if isinstance(pilot, Lawnmower) else pilot.plan(BUDGET_S)
        cpu_s += time.process_time() - began_s
        step = world.step(action)
        if step.sighted or step.crashed:
            return Search(flown if step.sighted else limit, step.sighted, step.crashed, flown, cpu_s)
        if isinstance(pilot, Planner):
            began_s = time.process_time()
            pilot.update(action, step.observation)
            cpu_s += time.process_time() - began_s
    return Search(limit, False, False, limit, cpu_s)


def ratio(pairs: Sequence[Pair], baseline: Searcher) -> tuple[float, float | None]:
    """Of mean steps, with its standard error. A building's runs are alike, so buildings are the samples."""
    totals: dict[int, list[int]] = {}
    for case, searches in pairs:
        total = totals.setdefault(case.building, [0, 0])
        total[0] += searches["planner"].steps
        total[1] += searches[baseline].steps
    return ratio_of_totals(list(totals.values()))


def _comparison(pairs: Sequence[Pair], prefix: str = "") -> dict[str, object]:
    figures: dict[str, object] = {}
    figures["time_ratio"], figures["time_ratio_standard_error"] = ratio(pairs, "single_step")
    figures["lawnmower_ratio"], figures["lawnmower_ratio_standard_error"] = ratio(pairs, "lawnmower")
    for searcher in get_args(Searcher):
        figures[f"{searcher}_mean_steps"] = statistics.fmean(each[searcher].steps for _, each in pairs)
    return {prefix + key: value for key, value in figures.items()}


def summarise(pairs: Sequence[Pair]) -> dict[str, object]:
    figures: dict[str, object] = {"runs": len(pairs), "buildings": len({case.building for case, _ in pairs})}
    figures |= _comparison(pairs)
    for searcher in get_args(Searcher):
        searches, prefix = (
            [each[searcher] for _, each in pairs],
            "" if searcher == "planner" else f"{searcher}_",
        )
        figures[f"{prefix}crashes"] = sum(each.crashed for each in searches)
        figures[f"{prefix}never_sighted"] = sum(not each.sighted for each in searches)
        cpu_s, flown = sum(each.cpu_s for each in searches), sum(each.flown for each in searches)
        figures[f"{prefix}cpu_ms_per_step"] = 1000 * cpu_s / flown
    for motion, assume in itertools.product(get_args(Motion), _ASSUMPTIONS):
        alike = [pair for pair in pairs if (pair[0].motion, pair[0].assume) == (motion, assume)]
        figures |= _comparison(alike, f"{motion}_{assume}_")
    return figures


def cases(buildings: int, repeats: int) -> list[Case]:
    seeds = range(_FIRST_BUILDING, _FIRST_BUILDING + buildings)
    kinds = itertools.product(seeds, get_args(Motion), _ASSUMPTIONS, range(repeats))
    return [Case(each, motion, assume, seed) for seed, (each, motion, assume, _) in enumerate(kinds, 1)]


def run(full: bool) -> dict[str, object]:
    chosen = cases(20, 3) if full else cases(3, 1)
    jobs = list(itertools.product(chosen, get_args(Searcher)))
    done = iter(run_batch("Searching", search, jobs, Search, resume=True))
    pairs = [(case, {searcher: next(done) for searcher in get_args(Searcher)}) for case in chosen]
    return summarise(pairs) | setup_costs()
