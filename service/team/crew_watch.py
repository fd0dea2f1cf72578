"""Once every target is found, each drone watches those that the agreement gives it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from service.geometry import Vec2, Vec3
from service.perception.estimate import Sighting
from service.planning import Observation, Sensing, StepResponse
from service.scenario import Scenario
from service.team import agreement
from service.team.cells import Mask
from service.team.crew_values import TeamNews
from service.team.messages import Look
from service.team.roster import Roster
from service.team.searcher import Searcher
from service.watch.duty import Duty
from service.watch.rota import TURN_SIGHTINGS
from service.watch.values import WatchSummary

_FRESH_S = 1.5  # a teammate's older sighting would pull the belief back
_HALF_VALUE_M = 4.0  # a target this far off is worth half as much
_PRIZE_M2 = 2.0  # for a sighting
_ASKED_M = (0.0, 0.6, 1.2, 1.8, 2.4)  # towards the place and on past it; the first three are kept
_ARRIVED_M = 0.6  # from the place; any nearer, and the way to it says less of where the target is going
_ROOM_M = 0.2  # beyond the reach of a start
_READY_M = 3.0  # a target can turn sooner than cells arrive, so those this near are asked for beforehand


class Post(NamedTuple):
    place_m: Vec3
    goal_m: Vec3
    wanted: Mask
    keep: Mask


class TeamWatch(Duty):
    """It believes in every target, from the whole team's sightings, and plans for its own."""

    def __init__(
        self,
        scenario: Scenario,
        known: bool,
        craft: tuple[Sensing, StepResponse, float],
        seed: int,
        member: tuple[Roster, int],
        searcher_for: Callable[[Scenario], Searcher],
    ) -> None:
        (self._roster, me), self._searcher_for = member, searcher_for
        self._lost: tuple[tuple[int, ...], Searcher] | None = None
        super().__init__(scenario, known, *craft, seed)
        self.agreement = agreement.Agreement(me)
        self._last_m: dict[int, Vec2] = {}
        self._were_lost: tuple[int, ...] = ()
        self._turn_steps = 0  # spent on the others while one of ours is lost

    def revise(self, scenario: Scenario) -> None:
        self._scenario, self._lost = scenario, None
        super().revise(scenario)

    def take_in(self, news: TeamNews) -> None:
        looks = [(each.time_s, each.item) for each in news.heard if isinstance(each.item, Look)]
        sightings = [
            Sighting(time_s, seen.position_m[:2], (0.0, 0.0), seen.tag_id, seen.sigma_m)
            for time_s, look in (*sorted(looks, key=lambda each: each[0]), (news.time_s, news.look))
            for seen in look.seen
            if news.time_s - time_s < _FRESH_S
        ]
        self.observe(Observation(news.look.position_m, False, None), sightings, news.time_s, news.step > 0)
        self._last_m = {each.tag_id: each.position_m for each in news.finds} | self._last_m

    def post(self, news: TeamNews, refinements: int, budget_s: float) -> tuple[Post | None, WatchSummary]:
        """None if it has no target."""
        beliefs = tuple(self._watcher.belief(index) for index in range(len(self._tag_ids)))
        self._last_m |= {each.tag_id: each.mean_m for each in beliefs if each.mean_m}
        own = self._agree(news)
        shares = [float(each.tag_id in own and bool(each.modes)) for each in beliefs]
        lost = tuple(each.tag_id for each in beliefs if each.tag_id in own and not each.modes)
        self._turn_steps = self._turn_steps + 1 if lost and set(lost) >= set(self._were_lost) else 0
        self._were_lost = lost
        if not any(shares) or self._turn_steps > TURN_SIGHTINGS:
            return self._search(lost, news) if lost else None, WatchSummary(beliefs, None)
        self._lost, prizes = None, [_PRIZE_M2 * each for each in shares]
        aim_m = self._watcher.plan(self._vehicle_m, refinements, budget_s, shares, prizes)
        x, y = np.clip(aim_m, self._region.min[:2], self._region.max[:2]).tolist()
        place_m = x, y, self._height_m
        return Post(place_m, place_m, *self._cells_to((x, y), news)), WatchSummary(beliefs, place_m)

    def _agree(self, news: TeamNews) -> tuple[int, ...]:
        """Its share grows when teammates land or fall silent."""
        heard = {
            member: agreement.Heard(intent.bids, news.time_s - heard_s)
            for member, (intent, heard_s) in news.intents.items()
            if intent.airborne and news.time_s - heard_s <= agreement.SILENT_S
        }
        self.agreement.capacity = math.ceil(len(self._tag_ids) / (1 + len(heard)))
        values = {
            tag_id: 1 / (1 + math.dist(place_m, self._vehicle_m) / _HALF_VALUE_M)
            for tag_id, place_m in self._last_m.items()
        }
        return self.agreement.update(values, heard)

    def _search(self, tag_ids: tuple[int, ...], news: TeamNews) -> Post:
        if not (self._lost and self._lost[0] == tag_ids and self._lost[1].phase == "searching"):
            first, *others = (each for each in self._scenario.targets if each.tag_id in tag_ids)
            self._lost = (
                tag_ids,
                self._searcher_for(replace(self._scenario, target=first, other_targets=tuple(others))),
            )
        errand = self._lost[1].step(
            news.time_s, news.look, news.sigma_m, news.heard, news.intents, news.territory
        )
        return Post(errand.place_m, errand.goal_m, errand.wanted, errand.keep)

    def _cells_to(self, place_m: Vec2, news: TeamNews) -> tuple[Mask, Mask]:
        offset_m, cells = np.subtract(place_m, self._vehicle_m), news.territory.cells
        shares = np.array(_ASKED_M) / max(math.hypot(*offset_m), _ARRIVED_M)
        way_m, reach_m = (self._vehicle_m + shares[:, None] * offset_m).tolist(), self._roster.home_reach_m
        along = [cells.around(each, reach_m + _ROOM_M) for each in way_m]
        ready = cells.around(self._vehicle_m, reach_m + _READY_M)
        ours_m = np.linalg.norm(cells.centres_m - self._vehicle_m, axis=1)
        for intent in (each.intent for each in news.intents.values() if each.intent.airborne):
            ready &= ours_m < np.linalg.norm(cells.centres_m - intent.position_m[:2], axis=1)
        return np.logical_or.reduce([ready, *along]), np.logical_or.reduce(along[:3])
