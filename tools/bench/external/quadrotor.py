"""The bench's multirotor with its attitude loop left open, for a real firmware to close."""

import math
from collections.abc import Sequence

import numpy as np

from service.geometry import GRAVITY_MPS2, Vec2, Vec3, clamp, wrap_rad
from tools.bench.vehicle import MOTOR_LAG_S, STEP_S, Multirotor, lag_gain

# A 1.5 kg X frame, 450 mm between opposite motors.
MASS_KG = 1.5
INERTIA_KG_M2 = (0.02, 0.02, 0.035)
ARM_M = 0.16  # along each of the body's level axes
DRAG_TORQUE_M = 0.016  # a rotor's torque over its thrust
RATE_DAMPING_PER_S = 0.5
THRUST_CURVE = 0.65  # the share of thrust that goes with the square of the command

_WEIGHT_N = MASS_KG * GRAVITY_MPS2
_MOTOR_GAIN = lag_gain(MOTOR_LAG_S)


class Quadrotor(Multirotor):
    """Drag, gusts and the floor are the stand-in's; only thrust and turning differ."""

    def __init__(self, position_m: Vec2, yaw_rad: float, rng: np.random.Generator) -> None:
        super().__init__(position_m, yaw_rad, rng)
        self._thrusts_n = [0.0] * 4
        self._full_thrust_n = _WEIGHT_N / 4 / self.hover_throttle

    def restart_clock(self) -> None:
        self._steps = 0

    def drive(self, commands: Sequence[float]) -> None:
        """Fly one `STEP_S`. Commands are 0 to 1: front right, back left, front left, back right."""
        self._steps += 1
        for motor, command in enumerate(commands):
            command = clamp(command, 0.0, 1.0)
            wanted_n = self._full_thrust_n * command * (1 - THRUST_CURVE + THRUST_CURVE * command)
            self._thrusts_n[motor] += _MOTOR_GAIN * (wanted_n - self._thrusts_n[motor])
        front_right, back_left, front_left, back_right = self._thrusts_n
        self.load = sum(self._thrusts_n) / _WEIGHT_N
        if self.on_ground:  # the legs level it
            self._turn(0.0, 0.0, 0.0)
        else:
            self._spin(
                (
                    ARM_M * (front_left + back_left - front_right - back_right),
                    ARM_M * (back_left + back_right - front_left - front_right),
                    # The first two rotors turn anticlockwise, and so push the body clockwise.
                    DRAG_TORQUE_M * (front_left + back_right - front_right - back_left),
                )
            )
        self._move()

    def _spin(self, torque_nm: Vec3) -> None:
        (p, q, r), (ix, iy, iz) = self.body_rates_rps, INERTIA_KG_M2
        p, q, r = self.body_rates_rps = (
            p + STEP_S * ((torque_nm[0] + (iy - iz) * q * r) / ix - RATE_DAMPING_PER_S * p),
            q + STEP_S * ((torque_nm[1] + (iz - ix) * r * p) / iy - RATE_DAMPING_PER_S * q),
            r + STEP_S * ((torque_nm[2] + (ix - iy) * p * q) / iz - RATE_DAMPING_PER_S * r),
        )
        roll, pitch, yaw = self.roll_pitch_yaw_rad
        cr, sr = math.cos(roll), math.sin(roll)
        yaw_rate = (q * sr + r * cr) / math.cos(pitch)
        roll_rate, pitch_rate = p + yaw_rate * math.sin(pitch), q * cr - r * sr
        self._euler_rates_rps = roll_rate, pitch_rate, yaw_rate
        self.roll_pitch_yaw_rad = (
            roll + roll_rate * STEP_S,
            pitch + pitch_rate * STEP_S,
            wrap_rad(yaw + yaw_rate * STEP_S),
        )
