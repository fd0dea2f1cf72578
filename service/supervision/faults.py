"""What each fault does to a flight, and what ends it. `monitor.py` decides which faults are present."""

import enum
from dataclasses import dataclass

MAX_FAULT_HOLD_S = 8.0  # a hold that faults have kept up this long becomes a landing


class Response(enum.IntEnum):
    """In rank order: the highest one present is flown."""

    CARRY_ON = 0
    RETURN = 1  # fly home and land
    HOLD = 2  # hover
    LAND = 3  # on the nearest open floor
    DESCEND = 4  # level and straight down, since velocity is not known
    LET_GO = 5  # ask for nothing more: the pilot or the firmware's failsafe flies


class Until(enum.Enum):
    CLEARED = enum.auto()
    DISARMED = enum.auto()


class Fault(enum.Enum):
    """The values are shown to the operator."""

    MODE_CHANGED = "pilot or failsafe changed the mode"
    AUTOPILOT_REBOOTED = "autopilot rebooted"
    CONTROL_STALLED = "the control loop stalled"
    LINK_LOST = "autopilot link lost"
    LINK_ONE_WAY = "the autopilot does not hear us"
    SETPOINTS_DROPPED = "no setpoint is fit to send"
    LINK_LAGS = "autopilot link is too slow to fly on"
    LINK_SLOW = "autopilot data is late"
    OVERTURNED = "the vehicle has turned over"
    VELOCITY_UNKNOWN = "velocity unknown"
    GROUNDED = "the vehicle has come down by itself"
    POSITION_UNSURE = "position too uncertain"
    FLOOR_BLANK = "no floor texture: add light or a pattern"
    FLOW_LOST = "no optical flow"
    FLOW_GONE = "optical flow did not return"
    RANGE_LOST = "no range reading"
    RANGE_GONE = "range did not return"
    DOWN_CAMERA_FAILED = "down camera is silent, frozen or dark"
    FRONT_CAMERA_FAILED = "front camera is silent, frozen or dark"
    PLANNER_SILENT = "no action from the planner"
    BATTERY_UNKNOWN = "battery no longer reported"
    BATTERY_LOW = "battery low"
    BATTERY_CRITICAL = "battery critical"
    HELD_TOO_LONG = "fault did not clear"
    NO_PROGRESS = "take-off or return is making no progress"
    LEASE_ENDING = "the team has not renewed our lease"


@dataclass(frozen=True, slots=True)
class Rule:
    response: Response
    lasts_until: Until


RULES = {
    Fault.MODE_CHANGED: Rule(Response.LET_GO, Until.DISARMED),
    Fault.AUTOPILOT_REBOOTED: Rule(Response.LET_GO, Until.DISARMED),
    Fault.CONTROL_STALLED: Rule(Response.LET_GO, Until.DISARMED),
    Fault.LINK_LOST: Rule(Response.LET_GO, Until.DISARMED),
    Fault.LINK_ONE_WAY: Rule(Response.LET_GO, Until.DISARMED),
    Fault.SETPOINTS_DROPPED: Rule(Response.LET_GO, Until.DISARMED),
    Fault.LINK_LAGS: Rule(Response.LET_GO, Until.DISARMED),
    Fault.OVERTURNED: Rule(Response.DESCEND, Until.DISARMED),
    Fault.VELOCITY_UNKNOWN: Rule(Response.DESCEND, Until.DISARMED),
    Fault.GROUNDED: Rule(Response.LAND, Until.DISARMED),
    Fault.POSITION_UNSURE: Rule(Response.LAND, Until.DISARMED),
    Fault.FLOOR_BLANK: Rule(Response.LAND, Until.DISARMED),
    Fault.FLOW_GONE: Rule(Response.LAND, Until.DISARMED),
    Fault.RANGE_GONE: Rule(Response.LAND, Until.DISARMED),
    Fault.BATTERY_CRITICAL: Rule(Response.LAND, Until.DISARMED),
    Fault.HELD_TOO_LONG: Rule(Response.LAND, Until.DISARMED),
    Fault.NO_PROGRESS: Rule(Response.LAND, Until.DISARMED),
    Fault.LEASE_ENDING: Rule(Response.LAND, Until.DISARMED),
    Fault.LINK_SLOW: Rule(Response.HOLD, Until.CLEARED),
    Fault.FLOW_LOST: Rule(Response.HOLD, Until.CLEARED),
    Fault.RANGE_LOST: Rule(Response.HOLD, Until.CLEARED),
    Fault.DOWN_CAMERA_FAILED: Rule(Response.HOLD, Until.CLEARED),
    Fault.FRONT_CAMERA_FAILED: Rule(Response.HOLD, Until.CLEARED),
    Fault.PLANNER_SILENT: Rule(Response.HOLD, Until.CLEARED),
    Fault.BATTERY_UNKNOWN: Rule(Response.HOLD, Until.CLEARED),
    Fault.BATTERY_LOW: Rule(Response.RETURN, Until.DISARMED),
}


class Supervisor:
    """Latches and ranks the faults of one flight."""

    def __init__(self) -> None:
        self.faults: frozenset[Fault] = frozenset()
        self._held_s = 0.0

    @property
    def causes(self) -> str:
        """The faults that the response is for."""
        highest = max((RULES[fault].response for fault in self.faults), default=None)
        return "; ".join(sorted(fault.value for fault in self.faults if RULES[fault].response is highest))

    def update(self, present: set[Fault], dt_s: float) -> Response:
        faults = present | {fault for fault in self.faults if RULES[fault].lasts_until is Until.DISARMED}
        if self._held_s > MAX_FAULT_HOLD_S:
            faults.add(Fault.HELD_TOO_LONG)
        self.faults = frozenset(faults)
        response = max((RULES[fault].response for fault in faults), default=Response.CARRY_ON)
        # The count drains slowly, so a fault that keeps coming back also ends in a landing.
        self._held_s = self._held_s + dt_s if response is Response.HOLD else max(0.0, self._held_s - dt_s / 4)
        return response
