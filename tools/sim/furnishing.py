"""Gives any floor, drawn or mapped, its landmarks and a target."""

import math
import random
from typing import Literal

import numpy as np
from msgspec.structs import replace

from service.box_set import BoxSet
from service.geometry import Array, Vec2, rotate
from service.scenario import Goal, Landmark, Scenario, box_set
from tools.sim.floor_plan import CELL_M, FloorPlan

Motion = Literal["loop", "escape"]

ROOM_M = 0.7  # to each side of a way that the vehicle fits through: its clearance, and room for doubt
_TAG_IDS = range(587)
_TAG_SIZE_M = 0.2
_HEIGHTS_M = (1.3, 1.8, 2.3)
_WALL_WITHIN_M = 1.3
_STAND_OFFS_M = (0.01, 0.05, 0.1, 0.15)  # a mapped wall is ragged
_FLOOR_PER_STOP_M2 = 30.0
_FLOOR_PER_START_M2 = 8.0
_STEPS_PER_M2 = 2.5


def with_landmarks(scenario: Scenario, seed: int, spacing_m: float = 3.0, room_m: float = ROOM_M) -> Scenario:
    """Hangs them on the walls ahead of the vehicle's heading and, half as densely, on those beside it."""
    dice, boxes = random.Random(f"landmarks {seed}"), box_set(scenario.obstacles)
    places_m = FloorPlan(scenario, room_m).places_m
    # Many places to each square of the spacing. The start comes first, for a fix at take-off.
    count = min(len(places_m), int(len(places_m) * CELL_M**2 * 64 / spacing_m**2) + 50)
    drawn = [scenario.start.position[:2], *places_m[dice.sample(range(len(places_m)), count)].tolist()]
    used = {target.tag_id for target in scenario.targets} | {tag.id for tag in scenario.tags}
    ids, tags = [each for each in reversed(_TAG_IDS) if each not in used], list(scenario.tags)
    for turn_deg, gap_m in ((0, spacing_m), (90, 2 * spacing_m), (-90, 2 * spacing_m)):
        look_deg, hung = scenario.start.yaw_deg + turn_deg, np.empty((0, 2))
        for index, (x, y) in enumerate(drawn):
            height_m = dice.choice(_HEIGHTS_M) if index else min(_HEIGHTS_M)
            reach_m = _WALL_WITHIN_M if index else 3 * _WALL_WITHIN_M
            spot = _spot_on_wall(boxes, (x, y), math.radians(look_deg), height_m, reach_m)
            if ids and spot and np.linalg.norm(hung - spot, axis=1).min(initial=math.inf) >= gap_m:
                hung = np.vstack((hung, spot))
                tags.append(Landmark(ids.pop(), _TAG_SIZE_M, (*spot, height_m), (look_deg + 180.0) % 360))
    return replace(scenario, tags=tuple(tags))


def _spot_on_wall(boxes: BoxSet, eye: Vec2, look_rad: float, height_m: float, reach_m: float) -> Vec2 | None:
    """Where a whole tag can hang on the first wall along a level ray, if there is one."""
    ahead, aside = np.array(rotate((1, 0), look_rad)), np.array(rotate((0, _TAG_SIZE_M * 0.7), look_rad))
    top_m = height_m + _TAG_SIZE_M

    def blocked(a: Array, b: Array, z_m: float) -> bool:
        return boxes.first_hit((*a.tolist(), z_m), (*b.tolist(), z_m)) is not None

    start, near_m, far_m = np.array(eye), 0.0, reach_m
    if not blocked(start, start + reach_m * ahead, top_m):
        return None
    while far_m - near_m > 0.002:
        middle_m = (near_m + far_m) / 2
        hit = blocked(start, start + middle_m * ahead, top_m)
        near_m, far_m = (near_m, middle_m) if hit else (middle_m, far_m)
    if not all(
        blocked(start + side, start + side + (far_m + 0.2) * ahead, top_m) for side in (aside, -aside)
    ):
        return None  # it would stick out past a corner
    for stand_off_m in _STAND_OFFS_M:
        spot = (start + (near_m - stand_off_m) * ahead).round(2)
        if not blocked(spot - aside, spot + aside, height_m - _TAG_SIZE_M):
            return float(spot[0]), float(spot[1])
    return None


def with_target(scenario: Scenario, seed: int, motion: Motion, room_m: float = ROOM_M) -> Scenario:
    """It drives a round of the floor that the vehicle can reach, or flees from anywhere on it."""
    dice, plan = random.Random(f"target {seed}"), FloorPlan(scenario, room_m)
    area_m2 = len(plan.places_m) * CELL_M**2
    target = replace(scenario.target, motion=motion, route=(), starts=())
    if motion == "loop":
        target = replace(target, route=plan.tour(min(max(round(area_m2 / _FLOOR_PER_STOP_M2), 4), 40), dice))
    else:
        target = replace(
            target, starts=plan.spread(min(max(round(area_m2 / _FLOOR_PER_START_M2), 8), 400), dice)
        )
    steps = min(max(round(area_m2 * _STEPS_PER_M2, -2), 900), 100_000)
    return replace(scenario, target=target, goal=Goal(max_steps=int(steps)))
