"""The watch in flight: turns a scenario and the steps' sightings into a place to head for, or a search."""

import math
from collections.abc import Sequence

import numpy as np

from native.watch_search import MAX_MODES
from service.geometry import Array, Vec2, rotate
from service.obstacles import Obstacles
from service.perception.estimate import Sighting
from service.perception.target import NEAR_SIGMA_M, SIGMA_PER_M
from service.planning import Observation, Sensing, StepResponse
from service.scenario import Scenario, Target
from service.watch.roads import Roads
from service.watch.rota import Rota
from service.watch.values import WatchSummary
from service.watch.watcher import Craft, Foresight, Glimpse, Habits, Watcher

_FORESIGHT = Foresight(horizon_steps=24, discount=0.96)
_SIGHTING_PRIZE_M2 = 2.0  # for a target that is owed one
_WAITING_IMPORTANCE = 0.1  # of a target that has had its turn while another has not
_START_SIGMA_M = 0.3
_OFF_ROUTE_SIGMA_M = 0.15
_LEAST_STRIDE_SIGMA_M = 0.08
_SPEED_DOUBT = 0.1  # a route's speed is wrong by about this share
_PACE_DRIFT = 0.02  # and changes by this share in a step
_LEAST_ROAMING_MPS = 0.3
_CELL_M = 0.1
_MAX_CELLS = 1_000_000


class Duty:
    """It watches from `height_m`. Unless `known`, it ignores the targets' routes and starts."""

    def __init__(
        self,
        scenario: Scenario,
        known: bool,
        sensing: Sensing,
        response: StepResponse,
        height_m: float,
        seed: int,
    ) -> None:
        self._tag_ids, self._height_m = [each.tag_id for each in scenario.targets], height_m
        self._region, self._vehicle_m = scenario.region, scenario.start.position[:2]
        craft = Craft(
            speed_mps=response.speed_mps,
            view_m=(sensing.footprint_ahead * height_m, sensing.footprint_aside * height_m),
            near_sigma_m=NEAR_SIGMA_M,
            sigma_per_m=SIGMA_PER_M,
            detection_probability=min(sensing.detection_probability, 0.995),
            height_m=height_m,
            forward=rotate((1, 0), math.radians(scenario.start.yaw_deg)),
        )
        habits = [_habits_of(target, known) for target in scenario.targets]
        self._watcher = Watcher(habits, craft, _FORESIGHT, seed)
        self._rota = Rota(len(habits), scenario.goal.sightings)
        self.revise(scenario)
        for index, (target, each) in enumerate(zip(scenario.targets, habits, strict=True)):
            if (corners := len(each.roads.ends_m)) > MAX_MODES:
                self._watcher.scatter(index)
            elif corners:
                self._watcher.expect(index, [(road, 0.0) for road in range(corners)], _START_SIGMA_M)
            elif known and len(target.starts) <= MAX_MODES:
                self._watcher.expect_off_road(index, target.starts, _START_SIGMA_M)

    def revise(self, scenario: Scenario) -> None:
        self._watcher.set_floor(*_floor_of(scenario))

    def observe(
        self,
        observation: Observation,
        sightings: Sequence[Sighting],
        now_s: float,
        stepped: bool,
        distant: Sequence[Sighting] = (),
    ) -> None:
        """Unless a step has been flown, it takes only the vehicle's position.

        `distant` sightings move the beliefs, but a target is still owed its sightings from above.
        """
        self._vehicle_m = observation.position[:2]
        if not stepped:
            return
        own_sigma_m = max(observation.position_sigma_m or (0.0,))
        by_tag = {
            each.tag_id: Glimpse(
                each.position_m,
                math.hypot(each.sigma_m, own_sigma_m),
                min(max(now_s - each.time_s, 0.0), 1.0),
            )
            for each in (*distant, *sightings)  # of one tag's, the last is kept
        }
        glimpses = [by_tag.get(tag_id) for tag_id in self._tag_ids]
        self._watcher.update(self._vehicle_m, observation.position[2], glimpses)
        self._rota.update([any(each.tag_id == tag_id for each in sightings) for tag_id in self._tag_ids])

    def decide(self, refinements: int, budget_s: float) -> WatchSummary:
        beliefs = tuple(self._watcher.belief(index) for index in range(len(self._tag_ids)))
        if self._rota.must_search([not each.modes for each in beliefs]):
            return WatchSummary(beliefs, None)
        owed = self._rota.owed
        importance = [1.0 if each or not any(owed) else _WAITING_IMPORTANCE for each in owed]
        prizes = [_SIGHTING_PRIZE_M2 if each else 0.0 for each in owed]
        aim_m = self._watcher.plan(self._vehicle_m, refinements, budget_s, importance, prizes)
        x, y = np.clip(aim_m, self._region.min[:2], self._region.max[:2]).tolist()
        return WatchSummary(beliefs, (x, y, self._height_m))


def _habits_of(target: Target, known: bool) -> Habits:
    return Habits(
        tag_id=target.tag_id,
        roads=Roads.loop(target.route) if known and target.motion == "loop" else Roads(),
        speed_mps=target.speed_mps,
        speed_sigma_mps=_SPEED_DOUBT * target.speed_mps,
        stride_sigma_m=math.hypot(target.speed_spread_mps / math.sqrt(3), _LEAST_STRIDE_SIGMA_M),
        pace_sigma_mps=_PACE_DRIFT * target.speed_mps,
        lateral_sigma_m=_OFF_ROUTE_SIGMA_M,
        roaming_speed_mps=max(target.speed_mps, _LEAST_ROAMING_MPS),
    )


def _floor_of(scenario: Scenario) -> tuple[Array, Vec2, float]:
    """The height of what stands on each cell of the region, its lowest corner and a cell's side."""
    low_m, boxes = scenario.region.min[:2], Obstacles.of(scenario)
    extent_m = np.subtract(scenario.region.max[:2], low_m)
    cell_m = max(_CELL_M, math.sqrt(extent_m.prod() / _MAX_CELLS))
    return boxes.tops_m(low_m, cell_m, np.ceil(extent_m / cell_m)), low_m, cell_m
