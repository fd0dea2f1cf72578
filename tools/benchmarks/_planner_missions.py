"""How few steps the planner needs: in the shipped halls, in generated ones, and when it is told wrongly."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from service.planning import load_scenario
from service.scenario import Scenario
from tools.batch import run_batch
from tools.benchmarks._plain_pomcp import fly_plain
from tools.sim.arenas import KINDS, generate
from tools.sim.runs import Run, Trial, fly, summarise
from tools.sim.world import Detector

BUDGET_S = 0.01
_SHIPPED = ("small-loop", "big-loop", "escaping")
_FIRST_ARENA = 1001  # the planner is tuned on lower seeds


def _figures(name: str, runs: Sequence[Run]) -> dict[str, object]:
    summary = summarise(runs)
    return {f"{name}_{key}": summary[key] for key in ("runs", "successes", "crashes", "mean_steps")}


def _fly_job(job: tuple[bool, Trial]) -> Run:
    plain, trial = job
    return fly_plain(trial) if plain else fly(trial)


def _repeated(trial: Trial, runs: int) -> list[Trial]:
    return [dataclasses.replace(trial, seed=seed) for seed in range(1, runs + 1)]


def wrong_models() -> dict[str, Trial]:
    """In each the planner is told small-loop's route and speed, unless it is told nothing."""
    told = load_scenario("small-loop")

    def truly(**changes: object) -> Scenario:
        return replace(told, target=replace(told.target, **changes))

    truths = {
        "other_route": truly(route=((-2.8, 2.3), (-0.3, 2.3), (-0.3, -2.3), (-2.8, -2.3))),
        "stopped": truly(speed_mps=0.0, speed_spread_mps=0.0),
        "faster": truly(speed_mps=0.8),
        "fleeing": load_scenario("escaping"),
    }
    return {name: Trial(truth, budget_s=BUDGET_S, told=told) for name, truth in truths.items()} | {
        "unknown_loop": Trial(told, "unknown", BUDGET_S),
        "unknown_escaping": Trial(truths["fleeing"], "unknown", BUDGET_S),
        "bad_detector": Trial(told, budget_s=BUDGET_S, detector=Detector(0.2, 0.1)),
    }


def missions(full: bool) -> dict[str, object]:
    groups: dict[str, list[Trial]] = {}
    for budget_ms, runs in ((10, 1000), (100, 400)) if full else ((10, 20), (100, 2)):
        for name in _SHIPPED:
            trial = Trial(load_scenario(name), budget_s=budget_ms / 1000)
            groups[f"{name.replace('-', '_')}_{budget_ms}_ms"] = _repeated(trial, runs)
    for name, trial in wrong_models().items():
        groups[name] = _repeated(trial, 100 if full else 4)
    groups["arenas"] = groups["arenas_plain_pomcp"] = [
        Trial(generate(kind, seed, escaping=seed % 3 == 0), budget_s=BUDGET_S, seed=seed)
        for seed in range(_FIRST_ARENA, _FIRST_ARENA + (90 if full else 3))
        for kind in KINDS
    ]
    jobs = [(name.endswith("plain_pomcp"), trial) for name, trials in groups.items() for trial in trials]
    flown = iter(run_batch("Flying", _fly_job, jobs, Run, resume=full))
    runs_of = {name: [next(flown) for _ in trials] for name, trials in groups.items()}
    ours, plain = (sum(run.steps for run in runs_of[name]) for name in ("arenas", "arenas_plain_pomcp"))
    figures = {key: value for name, each in runs_of.items() for key, value in _figures(name, each).items()}
    return figures | {"arenas_steps_saved_share": 1 - ours / plain}
