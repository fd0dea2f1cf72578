"""Plain values for tests of the flight logic."""

from dataclasses import replace

from service.perception.estimate import Estimate
from service.scenario import Obstacle, Region, Scenario, Start, Target

_RESTING = Estimate(
    time_s=0.0,
    position_m=(0.0, 0.0, 1.0),
    velocity_mps=(0.0, 0.0, 0.0),
    roll_rad=0.0,
    pitch_rad=0.0,
    yaw_rad=0.0,
    body_rates_rps=(0.0, 0.0, 0.0),
    autopilot_yaw_rad=0.0,
    tilt_bias_rad=(0.0, 0.0),
    position_sigma_m=(0.03, 0.03, 0.01),
    velocity_sigma_mps=(0.02, 0.02, 0.02),
    yaw_sigma_rad=0.01,
    correction_m=(0.0, 0.0, 0.0),
    flow_time_s=0.0,
    range_time_s=0.0,
    fix_time_s=0.0,
    fixes=0,
)


def estimate(**changes):
    return replace(_RESTING, **changes)


def hall(*boxes, start=(-3.0, 0.0, 1.0), route=(), **changes):
    """An 8 x 6 m hall; each box is (x, y, length, width, height)."""
    return Scenario(
        region=Region((-4.0, -3.0, 0.5), (4.0, 3.0, 2.6)),
        start=Start(start),
        target=Target(0, 0.2, "loop" if route else None, route=route),
        obstacles=tuple(Obstacle(box[:2], box[2:]) for box in boxes),
        **changes,
    )
