"""Landmarks in the filter. It fuses their corners, so no tag's pose is ever solved for and none can flip."""

import math
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from service.geometry import Array, Vec3, rotate, rotation_matrix
from service.perception import kalman as k
from service.perception.history import MAX_AHEAD_S, Pose, arena_pose, local_pose
from service.perception.inertial import Inertial
from service.perception.measurements import LandmarkView, SeenLandmark
from service.perception.odometry import Odometry
from service.scenario import Landmark

CORNER_SIGMA_PX = 0.2  # more than one frame's noise, since part of it repeats in the next
BEARING_SIGMA_RAD = 0.003  # shared by a tag's corners: attitude and lens
TIMING_SIGMA_S = 0.003
SURVEY_SIGMA_M = 0.01
GATE_CHI2 = 28.0  # eight degrees of freedom, one in two thousand
LINEAR_M = 0.03  # a correction larger than this is worked out again from where it leads
MAX_ITERATIONS = 6
MIN_DEPTH_M = 0.05
MAX_WAITING = 16
LOST_REFUSALS = 5
WITNESS_REFUSALS = 3  # one bad view does not make a landmark a witness
LOST_AFTER_S = 2.0  # of nothing but refusals; half as long if they are of several landmarks
LOST_SIGMA_M = 1.0
LOST_HEIGHT_SIGMA_M = 0.2
LOST_SIGMA_RAD = math.radians(4.0)
MAX_LOST_FACTOR = 8.0
SLIP_PER_M = 0.01

# A landmark hung a centimetre too high looks, frame after frame, like a tilt: it must not teach us one.
_LEVEL = [*k.TILT_BIAS, *range(k.SIZE)[k.ACCEL_BIAS]]


def landmark_corners(landmark: Landmark) -> Array:
    """In the arena, in the order of `Tag.corners`."""
    _, right, up = landmark.arena_from_tag().T * (landmark.size_m / 2)
    corners: Array = landmark.position + np.array((-right - up, right - up, right + up, up - right))
    return corners


def arena_rows(pose: Pose, mean: Sequence[float], ahead_s: float) -> Array:
    """How the arena's x, y, z and yaw depend on the state, at `pose`, `ahead_s` after the filter's time."""
    cos, sin = math.cos(mean[k.ORIGIN_YAW]), math.sin(mean[k.ORIGIN_YAW])
    rows = np.zeros((4, k.SIZE))
    rows[:3, k.POSITION] = (cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)
    rows[:3, k.VELOCITY] = rows[:3, k.POSITION] * ahead_s
    rows[0, k.ORIGIN_X] = rows[1, k.ORIGIN_Y] = rows[3, k.ORIGIN_YAW] = rows[3, k.YAW_OFFSET] = 1.0
    rows[0, k.ORIGIN_YAW] = mean[k.ORIGIN_Y] - pose.position_m[1]
    rows[1, k.ORIGIN_YAW] = pose.position_m[0] - mean[k.ORIGIN_X]
    return rows


class _Observation:
    """One landmark in one frame, as a function of the state."""

    def __init__(self, inertial: Inertial, view: LandmarkView, seen: SeenLandmark, corners_m: Array) -> None:
        self._inertial, self._time_s, self._corners_m = inertial, view.time_s, corners_m
        self._body_from_camera, self._lever_m = view.mount.body_from_camera(), np.array(view.mount.position_m)
        # A longer focal length makes flow overstate travel, so one state serves the downward camera for both.
        self._mount, self._focal, self._focal_sign = (
            (k.DOWN_MOUNT, k.FLOW_SCALE, -1) if view.downward else (k.FRONT_MOUNT, k.FRONT_FOCAL, 1)
        )
        self._measured = np.array(seen.corners)
        self._pixel_size = seen.pixel_size
        # Moving both edges that meet at a corner out by one pixel moves it by about their tangents' sum.
        along = self._measured - self._measured[[3, 0, 1, 2]]
        along /= np.hypot(along[:, :1], along[:, 1:])
        self._swell = (along - along[[1, 2, 3, 0]]).ravel() * seen.pixel_size

    def linearise(self, mean: Array) -> tuple[Array, Array, Array] | None:
        """The Jacobian, innovation and noise; None if the landmark would be behind the camera."""
        values = mean.tolist()
        time_s = self._time_s + values[k.CAMERA_LEAD]
        pose = arena_pose(local_pose(self._inertial.steps, values, time_s), values)
        arena_from_body, offsets_m = pose.rotation(), self._corners_m - pose.position_m
        body_from_camera = rotation_matrix(*values[self._mount]) @ self._body_from_camera
        points = (offsets_m @ arena_from_body - self._lever_m) @ body_from_camera
        depths_m = points[:, 2:]
        if not depths_m.min() > MIN_DEPTH_M:
            return None
        predicted = points[:, :2] / depths_m
        axes = (arena_from_body @ body_from_camera).T
        by_offset = (axes[:2] - predicted[:, :, None] * axes[2]) / depths_m[:, :, None]
        offsets_m = offsets_m[:, None, :]
        by_turn = by_offset[..., [1, 2, 0]] * offsets_m[..., [2, 0, 1]]
        by_turn = (by_turn - by_offset[..., [2, 0, 1]] * offsets_m[..., [1, 2, 0]]).reshape(8, 3)
        rows = arena_rows(pose, values, time_s - self._inertial.time_s)
        jacobian = by_turn[:, 2:] * rows[3] - by_offset.reshape(8, 3) @ rows[:3]
        jacobian[:, k.ROLL_BIAS] = by_turn @ -arena_from_body[:, 0]
        jacobian[:, k.PITCH_BIAS] = by_turn @ (math.sin(pose.yaw_rad), -math.cos(pose.yaw_rad), 0.0)
        roll_rps, pitch_rps, yaw_rps = pose.rates_rps
        turn_rps = (*rotate((roll_rps, pitch_rps), pose.yaw_rad), yaw_rps)
        jacobian[:, k.CAMERA_LEAD] = by_turn @ turn_rps - by_offset.reshape(8, 3) @ pose.velocity_mps
        jacobian[:, k.TAG_SWELL] = self._swell
        jacobian[:, self._mount] = by_turn @ arena_from_body
        jacobian[:, self._focal] = self._focal_sign * predicted.ravel()
        predicted *= 1 + self._focal_sign * values[self._focal]
        innovation = (self._measured - predicted).ravel() - self._swell * values[k.TAG_SWELL]
        distance_m = math.hypot(*points[0])
        sweep_rps = math.hypot(*pose.rates_rps) + math.hypot(*pose.velocity_mps) / distance_m
        shared = BEARING_SIGMA_RAD**2 + (TIMING_SIGMA_S * sweep_rps) ** 2 + (SURVEY_SIGMA_M / distance_m) ** 2
        # An error of bearing moves all the corners: off the axis, further on the plane at unit depth.
        by_bearing = by_offset.reshape(8, 3) * distance_m
        noise = shared * (by_bearing @ by_bearing.T)
        noise.flat[::9] += (CORNER_SIGMA_PX * self._pixel_size) ** 2
        return jacobian, innovation, noise


def _fuse(kalman: k.Kalman, observation: _Observation) -> bool:
    """An iterated update, made only if it settles inside the gate."""
    shift = np.zeros(k.SIZE)
    for _ in range(MAX_ITERATIONS):
        if (linear := observation.linearise(kalman.mean + shift)) is None:
            return False
        jacobian, innovation, noise = linear
        innovation += jacobian @ shift
        gain, cross, chi2 = kalman.weigh(jacobian, innovation, noise)
        before, shift = shift, gain @ innovation
        if np.abs(shift - before)[[k.X, k.Y, k.Z, k.ORIGIN_X, k.ORIGIN_Y, k.ORIGIN_YAW]].max() < LINEAR_M:
            if chi2 <= GATE_CHI2:
                kalman.correct(_LEVEL, gain, cross, innovation)
            return chi2 <= GATE_CHI2
    return False


class Landmarks:
    """Views wait here and are fused one landmark at a step, which bounds the work of any one tick."""

    def __init__(self, landmarks: Sequence[Landmark]) -> None:
        self.fix_time_s = -math.inf
        self.fixes = 0
        self.correction_m: Vec3 = (0.0, 0.0, 0.0)
        self._waiting: deque[tuple[LandmarkView, SeenLandmark]] = deque(maxlen=MAX_WAITING)
        self._refused: deque[tuple[float, int]] = deque(maxlen=100)
        self._trusted: set[int] = set()
        self.survey(landmarks)

    def survey(self, landmarks: Sequence[Landmark]) -> None:
        self._corners_m = {landmark.id: landmark_corners(landmark) for landmark in landmarks}
        self._waiting.clear()
        self._refused.clear()

    def add(self, view: LandmarkView) -> None:
        self._waiting.extend((view, seen) for seen in view.landmarks if seen.id in self._corners_m)

    def fuse_next(self, inertial: Inertial, odometry: Odometry) -> None:
        if not self._waiting:
            return
        view, seen = self._waiting.popleft()
        if not inertial.covers(view.time_s, MAX_AHEAD_S):
            return
        kalman, before = inertial.kalman, self._pose(inertial)
        observation = _Observation(inertial, view, seen, self._corners_m[seen.id])
        if not _fuse(kalman, observation):
            self._refused.append((view.time_s, seen.id))
            if not self._recover(kalman, observation, before, odometry.reckoned_m(inertial.time_s)):
                return
        odometry.restart_reckoning()
        self._refused.clear()
        self._trusted.add(seen.id)
        x, y, z = (
            np.subtract(self._pose(inertial).position_m, before.position_m) + self.correction_m
        ).tolist()
        self.correction_m = x, y, z
        self.fixes += view.time_s != self.fix_time_s
        self.fix_time_s = view.time_s

    @staticmethod
    def _pose(inertial: Inertial) -> Pose:
        return arena_pose(inertial.pose_at(inertial.time_s), inertial.kalman.mean.tolist())

    def _recover(self, kalman: k.Kalman, observation: _Observation, pose: Pose, reckoned_m: float) -> bool:
        """When every landmark has disagreed for long enough it is we who are wrong: try with more doubt."""
        counts = Counter(tag_id for _, tag_id in self._refused)
        witnesses = {tag_id for tag_id, count in counts.items() if count >= WITNESS_REFUSALS}
        if self._refused[-1][1] not in witnesses:
            return False
        if len(witnesses) == 1 and self._trusted and not witnesses <= self._trusted:
            return False  # one landmark that has never agreed with the others has probably been moved
        patience_s = LOST_AFTER_S / min(len(witnesses), 2)
        overdue_s = self._refused[-1][0] - self._refused[0][0] - patience_s
        if len(self._refused) < LOST_REFUSALS or overdue_s < 0:
            return False
        factor = min(1.5 ** (len(self._refused) - LOST_REFUSALS), 1 + 4 * overdue_s, MAX_LOST_FACTOR)
        if len(witnesses) == 1 and self._trusted and len(self._corners_m) > 1:
            # Unbroken flow can only have slipped so far. Beyond that, wait for a second landmark's word.
            factor = min(factor, SLIP_PER_M * reckoned_m / LOST_SIGMA_M)
        swing = arena_rows(pose, kalman.mean.tolist(), 0.0)[:2, k.ORIGIN_YAW]
        turn_on_the_spot = k.row({k.ORIGIN_X: -swing[0], k.ORIGIN_Y: -swing[1], k.ORIGIN_YAW: 1.0})
        doubt = np.outer(turn_on_the_spot, turn_on_the_spot) * LOST_SIGMA_RAD**2
        doubt += np.diag(k.row({k.ORIGIN_X: LOST_SIGMA_M, k.ORIGIN_Y: LOST_SIGMA_M}) ** 2)
        doubts = [doubt * factor**2]
        if len(witnesses) > 1:  # a lone landmark that has slipped down its wall must not lower the vehicle
            doubts.append(doubts[0] + np.diag(k.row({k.Z: LOST_HEIGHT_SIGMA_M}) ** 2))
        confident = kalman.covariance
        for added in doubts:
            kalman.covariance = confident + added
            if _fuse(kalman, observation):
                return True
        kalman.covariance = confident
        return False
