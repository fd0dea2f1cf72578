"""Describes a scenario and a vehicle to the C search."""

import math
from collections.abc import Sequence

from native.mission_search import MAX_HORIZON
from service.geometry import clamp, rotate
from service.planning import checks
from service.planning.target_prior import TargetPrior
from service.planning.values import Sensing, StepResponse, Tuning
from service.planning.vehicle_belief import DRIFT_SIGMA_M, LANDMARK_FIX_SIGMA_M, VEER_SIGMA_RAD
from service.scenario import Scenario

CRASH_COST_STEPS = 5_000.0  # a risk of 1 in 5,000 must save a whole step
TARGET_CLEARANCE_M = 0.15
MIN_HORIZON = 16
HALL_STEPS = 30  # from corner to corner; a larger region is searched with macro-actions
ROUNDING_M = 1e-3  # a height this near a limit could fall on either side of it


Settings = dict[str, float | Sequence[float]]
Rows = Sequence[tuple[float, ...]]


def settings_of(
    scenario: Scenario,
    prior: TargetPrior,
    sensing: Sensing,
    response: StepResponse,
    clearance_m: float,
    edge_margin_m: float,
    tuning: Tuning = Tuning(),  # noqa: B008 (frozen)
) -> Settings:
    low, high, target = scenario.region.min, scenario.region.max, scenario.target
    sides_m = high[0] - low[0], high[1] - low[1]
    if not 2 * edge_margin_m < min(sides_m):
        raise checks.refuse(
            "edge_margin_m", edge_margin_m, f"under half the region's width of {min(sides_m):g} m"
        )
    start_z_m = scenario.start.position[2]
    forward = rotate((1, 0), math.radians(scenario.start.yaw_deg))
    across_steps = sum(sides_m) / response.speed_mps
    macro_actions = bool(tuning.macro_actions and (across_steps > HALL_STEPS or tuning.turns))
    return {
        "low": (low[0] + edge_margin_m, low[1] + edge_margin_m, min(low[2] + ROUNDING_M, start_z_m)),
        "high": (high[0] - edge_margin_m, high[1] - edge_margin_m, max(high[2] - ROUNDING_M, start_z_m)),
        "floor_low": [edge + TARGET_CLEARANCE_M for edge in low[:2]],
        "floor_high": [edge - TARGET_CLEARANCE_M for edge in high[:2]],
        "level_z": start_z_m,
        "clearance": clearance_m,
        "target_clearance": TARGET_CLEARANCE_M,
        "forward_x": forward[0],
        "forward_y": forward[1],
        "speed": response.speed_mps,
        "climb": response.climb_m,
        "travel_carry": response.travel_carry,
        "velocity_carry": response.velocity_carry,
        "drift_sigma": DRIFT_SIGMA_M,
        "veer_sigma_rad": VEER_SIGMA_RAD,
        "footprint_ahead": sensing.footprint_ahead,
        "footprint_aside": sensing.footprint_aside,
        "detection_probability": sensing.detection_probability,
        "landmark_range": sensing.landmark_range_m,
        "landmark_aside": sensing.landmark_aside,
        "landmark_vertical": sensing.landmark_vertical,
        "landmark_variance": LANDMARK_FIX_SIGMA_M**2,
        "speed_spread": target.speed_spread_mps / target.speed_mps if target.speed_mps else 0.0,
        "route_length": prior.route_length_m,
        "crash_cost": CRASH_COST_STEPS,
        "indexed": bool(tuning.indexed),
        "macro_actions": macro_actions,
        "turns": bool(tuning.turns),
        "horizon": MIN_HORIZON if macro_actions else round(clamp(across_steps, MIN_HORIZON, MAX_HORIZON)),
    }


def map_of(scenario: Scenario) -> tuple[Rows, Rows]:
    """The boxes and the landmarks."""
    boxes = [(*box.center, box.size[0] / 2, box.size[1] / 2, box.size[2]) for box in scenario.obstacles]
    landmarks = [(*tag.position, *rotate((1, 0), math.radians(tag.facing_deg))) for tag in scenario.tags]
    return boxes, landmarks
