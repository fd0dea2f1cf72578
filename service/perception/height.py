"""Range and barometer. Inertia says that the vehicle cannot jump, so a step in range is a new surface."""

import math

from firmware_bridge.values import BaroSample, RangeSample
from service.geometry import Array
from service.perception import kalman as k
from service.perception.history import MAX_AHEAD_S, Pose
from service.perception.inertial import Inertial

RANGE_LAG_S = 0.025  # autopilots stamp a range when they send it
RANGE_LAG_SIGMA_S = 0.012
MIN_UPRIGHT = 0.7  # the cosine of the largest tilt at which range is used
GATE_SIGMAS = 3.5
STEP_READINGS = 3  # that must agree before a step is believed
LOWEST_SURFACE_M = 0.05  # anything lower is the floor, and it is our height that is wrong
SURFACE_WALK_M2_PER_M = 0.01**2  # nothing but the floor is known to be level
SURFACE_WALK_M2_PER_S = 0.003**2
DOUBT_AFTER_S = 0.5  # of readings that fit nothing
DOUBT_MPS = 0.05  # added to the climb rate's uncertainty by each further one


class Height:
    def __init__(self) -> None:
        self.range_time_s = -math.inf
        self._raised = False
        self._expect_floor = True
        self._strays_m: list[float] = []
        self._stray_since_s = math.inf
        self._range_noise = k.NoiseMeter(0.01, 0.012, memory_samples=100)
        self._baro_noise = k.NoiseMeter(0.1, 0.3, memory_samples=50)
        self._baro_time_s = -math.inf

    def surface_m(self, kalman: k.Kalman) -> float:
        return float(kalman.mean[k.SURFACE]) if self._raised else 0.0

    def stand(self) -> None:
        """The vehicle is on the floor, so that is what the next reading shows."""
        self._raised, self._expect_floor = False, True

    def add_baro(self, inertial: Inertial, sample: BaroSample) -> None:
        if not inertial.covers(sample.time_s, MAX_AHEAD_S):
            return
        kalman, height = inertial.kalman, inertial.position_row(k.Z, sample.time_s)
        offset_m = sample.altitude_m - inertial.pose_at(sample.time_s).position_m[2]
        self._baro_noise.add(offset_m)
        innovation, variance = offset_m - kalman.mean[k.BARO_OFFSET], self._baro_noise.variance
        if sample.time_s - self._baro_time_s > 2.0:  # the first reading, or a door has changed the pressure
            kalman.restart(k.BARO_OFFSET, offset_m, -height, variance)
        elif not kalman.fuse(height + k.row({k.BARO_OFFSET: 1.0}), innovation, variance, GATE_SIGMAS):
            return
        self._baro_time_s = sample.time_s

    def add_range(self, inertial: Inertial, sample: RangeSample) -> None:
        time_s, kalman = sample.time_s - RANGE_LAG_S, inertial.kalman
        if not inertial.covers(time_s, MAX_AHEAD_S):
            return
        pose = inertial.pose_at(time_s)
        upright = math.cos(pose.roll_rad) * math.cos(pose.pitch_rad)
        if not (upright > MIN_UPRIGHT and sample.range_m > 0):
            return
        drop_m = (sample.range_m - kalman.mean[k.RANGE_BIAS]) * upright
        seen_m = pose.position_m[2] - drop_m  # the height of whatever the beam hit
        by_roll, by_pitch = drop_m * math.tan(pose.roll_rad), drop_m * math.tan(pose.pitch_rad)
        jacobian = inertial.position_row(k.Z, time_s)
        jacobian[k.RANGE_BIAS], jacobian[k.ROLL_BIAS], jacobian[k.PITCH_BIAS] = upright, -by_roll, -by_pitch
        closing_mps = pose.velocity_mps[2] + by_roll * pose.rates_rps[0] + by_pitch * pose.rates_rps[1]
        self._range_noise.add(seen_m)
        variance = self._range_noise.variance + (closing_mps * RANGE_LAG_SIGMA_S) ** 2
        if self._raised:
            self._roughen(kalman, pose, sample.time_s)
        if self._fuse(kalman, jacobian, seen_m, variance) or self._step(kalman, jacobian, seen_m, variance):
            self.range_time_s, self._stray_since_s, self._expect_floor = sample.time_s, math.inf, False
            self._strays_m.clear()
            return
        self._stray_since_s = min(self._stray_since_s, time_s)
        if time_s - self._stray_since_s > DOUBT_AFTER_S:
            kalman.covariance[k.VZ, k.VZ] += DOUBT_MPS**2

    def _roughen(self, kalman: k.Kalman, pose: Pose, time_s: float) -> None:
        rate = SURFACE_WALK_M2_PER_S + SURFACE_WALK_M2_PER_M * math.hypot(*pose.velocity_mps[:2])
        kalman.covariance[k.SURFACE, k.SURFACE] += rate * min(abs(time_s - self.range_time_s), 0.1)

    def _fuse(self, kalman: k.Kalman, jacobian: Array, seen_m: float, variance: float) -> bool:
        """Take the reading as one of the surface that we are over, or else of the floor."""
        surface_m = self.surface_m(kalman)
        if self._raised and surface_m > 2 * kalman.sigma(k.SURFACE) and seen_m > surface_m / 2:
            over_surface = jacobian - k.row({k.SURFACE: 1.0})
            return kalman.fuse(over_surface, surface_m - seen_m, variance, GATE_SIGMAS)
        if not kalman.fuse(jacobian, -seen_m, variance, GATE_SIGMAS):
            return False
        self._raised = False
        return True

    def _step(self, kalman: k.Kalman, jacobian: Array, seen_m: float, variance: float) -> bool:
        """Start on a new surface once enough readings agree on it."""
        strays_m = self._strays_m = [*self._strays_m[1 - STEP_READINGS :], seen_m]
        if len(strays_m) < STEP_READINGS or max(strays_m) - min(strays_m) > 4 * math.sqrt(variance):
            return False
        seen_m = sum(strays_m) / STEP_READINGS
        self._raised = seen_m > LOWEST_SURFACE_M and not self._expect_floor
        if self._raised:
            kalman.restart(k.SURFACE, seen_m, jacobian, variance / STEP_READINGS)
        else:
            kalman.restart(k.Z, kalman.mean[k.Z] - seen_m, k.row({k.Z: 1.0}) - jacobian, variance)
            kalman.covariance[k.VZ, k.VZ] += min(abs(seen_m), 0.3) ** 2
        return True
