"""The planner's step-response table and suggested gains, from one flight."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.ndimage import binary_erosion

from calibration.response.airframe import Plant, fit_plant
from calibration.response.flight_data import FlightData
from calibration.response.tuning import MAX_PEAK, Loop
from service.config import Config
from service.control.loops import (
    ACCELERATION_FILTER_S,
    ALTITUDE_INTEGRATOR,
    THRUST_DAMPING_SHARE,
    VELOCITY_INTEGRATOR,
    YAW_INTEGRATOR,
    ControlSettings,
)
from service.control.pid import Gains
from service.flight import TICK_S
from service.geometry import GRAVITY_MPS2, Array
from service.planning import StepResponse
from service.supervision.hunt import STEP_S
from service.supervision.step_tests import YAW_STEP_RAD

LOOPS = ("forward", "lateral", "yaw", "altitude")
MIN_STEPS = 16  # of velocity
MIN_SLOW_STEPS = 4  # of heading, and of height
MIN_EXPLAINED = 0.8
MAX_CARRY_SIGMA = 0.03
MAX_OVERSHOOT, SETTLED = 0.2, 0.1
_TICKS = round(STEP_S / TICK_S)


@dataclass(frozen=True, eq=False)
class LoopFit:
    name: str
    steps: Array  # a row for each: the share of it made good, tick by tick
    loop: Loop
    explained: float
    flown: Gains
    suggested: Gains


@dataclass(frozen=True, eq=False)
class ResponseFit:
    measured: StepResponse  # with the gains that were flown
    expected: StepResponse  # with those suggested
    loops: list[LoopFit]
    weaknesses: list[str]
    notes: list[str]


def fit_response(data: FlightData, config: Config) -> ResponseFit:
    action, defaults = config.planner.response, ControlSettings()
    usable = binary_erosion(
        data.testing, np.ones(_TICKS, bool)
    )  # the plant's memory must be of logged commands
    loops, weaknesses, notes = [], list[str](), list[str]()
    for column, name in enumerate(LOOPS):
        plant, explained = fit_plant(data.commanded[:, column], data.answered[:, column], usable)
        loop, flown = _loop(name, plant, config, data.real_thrust), getattr(config.control, name)
        steps = _steps(data, column, loop.step)
        sound = explained >= MIN_EXPLAINED and len(steps) >= MIN_SLOW_STEPS
        # Autopilots shape their turns and climbs in ways that the model lacks, so there the flight decides.
        tuned = sound and (column < 2 or not _well_behaved(steps))
        suggested = loop.suggest(flown, most_kd=2 * getattr(defaults, name).kd) if tuned else flown
        loops.append(LoopFit(name, steps, loop, explained, flown, suggested))
        if not sound:
            (weaknesses if column < 2 else notes).append(
                f"no {name} gains are suggested: {len(steps)} clean steps were flown, and the model explains "
                f"{max(explained, 0):.0%} of the vehicle's answer"
            )
        elif tuned and loop.peak(suggested) > MAX_PEAK:
            notes.append(
                f"the {name} loop is still near oscillating: tune the autopilot, then fly this again"
            )
    steps = np.concatenate([each.steps for each in loops[:2]])
    if len(steps) < MIN_STEPS:
        limited = np.abs(data.wanted - data.allowed)[data.testing, :2].max(axis=1) > 0.03
        cause = "; ".join(data.events[-3:]) or "the flight was cut short"
        if limited.mean() > 0.1:
            cause = (
                "the guard cut the rest short: start where there is a clear 2.5 m square, or lower speed_mps"
            )
        weaknesses.insert(0, f"only {len(steps)} whole steps were flown, of {MIN_STEPS} needed; {cause}")
    if not len(steps):
        return ResponseFit(action, action, loops, weaknesses, notes)
    carries = np.array([_carries(step) for step in steps])
    if (sigma := carries.std(axis=0).max() / math.sqrt(len(steps))) > MAX_CARRY_SIGMA:
        weaknesses.append(
            f"the steps scatter (by {sigma:.2f}): fly over a well-textured floor, out of draughts"
        )
    # The model is trusted only for the difference that the new gains make.
    change = np.mean(
        [_carries(f.loop.response(f.suggested)) - _carries(f.loop.response(f.flown)) for f in loops[:2]],
        axis=0,
    )
    measured = carries.mean(axis=0)
    return ResponseFit(_table(action, measured), _table(action, measured + change), loops, weaknesses, notes)


def _loop(name: str, plant: Plant, config: Config, real_thrust: bool) -> Loop:
    control, action = config.control, config.planner.response
    if name == "yaw":
        return Loop(plant, YAW_STEP_RAD, math.radians(control.max_yaw_rate_dps), *YAW_INTEGRATOR)
    if name == "altitude":
        share = THRUST_DAMPING_SHARE if real_thrust else 1.0
        return Loop(plant, action.climb_m, control.max_vertical_mps, *ALTITUDE_INTEGRATOR, rate_share=share)
    limit_mps2 = GRAVITY_MPS2 * math.tan(math.radians(control.max_tilt_deg))
    return Loop(plant, action.speed_mps, limit_mps2, *VELOCITY_INTEGRATOR, rate_lag_s=ACCELERATION_FILTER_S)


def _steps(data: FlightData, column: int, size: float) -> Array:
    """Those that were held for a whole second, and that the guard left alone."""
    wanted, flown, found = data.wanted[:, column], data.flown[:, column], []
    free = data.testing & (np.abs(wanted - data.allowed[:, column]) < 0.1 * size)
    for start in np.flatnonzero(np.abs(np.diff(wanted)) > 0.7 * size) + 1:
        span, gap = np.s_[start : start + _TICKS - 2], wanted[start] - flown[start]  # a tick can come late
        held = start + _TICKS < len(wanted) and free[span].all() and np.ptp(wanted[span]) < 1e-6
        if held and abs(gap) > size / 2:
            found.append((flown[start : start + _TICKS + 1] - flown[start]) / gap)
    return np.reshape(found, (-1, _TICKS + 1))


def _well_behaved(steps: Array) -> bool:
    mean = steps.mean(axis=0)
    return bool(mean.max() <= 1 + MAX_OVERSHOOT and abs(mean[-1] - 1) <= SETTLED)


def _carries(made_good: Array) -> Array:
    """Of travel and of velocity, as `StepResponse` defines them."""
    left = 1 - made_good[: _TICKS + 1]
    return np.array((np.trapezoid(left) / _TICKS, left[-1]))


def _table(action: StepResponse, carries: Array) -> StepResponse:
    travel, velocity = carries.clip((0, -0.5), 0.9).round(3).tolist()
    return replace(action, travel_carry=travel, velocity_carry=velocity)
