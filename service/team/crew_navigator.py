"""The planner thread's share of a team: where to head for, and which cells that takes."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from service.geometry import Vec3
from service.planning import Planner, Sensing, StepResponse
from service.scenario import Scenario
from service.team.borders import fences_m
from service.team.cells import Mask
from service.team.crew_album import Album
from service.team.crew_values import Errand, Found, TeamNews
from service.team.crew_watch import Post, TeamWatch
from service.team.ledger import Heard
from service.team.messages import Find
from service.team.roster import Roster
from service.team.scout import Method
from service.team.searcher import Searcher
from service.watch.values import WatchSummary

Vehicle = tuple[
    Sensing, StepResponse, float, float
]  # with its clearance, and the height that it watches from


@dataclass(frozen=True)
class Membership:
    roster: Roster
    me: int
    keep_following: bool
    album: Album
    method: Method = "nats"

    def navigator(self, scenario: Scenario, vehicle: Vehicle, known: bool, seed: int) -> "Navigator":
        return Navigator(self, scenario, vehicle, known, seed)


class Navigator:
    """For one flight. `scenario` is the planner's."""

    def __init__(
        self, team: Membership, scenario: Scenario, vehicle: Vehicle, known: bool, seed: int
    ) -> None:
        self._team, self._scenario, self._seed = team, scenario, seed
        self._sensing, self._response, self._clearance_m, watch_height_m = vehicle
        self._searcher = self._searcher_for(scenario)
        self._watch: TeamWatch | None = None
        if team.keep_following:
            craft = self._sensing, self._response, watch_height_m
            self._watch = TeamWatch(scenario, known, craft, seed, (team.roster, team.me), self._searcher_for)
        self._news: deque[TeamNews] = deque()
        self._confined_to: object = None
        self._unsaid: list[Found] = []

    def revise(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._searcher.revise(scenario)
        if self._watch:
            self._watch.revise(scenario)

    def hear(self, news: TeamNews) -> None:
        self._news.append(news)

    def guide(
        self, planner: Planner, refinements: int, budget_s: float
    ) -> tuple[Errand, WatchSummary | None]:
        """Takes in every step since the last call, and gives the planner its borders and its errand."""
        while self._news:
            news = self._news.popleft()
            self._last = news, self._step(news)
        (news, post), searcher, team = self._last, self._searcher, self._team
        finds, self._unsaid = tuple(self._unsaid), []
        all_found, summary = len(searcher.found) == len(self._scenario.targets), None
        if self._watch and all_found:
            own, summary = self._watch.post(news, refinements, budget_s)
            post = own or post
        if news.territory.foreign_m is not self._confined_to:
            self._confined_to = news.territory.foreign_m
            sizes_m = team.roster.separation_m, self._clearance_m
            planner.keep_out(fences_m(news.territory, *sizes_m))
        planner.head_for(post.place_m)
        errand = Errand(
            "watching" if self._watch and all_found else searcher.phase,
            _plain(post.goal_m),
            _listed(post.wanted),
            _listed(post.keep),
            all_found,
            finds,
            self._watch.agreement.bids if self._watch else (),
            self._watch.agreement.own if self._watch else (),
        )
        return errand, summary

    def _step(self, news: TeamNews) -> Post:
        team = self._team
        if news.step >= self._scenario.goal.max_steps and not team.keep_following:
            self._searcher.go_home()
        finds = (
            Find(each.tag_id, (*each.position_m, 0.0), each.sigma_m, each.confidence) for each in news.finds
        )
        heard = (*news.heard, *(Heard(team.me, news.time_s, each) for each in finds))
        errand = self._searcher.step(
            news.time_s, news.look, news.sigma_m, heard, news.intents, news.territory
        )
        for each in errand.finds:
            name, (x, y, _) = team.roster.names[team.me], _plain(each.position_m)
            picture = team.album.picture(each.tag_id)
            self._unsaid.append(Found(name, each.tag_id, (x, y), each.sigma_m, each.confidence, picture))
        if self._watch:
            self._watch.take_in(news)
        return Post(errand.place_m, errand.goal_m, errand.wanted, errand.keep)

    def _searcher_for(self, scenario: Scenario) -> Searcher:
        vehicle = self._sensing, self._response, self._clearance_m
        return Searcher(scenario, self._team.roster, self._team.me, *vehicle, self._team.method, self._seed)


def _plain(place_m: Vec3) -> Vec3:
    x, y, z = map(float, place_m)
    return x, y, z


def _listed(cells: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(cells).tolist())
