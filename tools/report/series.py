"""The control loop's ticks as columns of numbers."""

import math
from array import array

import msgspec
import numpy as np

from service.geometry import Array, Vec3, rotate, wrap_rad

MAX_POINTS = 12_000  # two minutes keep every tick; longer flights are thinned
_OVERREACH_M = 1.0
_AXES = ("x", "y", "z")
_LOOPS = ("forward", "lateral", "yaw", "altitude")
_TIMING = ("time_s", "tick_ms", "attitude_age_ms")
_ESTIMATE = (*(f"{axis}_m" for axis in _AXES), *(f"sigma_{axis}_m" for axis in _AXES), "yaw_rad")
_CONTROL = tuple(f"{loop}_{part}" for loop in _LOOPS for part in ("wanted", "actual", "p", "i", "d"))
_NAMES = (*_TIMING, *_ESTIMATE, *_CONTROL)


class _Vehicle(msgspec.Struct):
    attitude_s: float | None
    firmware: str | None


class _Estimate(msgspec.Struct):
    position_m: Vec3
    velocity_mps: Vec3
    position_sigma_m: Vec3
    yaw_rad: float


class _Motion(msgspec.Struct):
    velocity_mps: tuple[float, float] | None
    height_m: float
    yaw_rad: float


class _Control(msgspec.Struct):
    wanted: _Motion
    allowed: _Motion
    forward_pid: Vec3
    lateral_pid: Vec3
    yaw_pid: Vec3
    altitude_pid: Vec3


class Tick(msgspec.Struct):
    """The part of the logged one that is drawn."""

    time_s: float
    phase: str
    faults: list[str]
    vehicle: _Vehicle
    estimate: _Estimate | None
    control: _Control | None


class Series:
    def __init__(self, ceiling_m: float) -> None:
        self._ceiling_m = ceiling_m
        self._values = array("f")
        self._last_s: float | None = None

    def add(self, tick: Tick, began_s: float) -> None:
        estimate, attitude_s = tick.estimate, tick.vehicle.attitude_s
        row = [
            tick.time_s - began_s,
            math.nan if self._last_s is None else 1e3 * (tick.time_s - self._last_s),
            math.nan if attitude_s is None else 1e3 * (tick.time_s - attitude_s),
        ]
        if estimate:
            row += (*estimate.position_m, *estimate.position_sigma_m, estimate.yaw_rad)
            if tick.control:
                row += self._tracking(tick.control, estimate)
        self._values.extend(row + [math.nan] * (len(_NAMES) - len(row)))
        self._last_s = tick.time_s

    def columns(self) -> dict[str, Array]:
        return dict(zip(_NAMES, np.array(self._values).reshape(-1, len(_NAMES)).T, strict=True))

    def _tracking(self, control: _Control, estimate: _Estimate) -> list[float]:
        goal, yaw_rad = control.allowed, estimate.yaw_rad
        wanted_mps = rotate(goal.velocity_mps or (math.nan, math.nan), -yaw_rad)
        actual_mps = rotate(estimate.velocity_mps, -yaw_rad)
        # Take-off and landing ask for a height far out of reach, to hold the loop at its limit.
        real = 0 <= control.wanted.height_m <= self._ceiling_m + _OVERREACH_M
        height_m, altitude_pid = (
            (goal.height_m, control.altitude_pid) if real else (math.nan, (math.nan,) * 3)
        )
        wanted_deg = math.degrees(yaw_rad + wrap_rad(goal.yaw_rad - yaw_rad))
        return [
            *(wanted_mps[0], actual_mps[0], *control.forward_pid),
            *(wanted_mps[1], actual_mps[1], *control.lateral_pid),
            *(wanted_deg, math.degrees(yaw_rad), *control.yaw_pid),
            *(height_m, estimate.position_m[2], *altitude_pid),
        ]


def thinned(columns: dict[str, Array]) -> dict[str, bytes]:
    """As little-endian float32. Timing keeps the worst of what it leaves out."""
    count = len(columns["time_s"])
    kept = np.arange(0, count, math.ceil(count / MAX_POINTS))
    return {
        name: (np.fmax.reduceat(values, kept) if name.endswith("_ms") else values[kept])
        .astype("<f4")
        .tobytes()
        for name, values in columns.items()
    }
