"""How much sooner a team finds every target than one drone, beside a partitioned sweep."""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from tools.batch import run_batch
from tools.benchmarks._partition import sweeper_for
from tools.benchmarks._ratio import ratio_of_totals
from tools.sim.team import Mission, Outcome, TeamRun, searcher_for
from tools.sim.team_world import side_by_side, team_building

Kind = Literal["alone", "team", "death", "split", "alone_fleeing", "team_fleeing", "crowd"]

TARGETS = 5
HIDDEN = 30  # standing targets in a timed flight, of which every set of five is one search
_FIRST_BUILDING = 1001  # the searcher is tuned on lower seeds
_FAULT_S = (10, 80)
_FAULT_LIMIT_S = 900
_CROWD, _CROWD_SIZE_M = 32, (90.0, 60.0)
_building = lru_cache(maxsize=4)(team_building)


@dataclass(frozen=True)
class Job:
    kind: Kind
    building: int
    sweeps: bool = False
    limit_s: int = 1500


def mission_of(job: Job) -> Mission:
    kind, seed = job.kind, job.building
    if kind == "crowd":
        scenario = _building(seed, TARGETS, size_m=_CROWD_SIZE_M)
        return Mission(scenario, side_by_side(scenario, _CROWD), seed, limit_s=job.limit_s)
    scenario = _building(seed, HIDDEN if kind in ("alone", "team") else TARGETS, 0.5 * ("fleeing" in kind))
    mission = Mission(
        scenario, side_by_side(scenario, 1 if "alone" in kind else 4), seed, limit_s=job.limit_s
    )
    if kind != "death" and kind != "split":
        return mission
    dice = random.Random(f"{kind} {seed}")
    victims = tuple(dice.sample(range(4), 1 if kind == "death" else dice.choice((1, 2))))
    fault_s = dice.randint(*_FAULT_S)
    return replace(mission, fault=kind, fault_s=fault_s, victims=victims, flies_home=not job.sweeps)


def fly(job: Job) -> Outcome:
    return TeamRun(mission_of(job), sweeper_for if job.sweeps else searcher_for).fly()


def search_time_s(find_times_s: Sequence[float], hidden: int, limit_s: float) -> float:
    """The mean, over every set of `TARGETS` among those hidden, of when its last was found.

    No search depends on how many standing targets are left, so one flight serves for all the sets.
    """
    times_s = [*sorted(find_times_s), *[limit_s] * (hidden - len(find_times_s))]
    total_s = sum(time_s * math.comb(earlier, TARGETS - 1) for earlier, time_s in enumerate(times_s))
    return total_s / math.comb(hidden, TARGETS)


def _times_s(done: dict[Job, Outcome], kind: Kind, sweeps: bool) -> dict[int, float]:
    """By building."""
    hidden = HIDDEN if kind in ("alone", "team") else TARGETS
    return {
        job.building: search_time_s(outcome.find_times_s, hidden, job.limit_s)
        for job, outcome in done.items()
        if (job.kind, job.sweeps) == (kind, sweeps)
    }


def _ratio(name: str, over: dict[int, float], under: dict[int, float]) -> dict[str, object]:
    value, error = ratio_of_totals([(over[each], under[each]) for each in sorted(over.keys() & under.keys())])
    return {name: value, f"{name}_standard_error": error}


def _figures(done: dict[Job, Outcome], sweeps: bool) -> dict[str, object]:
    ours = {job: each for job, each in done.items() if job.sweeps == sweeps}
    faulty = {job: each for job, each in ours.items() if job.kind in ("death", "split")}
    figures = _ratio("speedup_4", _times_s(done, "alone", sweeps), _times_s(done, "team", sweeps))
    figures["buildings"] = len(_times_s(done, "team", sweeps))
    figures["unfinished"], figures["fault_runs"] = (
        sum(not each.finished for each in faulty.values()),
        len(faulty),
    )
    figures["min_separation_m"] = min(each.min_separation_m for each in ours.values())
    figures["crashes"] = sum(each.crashes for each in ours.values())
    figures["forced_landings"] = sum(each.forced_landings for each in ours.values())
    kinds: tuple[Kind, ...] = ("alone", "team", "death", "split")
    for kind in kinds:
        times_s = _times_s(done, kind, sweeps)
        figures[f"{kind}_mean_s"] = statistics.fmean(times_s.values())
        figures[f"{kind}_unfinished"] = sum(
            not each.finished for job, each in ours.items() if job.kind == kind
        )
        if sweeps:
            figures |= _ratio(f"{kind}_over_searcher", times_s, _times_s(done, kind, False))
    return figures


def _costs(outcomes: Sequence[Outcome], size: int) -> dict[str, object]:
    """Each drone sends one packet a second, which every teammate needs a copy of."""
    sent = sum(each.sent_bytes for each in outcomes) / sum(each.beats for each in outcomes)
    cpu_s = sum(each.guide_cpu_s for each in outcomes) / sum(each.steps for each in outcomes)
    return {
        f"bytes_per_s_per_drone_{size}": sent,
        f"unicast_bytes_per_s_per_drone_{size}": sent * (size - 1),
        f"searcher_ms_per_step_{size}": 1000 * cpu_s,
    }


def summarise(done: dict[Job, Outcome]) -> dict[str, object]:
    ours = {job: each for job, each in done.items() if not job.sweeps}
    figures = _figures(done, False)
    figures["landed_home"] = sum(each.home for each in ours.values())
    figures["stranded"] = sum(each.stranded for each in ours.values())
    figures["find_error_m"] = statistics.fmean(
        error_m for each in ours.values() for error_m in each.find_errors_m
    )
    if alone_s := _times_s(done, "alone_fleeing", False):
        figures |= _ratio("fleeing_speedup_4", alone_s, _times_s(done, "team_fleeing", False))
        for kind in ("alone_fleeing", "team_fleeing"):
            figures[f"{kind}_unfinished"] = sum(
                not each.finished for job, each in ours.items() if job.kind == kind
            )
    figures |= _costs([each for job, each in ours.items() if job.kind == "team"], 4)
    figures |= _costs([each for job, each in ours.items() if job.kind == "crowd"], _CROWD)
    return figures | {f"sweep_{key}": value for key, value in _figures(done, True).items()}


def jobs(timed: int, faulty: int, swept: int, fleeing: int, crowd_s: int) -> list[Job]:
    """Each number but the last is of buildings."""
    chosen = [Job("crowd", _FIRST_BUILDING + 2, limit_s=crowd_s)]
    for index in range(timed):
        seed = _FIRST_BUILDING + index
        for sweeps in (False, True) if index < swept else (False,):
            chosen += [Job("alone", seed, sweeps), Job("team", seed, sweeps)]
            if index < faulty:
                chosen += [
                    Job("death", seed, sweeps, _FAULT_LIMIT_S),
                    Job("split", seed, sweeps, _FAULT_LIMIT_S),
                ]
        if index < fleeing:
            chosen += [Job("alone_fleeing", seed), Job("team_fleeing", seed)]
    return chosen


def run(full: bool) -> dict[str, object]:
    chosen = jobs(24, 9, 3, 3, 60) if full else jobs(9, 3, 2, 0, 20)
    outcomes = run_batch("Searching", fly, chosen, Outcome, resume=full)
    return summarise(dict(zip(chosen, outcomes, strict=True)))
