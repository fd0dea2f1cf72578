"""MMPBD: a Gaussian mixture for each target, and the search for the place to watch them from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from native.watch_search import ROAMS, Mode, WatchSearch
from service.geometry import Array, Vec2
from service.watch.roads import Roads
from service.watch.values import ModeSummary, TargetBelief

UNLIMITED_REFINEMENTS = 2**62
_STORED_MIXTURES = 8192  # of about 1 kB; a search ends when they are all in use
_SEARCHED_OUT = 0.002  # a belief that gave its misses since the last sighting this little chance is wrong
_HEARSAY = 0.2  # below this chance a belief rests on elimination, and a sighting would confirm it
_CONFIRMATION_PRIZE_M2 = 1.0
_LOST_SPREAD_M = 2.0  # off the roads; beyond it a few Gaussians say little


@dataclass(frozen=True)
class Habits:
    """What is known of how one target moves. Each sigma is what a step adds, unless it says otherwise."""

    tag_id: int
    roads: Roads = field(default_factory=Roads)
    speed_mps: float = 0.5
    speed_sigma_mps: float = 0.0  # before any sighting
    stride_sigma_m: float = 0.2
    pace_sigma_mps: float = 0.0
    lateral_sigma_m: float = 0.0  # from the middle of a road, at any time
    roaming_speed_mps: float = 0.0  # off the roads; 0 if it never leaves them


@dataclass(frozen=True)
class Craft:
    """How the vehicle flies and sees."""

    speed_mps: float
    view_m: Vec2  # ahead and aside, from `height_m`
    near_sigma_m: float
    sigma_per_m: float  # of range
    detection_probability: float
    height_m: float = 0.0  # 0 in a flat world
    round_view: bool = False
    forward: Vec2 | None = None  # if given, it flies only along and across this


@dataclass(frozen=True)
class Foresight:
    distance_cost_per_m: float = 0.1  # a step costs this for its flying, and the sum of the traces in m^2
    horizon_steps: int = 20
    discount: float = 0.95
    single_steps: bool = False  # search one-step moves in place of macro-actions, for comparison


@dataclass(frozen=True)
class Glimpse:
    position_m: Vec2
    sigma_m: float
    age_s: float = 0.0  # at the end of the step


class Watcher:
    """Targets are numbered as in `habits`. Each is lost until it is seen or `expect` says where it is."""

    def __init__(self, habits: Sequence[Habits], craft: Craft, foresight: Foresight, seed: int) -> None:
        self._habits, self._random = habits, np.random.default_rng(seed)
        self._previous = [each.roads.previous() for each in habits]
        self._first_roads = np.cumsum([0, *(len(each.roads.ends_m) for each in habits)]).tolist()
        self._search = WatchSearch(_settings(craft, foresight, len(habits)), *self._tables())
        self._credit = [1.0] * len(habits)
        self._failures = [0] * len(habits)  # of its belief, since it was last seen
        self._widening_m2 = min(craft.view_m) ** 2

    def expect(self, target: int, places: Sequence[tuple[int, float]], sigma_m: float) -> None:
        """It is at one of `places`, each one of its roads and a distance along it."""
        habits, first, previous = self._habits[target], self._first_roads[target], self._previous[target]
        covariance = sigma_m**2, 0.0, habits.speed_sigma_mps**2
        modes = [
            Mode(1.0, covariance, first + road, _shifted(previous[road], first), arc_m, habits.speed_mps)
            for road, arc_m in places
        ]
        self._search.set_modes(target, modes)

    def expect_off_road(self, target: int, places_m: Sequence[Vec2], sigma_m: float) -> None:
        covariance = sigma_m**2, 0.0, self._habits[target].roaming_speed_mps ** 2 / 2
        self._search.set_modes(target, [Mode(1.0, covariance, ROAMS, x=x, y=y) for x, y in places_m])

    def scatter(self, target: int) -> None:
        """It is anywhere on its roads."""
        places, spacing_m = self._habits[target].roads.spread()
        self.expect(target, places, spacing_m / math.sqrt(12))

    def set_floor(self, heights_m: Array, low_m: Vec2, cell_m: float) -> None:
        self._search.set_floor(heights_m, low_m, cell_m)

    def update(self, vehicle_m: Vec2, height_m: float, glimpses: Sequence[Glimpse | None]) -> None:
        """Takes in a step, with a glimpse or None for each target."""
        self._search.move(vehicle_m, height_m)
        for target, glimpse in enumerate(glimpses):
            if glimpse:
                self._search.hit(target, glimpse.position_m, glimpse.sigma_m, glimpse.age_s)
                self._credit[target], self._failures[target] = 1.0, 0
            elif not self.is_lost(target):
                self._credit[target] *= self._search.miss(target)
                self._doubt(target)

    def is_lost(self, target: int) -> bool:
        return not self._search.modes(target)

    def trace_m2(self, target: int) -> float:
        return self._search.trace(target)

    def modes(self, target: int) -> list[Mode]:
        return self._search.modes(target)

    def belief(self, target: int) -> TargetBelief:
        modes, tag_id = self.modes(target), self._habits[target].tag_id
        if not modes:
            return TargetBelief(tag_id, None, None, ())
        mean_m = _rounded((sum(m.weight * m.x for m in modes), sum(m.weight * m.y for m in modes)))
        summaries = tuple(
            ModeSummary(round(m.weight, 3), _rounded((m.x, m.y)), round(math.sqrt(m.covariance[0]), 3))
            for m in modes
        )
        return TargetBelief(tag_id, mean_m, round(math.sqrt(self.trace_m2(target)), 3), summaries)

    def plan(
        self,
        vehicle_m: Vec2,
        refinements: int = UNLIMITED_REFINEMENTS,
        budget_s: float = math.inf,
        importance: Sequence[float] | None = None,
        prizes: Sequence[float] | None = None,
    ) -> Vec2:
        """Where to head for. A target's trace counts `importance` times, and a sighting earns its prize."""
        count, seed = len(self._habits), int(self._random.integers(2**32))
        prizes = [
            prize + _CONFIRMATION_PRIZE_M2 * (credit < _HEARSAY)
            for prize, credit in zip(prizes or [0.0] * count, self._credit, strict=True)
        ]
        self._search.begin(vehicle_m, importance or [1.0] * count, prizes, seed)
        self._search.refine(refinements, budget_s)
        return self._search.aim()

    def _doubt(self, target: int) -> None:
        """A belief that has failed is widened, then spread over all the roads, and at last given up."""
        habits, modes = self._habits[target], self.modes(target)
        on_road = any(mode.road >= 0 for mode in modes)
        astray = not on_road and self.trace_m2(target) > _LOST_SPREAD_M**2
        if modes and not astray and self._credit[target] > _SEARCHED_OUT:
            return
        failures = self._failures[target]
        if on_road and not failures:
            wider = [
                replace(m, covariance=(m.covariance[0] + self._widening_m2, *m.covariance[1:])) for m in modes
            ]
            self._search.set_modes(target, wider)
        elif habits.roads.ends_m and (failures < 2 or not habits.roaming_speed_mps):
            self.scatter(target)
        else:
            self._search.set_modes(target, [])
        self._credit[target], self._failures[target] = 1.0, failures + 1

    def _tables(self) -> tuple[list[dict[str, float]], list[tuple[float, ...]], list[int]]:
        habits: list[dict[str, float]] = []
        roads: list[tuple[float, ...]] = []
        turnings: list[int] = []
        for each, previous in zip(self._habits, self._previous, strict=True):
            first = len(roads)
            for (start, end), onward, before in zip(
                each.roads.ends_m, each.roads.turnings, previous, strict=True
            ):
                roads.append((*start, *end, len(turnings), len(onward), _shifted(before, first)))
                turnings += [first + road for road in onward]
            habits.append(
                {
                    "first_road": first,
                    "road_count": len(roads) - first,
                    "speed": each.speed_mps,
                    "speed_sigma": each.speed_sigma_mps,
                    "stride_sigma": each.stride_sigma_m,
                    "pace_sigma": each.pace_sigma_mps,
                    "lateral_sigma": each.lateral_sigma_m,
                    "roaming_speed": each.roaming_speed_mps,
                }
            )
        return habits, roads, turnings


def _settings(craft: Craft, foresight: Foresight, targets: int) -> dict[str, float]:
    forward = craft.forward or (1.0, 0.0)
    return {
        "speed": craft.speed_mps,
        "on_axes": craft.forward is not None,
        "forward_x": forward[0],
        "forward_y": forward[1],
        "height": craft.height_m,
        "view_ahead": craft.view_m[0],
        "view_aside": craft.view_m[1],
        "view_is_round": craft.round_view,
        "detection_probability": craft.detection_probability,
        "near_sigma": craft.near_sigma_m,
        "sigma_per_m": craft.sigma_per_m,
        "distance_cost": foresight.distance_cost_per_m,
        "discount": foresight.discount,
        "horizon": foresight.horizon_steps,
        "max_beliefs": _STORED_MIXTURES // targets,
        "single_steps": foresight.single_steps,
    }


def _shifted(road: int, first: int) -> int:
    return road + first if road >= 0 else road


def _rounded(place_m: Vec2) -> Vec2:
    return round(place_m[0], 3), round(place_m[1], 3)
