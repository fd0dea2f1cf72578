"""Targets that cross a square by one of three linear velocity fields, from Ferrari's 2014 talk."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from service.learning.tracks import Array
from service.learning.view_choice import Zoom

LOW, HIGH = np.array([1.0, 1.0]), np.array([3.0, 3.0])
STEP_S = 0.01
GRID = 0.1  # of the view's centre
ZOOMS = (Zoom((0.3, 0.3), 0.01, 0.3), Zoom((0.8, 0.8), 0.04, 1.5))
_GAINS = np.array([[[-2, 4], [3, -1]], [[2, -2], [-6, -3]], [[0, 1], [5, 0]]], float)
_OFFSETS = np.array([[0, 0], [0, 0], [0, -10]], float)
_LEAST_STEPS, _MOST_STEPS = 5, 150
_TEST_TRACKS, _TEST_POINTS, _TEST_SEED = 45, 8, 45


def velocity(field: int, points: Array) -> Array:
    return np.asarray(points @ _GAINS[field].T + _OFFSETS[field])


def is_inside(points: Array) -> np.typing.NDArray[np.bool_]:
    return np.asarray(((points >= LOW) & (points <= HIGH)).all(axis=-1))


def crossing(field: int, rng: np.random.Generator) -> Array:
    """A path from a uniform point of the boundary, by the midpoint rule, for as long as it stays inside."""
    while True:
        path = [rng.uniform(LOW, HIGH)]
        path[0][rng.integers(2)] = rng.choice([LOW[0], HIGH[0]])
        while len(path) <= _MOST_STEPS:
            ahead = path[-1] + STEP_S * velocity(field, path[-1] + STEP_S / 2 * velocity(field, path[-1]))
            if not is_inside(ahead):
                break
            path.append(ahead)
        if len(path) > _LEAST_STEPS:
            return np.array(path)


@functools.cache
def scoring_tracks() -> list[tuple[Array, Array]]:
    """Positions and true velocities, the same for every run."""
    rng, tracks = np.random.default_rng(_TEST_SEED), []
    for number in range(_TEST_TRACKS):
        path = crossing(number % 3, rng)
        points = path[np.unique(np.linspace(0, len(path) - 1, _TEST_POINTS).round().astype(int))]
        tracks.append((points, velocity(number % 3, points)))
    return tracks


@dataclass
class Target:
    id: str
    field: int
    path: Array
    age: int = 0


class World:
    """A seed fixes the targets whatever the camera does, so that policies meet the same ones."""

    def __init__(self, seed: int, count: int = 4) -> None:
        self._paths, self._noise = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        self._numbers = itertools.count()
        self.targets = [self._enter() for _ in range(count)]

    def step(self) -> None:
        for target in self.targets:
            target.age += 1

    def replace_leavers(self) -> None:
        self.targets = [each if each.age + 1 < len(each.path) else self._enter() for each in self.targets]

    def look(self, center: Array, zoom: Zoom) -> dict[str, tuple[Array, Array]]:
        """The noisy position and velocity of each target in view."""
        readings = {}
        for target in self.targets:
            place = target.path[target.age]
            if (abs(place - center) <= np.divide(zoom.size_m, 2)).all():
                readings[target.id] = (
                    self._noise.normal(place, zoom.position_sigma_m),
                    self._noise.normal(velocity(target.field, place), zoom.velocity_sigma_mps),
                )
        return readings

    def _enter(self) -> Target:
        field = int(self._paths.integers(3))
        return Target(str(next(self._numbers)), field, crossing(field, self._paths))
