"""The filter's error and the honesty of its covariance, over whole missions with and without landmarks."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from service.control.motion import LOWEST_FLIGHT_M
from service.geometry import Array, Vec3, rotation_matrix
from tools.batch import run_batch
from tools.benchmarks._missions import Mission, fly

SHORTEST_M = 5.0  # drift is not a share of any less than this


@dataclass(frozen=True)
class Flown:
    """Means are over the moments in the air, from the first landmark fix on if there are landmarks."""

    moments: int
    square_error_m2: float
    variance_m2: float
    inside: float
    distance_m: float
    drift_percent: float
    longest_flow_gap_s: float


def run(full: bool) -> dict[str, object]:
    seeds = range(1, 19 if full else 7)
    missions = [Mission(seed, landmarks) for landmarks in (True, False) for seed in seeds]
    flights = run_batch("localisation", measure, missions, Flown, resume=full)
    return figures(flights[: len(seeds)], flights[len(seeds) :])


def figures(aided: list[Flown], unaided: list[Flown]) -> dict[str, object]:
    def mean(flights: list[Flown], name: str) -> float:
        return statistics.fmean([getattr(each, name) for each in flights], [each.moments for each in flights])

    def sigma_ratio(flights: list[Flown]) -> float:
        return math.sqrt(mean(flights, "variance_m2") / mean(flights, "square_error_m2"))

    return {
        "flights": len(aided) + len(unaided),
        "position_rmse_m": math.sqrt(mean(aided, "square_error_m2")),
        "drift_percent": statistics.fmean(each.drift_percent for each in unaided),
        "worst_drift_percent": max(each.drift_percent for each in unaided),
        "distance_without_landmarks_m": sum(each.distance_m for each in unaided),
        "longest_flow_gap_s": max(each.longest_flow_gap_s for each in aided + unaided),
        "inside_3_sigma": min(mean(aided, "inside"), mean(unaided, "inside")),
        "sigma_over_error": sigma_ratio(aided),
        "sigma_over_error_without_landmarks": sigma_ratio(unaided),
    }


def measure(mission: Mission) -> Flown:
    rows: list[tuple[Vec3, Vec3, Vec3]] = []
    gaps_s = [0.0]

    def note() -> None:
        truth, estimate = bench.world.vehicle.truth, bench.flight.health.estimate
        if estimate and not truth.on_ground and (estimate.fixes or not mission.landmarks):
            rows.append((truth.position_m, estimate.position_m, estimate.position_sigma_m))
            if estimate.position_m[2] > LOWEST_FLIGHT_M and math.isfinite(estimate.flow_time_s):
                gaps_s.append(estimate.time_s - estimate.flow_time_s)

    with mission.bench() as bench:
        placed, start = bench.world.vehicle.truth, bench.flight.setup.scenario.start
        fly(bench, note)
    true_m, estimated_m, sigmas_m = np.array(rows).swapaxes(0, 1)
    errors_m = estimated_m - true_m
    # How the vehicle was set down is not drift, and no sensor can tell it without landmarks.
    turn = rotation_matrix(0.0, 0.0, math.radians(start.yaw_deg) - placed.roll_pitch_yaw_rad[2])
    drifts_m = (estimated_m - start.position - (true_m - placed.position_m) @ turn.T)[:, :2]
    flown_m = _distances_m(true_m)
    return Flown(
        moments=len(rows),
        square_error_m2=float(np.mean(errors_m**2) * 3),
        variance_m2=float(np.mean(sigmas_m**2) * 3),
        inside=float(np.mean((np.abs(errors_m) <= 3 * sigmas_m).all(axis=1))),
        distance_m=float(flown_m[-1]),
        drift_percent=float(100 * (np.hypot(*drifts_m.T) / flown_m.clip(SHORTEST_M)).max()),
        longest_flow_gap_s=max(gaps_s),
    )


def _distances_m(track_m: Array) -> Array:
    """Over the ground, up to each point."""
    steps_m: Array = np.hypot(*np.diff(track_m[:, :2], axis=0, prepend=track_m[:1, :2]).T)
    return steps_m.cumsum()
