"""Flow in the filter.

A frame's error of attitude or timing ends one motion and starts the next, so it cancels in their sum.
The filter therefore sums motions into states of their own and compares that sum with the inertial pose.
Fusing each as a velocity would lose the cancellation, and claim far more drift than there is.
"""

import math

import numpy as np

from service.geometry import Array, rotate
from service.perception import kalman as k
from service.perception.history import MAX_AHEAD_S, Pose
from service.perception.inertial import Inertial
from service.perception.measurements import Motion

ATTITUDE_SIGMA_RAD = 0.001  # of one frame, beyond the biases
TIMING_SIGMA_S = 0.003
WALK_M2_PER_M = 0.004**2  # from uneven floors, the lens and features that slide
RAISED_DEPTH_SIGMA_M = 0.02
CLIMB_WALK_M2_PER_M = 0.003**2
RAISED_CLIMB_FACTOR = 25
CLIMB_GATE_SIGMAS = 3.5
GATE_CHI2 = 21.0  # three degrees of freedom, one in ten thousand
LAPSE_S = 0.6
DOUBT_AFTER_S = 0.7  # of motions that do not fit
DOUBT_MPS = 0.1  # added to the velocity's uncertainty by each further one

_SUM = (k.FLOW_X, k.FLOW_Y, k.FLOW_YAW)
_DOWN_TILT = slice(k.DOWN_ROLL, k.DOWN_PITCH + 1)
# Accelerometers are too poor a ruler to judge flow's scale by, and so the height. Landmarks do that.
_HELD = [
    k.Z,
    k.RANGE_BIAS,
    k.RANGE_SCALE,
    k.SURFACE,
    k.BARO_OFFSET,
    k.FLOW_SCALE,
    k.DOWN_ROLL,
    k.DOWN_PITCH,
    *k.TILT_BIAS,
]
_HELD_IN_CLIMB = [k.RANGE_SCALE, k.FLOW_SCALE, *k.TILT_BIAS]


def _tilt_variance(pose: Pose) -> float:
    return ATTITUDE_SIGMA_RAD**2 + (TIMING_SIGMA_S * math.hypot(*pose.rates_rps[:2])) ** 2


def _frame_variances(pose: Pose, depth_m: float) -> tuple[float, float, float]:
    shift = depth_m**2 * _tilt_variance(pose) + (TIMING_SIGMA_S * math.hypot(*pose.velocity_mps[:2])) ** 2
    return shift, shift, ATTITUDE_SIGMA_RAD**2 + (TIMING_SIGMA_S * pose.rates_rps[2]) ** 2


def _climb_variance(pose: Pose, depth_m: float) -> float:
    return (depth_m / 2) ** 2 * _tilt_variance(pose) + (TIMING_SIGMA_S * pose.velocity_mps[2]) ** 2


def _pose_rows(inertial: Inertial, time_s: float) -> Array:
    x, y = inertial.position_row(k.X, time_s), inertial.position_row(k.Y, time_s)
    return np.array((x, y, inertial.yaw_row(time_s)))


def _rates(pose: Pose, depth_m: float) -> Array:
    """How fast the point `depth_m` down the body's axis moves along x and y, and how fast yaw changes."""
    roll_rps, pitch_rps, yaw_rps = pose.rates_rps
    sweep_x, sweep_y = rotate((-pitch_rps * depth_m, roll_rps * depth_m), pose.yaw_rad)
    return np.array((pose.velocity_mps[0] + sweep_x, pose.velocity_mps[1] + sweep_y, yaw_rps))


class Odometry:
    def __init__(self) -> None:
        self.flow_time_s = -math.inf
        self._refused_since_s = math.inf
        self._depth_m = self._reckoned_m = 0.0
        self._climb_time_s = -math.inf

    def reckoned_m(self, now_s: float) -> float:
        """The distance flown since `restart_reckoning`; infinite if flow has lapsed meanwhile."""
        return self._reckoned_m if now_s - self.flow_time_s < LAPSE_S else math.inf

    def restart_reckoning(self) -> None:
        self._reckoned_m = 0.0

    def add(self, inertial: Inertial, motion: Motion) -> None:
        fresh = self.flow_time_s <= motion.start_s < motion.end_s
        if not (fresh and all(inertial.covers(t, MAX_AHEAD_S) for t in (motion.start_s, motion.end_s))):
            return
        kalman = inertial.kalman
        start, end = inertial.pose_at(motion.start_s), inertial.pose_at(motion.end_s)
        if motion.start_s != self.flow_time_s:
            values, rows = (*start.position_m[:2], start.yaw_rad), _pose_rows(inertial, motion.start_s)
            for restart in zip(_SUM, values, rows, _frame_variances(start, motion.depth_m), strict=True):
                kalman.restart(*restart)
        else:  # a frame's tilt error cancels only as far as both its motions were of the same depth
            left_over = (motion.depth_m - self._depth_m) ** 2 * _tilt_variance(start)
            kalman.covariance[_SUM[:2], _SUM[:2]] += left_over
        self._depth_m = motion.depth_m
        self._extend(kalman, motion, start, end)
        jacobian = _pose_rows(inertial, motion.end_s)
        jacobian[(0, 1, 2), _SUM] = -1.0
        innovation = kalman.mean[k.FLOW_X : k.FLOW_YAW + 1] - (*end.position_m[:2], end.yaw_rad)
        noise = np.diag(_frame_variances(end, motion.depth_m))
        gain, cross, chi2 = kalman.weigh(jacobian, innovation, noise)
        if chi2 <= GATE_CHI2:
            kalman.correct(_HELD, gain, cross, innovation)
            self._reckoned_m = self.reckoned_m(motion.end_s) + math.hypot(*motion.travel_m)
            self.flow_time_s, self._refused_since_s = motion.end_s, math.inf
            self._add_climb(inertial, motion, start, end)
            return
        self._refused_since_s = min(self._refused_since_s, motion.end_s)
        if motion.end_s - self._refused_since_s > DOUBT_AFTER_S:
            kalman.covariance[(k.VX, k.VY), (k.VX, k.VY)] += DOUBT_MPS**2
            kalman.covariance[k.YAW_DRIFT, k.YAW_DRIFT] += 0.002**2

    def _add_climb(self, inertial: Inertial, motion: Motion, start: Pose, end: Pose) -> None:
        """A picture shrinks by a ratio, and range grows by a difference: together they show the range's bias.

        It is also what tells a climb from ground that falls away.
        """
        kalman, depth_m = inertial.kalman, motion.depth_m
        if motion.start_s != self._climb_time_s:
            row = inertial.position_row(k.Z, motion.start_s)
            kalman.restart(k.FLOW_Z, start.position_m[2], row, _climb_variance(start, depth_m))
        (forward_m, left_m), mean = motion.travel_m, kalman.mean
        by_lead = start.velocity_mps[2] - end.velocity_mps[2]
        row = k.row({k.FLOW_Z: 1.0, k.Z: motion.climb_m / depth_m, k.CAMERA_LEAD: by_lead})
        row[[k.ROLL_BIAS, k.PITCH_BIAS, k.DOWN_ROLL, k.DOWN_PITCH]] = -left_m, forward_m, left_m, -forward_m
        height_m = mean[k.FLOW_Z] + motion.climb_m + row[_DOWN_TILT] @ mean[_DOWN_TILT]
        walk = CLIMB_WALK_M2_PER_M * (1 + RAISED_CLIMB_FACTOR * motion.raised_share)
        variance = motion.climb_sigma_m**2 + walk * math.hypot(forward_m, left_m, motion.climb_m)
        kalman.restart(k.FLOW_Z, height_m + by_lead * mean[k.CAMERA_LEAD], row, variance)
        jacobian = inertial.position_row(k.Z, motion.end_s) - k.row({k.FLOW_Z: 1.0})
        innovation = mean[k.FLOW_Z] - end.position_m[2]
        if kalman.fuse(
            jacobian, innovation, _climb_variance(end, depth_m), CLIMB_GATE_SIGMAS, _HELD_IN_CLIMB
        ):
            self._climb_time_s = motion.end_s

    @staticmethod
    def _extend(kalman: k.Kalman, motion: Motion, start: Pose, end: Pose) -> None:
        """Add a motion to the sum, with all that an error of height, heading, tilt or time does to it."""
        mean, depth_m = kalman.mean, motion.depth_m
        x, y = rotate(motion.travel_m, mean[k.FLOW_YAW] + mean[k.FLOW_SKEW])
        # A wrong tilt misplaces the point below the camera, which shows when height or heading changes.
        before = rotate((depth_m, 0.0), start.yaw_rad)
        after = rotate((depth_m + end.position_m[2] - start.position_m[2], 0.0), end.yaw_rad)
        lean_x, lean_y = before[0] - after[0], before[1] - after[1]
        transition = np.eye(k.SIZE)
        causes = [k.FLOW_YAW, k.FLOW_SKEW, k.FLOW_SCALE, k.Z, k.ROLL_BIAS, k.PITCH_BIAS]
        transition[k.FLOW_X, causes] = -y, -y, x, x / depth_m, lean_y, lean_x
        transition[k.FLOW_Y, causes] = x, x, y, y / depth_m, -lean_x, lean_y
        by_mount = np.array(((-lean_y, -lean_x), (lean_x, -lean_y)))
        transition[k.FLOW_X : k.FLOW_Y + 1, _DOWN_TILT] = by_mount
        by_lead = _rates(start, depth_m) - _rates(end, depth_m)
        transition[_SUM, k.CAMERA_LEAD] = by_lead
        walk = WALK_M2_PER_M + motion.raised_share * (RAISED_DEPTH_SIGMA_M / depth_m) ** 2
        variance = motion.travel_sigma_m**2 + walk * math.hypot(x, y)
        noise = k.row({k.FLOW_X: variance, k.FLOW_Y: variance, k.FLOW_YAW: motion.turn_sigma_rad**2})
        kalman.transform(transition, noise)
        scale = 1 + mean[k.FLOW_SCALE]
        mean[k.FLOW_X : k.FLOW_YAW + 1] += x * scale, y * scale, motion.turn_rad
        mean[k.FLOW_X : k.FLOW_Y + 1] += by_mount @ mean[_DOWN_TILT]
        mean[k.FLOW_X : k.FLOW_YAW + 1] += by_lead * (mean[k.CAMERA_LEAD] - motion.lead_s)
        mean[k.FLOW_X : k.FLOW_YAW + 1] += (_rates(start, 0.0) - _rates(end, 0.0)) * motion.lead_s
