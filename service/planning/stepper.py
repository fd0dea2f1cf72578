"""The planner's side of the one-second step: takes what was observed, answers with the next action."""

import math
import os
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from msgspec import Meta, structs

from service.geometry import Array, Vec2, Vec3, clamp
from service.gimbal.lookout import GimbalCamera, GimbalLookout, with_distant, zoom_by_height
from service.gimbal.values import Aim, Look
from service.perception.camera import Camera
from service.perception.estimate import Sighting
from service.perception.optics import Optics
from service.planning import (
    Action,
    BeliefSummary,
    Observation,
    Planner,
    SearchSummary,
    Sensing,
    StepResponse,
    Tuning,
)
from service.scenario import Region, Scenario
from service.study.lesson import Lesson
from service.team.crew_values import Errand, TeamNews
from service.toml_file import Table
from service.watch.duty import Duty
from service.watch.values import WatchSummary
from service.watch.watcher import UNLIMITED_REFINEMENTS

if TYPE_CHECKING:
    from service.team.crew_navigator import Membership

_TRACKING_ERROR_M = 0.1  # plans keep this much further off than the guard, so the two seldom disagree
_BUSY_CORES = 3  # control and the two cameras
_MOST_SPARE_CORES = 4
_SMALLEST_TAG_PX = 18.0
_TAG_REACH = 0.75  # from a tag's centre to the outside of its white margin, at a typical angle, in sizes
_SEARCHED_TAG_PX = 22.0  # from any higher, the search would pass over the target without reading its tag
_WATCHED_TAG_PX = 30.0  # the watch flies no higher than keeps every target's tag this wide
_WATCH_HEADROOM_M = 0.2
_WATCH_SHARE = 0.3  # of a decision's time
_EPISODES_PER_REFINEMENT = 40  # of the watch's search, when a decision is counted in episodes


class PlannerSettings(Table, frozen=True):
    assume: Literal["known", "unknown", "learned"] = "unknown"
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 1
    threads: Annotated[int, Meta(ge=0, le=16)] = 0  # 0 takes the cores that control and vision leave
    decide_s: Annotated[float, Meta(ge=0.001, le=0.06)] = 0.03  # search between observation and action
    ponder_s: Annotated[float, Meta(ge=0, le=0.8)] = 0.7  # search while the action is flown
    detection_probability: Annotated[float, Meta(ge=0.01, le=1)] = 0.95
    false_detection_probability: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    turns: bool = False  # it may turn to face a landmark
    response: StepResponse = StepResponse()
    model: Annotated[str, Meta(min_length=1)] | None = None  # the file of what is "learned"


@dataclass(frozen=True, slots=True)
class NewFlight:
    """Sent while arming, since building a planner takes too long to do at the first step."""


@dataclass(frozen=True, slots=True)
class MapChange:
    """The obstacles or landmarks are now those of `scenario`, in this flight and later ones."""

    scenario: Scenario


@dataclass(frozen=True, slots=True)
class StepReport:
    """Step `index` is beginning. The first of a flight has nothing `flown` before it."""

    index: int
    time_s: float
    flown: Action | None
    observation: Observation
    sightings: tuple[Sighting, ...] = ()  # the last of each target that was seen in the step
    gimbal_sightings: tuple[Sighting, ...] = ()  # the same from the gimbal
    gimbal_looks: tuple[Look, ...] = ()
    response: StepResponse | None = None  # a revised table, when the vehicle has been found to differ


@dataclass(frozen=True, slots=True)
class Decision:
    report_time_s: float  # of the report that it answers
    action: Action
    belief: BeliefSummary | None = None
    search: SearchSummary | None = None
    watch: WatchSummary | None = None  # with several targets
    yaw_rad: float | None = None  # the heading to fly it at; the start's if None
    aim: Aim | None = None  # for the gimbal; None leaves it as it is
    team: Errand | None = None


class Stepper:
    """With several targets the watch says where to go, and the planner flies there.

    The planner is then told of no sighting, so its belief is that of a target which has not been found.
    That is what it searches with while the watch has lost one. In a team, the navigator says where to go.
    """

    def __init__(
        self,
        settings: PlannerSettings,
        scenario: Scenario,
        down: Camera,
        front: Camera,
        clearance_m: float,
        gimbal: GimbalCamera | None = None,
        team: "Membership | None" = None,
    ) -> None:
        self._gimbal, self.team = gimbal, team
        self._lesson: Lesson | None = None
        self._settings, self._scenario, self._clearance_m = settings, scenario, clearance_m
        self._sensing = replace(
            sensing_of(scenario, down, front),
            detection_probability=settings.detection_probability,
            false_detection_probability=settings.false_detection_probability,
        )
        tag_px_m = down.lens.fx * min(each.size_m for each in scenario.targets)
        self._ceiling_m, readable_m = tag_px_m / _SEARCHED_TAG_PX, tag_px_m / _WATCHED_TAG_PX
        low_m, high_m = scenario.region.min[2], scenario.region.max[2]
        self._watch_height_m = clamp(readable_m, low_m, high_m - _WATCH_HEADROOM_M)
        self._reset()

    def teach(self, lesson: Lesson) -> None:
        """From any thread. The planner takes it in once it has answered a step."""
        self._lesson = lesson

    def _reset(self) -> None:
        settings, self._duty = self._settings, None
        scenario, self._navigator = _with_ceiling(self._scenario, self._ceiling_m), None
        clearance_m, known = self._clearance_m + _TRACKING_ERROR_M, settings.assume == "known"
        if self.team:
            vehicle = self._sensing, settings.response, clearance_m, self._watch_height_m
            self._navigator = self.team.navigator(scenario, vehicle, known, settings.seed)
        elif self._scenario.other_targets:
            self._duty = Duty(
                self._scenario,
                known,
                self._sensing,
                settings.response,
                self._watch_height_m,
                settings.seed,
            )
        self._taught, gimbal = self._lesson, self._gimbal
        self._lookout = gimbal and GimbalLookout(gimbal, self._scenario, self._sensing, settings.seed)
        self._planner = Planner(
            scenario,
            seed=self._settings.seed,
            threads=self._settings.threads or spare_cores(),
            assume="unknown" if known and (self._duty or self.team) else settings.assume,
            sensing=self._sensing,
            response=self._settings.response,
            clearance_m=clearance_m,
            edge_margin_m=_TRACKING_ERROR_M,
            tuning=Tuning(turns=settings.turns),
            flow=self._taught.flow if self._taught else None,
        )
        self._report: StepReport | None = None
        self._response: StepResponse | None = None

    def observe(self, report: NewFlight | MapChange | TeamNews | StepReport) -> bool:
        """True if a decision is due."""
        if isinstance(report, TeamNews):
            assert self._navigator is not None
            self._navigator.hear(report)
            return False
        if isinstance(report, NewFlight):
            self._reset()
            return False
        if isinstance(report, MapChange):
            self._planner.revise(report.scenario)
            if self._duty:
                self._duty.revise(report.scenario)
            if self._navigator:
                self._navigator.revise(_with_ceiling(report.scenario, self._ceiling_m))
            if self._lookout:
                self._lookout.sight.revise(report.scenario)
            self._scenario = report.scenario
            return False
        seen, distant = report.observation, report.gimbal_sightings
        self._response = report.response or self._response
        if self._duty:
            self._duty.observe(seen, report.sightings, report.time_s, report.flown is not None, distant)
        if self._duty or self.team:
            seen = replace(seen, target_offset=None, target_age_s=0.0)
        else:
            seen = with_distant(seen, distant, report.time_s)
        if report.flown is None:
            assert seen.position_sigma_m is not None
            self._planner.relocate(seen.position, seen.position_sigma_m)
        else:
            self._planner.update(report.flown, seen)
            if self._lookout and seen.target_offset is None:
                self._lookout.rule_out(self._planner, report.gimbal_looks, report.time_s)
        self._report = report
        return True

    def decide(self, budget_s: float | None = None, episodes: int | None = None) -> Decision:
        assert self._report is not None
        watch, errand, began_s = None, None, time.monotonic()
        refinements = UNLIMITED_REFINEMENTS if episodes is None else episodes // _EPISODES_PER_REFINEMENT
        watch_s = math.inf if budget_s is None else _WATCH_SHARE * budget_s
        if self._navigator:
            errand, watch = self._navigator.guide(self._planner, refinements, watch_s)
        elif self._duty:
            watch = self._duty.decide(refinements, watch_s)
            self._planner.head_for(watch.place_m)
        if budget_s is not None and (watch or errand):
            budget_s = max(budget_s - (time.monotonic() - began_s), 0.0)
        aim = self._choose_view(self._report.observation.position, watch)
        action = self._planner.plan(budget_s=budget_s, episodes=episodes)
        belief = _with_modes(self._planner.belief(), watch) if watch else self._planner.belief()
        search = self._planner.search_summary()
        return Decision(
            self._report.time_s, action, belief, search, watch, self._planner.yaw_rad, aim, errand
        )

    def _choose_view(self, vehicle_m: Vec3, watch: WatchSummary | None) -> Aim | None:
        if self._lookout:
            return self._lookout.aim(self._planner, watch, self._taught, vehicle_m)
        if self._settings.assume == "learned" and not (watch or self.team):
            top_m = min(self._ceiling_m, self._scenario.region.max[2]) - _WATCH_HEADROOM_M
            stride_m = self._settings.response.speed_mps
            zoom_by_height(self._planner, self._taught, vehicle_m, top_m, self._sensing, stride_m)
        return None

    def ponder(self, decision: Decision, budget_s: float | None = None, episodes: int | None = None) -> None:
        if (lesson := self._lesson) and lesson is not self._taught:
            self._taught = lesson
            self._planner.revise_flow(lesson.flow)
        response, self._response = self._response, None
        if response:  # put off until now, when the step's decision has gone out
            self._planner.revise_response(response)
        self._planner.ponder(decision.action, budget_s=budget_s, episodes=episodes)


def _with_ceiling(scenario: Scenario, ceiling_m: float) -> Scenario:
    low_m, (x, y, top_m) = scenario.region.min, scenario.region.max
    top_m = min(top_m, max(ceiling_m, scenario.start.position[2] + _WATCH_HEADROOM_M))
    return structs.replace(scenario, region=Region(low_m, (x, y, top_m)))


def _with_modes(belief: BeliefSummary, watch: WatchSummary) -> BeliefSummary:
    """Shares the likely places out among the targets. A lost one has the planner's own."""
    stride, places_m = len(watch.targets), list[Vec2]()
    for index, target in enumerate(watch.targets):
        searched_m = belief.target_particles_m[index::stride]
        places_m += target.likely_places_m(len(searched_m)) if target.modes else searched_m
    (x, y), (sigma_x, sigma_y) = np.mean(places_m, axis=0).tolist(), np.std(places_m, axis=0).tolist()
    return replace(
        belief, target_mean_m=(x, y), target_sigma_m=(sigma_x, sigma_y), target_particles_m=tuple(places_m)
    )


def spare_cores() -> int:
    return min(max(len(os.sched_getaffinity(0)) - _BUSY_CORES, 1), _MOST_SPARE_CORES)


def sensing_of(scenario: Scenario, down: Camera, front: Camera) -> Sensing:
    """What the calibrated cameras can really see. The whole of a tag has to be in the picture."""
    down_rays, front_rays = _edge_rays(down), _edge_rays(front)
    on_floor = down_rays[:, :2] / np.maximum(-down_rays[:, 2:], 0.5)
    on_wall = front_rays[:, 1:] / np.maximum(front_rays[:, :1], 0.5)
    tag_reach = _TAG_REACH * max(each.size_m for each in scenario.targets) / scenario.region.max[2]
    ahead, aside = np.maximum(np.minimum(on_floor.max(0), -on_floor.min(0)) - tag_reach, 0.05).tolist()
    sideways, vertical = np.maximum(np.minimum(on_wall.max(0), -on_wall.min(0)), 0.05).tolist()
    tag_m = min((tag.size_m for tag in scenario.tags), default=scenario.target.size_m)
    return Sensing(
        footprint_ahead=ahead,
        footprint_aside=aside,
        landmark_range_m=front.lens.fx * tag_m / _SMALLEST_TAG_PX,
        landmark_aside=sideways,
        landmark_vertical=vertical,
    )


def _edge_rays(camera: Camera) -> Array:
    """Unit directions, on the body's axes, through the middle of each edge of the picture."""
    optics = Optics(camera)
    rays = optics.rays(np.array(((0.5, 0), (0.5, 1), (0, 0.5), (1, 0.5))) * optics.size_px)
    directions: Array = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    return directions @ camera.mount.body_from_camera().T
