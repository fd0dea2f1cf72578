"""Flies missions in the mission model, one process to a core, and scores them."""

import multiprocessing
import os
import signal
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from service.planning import Assumption, Planner
from service.scenario import Scenario
from tools.sim.world import DISCOUNT, World


@dataclass(frozen=True)
class Trial:
    """One of `budget_s` and `episodes` is the search on each step."""

    scenario: Scenario
    assume: Assumption = "known"
    budget_s: float | None = None
    episodes: int | None = None


@dataclass(frozen=True)
class Run:
    succeeded: bool
    crashed: bool
    steps: int  # a failure counts as the step limit
    discounted_return: float


def fly(trial: Trial, seed: int) -> Run:
    world, goal = World(trial.scenario, seed), trial.scenario.goal
    planner = Planner(trial.scenario, seed=seed, assume=trial.assume)
    sightings, total = 0, 0.0
    for index in range(goal.max_steps):
        action = planner.plan(trial.budget_s, trial.episodes)
        step = world.step(action)
        total += DISCOUNT**index * step.reward
        sightings += step.observation.target_offset is not None
        if step.crashed:
            return Run(False, True, goal.max_steps, total)
        if sightings == goal.sightings:
            return Run(True, False, index + 1, total)
        planner.update(action, step.observation)
    return Run(False, False, goal.max_steps, total)


def fly_all(trial: Trial, seeds: Sequence[int]) -> Iterator[Run]:
    """Yields runs in the order of their seeds."""
    workers = min(len(os.sched_getaffinity(0)), len(seeds))
    # Ctrl-C is left to the parent, which ends the workers as it leaves the pool.
    with multiprocessing.get_context("spawn").Pool(
        workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        yield from pool.imap(partial(fly, trial), seeds)


def summarise(runs: Sequence[Run]) -> dict[str, object]:
    steps = [run.steps for run in runs]
    return {
        "runs": len(runs),
        "successes": sum(run.succeeded for run in runs),
        "crashes": sum(run.crashed for run in runs),
        "mean_steps": statistics.fmean(steps),
        "steps_standard_error": statistics.stdev(steps) / len(runs) ** 0.5 if len(runs) > 1 else None,
        "mean_return": statistics.fmean(run.discounted_return for run in runs),
    }
