"""One Kalman filter for telemetry, flow and landmarks, each fused at the time it was measured."""

import math
from collections.abc import Sequence

import numpy as np

from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, RangeSample, Sample
from service.geometry import Array, wrap_rad
from service.perception import kalman as k
from service.perception.attitude import Attitude
from service.perception.estimate import Estimate
from service.perception.height import Height
from service.perception.history import MAX_AHEAD_S, History, Pose, arena_pose
from service.perception.inertial import UNFELT_MPS2, Inertial, standing_at
from service.perception.landmarks import SURVEY_SIGMA_M, Landmarks, arena_rows
from service.perception.measurements import LandmarkView, Motion
from service.perception.odometry import Odometry
from service.perception.standing import Standing
from service.scenario import Landmark, Scenario

MAX_RATE_RPS = 60.0  # beyond any gyro's range
MAX_FORCE_MPS2 = 160.0  # the range of an autopilot's accelerometers


class Estimator:
    """Starts with the vehicle standing on the floor below the scenario's start. For one thread only.

    A measurement that is not finite, or is more than a second old, is left out.
    """

    def __init__(self, scenario: Scenario, rest_height_m: float = 0.1) -> None:
        self._kalman = standing_at(scenario.start, rest_height_m)
        self._inertial: Inertial | None = None
        self._standing = Standing(rest_height_m)
        self._height = Height()
        self._odometry = Odometry()
        self._landmarks = Landmarks(scenario.tags)
        self._doubt = math.inf, math.inf  # of position and yaw, at the last estimate

    def set_landmarks(self, landmarks: Sequence[Landmark]) -> None:
        self._landmarks.survey(landmarks)

    def set_grounded(self, grounded: bool) -> None:
        """True while the vehicle is known to stand still on the floor. False may precede lift-off."""
        self._standing.set_grounded(grounded)
        if grounded:
            self._height.stand()

    def add(self, sample: Sample) -> None:
        if not math.isfinite(sample.time_s):
            return
        inertial = self._inertial
        if isinstance(sample, AttitudeSample):
            self._add_attitude(sample)
        elif inertial is None:
            return
        elif isinstance(sample, ImuSample):
            self._add_imu(inertial, sample)
        elif isinstance(sample, RangeSample) and math.isfinite(sample.range_m):
            self._standing.notice_range(self._kalman, sample.range_m)
            if not self._standing.still:
                self._height.add_range(inertial, sample)
        elif isinstance(sample, BaroSample) and math.isfinite(sample.altitude_m):
            self._height.add_baro(inertial, sample)

    def add_motion(self, motion: Motion) -> None:
        numbers = (*motion.travel_m, motion.turn_rad, motion.travel_sigma_m, motion.turn_sigma_rad)
        others = motion.raised_share, motion.lead_s, motion.climb_m, motion.climb_sigma_m
        usable = math.isfinite(sum(numbers) + sum(others)) and motion.depth_m > 0
        if usable and self._inertial and not self._standing.still:
            self._odometry.add(self._inertial, motion)

    def add_landmarks(self, view: LandmarkView) -> None:
        """Takes effect over the next IMU samples, one landmark with each."""
        self._landmarks.add(view)

    def estimate(self, now_s: float) -> Estimate | None:
        """The state predicted to `now_s`; None until attitude has arrived."""
        if (inertial := self._inertial) is None:
            return None
        mean, still = self._kalman.mean.tolist(), self._standing.still
        pose = self._pose(inertial, inertial.time_s if still else now_s)
        ahead_s = 0.0 if still else now_s - inertial.time_s
        x, y, z, yaw, vx, vy, vz = self._sigmas(pose, ahead_s).tolist()
        self._doubt = max(x, y), yaw
        # Attitude may be newer than the last IMU sample.
        roll_rad, pitch_rad, yaw_rad = inertial.attitude.at(now_s)
        return Estimate(
            time_s=now_s,
            position_m=pose.position_m,
            velocity_mps=(0.0, 0.0, 0.0) if self._standing.grounded else pose.velocity_mps,
            roll_rad=roll_rad - mean[k.ROLL_BIAS],
            pitch_rad=pitch_rad - mean[k.PITCH_BIAS],
            yaw_rad=wrap_rad(yaw_rad + mean[k.YAW_OFFSET] + mean[k.ORIGIN_YAW]),
            body_rates_rps=inertial.attitude.sample.body_rates_rps,
            autopilot_yaw_rad=inertial.attitude.autopilot_yaw_rad(now_s),
            tilt_bias_rad=(mean[k.ROLL_BIAS], mean[k.PITCH_BIAS]),
            position_sigma_m=(x, y, z),
            velocity_sigma_mps=(vx, vy, vz),
            yaw_sigma_rad=yaw,
            correction_m=self._landmarks.correction_m,
            flow_time_s=self._odometry.flow_time_s,
            range_time_s=self._height.range_time_s,
            fix_time_s=self._landmarks.fix_time_s,
            fixes=self._landmarks.fixes,
        )

    def history(self) -> History:
        kalman, inertial = self._kalman, self._inertial
        return History(
            steps=tuple(inertial.steps) if inertial else (),
            mean=tuple(kalman.mean.tolist()),
            position_sigma_m=self._doubt[0],
            speed_sigma_mps=max(kalman.sigma(k.VX), kalman.sigma(k.VY)),
            yaw_sigma_rad=self._doubt[1],
            surface_m=self._height.surface_m(kalman),
            ground_m=self._height.ground_m(kalman),
            grounded=self._standing.grounded,
        )

    def _add_attitude(self, sample: AttitudeSample) -> None:
        angles_rad = math.hypot(sample.roll_rad, sample.pitch_rad, sample.yaw_rad)
        if not (angles_rad < 2 * math.tau and math.hypot(*sample.body_rates_rps) < MAX_RATE_RPS):
            return
        if (inertial := self._inertial) is None:
            self._inertial = Inertial(self._kalman, Attitude(sample))
            return
        self._kalman.covariance[k.YAW_OFFSET, k.YAW_OFFSET] += inertial.attitude.add(sample)
        if sample.time_s - inertial.time_s > MAX_AHEAD_S:
            inertial.advance(sample.time_s, None, self._standing.still)
            self._after_step(inertial)

    def _add_imu(self, inertial: Inertial, sample: ImuSample) -> None:
        if not (math.hypot(*sample.specific_force_mps2) < MAX_FORCE_MPS2 and sample.time_s > inertial.time_s):
            return
        # A force is no use without the attitude that goes with it, nor does it speak for a long gap.
        known = sample.time_s - min(inertial.attitude.sample.time_s, inertial.time_s) <= MAX_AHEAD_S
        inertial.advance(sample.time_s, sample.specific_force_mps2 if known else None, self._standing.still)
        self._after_step(inertial)

    def _after_step(self, inertial: Inertial) -> None:
        if self._standing.still:
            self._standing.update(inertial)
        self._landmarks.fuse_next(inertial, self._odometry)

    def _pose(self, inertial: Inertial, time_s: float) -> Pose:
        return arena_pose(inertial.pose_at(time_s), self._kalman.mean.tolist())

    def _sigmas(self, pose: Pose, ahead_s: float) -> Array:
        """Of x, y, z, yaw and the three velocities, in the arena."""
        rows = np.zeros((7, k.SIZE))
        rows[:4] = arena_rows(pose, self._kalman.mean.tolist(), ahead_s)
        rows[4:, k.VELOCITY] = rows[:3, k.POSITION]
        rows[4, k.ORIGIN_YAW], rows[5, k.ORIGIN_YAW] = -pose.velocity_mps[1], pose.velocity_mps[0]
        variances: Array = (rows @ self._kalman.covariance * rows).sum(axis=1)
        variances[:3] += SURVEY_SIGMA_M**2  # no number of looks averages away an error in the map
        if (blind_s := ahead_s - MAX_AHEAD_S) > 0:
            variances[:3] += UNFELT_MPS2**2 * blind_s**3 / 3
            variances[4:] += UNFELT_MPS2**2 * blind_s
        return np.sqrt(variances)
