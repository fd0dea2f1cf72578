"""The particle belief: each particle is a target, with its heading and habits, and a vehicle position.

Every update weighs the particles together with a few fresh ones that stand for "the model is wrong". Those
never weigh nothing, so the belief cannot run empty, and nothing is drawn until it fits, so it cannot hang.
"""

import math

import numpy as np

from native.mission_search import NEVER_SEEN, PARTICLES, STATE, MissionSearch, States
from service.geometry import Array
from service.planning.flow_field import FlowField
from service.planning.target_prior import TargetPrior
from service.planning.values import BeliefSummary, Observation, Sensing
from service.planning.vehicle_belief import VehicleBelief

COUNT = 2 * PARTICLES
FRESH_COUNT = 256
SUMMARY_COUNT = 64
MODEL_DOUBT = 1e-3  # the chance, on each step, that the target does something that the model cannot
LEAST_MISS_CHANCE = 0.005
SIGHTING_SIGMA_M = 0.05
KERNEL_SIGMAS_M = (0.07, 0.14, 0.28)  # a sighting is matched with the narrowest that keeps enough particles
ENOUGH_PARTICLES = 60
WIDENING_ODDS = 0.05  # on a track, each wider kernel that is needed counts against the model
STRATUM_M = 1.0

# Bit-reversed order: of particles sorted by place, every prefix is then spread evenly.
_BITS = COUNT.bit_length() - 1
_SPREAD = np.arange(COUNT).reshape((2,) * _BITS).T.ravel()
_RAW = np.dtype((np.void, STATE.itemsize))  # NumPy copies these many times faster than named fields


def _take(states: States, indices: np.ndarray) -> States:
    return states.view(_RAW).take(indices).view(STATE)


def _targets(states: States) -> Array:
    return np.array((states["target_x"], states["target_y"]), float)


class Belief:
    def __init__(
        self,
        vehicle: VehicleBelief,
        prior: TargetPrior,
        model: MissionSearch,
        sensing: Sensing,
        random: np.random.Generator,
    ) -> None:
        self.vehicle, self.prior, self._model, self._random = vehicle, prior, model, random
        self._miss_chance = max(1 - sensing.detection_probability, LEAST_MISS_CHANCE)
        self._sensing = sensing
        self._last_sighting_m: Array | None = None
        self._resample(prior.at_start(COUNT), np.ones(COUNT))
        self.scatter_vehicles()

    def scatter_vehicles(self) -> None:
        """Draws every particle's vehicle afresh from the vehicle's estimate."""
        self._place_vehicles(self._states, self._noise(self.vehicle.sigma_m, COUNT))

    def update(
        self, observation: Observation, errors_kept: Array, errors_sigma_m: Array, turned: bool = False
    ) -> float:
        """Takes in one step, after `vehicle` has; the errors are what its update returned.

        Returns the chance that the target was really seen, in a way that counts towards the goal.
        """
        states = self._states
        before_m = _targets(states)
        self.prior.change_habits(states)
        states["seed"] = self._random.integers(2**32, size=COUNT, dtype=np.uint32)
        self._model.move_targets(states)
        errors_m = np.array((states["x"] - states["believed_x"], states["y"] - states["believed_y"]))
        self._place_vehicles(states, errors_kept[:, None] * errors_m + self._noise(errors_sigma_m, COUNT))
        if observation.target_offset is None:
            self._weigh_absence(1.0 if turned else self._miss_chance)  # the footprint has turned too
            return 0.0
        since_m = observation.target_age_s * (_targets(states) - before_m)
        blur_m = observation.distant_sigma_m or 0.0
        seen = self._weigh_sighting(np.array(observation.target_offset, float), since_m, blur_m)
        return seen if observation.distant_sigma_m is None else 0.0

    def adopt(self, flow: FlowField) -> None:
        self.prior.adopt(flow, self._states)

    def rule_out(self, chances_seen: Array) -> None:
        """For each of `targets_m`, the chance that a look which saw nothing would have seen it."""
        self._resample(self._states, np.maximum(1 - chances_seen, LEAST_MISS_CHANCE))

    def targets_m(self) -> Array:
        return _targets(self._states).T

    def sample(self, sightings_left: int) -> States:
        """Equally likely states for the search."""
        states = _take(self._states, (_SPREAD[:PARTICLES] + self._random.integers(COUNT)) % COUNT)
        states["velocity_x"], states["velocity_y"] = self.vehicle.velocity_mps
        states["variance"] = self.vehicle.safe_sigma_m**2
        states["believed_x"], states["believed_y"] = self.vehicle.safe_centre_m
        states["fix_precision"] = self.vehicle.fix_precision
        states["sightings_left"], states["unseen_for"] = sightings_left, NEVER_SEEN
        return states

    def summary(self) -> BeliefSummary:
        targets_m, vehicle = _targets(self._states), self.vehicle
        mean_m, sigma_m = targets_m.mean(axis=1).tolist(), targets_m.std(axis=1).tolist()
        stride = COUNT // SUMMARY_COUNT
        sample_m = targets_m.T[stride // 2 :: stride]
        return BeliefSummary(
            vehicle_m=(float(vehicle.mean_m[0]), float(vehicle.mean_m[1]), vehicle.height_m),
            vehicle_sigma_m=(float(vehicle.sigma_m[0]), float(vehicle.sigma_m[1])),
            target_mean_m=(mean_m[0], mean_m[1]),
            target_sigma_m=(sigma_m[0], sigma_m[1]),
            target_particles_m=tuple((x, y) for x, y in sample_m.round(2).tolist()),
        )

    def _noise(self, sigma_m: Array, count: int) -> Array:
        return sigma_m[:, None] * self._random.standard_normal((2, count))

    def _place_vehicles(self, states: States, errors_m: Array) -> None:
        states["believed_x"], states["believed_y"] = self.vehicle.mean_m
        states["x"], states["y"] = self.vehicle.mean_m[:, None] + errors_m
        states["z"] = self.vehicle.height_m

    def _with(self, fresh: States) -> States:
        self._place_vehicles(fresh, self._noise(self.vehicle.sigma_m, len(fresh)))
        return np.concatenate((self._states.view(_RAW), fresh.view(_RAW))).view(STATE)

    def _weigh_absence(self, miss_chance: float) -> None:
        states = self._with(self.prior.anywhere(FRESH_COUNT))
        weights = np.where(self._model.in_view(states), miss_chance, 1.0)
        weights[COUNT:] *= MODEL_DOUBT * COUNT / FRESH_COUNT
        self._last_sighting_m = None
        self._resample(states, weights)

    def _weigh_sighting(self, offset_m: Array, since_m: Array, blur_m: float) -> float:
        """`since_m` is how far each particle's target has moved since the sighting was made."""
        old = self._states
        implied_m = np.array((old["x"], old["y"])) + offset_m[:, None] + since_m
        misfits_m2 = ((_targets(old) - implied_m) ** 2).sum(axis=0)
        seen_m, last_m = self.vehicle.mean_m + offset_m, self._last_sighting_m
        on_track = last_m is not None and math.dist(seen_m, last_m) < self.prior.top_pace_mps
        for widenings, sigma_m in enumerate(np.hypot(KERNEL_SIGMAS_M, blur_m)):
            fits = np.exp(-np.minimum(misfits_m2 / (2 * sigma_m**2), 60))
            densities = fits * WIDENING_ODDS ** (widenings * on_track) / (math.tau * sigma_m**2 * COUNT)
            if fits.sum() >= ENOUGH_PARTICLES / 2:
                break

        fresh = self.prior.seen_at(FRESH_COUNT, seen_m)
        if last_m is not None:
            self._follow_track(fresh[::2], seen_m - last_m)
        self._last_sighting_m = seen_m
        reach_m2 = math.pi * self.prior.top_pace_mps**2 if on_track else self.prior.floor_area_m2
        doubt = np.full(FRESH_COUNT, MODEL_DOUBT / (reach_m2 * FRESH_COUNT))
        states, if_true = self._with(fresh), np.append(densities, doubt)
        weights = if_true + np.append(self._weigh_false_sighting(), np.zeros(FRESH_COUNT))
        chosen = self._resample(states, weights)

        # The kernel is wider than the camera's error, so targets with no route move to the sighting.
        states = self._states
        free = (states["arc"] < 0) & (self._random.random(COUNT) * weights[chosen] <= if_true[chosen])
        since_m = np.pad(since_m, ((0, 0), (0, FRESH_COUNT)))[:, chosen]
        offsets_m = (
            offset_m[:, None] + since_m + self._noise(np.full(2, max(SIGHTING_SIGMA_M, blur_m)), COUNT)
        )
        np.copyto(states["target_x"], states["x"] + offsets_m[0], where=free)
        np.copyto(states["target_y"], states["y"] + offsets_m[1], where=free)
        return float(if_true.sum() / weights.sum())

    def _weigh_false_sighting(self) -> Array:
        """The density, for each particle, of a false sighting at any one place, relative to a true one's."""
        sensing = self._sensing
        if not sensing.false_detection_probability:
            return np.zeros(COUNT)
        footprint_m2 = (
            4 * sensing.footprint_ahead * sensing.footprint_aside * max(self.vehicle.height_m, 0.1) ** 2
        )
        odds = sensing.false_detection_probability / sensing.detection_probability
        return (
            np.where(self._model.in_view(self._states), self._miss_chance, 1.0)
            * odds
            / (footprint_m2 * COUNT)
        )

    def _follow_track(self, states: States, stride_m: Array) -> None:
        """Gives particles the velocity that two sightings in a row suggest."""
        strides_m = stride_m[:, None] + self._noise(np.full(2, 2 * SIGHTING_SIGMA_M), len(states))
        lengths_m = np.hypot(*strides_m)
        states["heading_x"], states["heading_y"] = strides_m / np.maximum(lengths_m, 1e-6)
        states["pace"] = np.minimum(lengths_m, self.prior.top_pace_mps)

    def _resample(self, states: States, weights: Array) -> np.ndarray:
        """Systematic resampling in order of place. Returns where each new particle came from."""
        strip_m = 1e4 * np.floor(states["target_x"].astype(float) / STRATUM_M) + states["target_y"]
        order = np.argsort(
            np.where(states["arc"] >= 0, states["arc"] + np.float64(1e9), strip_m), kind="stable"
        )
        totals = np.cumsum(weights[order])
        marks = (np.arange(COUNT) + self._random.random()) * (totals[-1] / COUNT)
        chosen: np.ndarray = order[np.searchsorted(totals[:-1], marks)]
        self._states = _take(states, chosen)
        return chosen
