"""A blimp that holds 2 m, and loses thrust and buoyancy after a minute."""

import sys
from dataclasses import dataclass

import numpy as np

from service.geometry import Array, clamp
from service.height.dynamics import Dynamics, Kernel
from service.height.value import Task, ValueFunction

CONTROLLERS = ("learner", "all_data", "last_30", "true_plant", "pid")
STEP_S, CHANGE_S, END_S = 0.5, 60.0, 120.0
KERNEL = Kernel(0.3, (1.0, 2.0), 2e-4)
TASK = Task(STEP_S, error_m=2.0, climb_mps=0.8, points=(41, 13), command=1.0, softness_m=0.1)
_SUB_STEPS = 10
_START_M, _GOAL_M, _BAND_M, _LOW_M = 0.5, 2.0, 0.1, 0.4
_NOISE = 0.01
_RANDOM_STEPS = 10  # only this blimp explores; the daemon never does


@dataclass(frozen=True)
class Run:
    """One value for each step."""

    height_errors_m: list[float]
    prediction_errors_mps: list[float]  # against the true change, before the sample is learnt

    @property
    def settle_s(self) -> float:
        """From when it stays within 0.1 m, until the change."""
        outside = np.abs(self.height_errors_m[: round(CHANGE_S / STEP_S)]) > _BAND_M
        return float(np.flatnonzero(outside).max(initial=-1) + 1) * STEP_S


def rms(errors: list[float], from_s: float, to_s: float) -> float:
    return float(np.sqrt(np.mean(np.square(errors[round(from_s / STEP_S) : round(to_s / STEP_S)]))))


def advance(time_s: float, climb_mps: Array | float, thrust: Array | float) -> tuple[Array, Array]:
    """The changes of height and of climb rate in one step."""
    gain, buoyancy = (0.4, -0.03) if time_s < CHANGE_S else (0.3, -0.15)
    rise_m, v, dt_s = np.zeros(()), np.asarray(climb_mps), STEP_S / _SUB_STEPS
    for _ in range(_SUB_STEPS):
        rise_m = rise_m + v * dt_s
        v = v + (gain * thrust - 0.2 * v - 0.5 * v * np.abs(v) + buoyancy) * dt_s
    return rise_m, v - climb_mps


class _Pid:
    def __init__(self) -> None:
        self._integral = 0.0

    def thrust(self, error_m: float, climb_mps: float) -> float:
        thrust = -3 * error_m - 4 * climb_mps - 0.6 * self._integral
        self._integral += error_m * STEP_S if abs(thrust) < 1 else 0.0
        return clamp(thrust, -1.0, 1.0)


def fly(job: tuple[str, int]) -> Run:
    controller, seed = job
    sensing, exploring = np.random.default_rng(seed).spawn(2)
    dynamics = {
        "learner": Dynamics(KERNEL),
        "all_data": Dynamics(KERNEL, sys.maxsize, retires=False),
        "last_30": Dynamics(KERNEL, 30, retires=False),
    }.get(controller)
    value, pid, run = ValueFunction(TASK), _Pid(), Run([], [])
    height_m, climb_mps, time_s = _START_M, 0.0, 0.0

    def truth(climb_mps: Array, thrust: Array) -> tuple[Array, Array]:
        change_mps = advance(time_s, climb_mps, thrust)[1]
        return change_mps, np.zeros_like(change_mps)

    seen_m, seen_mps = sensing.normal((height_m, climb_mps), _NOISE).tolist()
    for step in range(round(END_S / STEP_S)):
        time_s = step * STEP_S
        if controller == "pid":
            thrust = pid.thrust(seen_m - _GOAL_M, seen_mps)
        else:
            policy = value.improve(truth if dynamics is None else dynamics.predict)
            thrust = policy.command(seen_m - _GOAL_M, seen_mps)
            if dynamics is not None and step < _RANDOM_STEPS:
                thrust = 1.0 if seen_m < _LOW_M else float(exploring.choice(np.linspace(-1, 1, 9)))
        rise_m, change_mps = map(float, advance(time_s, climb_mps, thrust))
        run.height_errors_m.append(height_m - _GOAL_M)
        if dynamics is not None:
            run.prediction_errors_mps.append(float(dynamics.predict(climb_mps, thrust)[0]) - change_mps)
        height_m, climb_mps, was_mps = height_m + rise_m, climb_mps + change_mps, seen_mps
        seen_m, seen_mps = sensing.normal((height_m, climb_mps), _NOISE).tolist()
        if dynamics is not None:
            dynamics.add(was_mps, thrust, seen_mps - was_mps)
    return run
