"""Notices faults. What they lead to is in `faults.py`. Every limit is written so that NaN fails it."""

import math
from dataclasses import dataclass

from firmware_bridge.values import Mode, VehicleStatus
from service.control.motion import BLIND_BELOW_M
from service.perception.estimate import Estimate
from service.supervision.faults import Fault

LINK_SLOW_S = 0.2
LINK_LOST_S = 0.6
HEARTBEAT_LOST_S = 2.5
CAMERA_STALE_S = 0.3
FLOW_LOST_S = 1.5
RANGE_LOST_S = 1.5
MAX_VELOCITY_SIGMA_MPS = 0.4
MAX_POSITION_SIGMA_M = 0.6
BATTERY_LOW = 0.25
BATTERY_CRITICAL = 0.12


@dataclass(frozen=True, slots=True)
class Health:
    """All that faults are judged on."""

    now_s: float
    vehicle: VehicleStatus
    estimate: Estimate | None
    down_frame_s: float
    front_frame_s: float


def why_not_ready(health: Health) -> str | None:
    """The first reason not to arm."""
    vehicle = health.vehicle
    if vehicle.not_ready:
        return vehicle.not_ready
    if vehicle.armed:
        return "the vehicle is already armed; land and disarm it first"
    if health.estimate is None:
        return "no attitude from the autopilot yet"
    return min((fault.value for fault in _equipment_faults(health)), default=None)


class Monitor:
    """Watches one flight."""

    def __init__(self, vehicle: VehicleStatus) -> None:
        self._reboots = vehicle.reboots
        self._blind_s = -math.inf  # when the vehicle was last too low for flow and range

    def faults(self, health: Health, estimate: Estimate) -> set[Fault]:
        now_s, vehicle = health.now_s, health.vehicle
        if estimate.position_m[2] < BLIND_BELOW_M:
            self._blind_s = now_s
        sensing = now_s - self._blind_s > FLOW_LOST_S
        sound = {
            Fault.MODE_CHANGED: vehicle.mode is Mode.COMPANION,
            Fault.AUTOPILOT_REBOOTED: vehicle.reboots == self._reboots,
            Fault.FLOW_LOST: not sensing or now_s - estimate.flow_time_s <= FLOW_LOST_S,
            Fault.RANGE_LOST: not sensing or now_s - estimate.range_time_s <= RANGE_LOST_S,
            Fault.VELOCITY_UNKNOWN: not sensing
            or math.hypot(*estimate.velocity_sigma_mps) <= MAX_VELOCITY_SIGMA_MPS,
            Fault.POSITION_UNSURE: not sensing
            or all(s <= MAX_POSITION_SIGMA_M for s in estimate.position_sigma_m),
        }
        return _equipment_faults(health) | {fault for fault, ok in sound.items() if not ok}


def _equipment_faults(health: Health) -> set[Fault]:
    now_s, vehicle = health.now_s, health.vehicle
    attitude_age_s = now_s - vehicle.attitude_s
    battery = 1.0 if vehicle.battery_fraction is None else vehicle.battery_fraction
    sound = {
        Fault.LINK_SLOW: attitude_age_s <= LINK_SLOW_S,
        Fault.LINK_LOST: attitude_age_s <= LINK_LOST_S and now_s - vehicle.heard_s <= HEARTBEAT_LOST_S,
        Fault.DOWN_CAMERA_STALE: now_s - health.down_frame_s <= CAMERA_STALE_S,
        Fault.FRONT_CAMERA_STALE: now_s - health.front_frame_s <= CAMERA_STALE_S,
        Fault.BATTERY_LOW: battery > BATTERY_LOW,
        Fault.BATTERY_CRITICAL: battery > BATTERY_CRITICAL,
    }
    return {fault for fault, ok in sound.items() if not ok}
