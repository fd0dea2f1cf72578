"""Climb rate to real thrust, for firmware that neither holds height nor takes off for a companion."""

import enum
import math

from service.control.motion import BLIND_BELOW_M, LOWEST_FLIGHT_M
from service.geometry import GRAVITY_MPS2, clamp
from service.perception.estimate import Estimate

MAX_THRUST = 0.9  # the rest is the attitude controller's
MIN_FLIGHT_THRUST = 0.12  # PX4 believes in a landing at 0.09 or less
MAX_ACCELERATION_MPS2 = 3.5
_CLIMB_GAIN_PER_S = 6.5
_THRUST_LAG_S = 0.06  # link and motors
_MIN_UPRIGHT = math.cos(math.radians(35))  # more tilt than this earns no more thrust
_CAPSIZED_UPRIGHT = math.cos(math.radians(70))
_MAX_CLIMB_SIGMA_MPS = 0.5
_UNSEEN_SHARE = 0.98  # of the hover thrust, when the climb rate is unknown: better to sink than to rise

# The ramp runs between these shares of the hover thrust that the autopilot is set to.
_RAMP_FROM, _RAMP_TO = 0.45, 1.9
_SPOOL_S = 0.7
_RAMP_PER_S = 0.4  # relative, so that every airframe leaves the floor with the same jerk
_RAMP_UPRIGHT = math.cos(math.radians(15))  # beyond it a leg is caught, and more thrust would flip it
_LIFTED_MPS, _LIFTED_M = 0.1, 0.08

_OBSERVER_RPS = 2.5
_MAX_SURPRISE_MPS = 0.25  # more than this is a knock or a jump in the estimate
_HOVER_BAND = 0.15  # less than the climb loop can overrule, so a wrong estimate cannot run away
_SAG_PER_S = 0.005  # how fast the band may follow a battery
_SETTLING_S, _SETTLING_PER_S = 2.0, 0.2  # and how fast just after lift-off

_SUPPORTED_SHARE = 0.8  # of the hover thrust; in the air it would gain 2 m/s each second
_SUPPORTED_S = 0.3
_HELD_UP_MPS = 0.1
_NEAR_FLOOR_M = 0.4
_MAX_PROBE_MPS = 0.3
_PROBE_GAIN_PER_S = 2.0
_WIND_DOWN_S = 0.3  # from the hover thrust to none
_FALLING_MPS = 0.4
_STOP_AFTER_S = 0.8


class Stage(enum.Enum):
    RAMP = enum.auto()
    FLIGHT = enum.auto()
    TOUCHDOWN = enum.auto()
    STOPPED = enum.auto()  # for good: someone may be walking up to it


class HoverEstimator:
    """Learns the hover thrust from the gap between the climb rate and what the thrust sent should give."""

    def __init__(self, thrust: float, climb_mps: float) -> None:
        self.thrust = self.steady_thrust = self._lift = thrust
        self._expected_mps = climb_mps
        self._age_s = 0.0

    def update(self, lift: float, climb_mps: float, dt_s: float) -> None:
        """`lift` is the upward part of the thrust last sent."""
        self._age_s += dt_s
        self._lift += (lift - self._lift) * dt_s / (_THRUST_LAG_S + dt_s)
        surprise_mps = clamp(climb_mps - self._expected_mps, -_MAX_SURPRISE_MPS, _MAX_SURPRISE_MPS)
        acceleration_mps2 = GRAVITY_MPS2 * (self._lift / self.thrust - 1) + 2 * _OBSERVER_RPS * surprise_mps
        self._expected_mps = climb_mps - surprise_mps + acceleration_mps2 * dt_s
        learnt = self.thrust * (1 - _OBSERVER_RPS**2 * surprise_mps / GRAVITY_MPS2 * dt_s)
        steady = self.steady_thrust
        self.thrust = clamp(learnt, (1 - _HOVER_BAND) * steady, min((1 + _HOVER_BAND) * steady, MAX_THRUST))
        most = steady * (_SETTLING_PER_S if self._age_s < _SETTLING_S else _SAG_PER_S) * dt_s
        self.steady_thrust = max(steady + clamp(self.thrust - steady, -most, most), MIN_FLIGHT_THRUST)


class ThrustLoop:
    """Lasts for one flight. Ask it to climb only once the vehicle is armed: the ramp starts at once."""

    def __init__(self, hover_setting: float, estimate: Estimate) -> None:
        if not 0 < hover_setting < 1:
            raise ValueError(f"the hover thrust is {hover_setting}; it must lie between 0 and 1")
        self._setting = clamp(hover_setting, MIN_FLIGHT_THRUST, MAX_THRUST)
        self._start_m = estimate.position_m[2]
        self._floor_m = min(self._start_m, BLIND_BELOW_M)
        self._lift = 0.0
        self._supported_s = 0.0
        self._contact_mps = 0.0
        self.hover = HoverEstimator(self._setting, 0.0)
        # A ramp from nothing would drop a vehicle that is already flying.
        flying = self._start_m > LOWEST_FLIGHT_M and math.isfinite(estimate.range_time_s)
        self.stage = Stage.FLIGHT if flying else Stage.RAMP

    def update(self, climb_mps: float, may_land: bool, estimate: Estimate, dt_s: float) -> float:
        """The thrust to send, 0 to 1. Only with `may_land` can a descent end in stopped motors."""
        upright = math.cos(estimate.roll_rad) * math.cos(estimate.pitch_rad) if _known(estimate) else 1.0
        if self.stage is Stage.RAMP:
            self._ramp(climb_mps, upright, estimate, dt_s)
        elif self.stage is Stage.TOUCHDOWN:
            self._touch_down(estimate, dt_s)
        elif self.stage is Stage.STOPPED:
            self._wind_down(dt_s)
        if self.stage is not Stage.FLIGHT:
            return self._lift
        if upright < _CAPSIZED_UPRIGHT:  # thrust would only throw it sideways or down
            return MIN_FLIGHT_THRUST
        self._fly(climb_mps, may_land, estimate, dt_s)
        return clamp(self._lift / max(upright, _MIN_UPRIGHT), MIN_FLIGHT_THRUST, MAX_THRUST)

    def _ramp(self, climb_mps: float, upright: float, estimate: Estimate, dt_s: float) -> None:
        rising_mps, spooled = estimate.velocity_mps[2], _RAMP_FROM * self._setting
        if not (climb_mps > 0 and _known(estimate)):
            self._wind_down(dt_s)
        elif self._lift < spooled / 2:  # whatever moves it now, it is not the motors
            self._start_m = estimate.position_m[2]
            self._lift += spooled * dt_s / _SPOOL_S
        elif rising_mps > _LIFTED_MPS or estimate.position_m[2] > self._start_m + _LIFTED_M:
            # The ramp has gone on for as long as it took to gain this speed.
            since_s = math.sqrt(2 * clamp(rising_mps, _LIFTED_MPS, 1.0) / (GRAVITY_MPS2 * _RAMP_PER_S))
            hover = self._lift * math.exp(-_RAMP_PER_S * (since_s + _THRUST_LAG_S))
            self.hover = HoverEstimator(max(hover, MIN_FLIGHT_THRUST), rising_mps)
            self.stage = Stage.FLIGHT
        elif upright < _RAMP_UPRIGHT or self._lift >= min(_RAMP_TO * self._setting, MAX_THRUST):
            self.stage = Stage.STOPPED
        else:
            rise_per_s = spooled / _SPOOL_S if self._lift < spooled else self._lift * _RAMP_PER_S
            self._lift = min(self._lift + rise_per_s * dt_s, MAX_THRUST)

    def _fly(self, climb_mps: float, may_land: bool, estimate: Estimate, dt_s: float) -> None:
        hover, rising_mps = self.hover, estimate.velocity_mps[2]
        if not (_known(estimate) and math.isfinite(climb_mps)):
            self._lift, self._supported_s = _UNSEEN_SHARE * hover.steady_thrust, 0.0
            return
        hover.update(self._lift, rising_mps, dt_s)
        height_m, doubt_m = estimate.position_m[2] - self._floor_m, 3 * estimate.position_sigma_m[2]
        landing = may_land and climb_mps < 0 and height_m < _NEAR_FLOOR_M + doubt_m
        if landing:  # an estimate that missed the bump sinks on through the floor: press harder to find out
            climb_mps -= clamp(_PROBE_GAIN_PER_S * (-height_m - doubt_m - _LIFTED_M), 0.0, _MAX_PROBE_MPS)
        wanted_mps2 = _CLIMB_GAIN_PER_S * (climb_mps - rising_mps)
        share = 1 + clamp(wanted_mps2, -MAX_ACCELERATION_MPS2, MAX_ACCELERATION_MPS2) / GRAVITY_MPS2
        self._lift = clamp(hover.thrust * share, MIN_FLIGHT_THRUST, MAX_THRUST)

        light = self._lift <= max(_SUPPORTED_SHARE * hover.steady_thrust, MIN_FLIGHT_THRUST)
        supported = landing and light and rising_mps > climb_mps + _HELD_UP_MPS
        if not (supported and rising_mps > self._contact_mps - _HELD_UP_MPS):
            self._supported_s, self._contact_mps = 0.0, rising_mps
            return
        self._supported_s += dt_s
        if self._supported_s >= _SUPPORTED_S:
            self.stage, self._supported_s = Stage.TOUCHDOWN, 0.0

    def _touch_down(self, estimate: Estimate, dt_s: float) -> None:
        self._supported_s += dt_s
        self._wind_down(dt_s)
        if estimate.velocity_mps[2] < self._contact_mps - _FALLING_MPS:  # whatever held it has given way
            self.hover.thrust = self._lift = self.hover.steady_thrust
            self.stage, self._supported_s = Stage.FLIGHT, 0.0
        elif self._supported_s >= _STOP_AFTER_S:
            self.stage = Stage.STOPPED

    def _wind_down(self, dt_s: float) -> None:
        self._lift = max(0.0, self._lift - max(self.hover.thrust, self._lift) * dt_s / _WIND_DOWN_S)


def _known(estimate: Estimate) -> bool:
    numbers = estimate.position_m[2], estimate.velocity_mps[2], estimate.roll_rad, estimate.pitch_rad
    return (
        math.isfinite(sum(numbers) + estimate.position_sigma_m[2])
        and estimate.velocity_sigma_mps[2] <= _MAX_CLIMB_SIGMA_MPS
    )
