"""The bench's multirotor: thrust, attitude, drag, gusts and the floor. Axes as in `service.geometry`."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from service.geometry import GRAVITY_MPS2, Vec2, Vec3, clamp, wrap_rad
from tools.bench.truth import REST_HEIGHT_M, VehicleTruth

STEP_S = 0.0025  # the 400 Hz of a flight controller's main loop

HOVER_THROTTLE = 0.39
HOVER_THROTTLE_SPREAD = 0.03  # no airframe weighs quite what its autopilot has learnt
MOTOR_LAG_S = 0.04
ATTITUDE_LAG_S = 0.12  # two equal lags in series, so that the body rates are continuous
YAW_RATE_LAG_S = 0.06
MAX_YAW_RATE_RPS = math.radians(200)
MAX_PITCH_RAD = math.radians(85)  # Euler angles fail beyond it
ROTOR_DRAG_PER_S = 0.25  # in the plane of the rotors
AXIAL_DRAG_PER_S = 0.1
GUST_RMS_MPS2 = 0.2
GUST_CORRELATION_S = 1.0

LEG_STIFFNESS_PER_S2 = 5000.0
LEG_DAMPING_PER_S = 200.0
LEG_TRAVEL_M = 0.05
FLOOR_FRICTION = 0.6
TOUCH_HEIGHT_M = REST_HEIGHT_M + GRAVITY_MPS2 / LEG_STIFFNESS_PER_S2  # with no load on the legs


def normals(rng: np.random.Generator) -> Callable[[], float]:
    """A source of N(0, 1), drawn in blocks from its own stream: other users of `rng` don't shift it."""
    (own,) = rng.spawn(1)
    blocks = (own.standard_normal(4096).tolist() for _ in itertools.count())
    return itertools.chain.from_iterable(blocks).__next__


def lag_gain(lag_s: float) -> float:
    """The share of its error that a first-order lag closes in one step."""
    return 1 - math.exp(-STEP_S / lag_s)


class Wander:
    """Coloured noise: a Gauss-Markov process that has its full spread from the start."""

    def __init__(
        self, normal: Callable[[], float], rms: float, correlation_s: float, period_s: float
    ) -> None:
        self._normal = normal
        self._kept = math.exp(-period_s / correlation_s)
        self._fresh = rms * math.sqrt(1 - self._kept**2)
        self.value = rms * normal()

    def advance(self) -> float:
        self.value = self._kept * self.value + self._fresh * self._normal()
        return self.value


_MOTOR_GAIN = lag_gain(MOTOR_LAG_S)
_YAW_RATE_GAIN = lag_gain(YAW_RATE_LAG_S)


class Multirotor:
    """An airframe with its inner attitude loop closed. It starts standing on the floor."""

    def __init__(
        self, position_m: Vec2, yaw_rad: float, rng: np.random.Generator, lag_s: float = ATTITUDE_LAG_S
    ) -> None:
        self._lean_rate_gain = lag_gain(lag_s / 4)
        # Holding the demand for a step and integrating the new rate would otherwise shorten the lag.
        self._lean_p_per_s = 1 / (lag_s + STEP_S)
        normal = normals(rng)
        self._gusts = [Wander(normal, GUST_RMS_MPS2, GUST_CORRELATION_S, STEP_S) for _ in range(3)]
        self._euler_rates_rps: Vec3 = (0.0, 0.0, 0.0)
        self._steps = 0
        self.hover_throttle = HOVER_THROTTLE * (1 + HOVER_THROTTLE_SPREAD * float(rng.uniform(-1, 1)))
        self.load = 0.0  # thrust over weight
        self.push_mps2: Vec3 = (0.0, 0.0, 0.0)  # a gust beyond the usual
        self.position_m: Vec3 = (float(position_m[0]), float(position_m[1]), REST_HEIGHT_M)
        self.velocity_mps: Vec3 = (0.0, 0.0, 0.0)
        self.roll_pitch_yaw_rad: Vec3 = (0.0, 0.0, wrap_rad(yaw_rad))
        self.body_rates_rps: Vec3 = (0.0, 0.0, 0.0)
        self.up_axis: Vec3 = (0.0, 0.0, 1.0)  # the body's z, in the arena
        self.specific_force_mps2: Vec3 = (0.0, 0.0, GRAVITY_MPS2)  # in the body
        self.on_ground = True
        self.touchdown_speed_mps = 0.0  # the hardest so far, vertically

    @property
    def truth(self) -> VehicleTruth:
        return VehicleTruth(
            self._steps * STEP_S,
            self.position_m,
            self.velocity_mps,
            self.roll_pitch_yaw_rad,
            self.body_rates_rps,
            self.on_ground,
        )

    def add_payload(self, share: float) -> None:
        """At once, as a share of the present weight. The thrust is unchanged."""
        self.hover_throttle *= 1 + share
        self.load /= 1 + share

    def step(self, throttle: float, roll_rad: float, pitch_rad: float, yaw_rate_rps: float) -> None:
        """Fly one `STEP_S` towards the demands. Thrust is proportional to `throttle`, 0 to 1."""
        self._steps += 1
        self.load += _MOTOR_GAIN * (clamp(throttle, 0.0, 1.0) / self.hover_throttle - self.load)
        if self.on_ground:  # the legs keep it level
            self._turn(0.0, 0.0, 0.0)
        else:
            yaw_rate_rps = clamp(yaw_rate_rps, -MAX_YAW_RATE_RPS, MAX_YAW_RATE_RPS)
            self._turn(roll_rad, clamp(pitch_rad, -MAX_PITCH_RAD, MAX_PITCH_RAD), yaw_rate_rps)
        self._move()

    def _turn(self, wanted_roll_rad: float, wanted_pitch_rad: float, wanted_yaw_rate_rps: float) -> None:
        roll, pitch, yaw = self.roll_pitch_yaw_rad
        roll_rate, pitch_rate, yaw_rate = self._euler_rates_rps
        roll_rate += self._lean_rate_gain * (self._lean_p_per_s * (wanted_roll_rad - roll) - roll_rate)
        pitch_rate += self._lean_rate_gain * (self._lean_p_per_s * (wanted_pitch_rad - pitch) - pitch_rate)
        yaw_rate += _YAW_RATE_GAIN * (wanted_yaw_rate_rps - yaw_rate)
        self._euler_rates_rps = roll_rate, pitch_rate, yaw_rate
        self.roll_pitch_yaw_rad = (
            roll + roll_rate * STEP_S,
            pitch + pitch_rate * STEP_S,
            wrap_rad(yaw + yaw_rate * STEP_S),
        )
        cr, sr, level_rate = math.cos(roll), math.sin(roll), yaw_rate * math.cos(pitch)
        self.body_rates_rps = (
            roll_rate - yaw_rate * math.sin(pitch),
            cr * pitch_rate + sr * level_rate,
            cr * level_rate - sr * pitch_rate,
        )

    def _move(self) -> None:
        # The columns of `rotation_matrix` as plain floats: arrays would cost more than the whole step.
        roll, pitch, yaw = self.roll_pitch_yaw_rad
        cr, sr = math.cos(roll), math.sin(roll)
        cp, sp = math.cos(pitch), math.sin(pitch)
        cy, sy = math.cos(yaw), math.sin(yaw)
        ux, uy, uz = self.up_axis = cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr
        x, y, z = self.position_m
        vx, vy, vz = self.velocity_mps

        # (fx, fy, fz) is every force but gravity, per unit of mass, in the arena.
        axial_mps = ux * vx + uy * vy + uz * vz
        along_up = self.load * GRAVITY_MPS2 + (ROTOR_DRAG_PER_S - AXIAL_DRAG_PER_S) * axial_mps
        gust_x, gust_y, gust_z = self._gusts
        fx = along_up * ux - ROTOR_DRAG_PER_S * vx + gust_x.advance() + self.push_mps2[0]
        fy = along_up * uy - ROTOR_DRAG_PER_S * vy + gust_y.advance() + self.push_mps2[1]
        fz = along_up * uz - ROTOR_DRAG_PER_S * vz + gust_z.advance() + self.push_mps2[2]
        if self.on_ground:
            fx, fy, fz = self._with_floor(fx, fy, fz)

        ahead = cy * fx + sy * fy
        left = cy * fy - sy * fx
        self.specific_force_mps2 = (
            cp * ahead - sp * fz,
            cr * left + sr * (sp * ahead + cp * fz),
            ux * fx + uy * fy + uz * fz,
        )
        vx, vy, vz = self.velocity_mps = vx + fx * STEP_S, vy + fy * STEP_S, vz + (fz - GRAVITY_MPS2) * STEP_S
        z = max(z + vz * STEP_S, REST_HEIGHT_M - LEG_TRAVEL_M)
        self.position_m = x + vx * STEP_S, y + vy * STEP_S, z
        touching = z <= TOUCH_HEIGHT_M
        if touching and not self.on_ground:
            self.touchdown_speed_mps = max(self.touchdown_speed_mps, -vz)
        self.on_ground = touching

    def _with_floor(self, fx: float, fy: float, fz: float) -> Vec3:
        """Add the legs' push, and as much friction as stops the sliding or as the floor can give."""
        vx, vy, vz = self.velocity_mps
        push = max(0.0, LEG_STIFFNESS_PER_S2 * (TOUCH_HEIGHT_M - self.position_m[2]) - LEG_DAMPING_PER_S * vz)
        slide_x, slide_y = fx + vx / STEP_S, fy + vy / STEP_S
        slide, grip = math.hypot(slide_x, slide_y), FLOOR_FRICTION * push
        held = 1.0 if slide <= grip else grip / slide
        return fx - held * slide_x, fy - held * slide_y, fz + push
