"""The tracking benchmark's world. It shares no code with the planner's model of it."""

import math
import random
from itertools import product

Point = tuple[float, float]

BLOCK_M = 10.0
JUNCTIONS = [(BLOCK_M * x, BLOCK_M * y) for x, y in product(range(3), repeat=2)]
STREETS = [(a, b) for a, b in product(JUNCTIONS, repeat=2) if a < b and math.dist(a, b) == BLOCK_M]
TARGETS = 2
TARGET_SPEED_MPS = 0.5
STRIDE_SIGMA_M = 0.2
START_SIGMA_M = 0.3  # of where each target is said to begin
SPEED_MPS = 2.0
VIEW_M = 3.0
NEAR_SIGMA_M, SIGMA_PER_M = 0.1, 0.1


class Car:
    """Turns at random, and never back."""

    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self.start, self.end = dice.sample(dice.choice(STREETS), 2)
        self.said_arc_m = dice.uniform(1.0, BLOCK_M - 1.0)
        self._arc_m = self.said_arc_m + dice.gauss(0, START_SIGMA_M)

    def drive(self) -> None:
        self._arc_m += self._dice.gauss(TARGET_SPEED_MPS, STRIDE_SIGMA_M)
        if self._arc_m > BLOCK_M:
            onward = [
                each for each in JUNCTIONS if math.dist(each, self.end) == BLOCK_M and each != self.start
            ]
            self.start, self.end = self.end, self._dice.choice(onward)
            self._arc_m -= BLOCK_M

    @property
    def place_m(self) -> Point:
        return _between(self.start, self.end, max(self._arc_m, 0.0) / BLOCK_M)


class Streets:
    """A seed fixes the targets' paths and the sensor's luck, wherever the aircraft flies."""

    def __init__(self, seed: int) -> None:
        self._dice = random.Random(seed)
        self.cars = [Car(self._dice) for _ in range(TARGETS)]
        self.aircraft_m: Point = (BLOCK_M, BLOCK_M)
        self.flown_m = 0.0

    def step(self, aim_m: Point) -> list[tuple[Point, float] | None]:
        """Flies towards `aim_m`. Returns, for each target in view, a reading and its sigma."""
        gap_m = math.dist(self.aircraft_m, aim_m)
        self.aircraft_m = _between(self.aircraft_m, aim_m, SPEED_MPS / max(gap_m, SPEED_MPS))
        self.flown_m += min(gap_m, SPEED_MPS)
        readings: list[tuple[Point, float] | None] = []
        for car in self.cars:
            car.drive()
            (x, y), range_m = car.place_m, math.dist(car.place_m, self.aircraft_m)
            sigma_m = NEAR_SIGMA_M + SIGMA_PER_M * range_m
            reading_m = self._dice.gauss(x, sigma_m), self._dice.gauss(y, sigma_m)
            readings.append((reading_m, sigma_m) if range_m <= VIEW_M else None)
        return readings


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])
