"""A team's search in the mission model: real planners, searchers and packets, and a bad radio link."""

import heapq
import math
import random
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np
from msgspec import structs

from service.planning import Planner, Sensing, Tuning
from service.scenario import CLEARANCE_M, Scenario
from service.team.borders import fences_m
from service.team.ledger import Heard
from service.team.mate import HeardIntent, Mate, Territory
from service.team.messages import Intent, Look, Seen
from service.team.roster import Roster
from service.team.searcher import Errand, Searcher
from tools.sim.team_world import TeamWorld, started_at

Fault = Literal["none", "death", "split"]

LANDS_WITH_S = 25.0  # of its lease left
SPLIT_S = 60.0
SENSING = Sensing(detection_probability=0.9)
_BRIEFING_S = 20
_EPISODES = 1  # on an errand the guide decides
_LONGEST_DELAY_S = 0.2
_CLOCK_ERROR = 1e-3


class Guide(Protocol):
    def step(
        self,
        now_s: float,
        look: Look,
        sigma_m: float,
        news: Iterable[Heard],
        intents: Mapping[int, HeardIntent],
        territory: Territory,
    ) -> Errand: ...


GuideMaker = Callable[[Scenario, Roster, int, int], Guide]


def searcher_for(scenario: Scenario, roster: Roster, me: int, seed: int) -> Guide:
    return Searcher(scenario, roster, me, SENSING, seed=seed)


@dataclass(frozen=True)
class Mission:
    """At `fault_s` the `victims` die, or are cut off from the rest for `SPLIT_S`."""

    scenario: Scenario
    roster: Roster
    seed: int = 1
    loss: float = 0.3
    fault: Fault = "none"
    fault_s: float = 0.0
    victims: tuple[int, ...] = ()
    limit_s: int = 1500
    flies_home: bool = False


@dataclass
class Outcome:
    finished: bool = False
    time_s: float = 0.0  # until the last target is found; the limit if one never is
    crashes: int = 0
    forced_landings: int = 0
    home: int = 0
    stranded: int = 0
    min_separation_m: float = math.inf  # of airborne drones, all through each step
    steps: int = 0  # of all the drones
    sent_bytes: int = 0
    beats: int = 0
    guide_cpu_s: float = 0.0
    find_times_s: list[float] = field(default_factory=list)  # in order
    find_errors_m: list[float] = field(default_factory=list)


class Drone:
    """Its clock has its own origin and rate, and it speaks at its own moment in each second."""

    def __init__(self, mission: Mission, me: int, guide_for: GuideMaker, dice: random.Random) -> None:
        roster, self.me = mission.roster, me
        self.scenario = started_at(mission.scenario, roster.members[me].start)
        self._origin_s, self._rate = dice.uniform(0, 1e6), 1 + dice.uniform(0, _CLOCK_ERROR)
        self.moment_s = dice.random()
        self.mate = Mate(roster, self.scenario, me, dice.randrange(1, 2**32), self.clock_s(-_BRIEFING_S))
        self.guide = guide_for(self.scenario, roster, me, mission.seed)
        tuning = Tuning(stored_episodes=2048)
        told = structs.replace(self.scenario, other_targets=())
        self.planner = Planner(told, 100 * mission.seed + me, 1, "unknown", SENSING, tuning=tuning)
        self.state: Literal["waiting", "flying", "landed", "dead"] = "waiting"
        self.offsets_m: dict[int, tuple[float, float]] = {}
        self.told: object = None

    def clock_s(self, true_s: float) -> float:
        return self._origin_s + self._rate * true_s

    def look(self) -> tuple[Look, float]:
        (x, y, z), sigmas_m = self.planner.whereabouts()
        sigma_m = max(sigmas_m)
        seen = (Seen(tag, (x + dx, y + dy, 0.0), sigma_m) for tag, (dx, dy) in self.offsets_m.items())
        ratios = SENSING.footprint_ahead, SENSING.footprint_aside
        return Look((x, y, z), self.planner.yaw_rad, *ratios, tuple(seen)), sigma_m


class TeamRun:
    """The time is counted from the order to fly, which comes a while after the daemons have started."""

    def __init__(self, mission: Mission, guide_for: GuideMaker = searcher_for) -> None:
        self._mission, self._dice = mission, random.Random(f"radio {mission.seed}")
        members = mission.roster.members
        self.world = TeamWorld(mission.scenario, [each.start for each in members], mission.seed)
        self.drones = [Drone(mission, me, guide_for, self._dice) for me in range(len(members))]
        self._inboxes: list[list[tuple[float, bytes]]] = [[] for _ in members]
        self.outcome, self.found, self.now_s = Outcome(time_s=mission.limit_s), set[int](), -_BRIEFING_S

        while self.now_s < 0:
            self.step()

    def fly(self) -> Outcome:
        mission = self._mission
        while self.now_s < mission.limit_s and any(
            each.state in ("waiting", "flying") for each in self.drones
        ):
            self.step()
            if self.outcome.finished and not mission.flies_home:
                break
        return self.outcome

    def step(self) -> None:
        mission, outcome, vehicles = self._mission, self.outcome, self.world.vehicles
        if mission.fault == "death" and self.now_s >= mission.fault_s:
            for victim in mission.victims:
                self.drones[victim].state = "dead"
        airborne = [each.me for each in self.drones if each.state == "flying"]
        before_m = np.array([vehicles[index].position[:2] for index in airborne])
        self.world.move_targets(airborne)
        for drone in sorted(self.drones, key=lambda each: each.moment_s):
            if drone.state != "dead":
                self._turn(drone, self.now_s + drone.moment_s)
        after_m = np.array([vehicles[index].position[:2] for index in airborne])
        if len(airborne) > 1:
            outcome.min_separation_m = min(outcome.min_separation_m, _least_gap_m(before_m, after_m))
        if not outcome.finished and len(self.found) == len(mission.scenario.targets):
            outcome.finished, outcome.time_s = True, self.now_s
        self.now_s += 1

    def _turn(self, drone: Drone, true_s: float) -> None:
        mate, outcome, now_s, inbox = drone.mate, self.outcome, drone.clock_s(true_s), self._inboxes[drone.me]
        while inbox and inbox[0][0] <= true_s:
            arrived_s, packet = heapq.heappop(inbox)
            mate.hear(packet, drone.clock_s(arrived_s))
        is_leased = mate.territory.ends_s - now_s > LANDS_WITH_S
        if drone.state == "waiting" and is_leased and true_s >= 0:
            drone.state = "flying"
        elif drone.state == "flying" and not is_leased:
            drone.state, outcome.forced_landings = "landed", outcome.forced_landings + 1
        look, sigma_m = drone.look()
        keep = mate.cells.around(look.position_m, self._mission.roster.home_reach_m)
        intent, wanted, errand = Intent(look.position_m), np.zeros_like(keep), None
        if drone.state == "flying":
            errand = self._decide(drone, now_s, look, sigma_m)
            intent = Intent(look.position_m, errand.goal_m, True, errand.phase == "searching")
            keep, wanted = keep | errand.keep, errand.wanted
        for packet in mate.tick(now_s, intent, keep, wanted, drone.state != "flying"):
            self._send(drone.me, packet, true_s)
        if errand and drone.state == "flying":
            self._fly(drone, errand)

    def _decide(self, drone: Drone, now_s: float, look: Look, sigma_m: float) -> Errand:
        mate, outcome, began_s = drone.mate, self.outcome, time.process_time()
        errand = drone.guide.step(now_s, look, sigma_m, mate.take_news(), mate.intents, mate.territory)
        outcome.guide_cpu_s += time.process_time() - began_s
        outcome.steps += 1
        mate.tell(look, now_s)
        for find in errand.finds:
            mate.tell(find, now_s)
            if find.tag_id not in self.found:
                outcome.find_times_s.append(self.now_s)
            self.found.add(find.tag_id)
            index = [each.tag_id for each in self._mission.scenario.targets].index(find.tag_id)
            outcome.find_errors_m.append(math.dist(find.position_m[:2], self.world.targets[index].position))
        if errand.phase in ("home", "stranded"):
            drone.state = "landed"
            outcome.home += errand.phase == "home"
            outcome.stranded += errand.phase == "stranded"
        return errand

    def _fly(self, drone: Drone, errand: Errand) -> None:
        planner, territory = drone.planner, drone.mate.territory
        if territory.foreign_m is not drone.told:
            drone.told = territory.foreign_m
            planner.keep_out(fences_m(territory, self._mission.roster.separation_m, CLEARANCE_M))
        planner.head_for(errand.place_m)
        action = planner.plan(episodes=_EPISODES)
        step = self.world.vehicles[drone.me].step(action)
        planner.update(action, replace(step.observation, target_offset=None))
        drone.offsets_m = self.world.sightings(drone.me)
        if step.crashed:
            drone.state = "dead"
            self.outcome.crashes += 1

    def _send(self, sender: int, packet: bytes, true_s: float) -> None:
        """Each receiver loses it, or gets it late, on its own."""
        mission = self._mission
        self.outcome.sent_bytes += len(packet)
        self.outcome.beats += 1
        is_split = mission.fault == "split" and 0 <= true_s - mission.fault_s < SPLIT_S
        for drone in self.drones:
            is_cut = is_split and (sender in mission.victims) != (drone.me in mission.victims)
            if (
                drone.me != sender
                and drone.state != "dead"
                and not is_cut
                and self._dice.random() >= mission.loss
            ):
                heapq.heappush(
                    self._inboxes[drone.me], (true_s + self._dice.uniform(0, _LONGEST_DELAY_S), packet)
                )


def _least_gap_m(before_m: np.ndarray, after_m: np.ndarray) -> float:
    """Between any two, as they fly straight and evenly from one place to the other."""
    one, other = np.triu_indices(len(before_m), 1)
    first_m = before_m[one] - before_m[other]
    change_m = after_m[one] - after_m[other] - first_m
    when = (-np.vecdot(first_m, change_m) / np.maximum(np.vecdot(change_m, change_m), 1e-12)).clip(0, 1)
    return float(np.linalg.norm(first_m + when[:, None] * change_m, axis=1).min())
