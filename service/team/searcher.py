"""One drone's part in a team's search. It does no I/O, and time is an argument."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from service.geometry import Array, Vec3
from service.planning import Sensing, StepResponse
from service.scenario import CLEARANCE_M, Scenario
from service.team.cells import Mask
from service.team.course import Course
from service.team.finds import Finds
from service.team.give_way import Courtesy, Crossing, landing_turns
from service.team.ground import Ground, Window
from service.team.lanes import SHUT, Lattice
from service.team.ledger import Heard
from service.team.mate import HeardIntent, Territory
from service.team.messages import Find, Look
from service.team.nats import Eye, Nats
from service.team.regions import Regions
from service.team.roster import Roster
from service.team.scout import Method, Scout
from service.team.traffic import Traffic

Phase = Literal["searching", "returning", "home", "stranded"]

_LOOKS_PER_STEP, _MOST_BACKLOG = 48, 20_000  # of teammates', so that catching up cannot stall a decision
_TEAMMATE_SIGMA_M = 0.1
_ASKED, _KEPT = 8, 5  # places of the way whose cells are asked for, and not lent
_BORROWED = 3  # places of a stale way that are still flown, while cells are asked for the next
_PATIENCE_STEPS = (8, 14)  # drawn afresh, so that two drones do not give way in step
_CROSSING_M = 20.0
_LISTENING_STEPS = 2  # at first it only climbs, and hears who else is searching
_STALE_SHARE = 0.4
_TROUBLE_STEPS, _TROUBLE_S = 15.0, 120.0
_DIP_STEPS, _CLIMB_STEPS = 8, 12
_HEMMED_IN_S = 8.0  # next to home, where those who have landed may have left too little room
_HOPE_S = 60.0  # beyond a lease, without getting nearer to home


@dataclass(frozen=True, eq=False)
class Errand:
    place_m: Vec3  # for `Planner.head_for`
    goal_m: Vec3  # where the way ends, for `Intent.goal_m`
    wanted: Mask
    keep: Mask  # the cells round the drone and the start of its way
    finds: tuple[Find, ...]  # new, ours, and without a picture
    phase: Phase  # land at "home" or "stranded"


class Searcher:
    """Give it the scenario, clearance and response that the planner has.

    Tell the planner of foreign cells with `planner.keep_out(borders.fences_m(...))`.

    `range_m` is the distance at which `sensing.detection_probability` holds; by default, the farthest that
    the camera looks from the region's ceiling.
    """

    def __init__(
        self,
        scenario: Scenario,
        roster: Roster,
        me: int,
        sensing: Sensing = Sensing(),  # noqa: B008 (frozen)
        response: StepResponse = StepResponse(),  # noqa: B008 (frozen)
        clearance_m: float = CLEARANCE_M,
        method: Method = "nats",
        seed: int = 1,
        range_m: float | None = None,
    ) -> None:
        self._roster, self._me, self._response, self._clearance_m = roster, me, response, clearance_m
        self._method, self._random = method, np.random.default_rng((seed, me))
        start_m, (low_m, top_m) = scenario.start.position[2], (scenario.region.min[2], scenario.region.max[2])
        slant = math.hypot(1, sensing.footprint_ahead, sensing.footprint_aside)
        self._eye, self._finds = Eye(sensing, range_m or slant * top_m), Finds(scenario, sensing)
        heights_m = start_m + response.climb_m * np.arange(-64, 65)
        allowed = (heights_m == start_m) | ((heights_m > low_m) & (heights_m < top_m - 1e-3))
        self.height_m = self._eye.best_height_m(heights_m[allowed])
        self._ceiling_m = top_m
        self._backlog: deque[tuple[float, Look]] = deque(maxlen=_MOST_BACKLOG)
        self._troubles: deque[tuple[float, Array]] = deque(maxlen=32)
        self._traffic: Traffic | None = None
        self._last: tuple[float, Array] | None = None
        self._waited, self._patience, self._was_free = 0, _PATIENCE_STEPS[0], False
        self._courtesy, self._is_aside, self._goal_m = Courtesy(me), False, np.array(roster.homes_m[me])
        self._steps, self._low_steps = 0, _DIP_STEPS
        self._least_left, self._nearer_s = (math.inf, math.inf), 0.0
        self.phase: Phase = "searching"
        self._survey(scenario)

    @property
    def found(self) -> Mapping[int, Find]:
        """By tag id, whoever found it."""
        return self._finds.found

    @property
    def unseen_share(self) -> float:
        """The chance that a target placed at random on the floor has escaped every look."""
        return float(self._nats.unseen.sum() / max(self._ground.floor.sum(), 1))

    def revise(self, scenario: Scenario) -> None:
        """Takes a scenario with other obstacles. Floor that they have uncovered is unseen."""
        seen = self._ground.floor - self._nats.unseen
        self._survey(scenario)
        self._nats.unseen -= seen * self._ground.floor

    def go_home(self) -> None:
        """Ends the search with targets still unfound."""
        if self.phase == "searching":
            self.phase = "returning"
            self._course.clear()

    def step(
        self,
        now_s: float,
        look: Look,
        sigma_m: float,
        news: Iterable[Heard],
        intents: Mapping[int, HeardIntent],
        territory: Territory,
    ) -> Errand:
        """Once a second in flight. `look` is from where the drone is now, give or take `sigma_m`."""
        traffic = self._traffic = self._traffic or Traffic(self._roster, self._me, territory)
        traffic.update(now_s, territory, intents, sigma_m)
        finds = self._take_in(now_s, look, sigma_m, news)
        if self._finds.complete:
            self.go_home()
        rest_m = self._follow(now_s, np.array(look.position_m))
        course = self._course
        if course.is_stuck:
            self._troubles.append((now_s, course.places_m[:3]))
            self._scout.tire(course.places_m[:3])
            course.clear()
        self._steps += 1
        forgone = np.zeros_like(territory.mine)
        if self._steps > _LISTENING_STEPS * bool(intents):
            if not self._is_aside:
                self._choose(now_s, rest_m, traffic)
            forgone = self._give_way(now_s, rest_m, traffic)

        open_count = traffic.open_count(course.places_m[:_ASKED], rest_m, forgone)
        self._waited = self._waited + 1 if len(course) and not open_count else 0
        self._was_free = not self._must_climb(look.position_m[2]) and open_count > 0
        x, y = (course.errand_m(rest_m, open_count) if self._was_free else rest_m).tolist()
        around = traffic.around(np.vstack((look.position_m[:2], rest_m, course.places_m[:_ASKED])))
        wanted = around.cells(2) | (around.cells() & ~forgone)
        keep = wanted & around.cells(2 + min(open_count + 1, _KEPT))
        (goal_x, goal_y), height_m = self._goal_m.tolist(), self.height_m
        return Errand((x, y, height_m), (goal_x, goal_y, height_m), wanted, keep, finds, self.phase)

    def _survey(self, scenario: Scenario) -> None:
        ground = self._ground = Ground(scenario, self.height_m, self._response.speed_mps, self._clearance_m)
        self._nats, self._course = Nats(ground, self._eye, self._random), Course(ground.stride_m)
        regions = (
            Regions(ground, len(self._roster.members), self._random) if self._method == "spats" else None
        )
        self._turns = landing_turns(ground, self._roster.homes_m)
        self._scout = Scout(ground, self._nats, self._eye, self.height_m, regions)

    def _take_in(self, now_s: float, look: Look, sigma_m: float, news: Iterable[Heard]) -> tuple[Find, ...]:
        for heard in news:
            if isinstance(heard.item, Find):
                self._finds.hear(heard.item)
            elif isinstance(heard.item, Look):
                self._backlog.append((heard.time_s, heard.item))
        if self.phase != "searching":
            return self._finds.see(look, now_s)
        speed_mps = self._finds.speed_mps
        self._nats.age(speed_mps * (now_s - self._last[0]) if self._last else 0.0)
        self._nats.rule_out(look, sigma_m)
        for _ in range(min(len(self._backlog), _LOOKS_PER_STEP)):
            time_s, theirs = self._backlog.pop()
            self._nats.rule_out(theirs, _TEAMMATE_SIGMA_M, speed_mps * max(now_s - time_s, 0))
        return self._finds.see(look, now_s)

    def _follow(self, now_s: float, position_m: Array) -> Array:
        """Returns where the drone would come to rest."""
        response, moved_m = self._response, position_m - self._last[1] if self._last else np.zeros(3)
        self._last, rest_m = (now_s, position_m), position_m[:2]
        travel_m = math.hypot(*moved_m[:2])
        if is_flying := travel_m > response.speed_mps / 2:
            coast_m = response.speed_mps * response.travel_carry / (1 - response.velocity_carry)
            rest_m = rest_m + coast_m * moved_m[:2] / travel_m
        self._course.advance(rest_m, is_flying or abs(moved_m[2]) > response.climb_m / 2, self._was_free)
        return rest_m

    def _must_climb(self, height_m: float) -> bool:
        """The planner would put it off until the errand's end, which keeps moving."""
        is_low = self.phase == "searching" and height_m < self.height_m - self._response.climb_m / 2
        is_low &= height_m + self._response.climb_m < self._ceiling_m
        self._low_steps = self._low_steps + 1 if is_low else 0
        return self._low_steps % (_DIP_STEPS + _CLIMB_STEPS) > _DIP_STEPS

    def _lay(self, now_s: float, rest_m: Array, window: Window) -> tuple[Lattice, Array]:
        """With costs that remember where the planner would not go."""
        lattice = Lattice(self._ground, rest_m, window)
        costs = lattice.costs.copy()
        for time_s, places_m in self._troubles:
            if now_s - time_s < _TROUBLE_S:
                costs.flat[lattice.node(places_m)] += _TROUBLE_STEPS
        return lattice, costs

    def _give_way(self, now_s: float, rest_m: Array, traffic: Traffic) -> Mask:
        """Returns the cells to leave to those who go first, and leads out of them if it has to."""
        course, neighbours, was_aside = self._course, traffic.neighbours(rest_m), self._is_aside
        forgone, self._is_aside = np.zeros_like(traffic.territory.mine), False
        if is_tired := self._waited >= self._patience:
            self._waited, self._patience = 0, int(self._random.integers(*_PATIENCE_STEPS))
            traffic.refuse(
                traffic.around(course.places_m[:1]).cells() & ~traffic.around(rest_m[None]).cells()
            )
        if neighbours and self.phase in ("searching", "returning"):
            lattice, costs = self._lay(now_s, rest_m, self._ground.window(rest_m, _CROSSING_M))
            crossing = Crossing(lattice, costs, rest_m, traffic)
            leads = crossing.precedence(neighbours, self._goal_m)
            for member, (_, way_m) in leads.items():
                if self.phase == "returning" and not traffic.flying[member].searching:
                    leads[member] = SHUT * (self._turns[self._me] - self._turns[member]), way_m
            if is_tired and leads:
                self._courtesy.swap(next(iter(leads)), now_s)
            if first := self._courtesy.ways_m(now_s, leads):
                ways_m = np.vstack(list(first.values()))
                held_up = [way_m for member, way_m in first.items() if was_aside or member in traffic.stopped]
                if held_up and (nodes := crossing.aside(np.vstack(held_up))):
                    course.replace(lattice.places_m[nodes])
                    self._is_aside = True
                    return forgone
                forgone = traffic.around(ways_m).cells() & ~traffic.around(rest_m[None], tight=True).cells()
        if is_tired or was_aside:
            course.clear()
            self._choose(now_s, rest_m, traffic)
        return forgone

    def _unseen_at(self, places_m: Array) -> Array:
        return np.asarray(self._nats.unseen[tuple(self._ground.patch(places_m).T)], float)

    def _choose(self, now_s: float, rest_m: Array, traffic: Traffic) -> None:
        if self.phase == "searching":
            self._search(now_s, rest_m, traffic)
        elif self.phase == "returning":
            self._return(now_s, rest_m, traffic)
        self._goal_m = self._course.places_m[-1] if len(self._course) else rest_m

    def _search(self, now_s: float, rest_m: Array, traffic: Traffic) -> None:
        course, lead_m = self._course, self._finds.lead_m
        promised = course.promises[_KEPT:].sum()
        if lead_m:
            course.clear()
        elif promised > 1 and self._unseen_at(course.places_m[_KEPT:]).sum() < _STALE_SHARE * promised:
            course.replace(course.places_m[:_BORROWED])
        if len(course) >= _ASKED - 1:
            return
        lattice, costs = self._lay(now_s, rest_m, self._scout.window(rest_m))
        costs += traffic.costs(lattice, rest_m)
        if lead_m:
            nodes = lattice.ways(lattice.node(rest_m), costs).to(lattice.nearest_open(lead_m))
        else:
            found_m = [each.position_m[:2] for each in self.found.values()]
            nodes = self._scout.choose(lattice, costs, np.vstack((rest_m, course.places_m)), traffic, found_m)
        course.extend(lattice.places_m[nodes], self._unseen_at(lattice.places_m[nodes]))

    def _return(self, now_s: float, rest_m: Array, traffic: Traffic) -> None:
        lattice, costs = self._lay(now_s, rest_m, self._ground.window(rest_m, 1e6))
        way = Crossing(lattice, costs, rest_m, traffic).home(self._roster.homes_m, self._turns, self._me)
        nodes, leads_home = way or ([], False)
        left = (
            len(traffic.flying),
            len(nodes) if leads_home else math.inf,
        )  # a teammate's landing is progress too
        if left < self._least_left:
            self._least_left, self._nearer_s = left, now_s
        off_m, stalled_s = np.abs(rest_m - self._roster.homes_m[self._me]).max(), now_s - self._nearer_s
        is_near = len(nodes) < _ASKED and off_m < traffic.apart_m
        is_hemmed_in = is_near and stalled_s > _HEMMED_IN_S
        if leads_home and (not nodes or off_m < self._ground.stride_m / 2 or is_hemmed_in):
            self.phase, nodes = "home", []
        elif way is None or stalled_s > self._roster.lease_s + _HOPE_S:
            self.phase, nodes = "stranded", []
        self._course.replace(lattice.places_m[nodes])
