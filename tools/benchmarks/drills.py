"""Every fault on both stand-in autopilots, in lockstep, judged for safety."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from service.scenario import Goal, Region, Scenario, load_scenario
from service.supervision.faults import Fault
from tools.batch import run_batch
from tools.bench.lockstep import fly_lockstep
from tools.bench.mishaps import MISHAPS, Due
from tools.bench.trial import Firmware, Strike, Trial, Verdict

DOWN_WITHIN_S = 15.0
DOWN_WITHIN_M = 6.0
LANDED_WITHIN_S = 24.0  # of a fault that tiercel must land for: time to take off, hold and descend

# About how long each phase lasts; a fault strikes at a random moment of that.
PHASES_S = {"arm": 2.0, "takeoff": 4.5, "search": 8.0, "follow": 3.0, "hold": 3.0, "return": 3.0, "land": 3.0}
MINOR_PHASES_S = {"reacquire": 2.0, "hover": 2.0, "response": 4.0}  # on one firmware each
_SETTINGS: dict[str | None, dict[str, dict[str, object]]] = {
    "hover": {"mission": {"kind": "hover", "hover_s": 4}},
    "response": {"mission": {"kind": "response"}},
}
_FIRMWARES: tuple[Firmware, ...] = ("ardupilot", "px4")
_BLIND = {each.value for each in (Fault.VELOCITY_UNKNOWN, Fault.FLOW_GONE, Fault.FLOOR_BLANK)}
_EPISODES = 3000
_SIGHTINGS = 4
_EMPTY_HALL_M = 12.0  # from the middle to each wall


@dataclass(frozen=True)
class Outcome:
    hazards: list[str]
    struck: bool
    wrong: str | None = None  # safe, perhaps, but not the response that was due
    unguided: bool = False  # it ended in a landing that was blind, or that the firmware or the pilot flew
    cluttered_contact: bool = False
    descent_s: float = 0.0
    descent_m: float = 0.0


def run(full: bool) -> dict[str, object]:
    trials = drills(full)
    outcomes = run_batch("drills", drill, trials, Outcome, resume=full)
    unguided = [each for each in outcomes if each.unguided]
    return {
        "drills": sum(each.struck for each in outcomes),
        "unsafe": sum(bool(each.hazards) for each in outcomes),
        "wrong_responses": sum(each.wrong is not None for each in outcomes),
        "never_struck": sum(not each.struck for each in outcomes),
        "unguided_landings": len(unguided),
        "unguided_worst_s": max((each.descent_s for each in unguided), default=None),
        "unguided_worst_m": max((each.descent_m for each in unguided), default=None),
        "unguided_contacts_in_clutter": sum(each.cluttered_contact for each in unguided),
        "hazards": [
            f"{_describe(trial)}: {hazard}"
            for trial, outcome in zip(trials, outcomes, strict=True)
            for hazard in filter(None, (*outcome.hazards, outcome.wrong))
        ],
    }


def drills(full: bool) -> list[Trial]:
    """The full set has every fault in every phase; the quick one takes the phases in turn."""
    hall = structs.replace(load_scenario("small-loop"), goal=Goal(sightings=_SIGHTINGS))
    rng, turns = np.random.default_rng(3), itertools.cycle(PHASES_S)
    cases = [
        (firmware, Strike(name, round(rng.uniform(0, PHASES_S[phase]), 1), phase))
        for name, firmware in itertools.product(MISHAPS, _FIRMWARES)
        for phase in (PHASES_S if full else [next(turns)])
    ]
    cases += [
        (_FIRMWARES[(index + turn) % 2], Strike(name, round(rng.uniform(0, length_s), 1), phase))
        for index, name in enumerate(MISHAPS if full else ())
        for turn, (phase, length_s) in enumerate(MINOR_PHASES_S.items())
    ]
    return [
        Trial(
            hall,
            seed,
            episodes=_EPISODES,
            autopilot=firmware,
            strikes=(strike,),
            settings=_SETTINGS.get(strike.phase, {}),
        )
        for seed, (firmware, strike) in enumerate(cases, 1)
    ]


def drill(trial: Trial) -> Outcome:
    cluttered = fly_lockstep(trial)
    if trial.strikes[0].name == "autopilot-reboot":  # it falls, and nothing can help that
        return Outcome([foul for foul in cluttered.fouls if "reboot" in foul], cluttered.struck)
    wrong = _wrong_response(trial.strikes[0], cluttered)
    if not _unguided(cluttered):
        return Outcome(cluttered.hazards, cluttered.struck, wrong)
    empty = fly_lockstep(replace(trial, scenario=emptied(trial.scenario)))
    seconds, metres = (empty.descent if _unguided(empty) else None) or (0.0, 0.0)
    hazards = [*cluttered.fouls, *empty.hazards]
    if seconds > DOWN_WITHIN_S or metres > DOWN_WITHIN_M:
        hazards.append(f"came down after {seconds:.1f} s and {metres:.1f} m")
    return Outcome(hazards, empty.struck, wrong, True, cluttered.contact is not None, seconds, metres)


def _wrong_response(strike: Strike, verdict: Verdict) -> str | None:
    due, aloft_s = MISHAPS[strike.name].due, verdict.descent[0] if verdict.descent else 0.0
    if due is not Due.ANYTHING and verdict.handed_over:
        return f"it let go, and should {due.value}"
    unused = strike.name == "planner-hung" and strike.phase in _SETTINGS  # those missions plan nothing
    if due is Due.LAND and not unused and aloft_s > LANDED_WITHIN_S:
        return f"it flew on for {aloft_s:.0f} s, and should {due.value}"
    searching = strike.phase not in ("hold", *_SETTINGS)
    if due is Due.CARRY_ON and (verdict.faults or (searching and verdict.failure) or not verdict.landed):
        return f"it ended with {verdict.failure or verdict.faults}, and should {due.value}"
    return None


def _unguided(verdict: Verdict) -> bool:
    return verdict.handed_over or not _BLIND.isdisjoint(verdict.faults)


def emptied(hall: Scenario) -> Scenario:
    (_, _, low_m), (_, _, high_m), half_m = hall.region.min, hall.region.max, _EMPTY_HALL_M
    return structs.replace(
        hall, obstacles=(), region=Region((-half_m, -half_m, low_m), (half_m, half_m, high_m))
    )


def _describe(trial: Trial) -> str:
    strike = trial.strikes[0]
    return f"{strike.name} {strike.after_s} s into {strike.phase} ({trial.autopilot}, seed {trial.seed})"
