"""A stabilised gimbal with a zoom camera, and the gimbal manager that each firmware puts in front of it."""

import math

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase

from service.geometry import clamp, rotation_matrix
from tools.bench.autopilot.link import COMPONENT_ID, SYSTEM_ID, Message
from tools.bench.autopilot.wire import Wire
from tools.bench.truth import VehicleTruth

PITCH_DEG, YAW_DEG = (-90.0, 25.0), (-135.0, 135.0)  # as MAVLink has them: up, and to the right
SLEW_DEG_S = 120.0
MAX_ZOOM = 4.0
POSITION_M = (0.05, 0.0, -0.06)
_LAG_S = 0.08
_ZOOM_PERCENT_S = 150.0
_ZOOM_BOW = 0.03  # the true magnification is not quite linear in the percentage
_BIAS_DEG, _NOISE_DEG = 0.4, 0.1
_STEP_S = 0.01
_OWN_PERIOD_S = 0.05  # of a gimbal that reports for itself
_LEVELLED = mavlink.GIMBAL_DEVICE_FLAGS_ROLL_LOCK | mavlink.GIMBAL_DEVICE_FLAGS_PITCH_LOCK


class Gimbal:
    """Behind ArduCopter, the autopilot speaks for gimbal and camera, and obeys anyone.

    Behind PX4 they are components of their own, and only the sender that has claimed the gimbal may point it.
    """

    def __init__(self, px4: bool, rng: np.random.Generator) -> None:
        self._px4, self._rng = px4, rng
        self._bias_deg = rng.normal(0, _BIAS_DEG, 3)
        self._angles_deg, self._rates_deg_s, self._wanted_deg = [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]
        self._percent = self._wanted_percent = 0.0
        self._gimbal, self._camera = (
            mavlink.MAVLink(None, SYSTEM_ID, own if px4 else COMPONENT_ID)
            for own in (mavlink.MAV_COMP_ID_GIMBAL, mavlink.MAV_COMP_ID_CAMERA)
        )
        self._period_s = _OWN_PERIOD_S if px4 else math.inf
        self._now_s, self._reported_s = 0.0, 0.0
        self._zoom_asked = False
        self.controller = (0, 0)
        self.powered, self.jammed = True, False

    @property
    def zoom(self) -> float:
        share = self._percent / 100
        return (1 + share * (MAX_ZOOM - 1)) * (1 - _ZOOM_BOW * math.sin(math.pi * share))

    def truth(self, vehicle: VehicleTruth) -> VehicleTruth:
        """Of the camera, as if it were a vehicle of its own."""
        x, y, z = (vehicle.position_m + rotation_matrix(*vehicle.roll_pitch_yaw_rad) @ POSITION_M).tolist()
        pitch, yaw, pitch_rate, yaw_rate = (-math.radians(a) for a in (*self._angles_deg, *self._rates_deg_s))
        yaw_rate += vehicle.body_rates_rps[2]
        angles = 0.0, pitch, vehicle.roll_pitch_yaw_rad[2] + yaw
        rates = -math.sin(pitch) * yaw_rate, pitch_rate, math.cos(pitch) * yaw_rate
        return VehicleTruth(vehicle.time_s, (x, y, z), vehicle.velocity_mps, angles, rates, vehicle.on_ground)

    def obey(self, command: Message) -> int | None:
        """The result, or None if the command is not for it."""
        to_camera = command.target_component == self._camera.srcComponent
        sender = command.get_srcSystem(), command.get_srcComponent()
        match command.command, command.param1:
            case mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, -3:
                self.controller = (0, 0) if self.controller == sender else self.controller
            case mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, -2:
                self.controller = (SYSTEM_ID, COMPONENT_ID) if self._px4 else sender
            case mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, system:
                self.controller = round(system), round(command.param2)
            case mavlink.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW, pitch_deg:
                if self._px4 and sender != self.controller:
                    return int(mavlink.MAV_RESULT_DENIED)
                self._wanted_deg = [clamp(pitch_deg, *PITCH_DEG), clamp(command.param2, *YAW_DEG)]
            case mavlink.MAV_CMD_SET_CAMERA_ZOOM, mavlink.ZOOM_TYPE_RANGE if to_camera:
                self._wanted_percent = clamp(command.param2, 0, 100)
            case mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_CAMERA_SETTINGS if to_camera:
                self._zoom_asked = True
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS:
                if not self._px4:
                    self._period_s = command.param2 / 1e6 if command.param2 > 0 else math.inf
            case _:
                return None
        return int(mavlink.MAV_RESULT_ACCEPTED)

    def step(self, now_s: float, downlink: Wire) -> None:
        while self._now_s + _STEP_S <= now_s + 1e-9:
            self._now_s += _STEP_S
            self._move()
            if self.powered and self._now_s - self._reported_s >= self._period_s - 1e-9:
                self._reported_s = self._now_s
                _send(self._attitude(), self._gimbal, downlink, now_s)
            if self.powered and self._zoom_asked:
                self._zoom_asked = False
                settings = mavlink.MAVLink_camera_settings_message(self._boot_ms, 0, self._percent, math.nan)
                _send(settings, self._camera, downlink, now_s)

    @property
    def _boot_ms(self) -> int:
        return round(1e3 * self._now_s)

    def _move(self) -> None:
        moving = self.powered and not self.jammed
        for axis, wanted_deg in enumerate(self._wanted_deg):
            rate = moving * clamp((wanted_deg - self._angles_deg[axis]) / _LAG_S, -SLEW_DEG_S, SLEW_DEG_S)
            self._rates_deg_s[axis] = rate
            self._angles_deg[axis] += rate * _STEP_S
        most = moving * _ZOOM_PERCENT_S * _STEP_S
        self._percent += clamp(self._wanted_percent - self._percent, -most, most)

    def _attitude(self) -> Message:
        angles_deg = self._rng.normal(self._bias_deg, _NOISE_DEG) + np.array((0, *self._angles_deg))
        roll, pitch, yaw = np.radians(angles_deg)
        quaternion = (QuaternionBase([0, 0, yaw]) * QuaternionBase([roll, 0, 0])) * QuaternionBase(
            [0, pitch, 0]
        )
        flags = _LEVELLED | mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        return mavlink.MAVLink_gimbal_device_attitude_status_message(
            0, 0, self._boot_ms, flags, quaternion.q.tolist(), math.nan, math.nan, math.nan, 0
        )


def _send(message: Message, codec: mavlink.MAVLink, downlink: Wire, now_s: float) -> None:
    if len(frame := message.pack(codec)) <= downlink.space(now_s):
        downlink.write(frame, now_s)
        codec.seq = (codec.seq + 1) % 256
