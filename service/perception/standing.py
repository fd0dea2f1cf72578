"""What standing on the floor tells the filter."""

import math

from service.perception import kalman as k
from service.perception.inertial import Inertial

PERIOD_S = 0.25
STILL_SIGMA_MPS = 0.005
STILL_SIGMA_RAD = 0.002
LEVEL_SIGMA_RAD = math.radians(0.4)  # of the floor and the legs
GATE_SIGMAS = 4.0
LIFT_MPS = 0.04  # gained within one period, this is lift-off
LIFT_M = 0.05  # and so is a range this far above the rest height


class Standing:
    """`grounded` is the caller's word. After it is withdrawn the vehicle is `still` until it shows lift."""

    def __init__(self, rest_height_m: float) -> None:
        self.grounded = True
        self.still = True
        self._rest_height_m = rest_height_m
        self._due_s = -math.inf
        self._settled = False
        self._levelled = False

    def set_grounded(self, grounded: bool) -> None:
        if grounded and not self.still:
            self.still, self._settled = True, False
        self.grounded = grounded

    def notice_range(self, kalman: k.Kalman, range_m: float) -> None:
        if self.still and not self.grounded and range_m > self._rest_height_m + LIFT_M:
            self._lift(kalman, unseen_s=1.0)

    def update(self, inertial: Inertial) -> None:
        """Call after each inertial step while `still`."""
        kalman = inertial.kalman
        if not self._settled:
            self._settle(inertial)
        elif not self.grounded and kalman.mean[k.VZ] > max(LIFT_MPS, 3 * kalman.sigma(k.VZ)):
            self._lift(kalman, unseen_s=2 * PERIOD_S)
        elif inertial.time_s >= self._due_s:
            self._hold(inertial)

    def _lift(self, kalman: k.Kalman, unseen_s: float) -> None:
        """Allow for a start too gentle to have been noticed."""
        self.still = False
        unseen_mps = LIFT_MPS / 2 * unseen_s / PERIOD_S
        for axis in (k.X, k.Y, k.Z):
            kalman.covariance[k.VX + axis, k.VX + axis] += unseen_mps**2
            kalman.covariance[axis, axis] += (unseen_mps * unseen_s / 2) ** 2

    def _settle(self, inertial: Inertial) -> None:
        kalman, unrelated = inertial.kalman, k.row({})
        kalman.restart(k.Z, self._rest_height_m, unrelated, 0.01**2)
        for index in (k.VX, k.VY, k.VZ):
            kalman.restart(index, 0.0, unrelated, STILL_SIGMA_MPS**2)
        yaw_rad = inertial.pose_at(inertial.time_s).yaw_rad
        kalman.restart(k.FLOW_YAW, yaw_rad, k.row({k.YAW_OFFSET: 1.0}), 0.0)
        self._settled, self._due_s = True, inertial.time_s + PERIOD_S

    def _hold(self, inertial: Inertial) -> None:
        """No velocity and no turn. What does not fit is a knock, and must not be learnt as a bias."""
        kalman, self._due_s = inertial.kalman, inertial.time_s + PERIOD_S
        variance = STILL_SIGMA_MPS**2 if self.grounded else LIFT_MPS**2
        for index in (k.VX, k.VY, k.VZ):
            if not kalman.fuse(k.row({index: 1.0}), -kalman.mean[index], variance, GATE_SIGMAS):
                kalman.restart(index, 0.0, k.row({}), variance)
                kalman.covariance[k.ACCEL_BIAS, k.ACCEL_BIAS].flat[::4] += 0.02**2  # unless it goes on
        pose = inertial.pose_at(inertial.time_s)
        turned_rad = pose.yaw_rad - kalman.mean[k.FLOW_YAW]
        turn = k.row({k.YAW_OFFSET: 1.0, k.FLOW_YAW: -1.0})
        if not kalman.fuse(turn, -turned_rad, STILL_SIGMA_RAD**2, GATE_SIGMAS):
            offset_rad = kalman.mean[k.YAW_OFFSET] - turned_rad
            kalman.restart(k.YAW_OFFSET, offset_rad, k.row({k.FLOW_YAW: 1.0}), STILL_SIGMA_RAD**2)
        if not (self.grounded or self._levelled):  # once: standing longer makes the floor no more level
            self._levelled = True
            for index, tilt_rad in ((k.ROLL_BIAS, pose.roll_rad), (k.PITCH_BIAS, pose.pitch_rad)):
                kalman.fuse(k.row({index: 1.0}), tilt_rad, LEVEL_SIGMA_RAD**2, gate_sigmas=3.0, held=())
