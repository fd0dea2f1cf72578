"""The planner's speed on one thread: model steps per CPU second, with the guide, the tree and kept episodes.

A step counts only for a lane whose episode is still running. The guide's time counts; its steps do not.
"""

import statistics
import time
from dataclasses import dataclass, field

import numpy as np

from service.planning import Planner, load_scenario
from tools.sim.world import World

BUDGET_S = 0.1
SHORT_BUDGET_S = 0.01


@dataclass
class _Work:
    steps: int = 0
    episodes: int = 0
    cpu_s: float = 0.0
    overruns_s: list[float] = field(default_factory=list)
    updates_s: list[float] = field(default_factory=list)


def _fly(name: str, budget_s: float, decisions: int) -> _Work:
    """Whole missions, so that searching and following both count."""
    scenario, work = load_scenario(name), _Work()
    seed = 0
    while len(work.overruns_s) < decisions:
        seed += 1
        world, planner = World(scenario, seed), Planner(scenario, seed=seed)
        sightings = 0
        for _ in range(scenario.goal.max_steps):
            began_s, began_cpu_s = time.perf_counter(), time.thread_time()
            action = planner.plan(budget_s)
            work.cpu_s += time.thread_time() - began_cpu_s
            work.overruns_s.append(time.perf_counter() - began_s - budget_s)
            step = world.step(action)
            sightings += step.observation.target_offset is not None
            if step.crashed or sightings == scenario.goal.sightings:
                break
            began_cpu_s = time.thread_time()
            planner.update(action, step.observation)
            work.updates_s.append(time.thread_time() - began_cpu_s)
        (report,) = planner.reports()
        work.steps += report.steps_run
        work.episodes += report.episodes_run
    return work


def run(full: bool) -> dict[str, object]:
    decisions = 600 if full else 60
    loop, escaping = _fly("small-loop", BUDGET_S, decisions), _fly("escaping", BUDGET_S, decisions)
    hurried = _fly("small-loop", SHORT_BUDGET_S, 5 * decisions)
    scenario = load_scenario("small-loop")
    began_s = time.thread_time()
    planner = Planner(scenario)
    construct_s = time.thread_time() - began_s
    return {
        "steps_per_s": loop.steps / loop.cpu_s,
        "steps_per_s_escaping": escaping.steps / escaping.cpu_s,
        "steps_per_s_at_10_ms": hurried.steps / hurried.cpu_s,
        "episodes_per_s": loop.episodes / loop.cpu_s,
        "overrun_p99_ms": 1e3 * float(np.percentile(hurried.overruns_s, 99)),
        "update_ms": 1e3 * statistics.fmean(loop.updates_s),
        "construct_ms": 1e3 * construct_s,
        "lanes": planner.reports()[0].lanes,
    }
