"""pomdp-py's POMCP on the mission model, written in plain Python as that library's users write theirs."""

import math
import random
import time
from dataclasses import dataclass
from typing import Any

import pomdp_py

from service.geometry import Vec2, Vec3, clamp, segment_hits_box
from service.planning import Action
from service.scenario import Scenario
from tools.sim import world

_HORIZON = 40
_PARTICLES = 1000


@dataclass(frozen=True)
class _State(pomdp_py.State):  # type: ignore[misc]
    position: Vec3
    velocity_mps: Vec2
    target: Vec2
    corner: int
    sighted: bool = False
    crashed: bool = False


@dataclass(frozen=True)
class _Action(pomdp_py.Action):  # type: ignore[misc]
    direction: tuple[int, int, int]


@dataclass(frozen=True)
class _Observation(pomdp_py.Observation):  # type: ignore[misc]
    landmark: bool
    quadrant: tuple[bool, bool] | None


_ACTIONS = [_Action(action.direction) for action in Action]


def _hits(start: Vec3, end: Vec3, boxes: list[tuple[Vec3, Vec3]]) -> bool:
    (west, east), (south, north) = sorted((start[0], end[0])), sorted((start[1], end[1]))
    for low, high in boxes:
        near = low[0] <= east and west <= high[0] and low[1] <= north and south <= high[1]
        if near and segment_hits_box(start, end, low, high):
            return True
    return False


class _Motion(pomdp_py.TransitionModel):  # type: ignore[misc]
    """For a looping target. The library has no end to an episode, so a crash leaves the vehicle in place."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self.steps = scenario, 0
        self._boxes = [box.corners() for box in scenario.obstacles]
        self._grown_boxes = [box.corners(world.CRASH_MARGIN_M) for box in scenario.obstacles]

    def sample(self, state: _State, action: _Action) -> _State:
        self.steps += 1
        target, low, high = self._scenario.target, self._scenario.region.min, self._scenario.region.max
        distance_m = target.speed_mps + random.uniform(-1, 1) * target.speed_spread_mps
        place, corner = world.along_route(target.route, state.target, state.corner, distance_m)
        (x, y, z), (vx, vy), (forward, left, up) = state.position, state.velocity_mps, action.direction
        cx, cy = world.SPEED_MPS * forward, world.SPEED_MPS * left
        dx, dy = cx + world.TRAVEL_CARRY * (vx - cx), cy + world.TRAVEL_CARRY * (vy - cy)
        veer_rad = math.radians(clamp(random.gauss(0, 1), -2, 2))
        x += dx - veer_rad * dy + random.gauss(0, 0.02)
        y += dy + veer_rad * dx + random.gauss(0, 0.02)
        z += world.CLIMB_M * up
        inside = low[0] <= x <= high[0] and low[1] <= y <= high[1] and low[2] <= z <= high[2]
        if not inside or _hits(state.position, (x, y, z), self._grown_boxes):
            return _State(state.position, (0, 0), place, corner, crashed=True)
        in_footprint = abs(place[0] - x) <= 0.375 * z and abs(place[1] - y) <= 0.5 * z
        sighted = in_footprint and not _hits((x, y, z), (*place, 0.0), self._boxes)
        velocity_mps = cx + world.VELOCITY_CARRY * (vx - cx), cy + world.VELOCITY_CARRY * (vy - cy)
        return _State((x, y, z), velocity_mps, place, corner, sighted)


class _Cameras(pomdp_py.ObservationModel):  # type: ignore[misc]
    def __init__(self, scenario: Scenario) -> None:
        self._tags = [tag.position for tag in scenario.tags]

    def sample(self, state: _State, action: _Action) -> _Observation:
        x, y, z = state.position
        landmark = any(
            0 < tag_x - x <= 1 and abs(tag_y - y) <= 0.9 * (tag_x - x) and abs(tag_z - z) <= 0.5 * (tag_x - x)
            for tag_x, tag_y, tag_z in self._tags
        )
        return _Observation(landmark, (state.target[0] > x, state.target[1] > y) if state.sighted else None)


class _Rewards(pomdp_py.RewardModel):  # type: ignore[misc]
    def sample(self, state: _State, action: _Action, after: _State) -> float:
        return world.reward_for(after.crashed, after.sighted)


class _RandomPolicy(pomdp_py.RandomRollout):  # type: ignore[misc]
    def get_all_actions(self, state: Any = None, history: Any = None) -> list[_Action]:
        return _ACTIONS

    def rollout(self, state: _State, history: Any = None) -> _Action:
        return random.choice(_ACTIONS)


def steps_per_cpu_s(scenario: Scenario, budget_s: float) -> float:
    route, motion, policy = scenario.target.route, _Motion(scenario), _RandomPolicy()
    corners = [index % len(route) for index in range(_PARTICLES)]
    belief = pomdp_py.Particles([_State(scenario.start.position, (0, 0), route[at], at) for at in corners])
    agent = pomdp_py.Agent(belief, policy, motion, _Cameras(scenario), _Rewards())
    search = pomdp_py.POMCP(
        max_depth=_HORIZON,
        planning_time=budget_s,
        discount_factor=world.DISCOUNT,
        exploration_const=world.SIGHTING_REWARD,
        rollout_policy=policy,
    )
    began_s = time.thread_time()
    search.plan(agent)
    return motion.steps / (time.thread_time() - began_s)
