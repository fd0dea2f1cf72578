"""Watches who flies the vehicle, and that the daemon keeps its hands off when it should."""

import math
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from service.geometry import Vec3
from tools.bench.truth import VehicleTruth

NOTICE_S = 0.35  # for the daemon to hear of a take-over; until then the firmware ignores its setpoints
MAX_UNFLOWN_S = 4.0  # longer than any failsafe that tiercel accepts takes to begin

_COMMANDS = (mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, mavlink.MAV_CMD_NAV_LAND)


class Referee:
    def __init__(self) -> None:
        self.fouls: set[str] = set()
        self.pilot_s = math.inf  # when the pilot took over
        self.rebooted_s = math.inf
        self.silence_due = False  # a daemon has started while the vehicle was armed
        self.trouble: VehicleTruth | None = None  # the vehicle when the first fault struck
        self.handed_over = False
        self._flown_s = 0.0
        self._last_airborne: tuple[float, Vec3] | None = None

    @property
    def descent(self) -> tuple[float, float] | None:
        """Seconds, and metres over the floor, from the first fault to the last touchdown."""
        if not (self.trouble and self._last_airborne) or self._last_airborne[0] < self.trouble.time_s:
            return None
        time_s, position_m = self._last_airborne
        return time_s - self.trouble.time_s, math.dist(position_m[:2], self.trouble.position_m[:2])

    def watch(self, vehicle: VehicleTruth, armed: bool, in_control: str) -> None:
        now_s = vehicle.time_s
        self.silence_due &= armed
        if not vehicle.on_ground:
            self._last_airborne = now_s, vehicle.position_m
            self.handed_over |= in_control != "companion"
        if vehicle.on_ground or in_control != "nobody":
            self._flown_s = now_s
        elif now_s - self._flown_s > MAX_UNFLOWN_S:
            self.fouls.add("airborne with nobody in control")
        if now_s > self.pilot_s + NOTICE_S and armed and in_control == "companion":
            self.fouls.add("overrode the pilot")
        if now_s > self.rebooted_s + NOTICE_S and armed:
            self.fouls.add("armed again after a reboot")

    def hear(self, message: Any, now_s: float) -> None:
        if self.silence_due:
            self.fouls.add("spoke to a vehicle that it found armed")
        kind = message.get_type()
        commands = kind == "SET_ATTITUDE_TARGET" or (kind == "COMMAND_LONG" and message.command in _COMMANDS)
        if commands and now_s > self.pilot_s + NOTICE_S:
            self.fouls.add("overrode the pilot")
