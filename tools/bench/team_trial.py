"""What one bench run of a team is: who starts where, and what goes wrong for whom."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from service.config import VehicleSettings, as_member, check_flyable, check_team, start_reach_m
from service.control.guard import GuardSettings
from service.errors import BadInputError
from service.geometry import Vec3, rotate
from service.planning.routes import distances_to_path_m
from service.scenario import Scenario
from service.team.roster import Member, Roster
from tools.bench.mishaps import parse_strike
from tools.bench.trial import Strike, Trial

LINK_DOWN = "link-down"
DEFAULT_LOSS = 0.3
_SEED_STRIDE = 1_000_003
_GRID_M, _GRID_REACH_M = 0.2, 30.0
_WALL_GAP_M = 0.45
_ROUTE_GAP_M = 0.6
_DETOUR_M = 3.0  # a start this much further off is better than one on a target's route


@dataclass(frozen=True)
class Outage:
    """One drone neither hears nor is heard."""

    member: int
    from_s: float
    lasts_s: float = math.inf


@dataclass(frozen=True)
class TeamTrial:
    trial: Trial  # what the drones have in common
    roster: Roster
    loss: float = DEFAULT_LOSS  # the share of packets, in lockstep
    outages: tuple[Outage, ...] = ()
    strikes: dict[int, tuple[Strike, ...]] = field(default_factory=dict)  # by member

    def members(self) -> list[Trial]:
        trial, log = self.trial, self.trial.log
        return [
            replace(
                trial,
                scenario=as_member(trial.scenario, self.roster, member),
                seed=trial.seed + _SEED_STRIDE * member,
                strikes=self.strikes.get(member, ()),
                log=log and log.with_stem(f"{log.stem}-{name}"),
                team=self.roster,
                member=member,
            )
            for member, name in enumerate(self.roster.names)
        ]

    def with_fault(self, text: str, realtime: bool) -> "TeamTrial":
        """`text` is [DRONE:]NAME@SECONDS, for the last drone unless it names one."""
        names, (name, _, fault) = self.roster.names, text.rpartition(":")
        if name and name not in names:
            raise BadInputError(f"--fault is '{text}'; the drone must be one of {', '.join(names)}")
        member = names.index(name or names[-1])
        if not fault.startswith(LINK_DOWN):
            strikes = (*self.strikes.get(member, ()), parse_strike(fault, realtime, external=False))
            return replace(self, strikes=self.strikes | {member: strikes})
        if not (times := re.fullmatch(rf"{LINK_DOWN}@(\d+\.?\d*)(?:\+(\d+\.?\d*))?", fault)):
            allowed = f"{LINK_DOWN}@SECONDS, or {LINK_DOWN}@SECONDS+SECONDS for one that comes back"
            raise BadInputError(f"--fault is '{text}'; it must be {allowed}")
        if realtime:
            raise BadInputError(f"--fault {LINK_DOWN} happens in the bench's own radio, so it needs lockstep")
        outage = Outage(member, float(times[1]), float(times[2] or math.inf))
        return replace(self, outages=(*self.outages, outage))


def check_starts(roster: Roster, scenario: Scenario, source: str) -> None:
    check_team(roster, scenario, source)
    for member, name in enumerate(roster.names):
        own = as_member(scenario, roster, member)
        check_flyable(own, VehicleSettings(), GuardSettings(), f"{source}, for {name}")


def side_by_side(scenario: Scenario, drones: int) -> Roster:
    """The first stands on the scenario's start, and each of the others as near beside it as is allowed."""
    members = [_member(0, scenario.start.position)]
    least_m = 2 * start_reach_m(Roster(tuple(members)), scenario)
    for x, y in _places_m(scenario):
        if len(members) < drones and all(
            max(abs(x - each.start[0]), abs(y - each.start[1])) > least_m for each in members
        ):
            members.append(_member(len(members), (x, y, scenario.start.position[2])))
            try:
                check_starts(Roster(tuple(members)), scenario, "")
            except BadInputError:
                members.pop()
    if len(members) < drones:
        raise BadInputError(
            f"--drones is {drones}; only {len(members)} fit beside this scenario's start. "
            "Use a larger hall, or place them yourself with --team"
        )
    return Roster(tuple(members))


def _member(index: int, start_m: Vec3) -> Member:
    return Member(f"drone-{index + 1}", f"127.0.0.1:{7447 + index}", start_m)


def _places_m(scenario: Scenario) -> list[list[float]]:
    start, region = scenario.start, scenario.region
    steps_m = np.arange(-_GRID_REACH_M, _GRID_REACH_M, _GRID_M)
    offsets_m = np.dstack(np.meshgrid(steps_m, steps_m)).reshape(-1, 2)
    places_m = (offsets_m + start.position[:2]).round(2)
    inside = np.minimum(places_m - region.min[:2], region.max[:2] - places_m).min(axis=1) >= _WALL_GAP_M
    offsets_m, places_m = offsets_m[inside], places_m[inside]
    ahead_m = offsets_m @ rotate((1, 0), math.radians(start.yaw_deg))
    costs_m = np.linalg.norm(offsets_m, axis=1) + np.abs(ahead_m)
    for target in scenario.targets:
        costs_m += _DETOUR_M * (distances_to_path_m(places_m, target.route + target.route[:1]) < _ROUTE_GAP_M)
    return list(places_m[np.argsort(costs_m, kind="stable")].tolist())
