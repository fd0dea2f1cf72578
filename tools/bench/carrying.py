"""A vehicle in a person's hands: carried from place to place, rocked, and never quite steady."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from service.geometry import GRAVITY_MPS2, Vec2, Vec3, wrap_rad
from tools.bench.truth import REST_HEIGHT_M
from tools.bench.vehicle import STEP_S, TOUCH_HEIGHT_M, Multirotor

_WRIST_M = np.array((-0.15, 0.05, -0.08))  # it turns about the hands, not about its own centre
_HELD_UP_MPS2 = np.array((0.0, 0.0, GRAVITY_MPS2))
_ROCKING_HZ = (0.9, 0.8, 0.7)
_SWAY_M, _SWAY_DEG, _SWAY_S = 0.02, 1.0, 0.3
_ROUNDING_S = 0.15  # no hand changes its acceleration at once


@dataclass(frozen=True)
class Move:
    """Where the vehicle is, and how it is being rocked, `seconds` after the move before."""

    seconds: float
    position_m: Vec3 | None = None  # None stays
    yaw_deg: float | None = None
    rocking_deg: Vec3 = (0.0, 0.0, 0.0)  # each way, in roll, pitch and yaw


class Carried(Multirotor):
    """It follows its moves whatever the autopilot demands, and is then held still."""

    def __init__(
        self, position_m: Vec2, yaw_rad: float, rng: np.random.Generator, moves: Sequence[Move]
    ) -> None:
        super().__init__(position_m, yaw_rad, rng)
        knots = [(*position_m, REST_HEIGHT_M, float(np.degrees(yaw_rad)), 0.0, 0.0, 0.0)]
        for move in moves:
            yaw_deg = knots[-1][3] if move.yaw_deg is None else move.yaw_deg
            knots.append((*(move.position_m or knots[-1][:3]), yaw_deg, *move.rocking_deg))
        knots_s = np.cumsum([0.0, *(move.seconds for move in moves)])
        times_s = np.arange(0, knots_s[-1], STEP_S)
        path = gaussian_filter1d(PchipInterpolator(knots_s, knots)(times_s), _ROUNDING_S / STEP_S, axis=0)
        sway = gaussian_filter1d(rng.standard_normal((len(path), 6)), _SWAY_S / STEP_S, axis=0, truncate=6)
        sway *= np.tanh((path[:, 2:3] - REST_HEIGHT_M) / 0.3) ** 2 / sway.std(axis=0)
        leans_deg = path[:, 4:] * np.sin(2 * np.pi * np.outer(times_s, _ROCKING_HZ)) + _SWAY_DEG * sway[:, 3:]
        self._angles_rad = np.radians(leans_deg + np.outer(path[:, 3], (0, 0, 1)))
        turned = Rotation.from_euler("xyz", self._angles_rad)
        heading = Rotation.from_rotvec(np.outer(path[:, 3], (0, 0, 1)), degrees=True)
        positions_m = path[:, :3] + _SWAY_M * sway[:, :3] + heading.apply(_WRIST_M) - turned.apply(_WRIST_M)
        velocities_mps = np.gradient(positions_m, STEP_S, axis=0)
        forces_mps2 = turned.inv().apply(np.gradient(velocities_mps, STEP_S, axis=0) + _HELD_UP_MPS2)
        rates_rps = np.pad((turned[:-2].inv() * turned[2:]).as_rotvec() / (2 * STEP_S), ((1, 1), (0, 0)))
        ups = turned.apply((0, 0, 1))
        self._states = np.stack((positions_m, velocities_mps, rates_rps, forces_mps2, ups), axis=1)
        self._states[-1, 1:4] = (0, 0, 0), (0, 0, 0), turned[-1].inv().apply(_HELD_UP_MPS2)

    def step(self, throttle: float, roll_rad: float, pitch_rad: float, yaw_rate_rps: float) -> None:
        self._steps += 1
        index = min(self._steps, len(self._states) - 1)
        self.position_m, self.velocity_mps, self.body_rates_rps, self.specific_force_mps2, self.up_axis = map(
            tuple, self._states[index].tolist()
        )
        roll, pitch, yaw = self._angles_rad[index].tolist()
        self.roll_pitch_yaw_rad = roll, pitch, wrap_rad(yaw)
        self.on_ground = self.position_m[2] <= TOUCH_HEIGHT_M
