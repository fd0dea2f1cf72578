"""Range and barometer. A change of range that neither inertia nor flow bears out is a new surface."""

import math
from collections import deque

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
SHIFT_READINGS = 10  # whose mean shows a step or a ramp that is lost in the noise of one
LEAST_SHIFT_M = 0.015
LEVEL_FLIGHT_MPS = 0.2  # in a faster climb, a sensor's lag or scale could pass for such a shift
LOW_SURFACE_M = 0.05  # what starts lower than this is a mat or a ramp, or else it is our height that is wrong
RAMP_WALK_M2_PER_M = 0.04**2
SURFACE_WALK_M2_PER_M = 0.01**2  # nothing but the floor is known to be level
SURFACE_WALK_M2_PER_S = 0.003**2
# Nothing lies below the floor. A reading that says so is a reflection or a stuck sensor, unless it holds
# steady for this long and our height could be that wrong.
SUNK_FOR_S, SUNK_AT_LIFT_OFF_S = 1.0, 0.4
MOST_SUNK_M = 0.12  # what a mat or a ramp that was taken for the floor can have cost
DOUBT_AFTER_S = 0.5  # of readings that fit nothing
DOUBT_MPS = 0.05  # added to the climb rate's uncertainty by each further one


class Height:
    def __init__(self) -> None:
        self.range_time_s = -math.inf
        self._raised = self._began_low = False
        self._residuals_m: deque[float] = deque(maxlen=SHIFT_READINGS)
        self._expect_floor = True
        self._strays_m: list[float] = []
        self._stray_since_s = math.inf
        self._sunk = math.inf, 0.0  # since when, and how deep
        self._range_noise = k.NoiseMeter(0.01, 0.012, memory_samples=100)
        self._baro_noise = k.NoiseMeter(0.1, 0.3, memory_samples=50)
        self._baro_time_s = -math.inf

    def surface_m(self, kalman: k.Kalman) -> float:
        return float(kalman.mean[k.SURFACE]) if self._raised else 0.0

    def ground_m(self, kalman: k.Kalman) -> float:
        return self.surface_m(kalman) if self._began_low else 0.0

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
        surface_m = self.surface_m(kalman)
        drop_m = (sample.range_m - kalman.mean[k.RANGE_BIAS]) * (1 + kalman.mean[k.RANGE_SCALE]) * upright
        seen_m = pose.position_m[2] - drop_m  # the height of whatever the beam hit
        by_roll, by_pitch = drop_m * math.tan(pose.roll_rad), drop_m * math.tan(pose.pitch_rad)
        jacobian = inertial.position_row(k.Z, time_s)
        jacobian[k.RANGE_BIAS], jacobian[k.ROLL_BIAS], jacobian[k.PITCH_BIAS] = upright, -by_roll, -by_pitch
        # By the predicted drop unless that is far out, since the reading's noise would bias the estimate.
        jacobian[k.RANGE_SCALE] = (
            surface_m if abs(seen_m - surface_m) < LOW_SURFACE_M else seen_m
        ) - pose.position_m[2]
        closing_mps = pose.velocity_mps[2] + by_roll * pose.rates_rps[0] + by_pitch * pose.rates_rps[1]
        self._range_noise.add(seen_m)
        variance = self._range_noise.variance + (closing_mps * RANGE_LAG_SIGMA_S) ** 2
        if self._raised:
            self._roughen(kalman, pose, sample.time_s)
        if abs(pose.velocity_mps[2]) < LEVEL_FLIGHT_MPS:
            self._notice_shift(kalman, jacobian, seen_m, variance)
        else:
            self._residuals_m.clear()
        if self._fuse(kalman, jacobian, seen_m, variance) or (
            self._credible(kalman, seen_m, variance, time_s)
            and self._step(kalman, jacobian, seen_m, variance)
        ):
            self.range_time_s, self._stray_since_s, self._expect_floor = sample.time_s, math.inf, False
            self._strays_m.clear()
            self._sunk = math.inf, 0.0
            return
        self._stray_since_s = min(self._stray_since_s, time_s)
        if time_s - self._stray_since_s > DOUBT_AFTER_S and seen_m > -MOST_SUNK_M:
            kalman.covariance[k.VZ, k.VZ] += DOUBT_MPS**2

    def _roughen(self, kalman: k.Kalman, pose: Pose, time_s: float) -> None:
        per_m = RAMP_WALK_M2_PER_M if self._began_low else SURFACE_WALK_M2_PER_M
        rate = SURFACE_WALK_M2_PER_S + per_m * math.hypot(*pose.velocity_mps[:2])
        kalman.covariance[k.SURFACE, k.SURFACE] += rate * min(abs(time_s - self.range_time_s), 0.1)

    def _notice_shift(self, kalman: k.Kalman, jacobian: Array, seen_m: float, variance: float) -> None:
        """Each of these readings fits, but they all lie to one side."""
        surface_m, residuals_m = self.surface_m(kalman), self._residuals_m
        if (seen_m - surface_m) ** 2 > max(GATE_SIGMAS**2 * variance, LOW_SURFACE_M**2):
            return
        residuals_m.append(seen_m - surface_m)
        shift_m, variance = sum(residuals_m) / SHIFT_READINGS, variance / SHIFT_READINGS
        if abs(shift_m) > _resolution_m(kalman, jacobian - k.row({k.SURFACE: self._raised}), variance):
            self._move_to(kalman, jacobian, surface_m + shift_m, variance)

    def _fuse(self, kalman: k.Kalman, jacobian: Array, seen_m: float, variance: float) -> bool:
        """Take the reading as one of the surface that we are over, or else of the floor."""
        surface_m = self.surface_m(kalman)
        if surface_m > (LEAST_SHIFT_M / 2 if self._began_low else 2 * kalman.sigma(k.SURFACE)):
            if kalman.fuse(jacobian - k.row({k.SURFACE: 1.0}), surface_m - seen_m, variance, GATE_SIGMAS):
                return True
            if seen_m > surface_m / 2:
                return False
        if not kalman.fuse(jacobian, -seen_m, variance, GATE_SIGMAS):
            return False
        if self._raised:
            self._residuals_m.clear()
        self._raised = False
        return True

    def _credible(self, kalman: k.Kalman, seen_m: float, variance: float, time_s: float) -> bool:
        plausible = seen_m > -MOST_SUNK_M - GATE_SIGMAS * kalman.sigma(k.Z)
        if seen_m >= 0 or (plausible and self._expect_floor):
            return True
        if time_s < self._sunk[0] or abs(seen_m - self._sunk[1]) > LOW_SURFACE_M + 3 * math.sqrt(variance):
            self._sunk = time_s, seen_m
        steady_s = time_s - self._sunk[0]
        return steady_s >= SUNK_AT_LIFT_OFF_S if self._expect_floor else plausible and steady_s >= SUNK_FOR_S

    def _step(self, kalman: k.Kalman, jacobian: Array, seen_m: float, variance: float) -> bool:
        """Start on a new surface once enough readings agree on it."""
        strays_m = self._strays_m = [*self._strays_m[1 - STEP_READINGS :], seen_m]
        if len(strays_m) < STEP_READINGS or max(strays_m) - min(strays_m) > 4 * math.sqrt(variance):
            return False
        seen_m = sum(strays_m) / STEP_READINGS
        if not self._move_to(kalman, jacobian, seen_m, variance / STEP_READINGS):
            kalman.restart(k.Z, kalman.mean[k.Z] - seen_m, k.row({k.Z: 1.0}) - jacobian, variance)
            kalman.covariance[k.VZ, k.VZ] += min(abs(seen_m), 0.3) ** 2
        return True

    def _move_to(self, kalman: k.Kalman, jacobian: Array, seen_m: float, variance: float) -> bool:
        """On to a surface of that height, if it can be told from the floor."""
        self._residuals_m.clear()
        self._began_low = abs(seen_m - self.ground_m(kalman)) < LOW_SURFACE_M
        lowest_m = min(_resolution_m(kalman, jacobian, variance), LOW_SURFACE_M)
        self._raised = seen_m > lowest_m and not self._expect_floor
        if self._raised:
            kalman.restart(k.SURFACE, seen_m, jacobian, variance)
        return self._raised


def _resolution_m(kalman: k.Kalman, jacobian: Array, variance: float) -> float:
    spread = max(float(jacobian @ kalman.covariance @ jacobian), 0.0) + variance
    return max(GATE_SIGMAS * math.sqrt(spread), LEAST_SHIFT_M)
