"""A gimbal and its zoom camera, through the autopilot's gimbal manager (gimbal protocol v2)."""

import math
from dataclasses import dataclass

from firmware_bridge.commands import Command
from firmware_bridge.outgoing import Quaternion
from firmware_bridge.values import AttitudeSample
from firmware_bridge.wire import COMPANION_COMPONENT, Message, mavlink

_ATTITUDE_ID, _ZOOM_ID = (
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS,
    mavlink.MAVLINK_MSG_ID_CAMERA_SETTINGS,
)
MESSAGE_IDS = _ATTITUDE_ID, _ZOOM_ID
ATTITUDE_HZ = 25
_PERIODS_S = {"claim": 2.0, "point": 0.1, "zoom": 0.5, "ask zoom": 0.1, "ask attitude": 2.0}
_ZOOM_LASTS_S = 0.35
_LEVELLED = mavlink.GIMBAL_DEVICE_FLAGS_ROLL_LOCK | mavlink.GIMBAL_DEVICE_FLAGS_PITCH_LOCK
_UNCHANGED, _RELEASE = -1, -3


@dataclass(frozen=True, slots=True)
class GimbalSample:
    time_s: float  # of its arrival, since a gimbal that speaks for itself stamps it by its own clock
    level_from_gimbal: Quaternion  # w, x, y, z; the level frame is forward along the vehicle's heading
    zoom_share: float | None  # of the camera's range, from 0 at its widest


@dataclass(frozen=True, slots=True)
class Pointing:
    pitch_rad: float  # below the horizon
    yaw_rad: float  # anticlockwise from the vehicle's heading
    zoom_share: float


class GimbalLink:
    """Commands are repeated rather than acknowledged: the reported attitude shows what came of them."""

    def __init__(self, zooms: bool) -> None:
        self.wanted: Pointing | None = None  # None leaves the gimbal to the pilot
        self.flaw: str | None = None  # why its last report was of no use
        self._zooms = zooms
        self._samples: list[GimbalSample] = []
        self._zoom_share, self._zoom_s = 0.0, -math.inf
        self._sent_s = dict.fromkeys(_PERIODS_S, -math.inf)
        self._sent_zoom_share: float | None = None
        self._claimed = False

    def take_samples(self) -> list[GimbalSample]:
        samples, self._samples = self._samples, []
        return samples

    def on_message(self, message: Message, vehicle: AttitudeSample | None, now_s: float) -> None:
        """From any component of the vehicle: PX4 passes on what a gimbal and a camera say for themselves."""
        if message.get_msgId() == _ZOOM_ID:
            if 0 <= message.zoomLevel <= 100:
                self._zoom_share, self._zoom_s = message.zoomLevel / 100, now_s
            return
        self.flaw = _flaw(message)
        if self.flaw or vehicle is None:
            return
        w, x, y, z = (each / math.hypot(*message.q) for each in message.q)
        y, z = -y, -z
        if _is_yaw_from_north(message.flags):
            cos, sin = math.cos(vehicle.yaw_rad / 2), -math.sin(vehicle.yaw_rad / 2)
            w, x, y, z = cos * w - sin * z, cos * x - sin * y, cos * y + sin * x, cos * z + sin * w
        zoom_share = self._zoom_share if now_s - self._zoom_s <= _ZOOM_LASTS_S or not self._zooms else None
        self._samples.append(GimbalSample(now_s, (w, x, y, z), zoom_share))

    def next_message(self, system: int, manager: int, camera: int, now_s: float) -> Message | None:
        """At most one a tick. `manager` and `camera` are the components that take each kind of command."""
        wanted = self.wanted
        if wanted is None and self._claimed:
            self._claimed, self._sent_s["claim"] = False, -math.inf
            return _configure(_RELEASE, _RELEASE).message(system, manager)
        if wanted and self._due("claim", now_s):
            self._claimed = True  # by our own ids, since PX4 takes "myself" (-2) to mean the autopilot
            return _configure(system, COMPANION_COMPONENT).message(system, manager)
        if wanted and self._due("point", now_s):
            angles_deg = -math.degrees(wanted.pitch_rad), -math.degrees(wanted.yaw_rad)
            parameters = *angles_deg, math.nan, math.nan, _LEVELLED
            return Command(mavlink.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW, parameters).message(system, manager)
        if (
            wanted
            and self._zooms
            and (self._due("zoom", now_s) or wanted.zoom_share != self._sent_zoom_share)
        ):
            self._sent_zoom_share = wanted.zoom_share
            zoom = mavlink.ZOOM_TYPE_RANGE, 100 * wanted.zoom_share
            return Command(mavlink.MAV_CMD_SET_CAMERA_ZOOM, zoom).message(system, camera)
        if self._zooms and self._due("ask zoom", now_s):
            return Command(mavlink.MAV_CMD_REQUEST_MESSAGE, (_ZOOM_ID,)).message(system, camera)
        if self._due("ask attitude", now_s):
            interval = _ATTITUDE_ID, 1e6 / ATTITUDE_HZ
            return Command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, interval).message(system, manager)
        return None

    def _due(self, name: str, now_s: float) -> bool:
        if due := now_s - self._sent_s[name] >= _PERIODS_S[name] - 1e-6:
            self._sent_s[name] = now_s
        return due


def _configure(system: int, component: int) -> Command:
    return Command(mavlink.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, (system, component, _UNCHANGED, _UNCHANGED))


def _flaw(status: Message) -> str | None:
    if not 0.9 <= math.hypot(*status.q) <= 1.1:
        return "it reports an attitude that is not a rotation"
    if status.flags & _LEVELLED != _LEVELLED:
        return "it does not hold its roll and pitch against the horizon"
    return None


def _is_yaw_from_north(flags: int) -> bool:
    """Older gimbals name no frame, and then the lock tells it."""
    north = mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK
    return bool(flags & north and not flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME)
