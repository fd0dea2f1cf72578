"""The four loops: forward velocity, lateral velocity, yaw and altitude."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from firmware_bridge.values import Setpoint
from service.control.learned import HeightLesson, LearnedClimb
from service.control.motion import Motion
from service.control.pid import Gains, Pid
from service.control.thrust import ThrustLoop
from service.geometry import GRAVITY_MPS2, Vec2, clamp, rotate, wrap_rad
from service.perception.estimate import Estimate
from service.toml_file import Table

ACCELERATION_FILTER_S = 0.04
_HEADING_TRIM_RAD = math.radians(1)
_MAX_HEADING_LEAD_RAD = math.radians(24)  # the heading sent never runs further ahead of the real one
# The altitude loop's derivative makes up for a firmware's slow climb loop. Ours is quicker, and needs less.
THRUST_DAMPING_SHARE = 0.3
# Each integrator's limit, and the error beyond which it grows no faster.
VELOCITY_INTEGRATOR, YAW_INTEGRATOR, ALTITUDE_INTEGRATOR = (1.0, 0.05), (0.1, math.inf), (0.25, 0.02)


class ControlSettings(Table, frozen=True):
    forward: Gains = Gains(kp=5.0, ki=5.0, kd=0.5)  # m/s to m/s²
    lateral: Gains = Gains(kp=5.0, ki=5.0, kd=0.5)
    yaw: Gains = Gains(kp=4.0, ki=0.0, kd=0.2)  # rad to rad/s
    altitude: Gains = Gains(kp=5.0, ki=5.0, kd=0.85)  # m to m/s
    max_tilt_deg: Annotated[float, Meta(ge=10, le=30)] = 20.0
    max_yaw_rate_dps: Annotated[float, Meta(ge=10, le=120)] = 60.0
    max_vertical_mps: Annotated[float, Meta(ge=0.3, le=1.0)] = 0.5
    height: Literal["pid", "learned"] = "pid"
    learn_response: bool = True  # keeps the planner's step-response table up to date

    @property
    def learns(self) -> bool:
        return self.learn_response or self.height == "learned"


class Loops:
    """Made afresh for each flight, so no integrator outlives a landing."""

    def __init__(
        self, settings: ControlSettings, estimate: Estimate, hover_thrust: float | None = None
    ) -> None:
        """Give `hover_thrust`, as the autopilot has it set, if it wants real thrust."""
        self._settings = settings
        self.forward = Pid(settings.forward, *VELOCITY_INTEGRATOR)
        self.lateral = Pid(settings.lateral, *VELOCITY_INTEGRATOR)
        self.yaw = Pid(settings.yaw, *YAW_INTEGRATOR)
        self.altitude = Pid(settings.altitude, *ALTITUDE_INTEGRATOR)
        self.learned = LearnedClimb(settings.altitude.kp)
        self.thrust = None if hover_thrust is None else ThrustLoop(hover_thrust, estimate)
        self._heading_rad = estimate.yaw_rad
        self._smooth_velocity_mps: Vec2 = estimate.velocity_mps[:2]

    def update(
        self, motion: Motion, estimate: Estimate, dt_s: float, lesson: HeightLesson | None = None
    ) -> Setpoint:
        yaw_rate_rps = self._turn(motion, estimate, dt_s)
        forward_mps2, left_mps2 = self._accelerate(motion, estimate, dt_s)
        pitch_rad = math.atan(forward_mps2 / GRAVITY_MPS2)
        roll_rad = -math.atan(left_mps2 * math.cos(pitch_rad) / GRAVITY_MPS2)
        climb_rate_mps = self._climb(motion, estimate, dt_s, lesson)
        may_land = motion.floor_allowed and motion.velocity_mps is None
        return Setpoint(
            roll_rad=roll_rad + estimate.tilt_bias_rad[0],
            pitch_rad=pitch_rad + estimate.tilt_bias_rad[1],
            yaw_rad=wrap_rad(self._heading_rad - estimate.yaw_rad + estimate.autopilot_yaw_rad),
            yaw_rate_rps=yaw_rate_rps,
            climb_rate_mps=climb_rate_mps,
            thrust=self.thrust.update(climb_rate_mps, may_land, estimate, dt_s) if self.thrust else None,
        )

    def _climb(self, motion: Motion, estimate: Estimate, dt_s: float, lesson: HeightLesson | None) -> float:
        limit_mps = min(motion.vertical_limit_mps, self._settings.max_vertical_mps)
        climb_mps = self.altitude.update(
            motion.height_m - estimate.position_m[2],
            estimate.velocity_mps[2] * (THRUST_DAMPING_SHARE if self.thrust else 1.0),
            dt_s,
            limit_mps,
        )
        if self._settings.height == "learned":
            climb_mps = self.learned.update(lesson, motion, estimate, self.altitude, dt_s)
        return clamp(climb_mps, -limit_mps, limit_mps)

    def _turn(self, motion: Motion, estimate: Estimate, dt_s: float) -> float:
        """Autopilots take heading from the quaternion alone, so the loop's output is integrated into it."""
        error_rad = wrap_rad(motion.yaw_rad - estimate.yaw_rad)
        limit_rps = math.radians(self._settings.max_yaw_rate_dps)
        rate_rps = self.yaw.update(error_rad, estimate.body_rates_rps[2], dt_s, limit_rps)
        lead_rad = wrap_rad(self._heading_rad + rate_rps * dt_s - estimate.yaw_rad)
        # The vehicle lags the heading sent; without this bound it would be sent past the goal and swing back.
        least_rad = clamp(error_rad, -_MAX_HEADING_LEAD_RAD, 0) - _HEADING_TRIM_RAD
        most_rad = clamp(error_rad, 0, _MAX_HEADING_LEAD_RAD) + _HEADING_TRIM_RAD
        self._heading_rad = estimate.yaw_rad + clamp(lead_rad, least_rad, most_rad)
        return rate_rps if least_rad <= lead_rad <= most_rad else 0.0

    def _accelerate(self, motion: Motion, estimate: Estimate, dt_s: float) -> Vec2:
        """Forward and left of the heading being sent, since the tilt is sent in that frame."""
        (vx, vy, _), (smooth_x, smooth_y) = estimate.velocity_mps, self._smooth_velocity_mps
        lag_s = ACCELERATION_FILTER_S + dt_s
        ax, ay = (vx - smooth_x) / lag_s, (vy - smooth_y) / lag_s
        self._smooth_velocity_mps = smooth_x + ax * dt_s, smooth_y + ay * dt_s
        if motion.velocity_mps is None:
            return 0.0, 0.0
        error = rotate((motion.velocity_mps[0] - vx, motion.velocity_mps[1] - vy), -self._heading_rad)
        rate = rotate((ax, ay), -self._heading_rad)
        limit_mps2 = GRAVITY_MPS2 * math.tan(math.radians(self._settings.max_tilt_deg))
        # The two loops share the tilt limit in proportion, so that saturating does not change the direction.
        forward, left = self.forward.unlimited(error[0], rate[0]), self.lateral.unlimited(error[1], rate[1])
        share = limit_mps2 / max(math.hypot(forward, left), 1e-9)
        return (
            self.forward.update(error[0], rate[0], dt_s, share * abs(forward)),
            self.lateral.update(error[1], rate[1], dt_s, share * abs(left)),
        )
