"""The mission model, one rule at a time. It shares no code with the planner's own model of it."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from service.geometry import Vec2, clamp, rotate
from service.planning import Action, Observation
from service.scenario import Scenario, box_set

SPEED_MPS = 0.6
CLIMB_M = 0.3
TRAVEL_CARRY = 0.245
VELOCITY_CARRY = 0.018
CRASH_MARGIN_M = 0.3
TARGET_MARGIN_M = 0.15
TARGET_TRIES = 8
SIGHTING_REWARD, CRASH_REWARD, STEP_REWARD = 500.0, -70.0, -10.0
DISCOUNT = 0.97


@dataclass(frozen=True)
class Step:
    observation: Observation
    crashed: bool
    reward: float
    sighted: bool  # truly, and not by a false detection


@dataclass(frozen=True)
class Detector:
    """The chances, on each step, of missing a target in view and of reporting one where there is none."""

    miss_chance: float = 0.0
    false_chance: float = 0.0


def reward_for(crashed: bool, sighted: bool) -> float:
    return CRASH_REWARD if crashed else SIGHTING_REWARD if sighted else STEP_REWARD


def along_route(route: Sequence[Vec2], place: Vec2, corner: int, distance_m: float) -> tuple[Vec2, int]:
    """The place that is `distance_m` further on, and the corner before it."""
    while True:
        ahead = (corner + 1) % len(route)
        (x, y), (goal_x, goal_y) = place, route[ahead]
        gap_m = math.hypot(goal_x - x, goal_y - y)
        if distance_m < gap_m:
            return (x + (goal_x - x) * distance_m / gap_m, y + (goal_y - y) * distance_m / gap_m), corner
        distance_m -= gap_m
        corner, place = ahead, (goal_x, goal_y)


class LoopingTarget:
    def __init__(self, scenario: Scenario, dice: random.Random) -> None:
        self._route = scenario.target.route
        self._corner = dice.randrange(len(self._route))
        self.position: Vec2 = self._route[self._corner]

    def move(self, distance_m: float, vehicle: Vec2) -> None:
        self.position, self._corner = along_route(self._route, self.position, self._corner, distance_m)


class EscapingTarget:
    def __init__(self, scenario: Scenario, dice: random.Random) -> None:
        self._region, self._dice = scenario.region, dice
        self._boxes = box_set(scenario.obstacles, TARGET_MARGIN_M)
        self.position: Vec2 = dice.choice(scenario.target.starts)
        self._heading_rad = dice.uniform(0, math.tau)

    def move(self, distance_m: float, vehicle: Vec2) -> None:
        x, y = self.position
        if self._dice.random() < 0.5:
            self._heading_rad = math.atan2(y - vehicle[1], x - vehicle[0])
        for _ in range(TARGET_TRIES):
            end = x + distance_m * math.cos(self._heading_rad), y + distance_m * math.sin(self._heading_rad)
            if self._region.holds(end, -TARGET_MARGIN_M) and self._boxes.first_hit((x, y), end) is None:
                self.position = end
                return
            self._heading_rad = self._dice.uniform(0, math.tau)


class World:
    def __init__(self, scenario: Scenario, seed: int, detector: Detector = Detector()) -> None:
        self._scenario, self._detector = scenario, detector
        # Separate dice keep a seed's target and noise the same when the planner changes.
        self._dice, self._target_dice, self._sensor_dice, self._detector_dice = (
            random.Random(f"{name} {seed}") for name in ("vehicle", "target", "sensors", "detector")
        )
        self._yaw_rad = self._camera_yaw_rad = math.radians(scenario.start.yaw_deg)
        self._boxes = box_set(scenario.obstacles)
        self._grown_boxes = box_set(scenario.obstacles, CRASH_MARGIN_M)
        x, y, z = scenario.start.position
        self.position = (
            x + self._clipped(scenario.start.sigma_m),
            y + self._clipped(scenario.start.sigma_m),
            z,
        )
        self._velocity_mps = (0.0, 0.0)
        kind = LoopingTarget if scenario.target.motion == "loop" else EscapingTarget
        self.target = kind(scenario, self._target_dice)

    def step(self, action: Action, yaw_rad: float | None = None) -> Step:
        """`yaw_rad` turns the cameras. Actions keep to the start's heading."""
        self._camera_yaw_rad = self._yaw_rad if yaw_rad is None else yaw_rad
        target, before = self._scenario.target, self.position
        spread_mps = target.speed_spread_mps
        self.target.move(target.speed_mps + self._target_dice.uniform(-spread_mps, spread_mps), before[:2])
        self._fly(action)
        crashed = (
            not self._scenario.region.holds(self.position)
            or self._grown_boxes.first_hit(before, self.position) is not None
        )
        missed = self._detector_dice.random() < self._detector.miss_chance
        sighted = not crashed and not missed and self._sees_target()
        return Step(self._observe(sighted), crashed, reward_for(crashed, sighted), sighted)

    def _clipped(self, sigma: float) -> float:
        return clamp(self._dice.gauss(0, sigma), -2 * sigma, 2 * sigma)

    def _fly(self, action: Action) -> None:
        forward, left, up = action.direction
        cx, cy = rotate((SPEED_MPS * forward, SPEED_MPS * left), self._yaw_rad)
        (vx, vy), (x, y, z) = self._velocity_mps, self.position
        travel = cx + TRAVEL_CARRY * (vx - cx), cy + TRAVEL_CARRY * (vy - cy)
        dx, dy = rotate(travel, self._clipped(math.radians(1)))
        self._velocity_mps = cx + VELOCITY_CARRY * (vx - cx), cy + VELOCITY_CARRY * (vy - cy)
        self.position = (
            x + dx + self._dice.gauss(0, 0.02),
            y + dy + self._dice.gauss(0, 0.02),
            z + CLIMB_M * up,
        )

    def _ahead_and_aside(self, point: tuple[float, ...]) -> Vec2:
        return rotate((point[0] - self.position[0], point[1] - self.position[1]), -self._camera_yaw_rad)

    def _sees_target(self) -> bool:
        (ahead_m, aside_m), z = self._ahead_and_aside(self.target.position), self.position[2]
        return (
            abs(ahead_m) <= 0.375 * z
            and abs(aside_m) <= 0.5 * z
            and self._boxes.first_hit(self.position, (*self.target.position, 0.0)) is None
        )

    def _sees_landmark(self) -> bool:
        x, y, z = self.position
        for tag in self._scenario.tags:
            depth_m, aside_m = self._ahead_and_aside(tag.position)
            in_front_m, _ = rotate((x - tag.position[0], y - tag.position[1]), -math.radians(tag.facing_deg))
            in_frame = abs(aside_m) <= 0.9 * depth_m and abs(tag.position[2] - z) <= 0.5 * depth_m
            if in_front_m > 0 and 0 < depth_m <= 1 and in_frame:
                return True
        return False

    def _observe(self, sighted: bool) -> Observation:
        (x, y, z), (target_x, target_y) = self.position, self.target.position
        noise = [self._sensor_dice.gauss(0, 1) for _ in range(4)]
        tag_seen = self._sees_landmark()
        sigma_m = 0.05 if tag_seen else 0.5
        offset = (target_x - x + 0.05 * noise[2], target_y - y + 0.05 * noise[3]) if sighted else None
        if not sighted and (dice := self._detector_dice).random() < self._detector.false_chance:
            offset = rotate((0.375 * z * dice.uniform(-1, 1), 0.5 * z * dice.uniform(-1, 1)), self._yaw_rad)
        return Observation((x + sigma_m * noise[0], y + sigma_m * noise[1], z), tag_seen, offset)
