"""The planner: a belief that observations update, and a search that chooses each action from it."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, get_args

import msgspec
import numpy as np
from msgspec.structs import replace

from native.mission_search import UNLIMITED_EPISODES, MissionSearch, Report
from service.geometry import Array, Vec2, Vec3
from service.planning import checks
from service.planning.belief import Belief
from service.planning.flow_field import FlowField
from service.planning.model import map_of, settings_of
from service.planning.target_prior import TargetPrior
from service.planning.turns import Look
from service.planning.values import (
    MAX_DISTANCE_M,
    MAX_SIGMA_M,
    Action,
    BeliefSummary,
    Observation,
    SearchSummary,
    Sensing,
    StepResponse,
    Tuning,
)
from service.planning.vehicle_belief import VehicleBelief
from service.scenario import CLEARANCE_M, Obstacle, Scenario, check_scenario
from service.toml_file import convert

Assumption = Literal["known", "unknown", "learned"]

MAX_THREADS = 16
MAX_BUDGET_S = 600.0
MAX_EPISODES = 10**9
MAX_FENCES = 2000  # what the search has room for beside the most obstacles
SIGHTINGS_AHEAD = 10  # the most that the search plans for, and what it plans for once the goal is met

TARGET_STATES = 256
HEIGHT_BONUS_STEPS = 0.1  # for a climb or descent towards the preferred height

GUIDE_WEIGHT = 1.5  # of the guide's score in a decision, beside the tree's value
_ACTIONS = tuple(Action)  # in the order of the C enum


class Planner:
    """Chooses one action a second. Use it from one thread at a time; searching releases the GIL.

    `assume="unknown"` ignores the scenario's target motion, and `"learned"` has `flow` in its place.
    Boxes are grown by `clearance_m`, and the region's sides are drawn in by `edge_margin_m`;
    the planner keeps a further gap for its uncertainty.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int = 1,
        threads: int = 1,
        assume: Assumption = "known",
        sensing: Sensing = Sensing(),  # noqa: B008 (frozen)
        response: StepResponse = StepResponse(),  # noqa: B008 (frozen)
        clearance_m: float = CLEARANCE_M,
        edge_margin_m: float = 0.0,
        tuning: Tuning = Tuning(),  # noqa: B008 (frozen)
        flow: FlowField | None = None,
    ) -> None:
        scenario = _checked(scenario)
        _check_type("sensing", sensing, Sensing)
        _check_type("tuning", tuning, Tuning)
        _check_type("response", response, StepResponse)
        response = convert(_plain(response), StepResponse, "step response")
        if assume not in get_args(Assumption):
            raise checks.refuse("assume", assume, " or ".join(map(repr, get_args(Assumption))))
        threads = checks.whole_number("threads", threads, 1, MAX_THREADS)
        margins_m = (
            checks.number("clearance_m", clearance_m, 0, 10),
            checks.number("edge_margin_m", edge_margin_m, 0, 10),
        )
        random = np.random.default_rng(checks.whole_number("seed", seed, 0, 2**64 - 1))

        prior = TargetPrior(scenario, assume == "known", random)
        settings = settings_of(scenario, prior, sensing, response, *margins_m, tuning)
        self._searches = [
            MissionSearch(settings, prior.waypoints, tuning.stored_episodes, int(each), tuning.max_lanes)
            for each in random.integers(2**32, size=threads)
        ]
        self._pool = ThreadPoolExecutor(MAX_THREADS, "planner")  # starts a thread only when one is needed
        self._fences, self._fence_top_m = list[tuple[float, ...]](), scenario.region.max[2] + 1
        self._set_map(scenario)
        self._learns, self._preferred_height_m = assume == "learned", math.nan
        if flow is not None:
            self._check_flow(flow)
            self._set_flow(flow)
            prior.take(flow)
        vehicle = VehicleBelief(scenario.start, response)
        self._belief = Belief(vehicle, prior, self._searches[0], sensing, random)
        self._sightings_left = float(scenario.goal.sightings)
        self._episodes_before = 0
        self._look, self._start_yaw_rad = Look(), math.radians(scenario.start.yaw_deg)
        self._share_belief()

    def plan(self, budget_s: float | None = None, episodes: int | None = None) -> Action:
        """Searches for a time or for a number of episodes; with `episodes`, a seed fixes the decision."""
        self._search(None, budget_s, episodes)
        reports = self.reports()
        self._look.choose(reports[0].notches if reports[0].safe[0] else 0)
        if self._look.is_turning and reports[0].safe[0]:
            return Action.HOVER
        return _ACTIONS[int(np.argmax(_values(reports) + self._height_bonuses()))]

    @property
    def yaw_rad(self) -> float:
        """The heading to fly the last plan's action at. It is the start's, unless `Tuning.turns` is set."""
        return self._start_yaw_rad + self._look.angle_rad

    def ponder(self, action: Action, budget_s: float | None = None, episodes: int | None = None) -> None:
        """Searches what to do after `action`, while it is flown. `update` keeps the work that still fits."""
        _check_type("action", action, Action)
        self._search(_ACTIONS.index(action), budget_s, episodes)

    def update(self, action: Action, observation: Observation) -> None:
        """Takes in the step that has just been flown."""
        _check_type("action", action, Action)
        _check_type("observation", observation, Observation)
        vehicle = self._belief.vehicle
        errors = vehicle.update(action, observation)
        self._sightings_left -= self._belief.update(observation, *errors, turned=self._look.is_turning)
        self._look.finish_step(observation.tag_seen)
        offset_m = None if observation.target_offset is None else tuple(observation.target_offset)
        self._episodes_before = sum(report.episodes_run for report in self.reports())
        for search in self._searches:
            search.advance(_ACTIONS.index(action), (*vehicle.safe_centre_m, vehicle.height_m), offset_m)
        self._share_belief()

    def relocate(self, position: Vec3, position_sigma_m: Vec2) -> None:
        """Sets where the vehicle is, without a step passing."""
        self._belief.vehicle.relocate(
            checks.vector("position", position, 3, -MAX_DISTANCE_M, MAX_DISTANCE_M),
            checks.vector("position_sigma_m", position_sigma_m, 2, 0, MAX_SIGMA_M),
        )
        self._belief.scatter_vehicles()
        for search in self._searches:
            search.forget()
        self._share_belief()

    def head_for(self, place: Vec3 | None) -> None:
        """Flies as near to `place` as is safe and hovers there; with None, looks for the target again."""
        if place is not None:
            checks.vector("place", place, 3, -MAX_DISTANCE_M, MAX_DISTANCE_M)
        for search in self._searches:
            search.set_errand(None if place is None else tuple(place))

    def revise(self, scenario: Scenario) -> None:
        """Takes the obstacles and landmarks of `scenario` in place of those that it had."""
        scenario = _checked(scenario, self._obstacles)
        self._belief.prior.survey(scenario)
        self._set_map(scenario)

    def keep_out(self, rectangles_m: Array) -> None:
        """Takes rows of x0, y0, x1, y1 as walls to the ceiling, in place of the last such."""
        rows = np.asarray(rectangles_m, float)
        fits = rows.shape[1:] == (4,) and len(rows) <= MAX_FENCES and (np.abs(rows) <= MAX_DISTANCE_M).all()
        if not (fits and (rows[:, :2] < rows[:, 2:]).all()):
            allowed = f"at most {MAX_FENCES} rows of x0, y0, x1, y1, with x0 < x1 and y0 < y1"
            raise checks.refuse("rectangles_m", rows, allowed)
        shapes_m = np.hstack((rows[:, 2:] + rows[:, :2], rows[:, 2:] - rows[:, :2])) / 2
        self._fences = [(*shape_m, self._fence_top_m) for shape_m in shapes_m.tolist()]
        self._share_map()

    def revise_flow(self, flow: FlowField) -> None:
        """Takes newly learned patterns. The episodes that they touch are replayed, and the rest are kept."""
        self._check_flow(flow)
        self._belief.adopt(flow)
        self._share_belief()
        self._set_flow(flow)

    def revise_response(self, response: StepResponse) -> None:
        """Takes a new step-response table, whose speed must be the old one's."""
        _check_type("response", response, StepResponse)
        response, vehicle = convert(_plain(response), StepResponse, "step response"), self._belief.vehicle
        if response.speed_mps != vehicle.response.speed_mps:
            raise checks.refuse(
                "response.speed_mps", response.speed_mps, f"{vehicle.response.speed_mps}, as before"
            )
        if response != vehicle.response:
            vehicle.response = response
            for search in self._searches:
                search.set_response(response.climb_m, response.travel_carry, response.velocity_carry)

    def prefer_height(self, height_m: float | None) -> None:
        """Tips the choice between actions that are almost equally good. None ends that."""
        self._preferred_height_m = (
            math.nan if height_m is None else checks.number("height_m", height_m, 0, MAX_DISTANCE_M)
        )

    def rule_out(self, chances_seen: Callable[[Array], Array]) -> None:
        """Takes in a look by another camera that saw nothing. It is asked, for (n, 2) places, how likely it
        was to see a target at each."""
        places_m = self._belief.targets_m()
        chances = np.asarray(chances_seen(places_m), float)
        if chances.shape != (len(places_m),) or not ((chances >= 0) & (chances <= 1)).all():
            raise checks.refuse("chances_seen's answer", chances, "a chance from 0 to 1 for each place")
        self._belief.rule_out(chances)
        self._share_belief()

    def target_states(self) -> tuple[Array, Array]:
        """Equally likely positions and velocities of the target, each (256, 2)."""
        states = self._belief.sample(SIGHTINGS_AHEAD)[:TARGET_STATES]
        headings = np.column_stack((states["heading_x"], states["heading_y"])).astype(float)
        positions_m = np.column_stack((states["target_x"], states["target_y"])).astype(float)
        return positions_m, headings * states["pace"][:, None]

    def whereabouts(self) -> tuple[Vec3, Vec2]:
        """The vehicle's position, and its spread in x and y."""
        vehicle = self._belief.vehicle
        (x, y), (sigma_x, sigma_y) = vehicle.mean_m.tolist(), vehicle.sigma_m.tolist()
        return (x, y, vehicle.height_m), (sigma_x, sigma_y)

    def belief(self) -> BeliefSummary:
        return self._belief.summary()

    def search_summary(self) -> SearchSummary:
        reports = self.reports()
        return SearchSummary(
            episodes=sum(report.episodes_run for report in reports) - self._episodes_before,
            lost_steps=tuple(
                round(0 - v, 2) if math.isfinite(v) else None for v in _values(reports).tolist()
            ),
        )

    def reports(self) -> list[Report]:
        """Each thread's action values and counts of work."""
        return [search.report() for search in self._searches]

    def _share_belief(self) -> None:
        left = round(self._sightings_left)
        left = left if 0 < left < SIGHTINGS_AHEAD else SIGHTINGS_AHEAD
        for search in self._searches:
            search.set_belief(self._belief.sample(left))

    def _search(self, committed: int | None, budget_s: float | None, episodes: int | None) -> None:
        if budget_s is not None and episodes is None:
            deadline_s = time.monotonic() + checks.number("budget_s", budget_s, 0, MAX_BUDGET_S)
            each = UNLIMITED_EPISODES
        elif episodes is not None and budget_s is None:
            deadline_s = math.inf
            each = math.ceil(checks.whole_number("episodes", episodes, 1, MAX_EPISODES) / len(self._searches))
        else:
            raise checks.refuse("(budget_s, episodes)", (budget_s, episodes), "exactly one of the two")

        self._on_each(lambda search: search.search(committed, each, deadline_s - time.monotonic()))

    def _height_bonuses(self) -> Array:
        vehicle = self._belief.vehicle
        gap = (self._preferred_height_m - vehicle.height_m) / vehicle.response.climb_m
        if math.isnan(gap):
            return np.zeros(len(_ACTIONS))
        return np.array([HEIGHT_BONUS_STEPS * (abs(gap) - abs(gap - each.direction[2])) for each in _ACTIONS])

    def _check_flow(self, flow: FlowField) -> None:
        _check_type("flow", flow, FlowField)
        if not self._learns:
            raise checks.refuse("flow", "given", "left out unless assume is 'learned'")

    def _set_flow(self, flow: FlowField) -> None:
        self._on_each(lambda search: search.set_flow(flow.cells, flow.low_m.tolist(), flow.high_m.tolist()))

    def _set_map(self, scenario: Scenario) -> None:
        self._obstacles, self._map = scenario.obstacles, map_of(scenario)
        self._share_map()

    def _share_map(self) -> None:
        boxes, landmarks = [*self._map[0], *self._fences], self._map[1]
        self._on_each(lambda search: search.set_map(boxes, landmarks))

    def _on_each(self, work: Callable[[MissionSearch], None]) -> None:
        others = [self._pool.submit(work, search) for search in self._searches[1:]]
        work(self._searches[0])
        for other in others:
            other.result()


def _check_type(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise checks.refuse(name, value, f"of type {kind.__name__}")


def _checked(scenario: Scenario, trusted: tuple[Obstacle, ...] = ()) -> Scenario:
    """A box may stand anywhere, even on the start or the route: one can be put there in flight."""
    _check_type("scenario", scenario, Scenario)
    # A table that was built in Python has not been through its bounds.
    known, boxes = set(map(id, trusted)), scenario.obstacles
    kept = tuple(box for box in boxes if id(box) in known) if known and isinstance(boxes, tuple) else ()
    if kept:  # checking thousands again would hold up a decision
        scenario = replace(scenario, obstacles=tuple(box for box in boxes if id(box) not in known))
    scenario = convert(_plain(scenario), Scenario, "scenario")
    check_scenario(replace(scenario, obstacles=()), "scenario")
    return replace(scenario, obstacles=kept + scenario.obstacles)


def _plain(table: msgspec.Struct) -> dict[str, object]:
    plain: dict[str, object] = msgspec.to_builtins(table, enc_hook=lambda array: array.tolist())
    return plain


def _values(reports: list[Report]) -> Array:
    """Minus the steps that each action will lose; minus infinity if it is unsafe."""
    visits = np.array([report.visits for report in reports])
    totals = (visits * [report.value for report in reports]).sum(axis=0)
    guide = np.mean([report.plan_value for report in reports], axis=0)
    safe, visits = np.array(reports[0].safe), visits.sum(axis=0)
    # On a budget too small for the tree to try every safe action, the guide decides alone.
    tree = totals / np.maximum(visits, 1) if visits[safe].all() else guide
    return np.where(safe, (tree + GUIDE_WEIGHT * guide) / (1 + GUIDE_WEIGHT), -np.inf)
