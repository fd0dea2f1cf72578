"""The cameras' share of the one-second step, in the planner's thread."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from service.geometry import Array, Vec3
from service.gimbal.aiming import Aimer, best_height_m
from service.gimbal.sight import Sight
from service.gimbal.values import Aim, Look, Reach
from service.learning.view_choice import Particles
from service.perception.camera import Lens
from service.perception.estimate import Sighting
from service.planning import Observation, Planner, Sensing
from service.scenario import Scenario
from service.study.lesson import Lesson
from service.watch.values import TargetBelief, WatchSummary

_LEAD_S = 0.7  # from an observation to the middle of the frames that its view will give
_MISS_LASTS_S = 0.6
_DETECTION_CHANCE = 0.85
_WATCHED_PARTICLES = 64
_WATCHED_DRIFT_M = 0.3  # the watch's summary has no velocities
_LOWEST_ZOOM_M = 1.2
_HEIGHTS = 3


@dataclass(frozen=True)
class GimbalCamera:
    lens: Lens
    reach: Reach


class GimbalLookout:
    """For one flight."""

    def __init__(self, gimbal: GimbalCamera, scenario: Scenario, sensing: Sensing, seed: int) -> None:
        self.sight = Sight(gimbal.lens, scenario)
        self._aimer, self._random = Aimer(self.sight, gimbal.reach, sensing), np.random.default_rng(seed)

    def rule_out(self, planner: Planner, looks: Sequence[Look], now_s: float) -> None:
        """After a step that did not find the planner's target. Older looks say little of where it is now."""
        if looks and now_s - looks[-1].time_s <= _MISS_LASTS_S:
            planner.rule_out(lambda places_m: _DETECTION_CHANCE * self.sight.chances(looks[-1], places_m))

    def aim(
        self, planner: Planner, watch: WatchSummary | None, lesson: Lesson | None, vehicle_m: Vec3
    ) -> Aim | None:
        tracked = [each for each in watch.targets if each.modes] if watch else []
        clouds_m = [self._cloud_m(each) for each in tracked]
        if watch is None or len(tracked) < len(watch.targets):
            clouds_m.append(_ahead_m(planner))
        targets = [_particles(each, lesson) for each in clouds_m]
        return self._aimer.choose(targets, vehicle_m, planner.yaw_rad)

    def _cloud_m(self, target: TargetBelief) -> Array:
        sigma_m = math.hypot(max(mode.sigma_m for mode in target.modes), _WATCHED_DRIFT_M)
        return np.asarray(self._random.normal(target.likely_places_m(_WATCHED_PARTICLES), sigma_m))


def with_distant(seen: Observation, sightings: Sequence[Sighting], now_s: float) -> Observation:
    """A lone target's observation. The downward camera's sighting is the better, if there is one."""
    if seen.target_offset is not None or not sightings:
        return seen
    (x, y), age_s = sightings[-1].position_m, min(max(now_s - sightings[-1].time_s, 0.0), 1.0)
    offset_m = x - seen.position[0], y - seen.position[1]
    return replace(seen, target_offset=offset_m, target_age_s=age_s, distant_sigma_m=sightings[-1].sigma_m)


def zoom_by_height(
    planner: Planner, lesson: Lesson | None, vehicle_m: Vec3, top_m: float, sensing: Sensing, stride_m: float
) -> None:
    heights_m = np.linspace(min(_LOWEST_ZOOM_M, top_m), top_m, _HEIGHTS).tolist()
    particles = _particles(_ahead_m(planner), lesson)
    planner.prefer_height(best_height_m(particles, vehicle_m, planner.yaw_rad, stride_m, heights_m, sensing))


def _ahead_m(planner: Planner) -> Array:
    positions_m, velocities_mps = planner.target_states()
    return positions_m + _LEAD_S * velocities_mps


def _particles(places_m: Array, lesson: Lesson | None) -> Particles:
    return Particles(places_m, field_variances=lesson.variances_at(places_m) if lesson else None)
