"""The step tests in a log, as evenly spaced signals."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from firmware_bridge.values import Setpoint
from service.errors import BadInputError
from service.flight import TICK_S
from service.geometry import GRAVITY_MPS2, Array, Vec2, Vec3, rotate, wrap_rad
from service.recording.reader import Log
from service.recording.records import Event
from service.supervision.phase import Phase

_LEAST_S = 3.0
_MAX_GAP_S = 0.1


class _Pose(Struct):
    position_m: Vec3
    velocity_mps: Vec3
    roll_rad: float
    pitch_rad: float
    yaw_rad: float
    body_rates_rps: Vec3
    tilt_bias_rad: Vec2


class _Motion(Struct):
    velocity_mps: Vec2 | None
    height_m: float
    yaw_rad: float


class _Control(Struct):
    wanted: _Motion
    allowed: _Motion
    setpoint: Setpoint


class _Tick(Struct):
    """The parts of a logged tick that are needed here. Others hold infinities, which JSON has as null."""

    time_s: float
    phase: str
    estimate: _Pose | None
    control: _Control | None


@dataclass(frozen=True, eq=False)
class FlightData:
    """A row for each `TICK_S`. Four columns are forward, left, heading and height."""

    testing: NDArray[np.bool_]  # false in a hold, or in a gap of the log
    wanted: Array  # m/s, m/s, rad and m
    allowed: Array
    flown: Array
    commanded: Array  # what each loop sent, as its quantity's rate of change
    answered: Array  # and that rate as the vehicle made it
    real_thrust: bool
    events: list[str]  # the daemon's warnings, and why it went on to land


def read_flight(log: Log) -> FlightData:
    yaw_rad = float(np.radians(log.setup.scenario.start.yaw_deg))
    rows, events, real_thrust = [], list[str](), False
    for topic, json in log.messages({"/tick", "/event"}):
        if topic == "/event":
            event = log.decode(json, Event)
            events += [event.text] * (event.warning or "step tests" in event.text)
        elif (tick := log.decode(json, _Tick)).phase == Phase.RESPONSE and tick.control:
            rows.append(_row(tick, yaw_rad))
            real_thrust = tick.control.setpoint.thrust is not None
    if len(rows) < _LEAST_S / TICK_S:
        why = "; ".join([f"mission.kind was {log.setup.config.mission.kind!r}", *events[-3:]])
        raise BadInputError(
            f"{log.path}: holds no step tests ({why}); "
            "run `tiercel calibrate response` without a log to fly them"
        )
    table = np.array(rows)
    logged_s = table[:, 0]
    times_s = np.arange(logged_s[0], logged_s[-1], TICK_S)
    latest = np.searchsorted(logged_s, times_s + TICK_S / 2) - 1
    wanted, allowed, flown, commanded, answered = np.split(table[latest, 1:], 5, axis=1)
    testing = times_s - logged_s[latest] < _MAX_GAP_S
    return FlightData(testing, wanted, allowed, flown, commanded, answered, real_thrust, events)


def _row(tick: _Tick, yaw_rad: float) -> list[float]:
    assert tick.control and tick.estimate
    control, estimate, row = tick.control, tick.estimate, [tick.time_s]
    for velocity_mps, heading_rad, height_m in (
        *(
            (each.velocity_mps or (0, 0), each.yaw_rad, each.height_m)
            for each in (control.wanted, control.allowed)
        ),
        (estimate.velocity_mps, estimate.yaw_rad, estimate.position_m[2]),
    ):
        row += [*rotate(velocity_mps, -yaw_rad), wrap_rad(heading_rad - yaw_rad), height_m]
    sent, (roll_bias_rad, pitch_bias_rad) = control.setpoint, estimate.tilt_bias_rad
    row += _lean_mps2(sent.roll_rad - roll_bias_rad, sent.pitch_rad - pitch_bias_rad)
    row += [sent.yaw_rate_rps, sent.climb_rate_mps]
    row += _lean_mps2(estimate.roll_rad, estimate.pitch_rad)
    return [*row, estimate.body_rates_rps[2], estimate.velocity_mps[2]]


def _lean_mps2(roll_rad: float, pitch_rad: float) -> list[float]:
    return [GRAVITY_MPS2 * np.tan(pitch_rad), -GRAVITY_MPS2 * np.tan(roll_rad) / np.cos(pitch_rad)]
