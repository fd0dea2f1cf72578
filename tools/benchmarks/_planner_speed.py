"""How fast the planner searches and revises.

A step counts only for a lane whose episode is still running. The time of the guide, the tree and the stored
episodes counts; the guide's own steps do not. Rates are per CPU second, except the speed-up from threads.
"""

import importlib
import importlib.util
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import click
import numpy as np
from msgspec.structs import replace

from service.planning import Planner, Tuning, load_scenario
from service.scenario import Obstacle, Scenario
from tools.benchmarks._plain_pomcp import PlainPomcp
from tools.sim.arenas import cluttered
from tools.sim.runs import Trial
from tools.sim.world import World

BUDGET_S = 0.1
SHORT_BUDGET_S = 0.01
_NEW_BOX_SIZE_M = (0.5, 0.5, 3.0)
_NEW_BOX_PLACES_M = ((-0.4, 0.0), (1.5, 0.0), (-2.6, 2.2), (0.2, -1.0), (2.8, 2.0))


@dataclass(frozen=True)
class _Decision:
    steps: int
    cpu_s: float
    wall_s: float
    ends_mission: bool


def _steps_run(pilot: Planner | PlainPomcp) -> int:
    return sum(each.steps_run for each in pilot.reports()) if isinstance(pilot, Planner) else pilot.steps_run


def _decisions(
    scenario: Scenario,
    pilot_for: Callable[[Scenario, int], Planner | PlainPomcp] = Planner,
    budget_s: float | None = BUDGET_S,
    episodes: int | None = None,
) -> Iterator[_Decision]:
    """Mission after mission, so that searching and following both count."""
    for seed in itertools.count(1):
        world, pilot, sightings = World(scenario, seed), pilot_for(scenario, seed), 0
        for index in range(scenario.goal.max_steps):
            steps, began_s, began_cpu_s = _steps_run(pilot), time.perf_counter(), time.thread_time()
            action = pilot.plan(budget_s, episodes)
            times_s = time.thread_time() - began_cpu_s, time.perf_counter() - began_s
            step = world.step(action)
            sightings += step.sighted
            ended = (
                step.crashed or sightings == scenario.goal.sightings or index + 1 == scenario.goal.max_steps
            )
            yield _Decision(_steps_run(pilot) - steps, *times_s, ended)
            if ended:
                break
            pilot.update(action, step.observation)


def _in_turn(missions: int, *flights: Iterator[_Decision]) -> list[list[_Decision]]:
    """A decision from each in turn, so that a change in the machine's load falls on all alike."""
    made: list[list[_Decision]] = [[] for _ in flights]
    left = [missions] * len(flights)
    while any(left):
        for index, flight in enumerate(flights):
            if left[index]:
                made[index].append(next(flight))
                left[index] -= made[index][-1].ends_mission
    return made


def _rate(decisions: list[_Decision], wall: bool = False) -> float:
    seconds = sum(each.wall_s if wall else each.cpu_s for each in decisions)
    return sum(each.steps for each in decisions) / seconds


def throughput(full: bool) -> dict[str, object]:
    loop = load_scenario("small-loop")
    flights = _in_turn(
        12 if full else 3,
        _decisions(loop),
        _decisions(load_scenario("escaping")),
        _decisions(cluttered(loop, 2000)),
        _decisions(loop, partial(Planner, tuning=Tuning(max_lanes=4))),
        _decisions(loop, lambda scenario, seed: PlainPomcp(Trial(scenario, seed=seed))),
    )
    ours, escaping, crowded, narrow, plain = map(_rate, flights)
    peer = _pomdp_py_rate(loop, 10.0 if full else 2.0)
    return {
        "lanes": Planner(loop).reports()[0].lanes,
        "steps_per_s": ours,
        "steps_per_s_escaping": escaping,
        "steps_per_s_2000_boxes": crowded,
        "steps_per_s_4_lanes": narrow,
        "steps_per_s_plain_pomcp": plain,
        "steps_per_s_pomdp_py": peer,
        "speedup_over_plain_pomcp": ours / plain,
        "speedup_over_pomdp_py": ours / peer if peer else None,
    }


def _pomdp_py_rate(scenario: Scenario, budget_s: float) -> float | None:
    if not importlib.util.find_spec("pomdp_py"):
        click.echo("pomdp-py is not installed, so it is left out: pip install pomdp-py", err=True)
        return None
    return float(importlib.import_module("tools.benchmarks._pomdp_py").steps_per_cpu_s(scenario, budget_s))


def timing(full: bool) -> dict[str, object]:
    """These are by the wall clock, so they need an idle machine."""
    loop, missions = load_scenario("small-loop"), 8 if full else 2
    one, two = _in_turn(missions, _decisions(loop), _decisions(loop, partial(Planner, threads=2)))
    (hurried,) = _in_turn(8 * missions, _decisions(loop, budget_s=SHORT_BUDGET_S))
    began_s = time.perf_counter()
    Planner(loop)
    construct_s = time.perf_counter() - began_s
    return {
        "two_thread_speedup": _rate(two, wall=True) / _rate(one, wall=True),
        "overrun_p99_ms": 1e3
        * (float(np.percentile([each.wall_s for each in hurried], 99)) - SHORT_BUDGET_S),
        "construct_ms": 1e3 * construct_s,
    }


def revision(full: bool) -> dict[str, object]:
    loop, times_s, shares = load_scenario("small-loop"), [], []
    for seed, place_m in enumerate(_NEW_BOX_PLACES_M):
        planner = Planner(loop, seed)
        planner.plan(episodes=2 * Tuning().stored_episodes)
        revised = replace(loop, obstacles=(*loop.obstacles, Obstacle(place_m, _NEW_BOX_SIZE_M)))
        began_s = time.thread_time()
        planner.revise(revised)
        times_s.append(time.thread_time() - began_s)
        (report,) = planner.reports()
        shares.append(report.episodes_revised / report.episodes_stored)
    # The index changes no decision, so both do exactly the same search.
    pilots = Planner, partial(Planner, tuning=Tuning(indexed=False))
    flights = (_decisions(loop, pilot, None, 100_000) for pilot in pilots)
    indexed, bare = map(_rate, _in_turn(12 if full else 3, *flights))
    return {
        "revision_ms": 1e3 * max(times_s),
        "revised_share": statistics.fmean(shares),
        "index_cost_share": 1 - indexed / bare,
    }


def memory(full: bool) -> dict[str, object]:
    command = sys.executable, "-m", "tools.benchmarks._planner_memory", str(1.0 if full else BUDGET_S)
    return {"peak_mb": float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)}
