"""The filter's motion model: attitude and accelerometers carry the state from step to step."""

import math
from collections import deque

import numpy as np

from service.geometry import GRAVITY_MPS2, Array, Vec3, rotation_matrix
from service.perception import kalman as k
from service.perception.attitude import Attitude
from service.perception.history import SPAN_S, Pose, Step, local_pose
from service.scenario import Start

MAX_STEPS = 500  # bounds the history whatever the IMU's rate
UNFELT_MPS2 = 1.0  # per root hertz: how the vehicle may move while the IMU is silent
VIBRATION_FACTOR = 2.5  # the autopilot's low-pass filter makes samples alike, and their noise seem less
KNOCK_MPS2 = 8.0  # beyond what flying gives; such a force is clipped or aliased, and only half believed
MOUNT_SIGMA_RAD = math.radians(0.4)
START_YAW_SIGMA_RAD = math.radians(3.0)  # set down by eye, to within 5 degrees

_START_SIGMA = k.row(
    {
        k.Z: 0.01,
        k.YAW_DRIFT: math.radians(0.2),
        k.ROLL_BIAS: math.radians(0.7),
        k.PITCH_BIAS: math.radians(0.7),
        k.RANGE_BIAS: 0.025,
        k.RANGE_SCALE: 0.008,
        k.FLOW_SCALE: 0.006,
        k.ORIGIN_YAW: START_YAW_SIGMA_RAD,
        k.TAG_SWELL: 0.15,
        k.FRONT_FOCAL: 0.005,
        k.CAMERA_LEAD: 0.008,
    }
)
_START_SIGMA[k.ACCEL_BIAS] = 0.2
_START_SIGMA[k.DOWN_MOUNT] = _START_SIGMA[k.FRONT_MOUNT] = MOUNT_SIGMA_RAD

# Random walks, per root second. Those of velocity come on top of the accelerometers' measured noise.
_WALK = k.row(
    {
        k.YAW_OFFSET: 5e-4,
        k.YAW_DRIFT: 5e-5,
        k.ROLL_BIAS: 1e-4,
        k.PITCH_BIAS: 1e-4,
        k.BARO_OFFSET: 0.05,
        k.CAMERA_LEAD: 2e-4,
    }
)
_WALK[k.VELOCITY] = 0.012
_WALK[k.ACCEL_BIAS] = 0.004
_WALK_VARIANCE = _WALK**2
_ZERO = (0.0, 0.0, 0.0)


def standing_at(start: Start, height_m: float) -> k.Kalman:
    x, y, _ = start.position
    mean = k.row({k.Z: height_m, k.ORIGIN_X: x, k.ORIGIN_Y: y, k.ORIGIN_YAW: math.radians(start.yaw_deg)})
    return k.Kalman(mean, _START_SIGMA + k.row({k.ORIGIN_X: start.sigma_m, k.ORIGIN_Y: start.sigma_m}))


class Inertial:
    """Keeps the filter at the time of the newest IMU sample, and remembers the steps that led there."""

    def __init__(self, kalman: k.Kalman, attitude: Attitude) -> None:
        self.kalman = kalman
        self.attitude = attitude
        time_s = attitude.sample.time_s
        first = Step(time_s, attitude.at(time_s), attitude.rates_rps, _ZERO, _ZERO, _ZERO)
        self.steps = deque((first,), maxlen=MAX_STEPS)
        self._vibration = [k.NoiseMeter(0.02, 0.2, memory_samples=50) for _ in range(3)]

    @property
    def time_s(self) -> float:
        return self.steps[-1].time_s

    def covers(self, time_s: float, ahead_s: float) -> bool:
        return self.steps[0].time_s <= time_s <= self.time_s + ahead_s

    def pose_at(self, time_s: float) -> Pose:
        return local_pose(self.steps, self.kalman.mean.tolist(), time_s)

    def position_row(self, axis: int, time_s: float) -> Array:
        """How a coordinate at a nearby time depends on the state."""
        return k.row({axis: 1.0, k.VX + axis: time_s - self.time_s})

    def yaw_row(self, time_s: float) -> Array:
        return k.row({k.YAW_OFFSET: 1.0, k.YAW_DRIFT: time_s - self.time_s})

    def advance(self, time_s: float, force_mps2: Vec3 | None, standing: bool) -> None:
        """Step to `time_s`; with no force, coast. While `standing`, velocity only shows up the biases."""
        last, mean = self.steps[-1], self.kalman.mean
        step_s = time_s - last.time_s
        if not step_s > 0:
            return
        angles = self.attitude.at(time_s)
        transition, noise = np.eye(k.SIZE), _WALK_VARIANCE * step_s
        transition[k.YAW_OFFSET, k.YAW_DRIFT] = step_s
        mean[k.YAW_OFFSET] += mean[k.YAW_DRIFT] * step_s
        if force_mps2 is None:
            acceleration = np.zeros(3)
            noise[k.VELOCITY] += UNFELT_MPS2**2 * step_s
        else:
            acceleration = self._accelerate(angles, force_mps2, step_s, transition)
            for axis, meter in enumerate(self._vibration):
                meter.add(force_mps2[axis])
                noise[k.VX + axis] += VIBRATION_FACTOR * meter.variance * step_s**2
            if (jolt_mps2 := math.dist(force_mps2, (0.0, 0.0, GRAVITY_MPS2))) > KNOCK_MPS2:
                noise[k.VELOCITY] += (jolt_mps2 * step_s) ** 2
        change_mps = acceleration * step_s
        if not standing:
            mean[k.POSITION] += (mean[k.VELOCITY] + change_mps / 2) * step_s
            transition[k.X, k.VX] = transition[k.Y, k.VY] = transition[k.Z, k.VZ] = step_s
            noise[k.POSITION] += noise[k.VELOCITY] * (step_s**2 / 3)
        mean[k.VELOCITY] += change_mps
        self.kalman.transform(transition, noise)
        x, y, z = _ZERO if standing else acceleration.tolist()
        self._remember(time_s, angles, (x, y, z))

    def _accelerate(self, angles: Vec3, force_mps2: Vec3, step_s: float, transition: Array) -> Array:
        """The acceleration in the local frame; fills in how errors of the state reach velocity."""
        mean = self.kalman.mean
        yaw = angles[2] + mean[k.YAW_OFFSET]
        rotation = rotation_matrix(angles[0] - mean[k.ROLL_BIAS], angles[1] - mean[k.PITCH_BIAS], yaw)
        force: Array = rotation @ (force_mps2 - mean[k.ACCEL_BIAS])
        x, y, z = (force * step_s).tolist()
        cos, sin = math.cos(yaw), math.sin(yaw)
        transition[k.VELOCITY, k.ACCEL_BIAS] = rotation * -step_s
        transition[k.VELOCITY, k.YAW_OFFSET] = -y, x, 0.0
        transition[k.VELOCITY, k.ROLL_BIAS] = -sin * z, cos * z, sin * x - cos * y
        transition[k.VELOCITY, k.PITCH_BIAS] = -cos * z, -sin * z, cos * x + sin * y
        force[2] -= GRAVITY_MPS2
        return force

    def _remember(self, time_s: float, angles: Vec3, acceleration: Vec3) -> None:
        last = self.steps[-1]
        step_s = time_s - last.time_s
        (ax, ay, az), (u, v, w), (x, y, z) = acceleration, last.gained_mps, last.gained_m
        gained_mps = u + ax * step_s, v + ay * step_s, w + az * step_s
        gained_m = (
            x + (u + gained_mps[0]) / 2 * step_s,
            y + (v + gained_mps[1]) / 2 * step_s,
            z + (w + gained_mps[2]) / 2 * step_s,
        )
        self.steps.append(Step(time_s, angles, self.attitude.rates_rps, acceleration, gained_mps, gained_m))
        while self.steps[1].time_s < time_s - SPAN_S:
            self.steps.popleft()
