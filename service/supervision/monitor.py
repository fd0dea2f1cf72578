"""Notices faults. What they lead to is in `faults.py`. Every limit is written so that NaN fails it."""

import math

from firmware_bridge.values import Mode, VehicleStatus
from service.control.motion import BLIND_BELOW_M
from service.perception.estimate import Estimate
from service.supervision.faults import Fault
from service.supervision.health import Health
from service.supervision.landing import longest_landing_s

STALL_S = 0.4  # the firmware's failsafe may have begun, and PX4 would leave it if setpoints came back
LINK_SLOW_S = 0.15
LINK_LOST_S = 0.4
LINK_LAG_S = 0.075  # on average; the loops oscillate on data older than this
HEARTBEAT_LOST_S = 2.5
CAMERA_STALE_S = 0.3
FLOW_LOST_S = 1.2
FLOW_GONE_S = 2.5  # waiting longer would spend the seconds for which inertia can still steer a landing
RANGE_LOST_S = 1.5
RANGE_GONE_S = 4.0
MAX_VELOCITY_SIGMA_MPS = 0.6
MAX_POSITION_SIGMA_M = 0.6
MAX_TILT_DEG = 60.0
GROUNDED_S = 1.0
BATTERY_LOW = 0.25
BATTERY_CRITICAL = 0.12
_LAG_MEMORY_S = 0.7
_FIRST_HOVER_S = 1.5  # above the blind zone, for flow and range to begin


class Monitor:
    """Watches one flight."""

    def __init__(self, vehicle: VehicleStatus, now_s: float) -> None:
        self._reboots, self._began_s = vehicle.reboots, now_s
        self._blind_s = now_s  # when the vehicle was last too low for flow and range
        self._aloft_s = now_s  # when it was last in the air, or had a reason not to be
        self._gauged = vehicle.battery_fraction is not None
        self._lag_s = 0.0

    def faults(self, health: Health, estimate: Estimate, dt_s: float, may_be_low: bool) -> set[Fault]:
        now_s, vehicle = health.now_s, health.vehicle
        age_s = now_s - vehicle.attitude_s
        self._lag_s += (min(age_s, LINK_SLOW_S) - self._lag_s) * dt_s / _LAG_MEMORY_S
        battery = 1.0 if vehicle.battery_fraction is None else vehicle.battery_fraction
        if may_be_low or (estimate.position_m[2] >= BLIND_BELOW_M and not vehicle.on_ground):
            self._aloft_s = now_s
        uprightness = math.cos(estimate.roll_rad) * math.cos(estimate.pitch_rad)
        sound = {
            Fault.MODE_CHANGED: vehicle.mode is Mode.COMPANION,
            Fault.AUTOPILOT_REBOOTED: vehicle.reboots == self._reboots,
            Fault.CONTROL_STALLED: health.stalled_s <= STALL_S,
            Fault.LINK_LOST: age_s <= LINK_LOST_S and now_s - vehicle.heard_s <= HEARTBEAT_LOST_S,
            Fault.LINK_ONE_WAY: vehicle.heeded or age_s > LINK_SLOW_S,
            Fault.SETPOINTS_DROPPED: not vehicle.setpoints_dropped,
            Fault.OVERTURNED: uprightness >= math.cos(math.radians(MAX_TILT_DEG)),
            Fault.GROUNDED: now_s - self._aloft_s <= GROUNDED_S,
            Fault.BATTERY_UNKNOWN: vehicle.battery_fraction is not None or not self._gauged,
            Fault.LINK_LAGS: self._lag_s <= LINK_LAG_S,
            Fault.LINK_SLOW: age_s <= LINK_SLOW_S,
            Fault.DOWN_CAMERA_FAILED: _sees(health, "down"),
            Fault.FRONT_CAMERA_FAILED: _sees(health, "front"),
            Fault.BATTERY_LOW: battery > BATTERY_LOW,
            Fault.BATTERY_CRITICAL: battery > BATTERY_CRITICAL,
        }
        if health.fence:
            sound[Fault.LEASE_ENDING] = (
                now_s + longest_landing_s(estimate.position_m[2]) < health.fence.ends_s
            )
        if estimate.position_m[2] < BLIND_BELOW_M:
            self._blind_s = now_s
        if now_s - self._blind_s > _FIRST_HOVER_S:
            sound |= self._senses(estimate, now_s)
        return {fault for fault, ok in sound.items() if not ok}

    def _senses(self, estimate: Estimate, now_s: float) -> dict[Fault, bool]:
        flow_age_s, range_age_s = now_s - estimate.flow_time_s, now_s - estimate.range_time_s
        return {
            Fault.FLOOR_BLANK: estimate.flow_time_s > self._began_s,
            Fault.FLOW_LOST: flow_age_s <= FLOW_LOST_S,
            Fault.FLOW_GONE: flow_age_s <= FLOW_GONE_S,
            Fault.RANGE_LOST: range_age_s <= RANGE_LOST_S,
            Fault.RANGE_GONE: range_age_s <= RANGE_GONE_S,
            Fault.VELOCITY_UNKNOWN: math.hypot(*estimate.velocity_sigma_mps) <= MAX_VELOCITY_SIGMA_MPS,
            Fault.POSITION_UNSURE: all(sigma <= MAX_POSITION_SIGMA_M for sigma in estimate.position_sigma_m),
        }


def _sees(health: Health, camera: str) -> bool:
    glance = health.glances.get(camera)
    return glance is not None and glance.flaw is None and health.now_s - glance.stamp_s <= CAMERA_STALE_S
