"""How soon each loop settles after a step, with the whole daemon flying on the bench, judged on the truth."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import get_args
from unittest import mock

import numpy as np

from service.control.motion import Motion
from service.flight import TICK_S
from service.geometry import Array, rotate, wrap_rad
from service.planning import StepResponse
from service.scenario import Goal, Region, Scenario, Start, Target
from tools.bench.lockstep import Lockstep
from tools.bench.trial import Firmware, Trial
from tools.bench.truth import VehicleTruth

BAND = 0.1
_WATCH_S = 2.0
_YAW_STEP_RAD = math.radians(30)
_HEIGHT_M = 1.5
_HALL = Scenario(
    region=Region((-5.0, -5.0, 0.5), (5.0, 5.0, 3.0)),
    start=Start((0.0, 0.0, _HEIGHT_M)),
    target=Target(0, 0.2, "loop", route=((4.0, 4.0), (4.0, -4.0))),
    goal=Goal(max_steps=1000),
)


def run(full: bool) -> dict[str, object]:
    seeds = range(1, 21 if full else 6)
    result: dict[str, object] = {}
    for firmware in get_args(Firmware):
        flights = [step_errors(firmware, seed) for seed in seeds]
        result["steps_per_loop"] = sum(len(flight["yaw"]) for flight in flights)
        result |= {f"{firmware}_{name}": value for name, value in _figures(flights).items()}
    return result


def _figures(flights: list[dict[str, Array]]) -> dict[str, float]:
    result = {}
    for loop in flights[0]:
        errors = np.concatenate([flight[loop] for flight in flights])
        late = errors[:, round(1 / TICK_S) - 1 :]
        # Gusts and sensor noise move single steps in and out of the band, so both views are given.
        result[f"{loop}_settle_s"] = settling_s(errors.mean(axis=0))
        result[f"{loop}_in_band_after_1_s"] = float((np.abs(late) <= BAND).mean())
        result[f"{loop}_rms_after_1_s"] = float(np.sqrt((late**2).mean()))
    return result


def settling_s(errors: Array) -> float:
    """When the error was last outside the band."""
    return float(np.flatnonzero(np.abs(errors) > BAND).max(initial=-1) + 1) * TICK_S


def step_errors(firmware: Firmware, seed: int) -> dict[str, Array]:
    """One flight: for each loop, four rows of error as a share of the step. Overshoot is positive."""
    bench = Lockstep(Trial(_HALL, seed, episodes=2, autopilot=firmware))
    hunt = bench.take_off().hunt
    action, hover = StepResponse(), Motion((0.0, 0.0), _HEIGHT_M, 0.0)
    steps: dict[str, tuple[float, Callable[[float], Motion]]] = {
        "forward": (action.speed_mps, lambda size: replace(hover, velocity_mps=(size, 0.0))),
        "lateral": (action.speed_mps, lambda size: replace(hover, velocity_mps=(0.0, size))),
        "yaw": (_YAW_STEP_RAD, lambda size: replace(hover, yaw_rad=size)),
        "altitude": (action.climb_m, lambda size: replace(hover, height_m=_HEIGHT_M + size)),
    }

    def fly(motion: Motion) -> list[VehicleTruth]:
        states = []
        with mock.patch.object(hunt, "motion", lambda: motion):
            for _ in range(round(_WATCH_S / TICK_S)):
                bench.tick()
                states.append(bench.world.vehicle.truth)
        return states

    errors = {}
    for loop, (size, demand) in steps.items():
        resting = fly(hover)[-round(1 / TICK_S) :]
        yaw_rad = statistics.fmean(state.roll_pitch_yaw_rad[2] for state in resting)
        height_m = statistics.fmean(state.position_m[2] for state in resting)
        errors[loop] = np.array(
            [
                [(_level(loop, state, yaw_rad, height_m) - to) / (to - was) for state in fly(demand(to))]
                for was, to in pairwise((0.0, size, 0.0, -size, 0.0))
            ]
        )
    return errors


def _level(loop: str, state: VehicleTruth, yaw_rad: float, height_m: float) -> float:
    """Heading and height count from where they rested: with no landmark, their zero is not known."""
    forward_mps, left_mps = rotate(state.velocity_mps, -yaw_rad)
    return {
        "forward": forward_mps,
        "lateral": left_mps,
        "yaw": wrap_rad(state.roll_pitch_yaw_rad[2] - yaw_rad),
        "altitude": state.position_m[2] - height_m,
    }[loop]
