"""Several vehicles and targets in the mission model, and buildings with a row of starts."""

import math
import random
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from service.geometry import Vec2, Vec3
from service.scenario import Scenario, Target
from service.team.cells import Cells
from service.team.roster import Member, Roster
from tools.sim.buildings import building
from tools.sim.floor_plan import FloorPlan
from tools.sim.world import EscapingTarget, World

_START_ROOM_M = 0.85
_FIRST_TAG = 500  # the landmarks have the low ones
_TARGET_ROOM_M = 0.3
_SIGHTING_SIGMA_M = 0.05
_MISS_CHANCE_AT_3_M = 0.1  # on each step; it grows as the square of the distance


def team_building(seed: int, targets: int, speed_mps: float = 0.0, size_m: Vec2 = (30.0, 20.0)) -> Scenario:
    """Standing targets are anywhere on the floor, even 0.3 m from a wall. Moving ones flee."""
    scenario, dice = building(seed, motion="escape", size_m=size_m), random.Random(f"targets {seed}")
    places_m = FloorPlan(scenario, _TARGET_ROOM_M).places_m
    chosen = places_m[dice.sample(range(len(places_m)), targets)].round(2).tolist()
    first, *others = (
        Target(tag_id, 0.2, "escape", (), ((x, y),), speed_mps, 0.4 * speed_mps)
        for tag_id, (x, y) in enumerate(chosen, _FIRST_TAG)
    )
    return replace(scenario, target=first, other_targets=tuple(others))


def side_by_side(scenario: Scenario, count: int) -> Roster:
    """The scenario's start, and the nearest places to it that a team file allows."""
    roster, first = Roster(()), scenario.start.position
    apart_m = 2 * roster.home_reach_m + Cells(scenario.region).size_m.max() + 0.01
    places_m, homes_m = FloorPlan(scenario, _START_ROOM_M).places_m.round(2), [first[:2]]
    while len(homes_m) < count:
        places_m = places_m[np.abs(places_m - homes_m[-1]).max(axis=1) > apart_m]
        homes_m.append(tuple(places_m[np.linalg.norm(places_m - first[:2], axis=1).argmin()].tolist()))
    members = (Member(f"drone{index}", "", (x, y, first[2])) for index, (x, y) in enumerate(homes_m))
    return replace(roster, members=tuple(members))


def started_at(scenario: Scenario, start_m: Vec3) -> Scenario:
    return replace(scenario, start=replace(scenario.start, position=start_m))


class Vehicle(World):
    """A world with no target of its own, whose camera can be asked about any."""

    def sees(self, place_m: Vec2) -> bool:
        self.target.position = place_m
        return self._sees_target()


class TeamWorld:
    def __init__(self, scenario: Scenario, starts_m: Sequence[Vec3], seed: int) -> None:
        self._scenario, self._dice = scenario, random.Random(f"team {seed}")
        still = replace(scenario, target=replace(scenario.target, speed_mps=0.0, speed_spread_mps=0.0))
        self.vehicles = [
            Vehicle(started_at(still, start_m), 100 * seed + index) for index, start_m in enumerate(starts_m)
        ]
        self.targets = [
            EscapingTarget(replace(scenario, target=each), random.Random(f"target {seed} {each.tag_id}"))
            for each in scenario.targets
        ]

    def move_targets(self, airborne: Sequence[int]) -> None:
        """Each flees from the nearest vehicle."""
        places_m = [self.vehicles[index].position[:2] for index in airborne]
        for kind, target in zip(self._scenario.targets, self.targets, strict=True):
            if kind.speed_mps and places_m:
                distance_m = kind.speed_mps + self._dice.uniform(-1, 1) * kind.speed_spread_mps
                target.move(distance_m, min(places_m, key=lambda each: math.dist(each, target.position)))

    def sightings(self, index: int) -> dict[int, Vec2]:
        """Each target that a vehicle reads now, less the vehicle's position."""
        vehicle, offsets_m = self.vehicles[index], {}
        for kind, target in zip(self._scenario.targets, self.targets, strict=True):
            miss_chance = _MISS_CHANCE_AT_3_M * (math.dist(vehicle.position, (*target.position, 0)) / 3) ** 2
            if vehicle.sees(target.position) and self._dice.random() >= miss_chance:
                x, y = (
                    target.position[axis] - vehicle.position[axis] + self._dice.gauss(0, _SIGHTING_SIGMA_M)
                    for axis in (0, 1)
                )
                offsets_m[kind.tag_id] = x, y
        return offsets_m
