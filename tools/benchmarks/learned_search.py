"""What five flights teach: missions on routes that the planner is never told, against `--assume unknown`."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from service.scenario import Scenario, Target, load_scenario
from tools.batch import run_batch
from tools.benchmarks._ratio import ratio_of_totals
from tools.sim.apprentice import empty_model, fly_and_learn, informed
from tools.sim.arenas import KINDS, generate
from tools.sim.runs import Run, Trial, fly

LESSONS = 5
EPISODES = 6000  # about 6 ms a step
_FIRST_HALL = 1001  # the planner is tuned on lower seeds


@dataclass(frozen=True)
class Course:
    scenario: Scenario
    seed: int
    tests: int


@dataclass(frozen=True)
class Marks:
    """The same missions, flown with each assumption."""

    learned: list[Run]
    unknown: list[Run]
    known: list[Run]


def examine(course: Course) -> Marks:
    """The model is frozen after the lessons."""
    scenario = course.scenario
    told = replace(scenario, target=Target(scenario.target.tag_id, scenario.target.size_m))
    seeds = range(course.seed, course.seed + LESSONS + course.tests)
    trials = [Trial(scenario, "unknown", episodes=EPISODES, told=told, seed=seed) for seed in seeds]
    model = empty_model(trials[0])
    for trial in trials[:LESSONS]:
        fly_and_learn(trial, model)
    tests, flow = trials[LESSONS:], informed(trials[0], model).flow
    return Marks(
        [
            fly(Trial(scenario, "learned", episodes=EPISODES, told=told, seed=each.seed, flow=flow))
            for each in tests
        ],
        [fly(each) for each in tests],
        [fly(Trial(scenario, episodes=EPISODES, seed=each.seed)) for each in tests[: len(tests) // 2]],
    )


def courses(halls: int, tests: int, escaping: bool, first: int = _FIRST_HALL) -> list[Course]:
    shipped = ("escaping",) if escaping else ("small-loop", "big-loop")
    scenarios = [load_scenario(name) for name in shipped]
    scenarios += [generate(KINDS[n % len(KINDS)], first + n, escaping) for n in range(halls - len(shipped))]
    return [Course(scenario, 100 * (first + n), tests) for n, scenario in enumerate(scenarios)]


def summarise(marks: Sequence[Marks], key: str, prefix: str) -> dict[str, object]:
    figures: dict[str, object] = {f"{prefix}halls": len(marks)}
    for name, field in ((key, "steps"), (f"{prefix}first_sighting_ratio", "first_sighting")):
        totals = [
            [sum(getattr(run, field) for run in runs) for runs in (each.learned, each.unknown)]
            for each in marks
        ]
        figures[name], figures[f"{name}_standard_error"] = ratio_of_totals(totals)
    for assume in ("learned", "unknown", "known"):
        runs: list[Run] = [run for each in marks for run in getattr(each, assume)]
        figures[f"{prefix}{assume}_mean_steps"] = statistics.fmean(run.steps for run in runs)
        figures[f"{prefix}{assume}_successes"] = f"{sum(run.succeeded for run in runs)} of {len(runs)}"
    return figures


def run(full: bool) -> dict[str, object]:
    halls, tests = (24, 10) if full else (8, 6)
    jobs = courses(halls, tests, False) + courses(halls, tests, True)
    marks = run_batch("Learning", examine, jobs, Marks, resume=True)
    crashes = sum(run.crashed for each in marks for run in (*each.learned, *each.unknown, *each.known))
    on_routes = summarise(marks[:halls], "time_ratio", "")
    return on_routes | summarise(marks[halls:], "evasive_ratio", "evasive_") | {"crashes": crashes}
