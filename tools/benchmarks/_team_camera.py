"""What a camera of a team knows of the three fields: its own looks, and those that messages have brought."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from service.learning.motion_model import MotionModel
from service.learning.tracks import Array
from service.learning.view_choice import View, best_view, particle_values
from tools.benchmarks._field_particles import COUNT, Belief
from tools.benchmarks._three_fields import GRID, HIGH, LOW, STEP_S, ZOOMS
from tools.benchmarks.dpgp import SETTINGS


class Reach(NamedTuple):
    """The corners of where a camera can put its view's centre."""

    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Look:
    camera: int
    step: int
    center: Array
    zoom: int
    readings: dict[str, tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Prospects:
    """The particles of all live targets, COUNT of each, and what seeing them is worth."""

    targets: list[int]
    positions: Array
    values: Array  # (zooms, particles)

    def view(self, reach: Reach, values: Array) -> View:
        return best_view(self.positions, values, ZOOMS, *reach, GRID)

    def values_of(self, targets: Sequence[int]) -> Array:
        return self.values * np.isin(self.targets, targets).repeat(COUNT)

    def table(self, reach: Reach) -> Array:
        """The worth (views, targets) that each view in reach gets from each target."""
        counts, tables = ((reach.high - reach.low) / GRID).round() + 1, []
        gaps = [
            abs(self.positions[:, axis, None] - reach.low[axis] - GRID * np.arange(counts[axis]))
            for axis in range(2)
        ]
        for zoom, worth in zip(ZOOMS, self.values, strict=True):
            across = (worth[:, None] * (gaps[0] <= zoom.size_m[0] / 2)).reshape(len(self.targets), COUNT, -1)
            along = (gaps[1] <= zoom.size_m[1] / 2).reshape(len(self.targets), COUNT, -1)
            tables.append((across.swapaxes(1, 2) @ along).reshape(len(self.targets), -1))
        table = np.hstack(tables).T
        return np.asarray(table[table.any(axis=1)])


class Knowledge:
    """As with one camera, it is told where each target enters and when it leaves, and nothing else."""

    def __init__(self, cameras: int, rng: np.random.Generator) -> None:
        self.model, self._rng = MotionModel(LOW, HIGH, SETTINGS), rng
        self.heard_steps = [0] * cameras  # it has all of each camera's looks up to this step
        self._step = 0
        self._beliefs: dict[str, Belief] = {}
        self._seen_steps: dict[str, int] = {}
        self._left_steps: dict[str, int] = {}

    def advance(self, entries: dict[str, Array]) -> Prospects:
        """To the next step, given the entry point of each live target."""
        self._step += 1
        for name, entry in entries.items():
            if name not in self._beliefs:
                self._beliefs[name], self._seen_steps[name] = Belief(self.model, entry, self._rng), 0
        targets = [self._beliefs[name].advance() for name in entries]
        return Prospects(
            [int(name) for name in entries],
            np.vstack([target.positions_m for target in targets]),
            np.hstack([particle_values(target, ZOOMS) for target in targets]),
        )

    def absorb(self, looks: Sequence[Look], live: Sequence[str]) -> None:
        """Looks may be late or repeated, but each camera's must have no gaps."""
        for name in self._beliefs:
            if name not in live:
                self._left_steps.setdefault(name, self._step)
        fresh = [look for look in looks if look.step > self.heard_steps[look.camera]]
        fresh.sort(key=lambda look: (look.step, -look.zoom))  # the sharpest has the last word on a position
        for look in fresh:
            self.heard_steps[look.camera] = look.step
        for name in self._beliefs:
            self._update(name, fresh)
        # A track joins the model whole and once, when no camera can have more of it.
        for name in [name for name, step in self._left_steps.items() if step <= min(self.heard_steps)]:
            del self._left_steps[name], self._seen_steps[name]
            self.model.add_samples(name, self._beliefs.pop(name).samples)

    def _update(self, name: str, looks: Sequence[Look]) -> None:
        belief, sightings = self._beliefs[name], [look for look in looks if name in look.readings]
        for look in sightings:
            belief.record(look.step * STEP_S, *look.readings[name], ZOOMS[look.zoom])
        if name in self._left_steps:
            return
        if sightings and (last := sightings[-1]).step >= self._seen_steps[name]:
            self._seen_steps[name] = last.step
            belief.place(last.readings[name][0], ZOOMS[last.zoom])
            for _ in range(self._step - last.step):
                belief.advance()
        if self._seen_steps[name] < self._step:
            for look in looks:
                if look.step == self._step:  # a late miss is of no use: the particles have moved on
                    belief.missed(look.center, ZOOMS[look.zoom])
