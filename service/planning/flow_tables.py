"""Turns a motion model into the tables that the rollouts can read.

A vehicle sees only pieces of a target's rounds. So where a pattern ends, its table leads loosely round to
where it begins: a target that has left is expected to come again.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from native.mission_search import MAX_PATTERNS
from service.geometry import Array
from service.learning.motion_model import MotionModel, Pattern
from service.obstacles import Obstacles
from service.planning.flow_field import FIRM_HOLD, FlowField
from service.scenario import ROUTE_OVERHANG_M, Scenario

MOST_SHARE = 0.9  # whatever has been learned, the rest of the belief is for a pattern not seen before
LOOSE_HOLD = 0.4

_CELL_M, _MOST_CELLS, _MOST_CELLS_ALONG = 0.15, 160_000, 1024
_LANE_M = 0.5  # a pattern holds firmly this far from where it was measured
_CENTRING_PER_M = 1.2
_SLOWEST_MPS = 0.05
_ACROSS_LANE_COST, _THROUGH_BOX_COST = 6.0, 200.0
_PLACES = 2048
_RECENT_TRACKS = 40
_STEADY_COSINES = (0.6, 0.8)  # of the turn in a second: from a target with no pattern to one with a route


@dataclass(frozen=True)
class _Lanes:
    """Where one pattern was measured, and its mean velocity there."""

    points_m: Array
    velocities_mps: Array
    weight: float

    @property
    def headings(self) -> Array:
        return _unit(self.velocities_mps)


def flow_of(model: MotionModel, scenario: Scenario) -> FlowField:
    """Too slow for the planner's thread."""
    low_m = np.subtract(scenario.region.min[:2], ROUTE_OVERHANG_M)
    high_m = np.add(scenario.region.max[:2], ROUTE_OVERHANG_M)
    cell_m = max(_CELL_M, math.sqrt((high_m - low_m).prod() / _MOST_CELLS))
    shape = np.ceil((high_m - low_m) / cell_m).astype(int).clip(1, _MOST_CELLS_ALONG)
    sizes_m = (high_m - low_m) / shape
    centres_m = low_m + sizes_m * (np.stack(np.meshgrid(*map(np.arange, shape)), axis=-1) + 0.5)
    inside = (centres_m > scenario.region.min[:2]) & (centres_m < scenario.region.max[:2])
    barred = (Obstacles.of(scenario).tops_m(low_m, sizes_m, shape).T > 0) | ~inside.all(axis=-1)

    patterns = _merged([lanes for each in model.patterns if len((lanes := _lanes_of(each)).points_m) > 1])
    cells = np.array([_table(each, centres_m, barred) for each in patterns], np.float32)
    paces_mps = np.array([_pace_mps(each) for each in patterns])
    share = min(sum(each.weight for each in patterns), MOST_SHARE) * _steadiness(model)
    field = FlowField(low_m, high_m, cells.reshape(-1, *barred.shape, 4), paces_mps, np.zeros((0, 5)), share)
    return (
        FlowField(low_m, high_m, field.cells, paces_mps, _places(field, patterns), share)
        if patterns
        else field
    )


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def _pace_mps(lanes: _Lanes) -> float:
    return float(np.median(np.linalg.norm(lanes.velocities_mps, axis=1)))


def _steadiness(model: MotionModel) -> float:
    """A field can be fitted to any tracks, but those of a target that dodges about predict nothing."""
    cosines = [np.zeros(0)]
    for samples in list(model.samples_by_track.values())[-_RECENT_TRACKS:]:
        later = np.searchsorted(samples.times_s, samples.times_s + 0.9)
        headings, has_later = _unit(samples.velocities_mps), later < len(later)
        cosines.append((headings[has_later] * headings[later[has_later]]).sum(axis=1))
    steady = np.concatenate(cosines)
    return float(np.interp(steady.mean(), _STEADY_COSINES, (0, 1))) if len(steady) else 0.0


def _lanes_of(pattern: Pattern) -> _Lanes:
    velocities_mps = pattern.predict(pattern.samples_m)[0]
    # The mean shrinks towards zero where it turns or rests on little; speeds are better as measured.
    velocities_mps = _unit(velocities_mps) * np.linalg.norm(
        pattern.sample_velocities_mps, axis=1, keepdims=True
    )
    moving = np.linalg.norm(velocities_mps, axis=1) > _SLOWEST_MPS
    return _Lanes(pattern.samples_m[moving], velocities_mps[moving], pattern.weight)


def _merged(patterns: list[_Lanes]) -> list[_Lanes]:
    """Patterns that never disagree in one place may be pieces of one round, so they share a table."""
    merged: list[_Lanes] = []
    for new in patterns:
        for index, old in enumerate(merged):
            near = np.linalg.norm(old.points_m[:, None] - new.points_m, axis=2) < _LANE_M
            if (near & (old.headings @ new.headings.T < -0.2)).any(axis=0).mean() < 0.1:
                points_m = np.vstack((old.points_m, new.points_m))
                velocities_mps = np.vstack((old.velocities_mps, new.velocities_mps))
                merged[index] = _Lanes(points_m, velocities_mps, old.weight + new.weight)
                break
        else:
            merged.append(new)
    return merged[:MAX_PATTERNS]


def _table(lanes: _Lanes, centres_m: Array, barred: NDArray[np.bool_]) -> Array:
    points_m, tree = centres_m.reshape(-1, 2), KDTree(lanes.points_m)
    gaps_m, nearest = map(np.asarray, tree.query(points_m, k=min(len(lanes.points_m), 4)))
    weights = np.exp((gaps_m[:, :1] ** 2 - gaps_m**2) / (2 * (_LANE_M / 2) ** 2))[..., None]
    weights /= weights.sum(axis=1, keepdims=True)
    along = _unit((weights * lanes.headings[nearest]).sum(axis=1))
    inward_m = (weights * lanes.points_m[nearest]).sum(axis=1) - points_m
    inward_m -= along * (inward_m * along).sum(axis=1, keepdims=True)
    ratios = (weights[..., 0] * np.linalg.norm(lanes.velocities_mps, axis=1)[nearest]).sum(
        axis=1
    ) / _pace_mps(lanes)
    on_lane = gaps_m[:, 0] < _LANE_M
    table = np.column_stack(
        (_unit(along + _CENTRING_PER_M * inward_m), ratios.clip(0.5, 2), np.full(len(ratios), FIRM_HOLD))
    )

    is_entry = _entries(lanes)
    gates = np.flatnonzero(on_lane & (is_entry[nearest[:, 0]] | ~is_entry.any()))
    costs = 1 + _ACROSS_LANE_COST * on_lane + _THROUGH_BOX_COST * barred.ravel()
    back = _ways_to(gates, costs.reshape(barred.shape))
    table[~on_lane, :2], table[~on_lane, 2:] = _unit(points_m[back] - points_m)[~on_lane], (1.0, LOOSE_HOLD)
    return table.reshape(*barred.shape, 4)


def _entries(lanes: _Lanes) -> NDArray[np.bool_]:
    """The points that no other leads to."""
    strides_m = lanes.points_m[:, None] - lanes.points_m
    lengths_m = np.linalg.norm(strides_m, axis=2)
    onward = (strides_m * _unit(lanes.headings[:, None] + lanes.headings)).sum(axis=2) > 0.6 * lengths_m
    return np.asarray(~(onward & (lengths_m > 0) & (lengths_m < 2.5 * _LANE_M)).any(axis=1))


def _ways_to(goals: NDArray[np.intp], costs: Array) -> NDArray[np.intp]:
    """For each cell, the one that lies a few further along the cheapest way to a goal."""
    cells = np.arange(costs.size).reshape(costs.shape)
    if not len(goals):
        return cells.ravel()
    links = (
        (cells[:-1], cells[1:]),
        (cells[:, :-1], cells[:, 1:]),
        (cells[:-1, :-1], cells[1:, 1:]),
        (cells[:-1, 1:], cells[1:, :-1]),
    )
    a, b = (np.concatenate([link[end].ravel() for link in links]) for end in (0, 1))
    lengths = np.repeat((1, 1, math.sqrt(2), math.sqrt(2)), [link[0].size for link in links])
    graph = coo_array((lengths * (costs.flat[a] + costs.flat[b]), (a, b)), shape=(costs.size, costs.size))
    following = dijkstra(graph.tocsr(), False, goals, return_predecessors=True, min_only=True)[1]
    following = np.where(following < 0, cells.ravel(), following)
    return np.asarray(following[following][following[following]])


def _places(field: FlowField, patterns: list[_Lanes]) -> Array:
    """Starts targets where they were seen and lets each run for a time of its own."""
    random, weights = np.random.default_rng(0), np.array([each.weight for each in patterns])
    kinds = random.choice(len(patterns), _PLACES, p=weights / weights.sum())
    at_m = np.array(
        [patterns[kind].points_m[random.integers(len(patterns[kind].points_m))] for kind in kinds]
    )
    headings, paces_mps = field.at(at_m, kinds)[:, :2], field.paces_mps[kinds, None]
    steps = random.random(_PLACES) * min((field.high_m - field.low_m).sum() / paces_mps.mean(), 300)
    for step in range(math.ceil(steps.max())):
        cells, share = field.at(at_m + paces_mps * headings / 2, kinds), (steps - step).clip(0, 1)[:, None]
        own = _unit(headings + random.normal(0, 0.4, headings.shape))
        headings = np.where(share > 0, _unit(own + cells[:, 3:] * (cells[:, :2] - own)), headings)
        at_m = at_m + share * paces_mps * cells[:, 2:3] * headings
    return np.column_stack((at_m, headings, kinds))
