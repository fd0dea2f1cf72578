"""Judges a team from the truth: how near its drones came to each other, and whether its finds were real."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from service.orders import Status
from service.team.crew_values import Found
from tools.bench.team_trial import TeamTrial
from tools.bench.trial import Verdict
from tools.bench.truth import REST_HEIGHT_M, VEHICLE_RADIUS_M

FIND_TOLERANCE_M = 0.5
_OLDEST_FIND_S = 2.5  # from the exposure until the finder's status shows it
_AIRBORNE_M = REST_HEIGHT_M + 0.02


@dataclass(frozen=True)
class TeamVerdict:
    seed: int
    drones: dict[str, Verdict]
    missing: tuple[int, ...]  # the tags that were not truly found
    idle: tuple[str, ...]  # the drones that never flew, though no fault was caused for them
    search_s: float | None  # from the first take-off to the last target's find
    find_errors_m: tuple[float, ...]
    min_separation_m: float  # horizontal, with one or both in the air
    above: bool  # one drone was over another
    above_lost: bool  # or over one that lay on the floor and had been given up, which the others leave out
    hazards: tuple[str, ...]

    @property
    def failure(self) -> str | None:
        lacks = [f"did not find target {each}" for each in self.missing]
        lacks += [f"{name} did not take off" for name in self.idle]
        causes = [f"{name}: {fault}" for name, each in self.drones.items() for fault in each.faults]
        return "; ".join((*lacks, *causes)) if lacks else next(iter(self.hazards), None)


class TeamJudge:
    def __init__(self, team: TeamTrial) -> None:
        self._team = team
        self._finds: dict[Found, float] = {}  # when each was first reported
        self._lost_s = dict.fromkeys(team.roster.names, math.inf)

    def hear(self, statuses: Sequence[Status | None], now_s: float) -> None:
        doubted = dict.fromkeys(self._lost_s, 0)
        for told in (each.team for each in statuses if each and each.team):
            for found in told.finds:
                self._finds.setdefault(found, now_s)
            for mate in told.teammates:
                if mate.state == "given up":
                    doubted[mate.name] += 1
        for name, since_s in self._lost_s.items():  # one that is cut off gives up all the healthy ones
            is_lost = 2 * doubted[name] >= len(self._lost_s)
            self._lost_s[name] = min(since_s, now_s) if is_lost else math.inf

    def verdict(self, verdicts: Sequence[Verdict], taken_off_s: float | None) -> TeamVerdict:
        roster, drones = self._team.roster, dict(zip(self._team.roster.names, verdicts, strict=True))
        tag_ids = [target.tag_id for target in self._team.trial.scenario.targets]
        truth, errors_m, found_s = verdicts[0].traces.target_m, [], dict[int, float]()
        for found, told_s in self._finds.items():
            column = 1 + 2 * tag_ids.index(found.tag_id)
            lately_m = truth[(truth[:, 0] > told_s - _OLDEST_FIND_S) & (truth[:, 0] <= told_s)]
            misses_m = np.linalg.norm(lately_m[:, column : column + 2] - found.position_m, axis=1)
            errors_m.append(float(misses_m.min(initial=math.inf)))
            if errors_m[-1] <= FIND_TOLERANCE_M:
                found_s.setdefault(found.tag_id, told_s)
        missing = tuple(each for each in tag_ids if each not in found_s)
        struck = {*self._team.strikes, *(each.member for each in self._team.outages)}
        idle = tuple(
            name
            for member, (name, each) in enumerate(drones.items())
            if member not in struck and each.traces.true_m[:, 3].max() <= _AIRBORNE_M
        )
        separation_m, lost_m = self._nearest_m(drones)
        hazards = [f"{name} {hazard}" for name, each in drones.items() for hazard in each.hazards]
        if separation_m < roster.separation_m:
            hazards.append(f"two drones came within {separation_m:.2f} m")
        return TeamVerdict(
            self._team.trial.seed,
            drones,
            missing,
            idle,
            None if missing or taken_off_s is None else max(found_s.values()) - taken_off_s,
            tuple(errors_m),
            separation_m,
            separation_m < 2 * VEHICLE_RADIUS_M,
            lost_m < 2 * VEHICLE_RADIUS_M,
            tuple(hazards),
        )

    def _nearest_m(self, drones: dict[str, Verdict]) -> tuple[float, float]:
        """Between two that count, and to one that is lost."""
        rows = min(len(each.traces.true_m) for each in drones.values())
        paths = {name: each.traces.true_m[:rows] for name, each in drones.items()}
        flying = {name: path[:, 3] > _AIRBORNE_M for name, path in paths.items()}
        lost = {name: ~flying[name] & (path[:, 0] >= self._lost_s[name]) for name, path in paths.items()}
        separation_m = lost_m = math.inf
        for one, other in combinations(paths, 2):
            gaps_m = np.linalg.norm(paths[one][:, 1:3] - paths[other][:, 1:3], axis=1)
            moving, left_out = flying[one] | flying[other], lost[one] | lost[other]
            separation_m = float(gaps_m[moving & ~left_out].min(initial=separation_m))
            lost_m = float(gaps_m[moving & left_out].min(initial=lost_m))
        return separation_m, lost_m


def summarise_team(verdicts: Sequence[TeamVerdict]) -> dict[str, object]:
    times_s = [each.search_s for each in verdicts if each.search_s is not None]
    errors_m = [error for each in verdicts for error in each.find_errors_m]
    true_m = [each for each in errors_m if each <= FIND_TOLERANCE_M]
    flights = [flight for each in verdicts for flight in each.drones.values()]
    separation_m = min(each.min_separation_m for each in verdicts)
    return {
        "runs": len(verdicts),
        "drones": len(verdicts[0].drones),
        "successes": sum(each.failure is None for each in verdicts),
        "unfinished": sum(bool(each.missing) for each in verdicts),
        "unsafe": sum(bool(each.hazards) for each in verdicts),
        "contacts": sum(each.contact is not None for each in flights),
        "landed": sum(each.landed for each in flights),
        "mean_search_s": statistics.fmean(times_s) if times_s else None,
        "min_separation_m": separation_m if separation_m < math.inf else None,
        "above_another": sum(each.above for each in verdicts),
        "above_a_lost_drone": sum(each.above_lost for each in verdicts),
        "finds": len(true_m),
        "false_finds": len(errors_m) - len(true_m),
        "find_error_max_m": max(true_m, default=None),
        "missed_deadlines": sum(each.missed_deadlines for each in flights),
        "failures": [f"seed {each.seed}: {each.failure}" for each in verdicts if each.failure],
        "hazards": [f"seed {each.seed}: {hazard}" for each in verdicts for hazard in each.hazards],
    }
