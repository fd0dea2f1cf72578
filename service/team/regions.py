"""SPATS in flight: it chooses a block of the floor, which is then flown in lanes."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from service.geometry import Array, Vec2
from service.team.ground import Grid, Ground, Window
from service.team.spats import MOST_RESULTS, Looks, Spats

_LEAST_SIDE_M = 2.4
_AMPLITUDE = 16.0  # of a target's reading, in units of the noise
_SEEN_SHARE = 0.3  # of a cell, before it counts as read
_STEPS_PER_M2 = 0.8


class Regions:
    """The looks are blocks of up to 2 x 2 cells. Readings are made afresh from the evidence, as it ages."""

    def __init__(self, ground: Ground, team_size: int, random: np.random.Generator) -> None:
        self._ground, self._team_size, self._random = ground, team_size, random
        self._side = math.ceil(_LEAST_SIDE_M / ground.patch_m)
        while np.ceil(ground.shape / self._side).prod() > MOST_RESULTS:
            self._side += 1
        self._floor = self._sums(ground.floor.astype(np.float32))
        rows, columns = self._floor.shape
        self._blocks = [
            (x, x + long, y, y + wide)
            for long, wide in ((1, 1), (1, 2), (2, 1), (2, 2))
            for x in range(rows - long + 1)
            for y in range(columns - wide + 1)
        ]
        cover = np.zeros((len(self._blocks), rows, columns))
        for each, (x0, x1, y0, y1) in zip(cover, self._blocks, strict=True):
            each[x0:x1, y0:y1] = 1
        self._cover = sparse.csr_array(cover.reshape(len(cover), -1))
        self._areas: Array = (cover * self._floor).sum(axis=(1, 2))
        self._looks = Looks(cover.reshape(len(cover), -1) / np.sqrt(cover.sum(axis=(1, 2)))[:, None])

    def choose(self, unseen: Grid, found_m: Iterable[Vec2], places_m: Array, steps: Array) -> Window | None:
        """`steps` is the travel to each of `places_m`. None if nothing in reach is left to see."""
        left = self._sums(unseen).ravel()
        seen_shares = 1 - left / np.maximum(self._floor.ravel(), 1)
        readings, travel = np.zeros(len(left)), np.full(len(left), np.inf)
        readings[self._cells(np.reshape(list(found_m), (-1, 2)))] = _AMPLITUDE
        np.minimum.at(travel, self._cells(places_m), steps)
        spats = Spats(self._looks, 1.0, self._team_size, self._random)
        for cell in np.flatnonzero(seen_shares > _SEEN_SHARE).tolist():
            spats.add(cell, cell, readings[cell], trust=min(seen_shares[cell], 1.0))
        travel[left < _SEEN_SHARE * left[np.isfinite(travel)].max(initial=0)] = np.inf
        costs = np.minimum.reduceat(travel[self._cover.indices], self._cover.indptr[:-1])
        costs += 1 + _STEPS_PER_M2 * self._ground.patch_m**2 * self._areas
        if np.isinf(costs).all():
            return None
        x0, x1, y0, y1 = (self._side * each for each in self._blocks[spats.choose(costs).look])
        return slice(x0, x1), slice(y0, y1)

    def _sums(self, grid: Grid) -> Array:
        rows, columns = (np.arange(0, each, self._side) for each in grid.shape)
        return np.asarray(np.add.reduceat(np.add.reduceat(grid, rows, 0), columns, 1), float)

    def _cells(self, places_m: Array) -> np.ndarray:
        rows, columns = (self._ground.patch(places_m) // self._side).T
        return np.asarray(rows * self._floor.shape[1] + columns)
