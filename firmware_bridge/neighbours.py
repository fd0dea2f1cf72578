"""Others whose heartbeats the autopilot passes on to us. It passes our broadcasts on to them in turn."""

import math
from collections.abc import Iterator, Mapping

from firmware_bridge.firmware import Firmware
from firmware_bridge.values import Finding, Level
from firmware_bridge.wire import Message, mavlink

_HEARD_FOR_S = 5.0
_STATION_REMEMBERED_S = 60.0  # a flooded radio loses heartbeats, and the autopilot goes on forwarding
_THINNED_PERIOD_S = 0.5


class Neighbours:
    def __init__(self, firmware: Firmware, system: int, parameters: Mapping[str, float]) -> None:
        self._firmware = firmware
        self._system = system
        self._parameters = parameters
        self._station_s = -math.inf
        self._namesake_s = -math.inf  # another sender with our system id
        self._namesake = 0
        self._odometry_s = -math.inf

    def on_heartbeat(self, heartbeat: Message, now_s: float) -> None:
        if heartbeat.type == mavlink.MAV_TYPE_GCS:
            self._station_s = now_s
        if heartbeat.get_srcSystem() == self._system:
            self._namesake_s, self._namesake = now_s, heartbeat.get_srcComponent()

    def admit_odometry(self, now_s: float) -> bool:
        """At full rate it would fill a telemetry radio, so it is thinned unless the autopilot uses it."""
        thinned = self._has_station(now_s) and self._is_vision_unused()
        if thinned and now_s - self._odometry_s < _THINNED_PERIOD_S:
            return False
        self._odometry_s = now_s
        return True

    def findings(self, now_s: float) -> Iterator[Finding]:
        if self._firmware.watches_heartbeats:
            if now_s - self._namesake_s <= _HEARD_FOR_S:
                yield Finding(
                    "system id",
                    Level.FAIL,
                    f"component {self._namesake} also sends heartbeats as system {self._system}, which would "
                    "hide a dead companion from the failsafe: give it another system id, or unplug it",
                )
            else:
                yield Finding("system id", Level.OK, "no other heartbeats can hide a dead companion")
        if not self._has_station(now_s):
            level, text = Level.OK, "none is heard through the autopilot, so none shows tiercel's messages"
        elif self._is_vision_unused():
            level, text = Level.OK, "heard; ODOMETRY, which the autopilot does not use, is thinned to 2 Hz"
        else:
            level = Level.WARN
            text = (
                "the autopilot forwards 7 kB/s of ODOMETRY to it, more than a 57600-baud radio carries. "
                f"With such a radio, {self._firmware.forwarding_remedy}; that also stops tiercel's messages"
            )
        yield Finding("ground station", level, text)

    def _has_station(self, now_s: float) -> bool:
        return now_s - self._station_s <= _STATION_REMEMBERED_S

    def _is_vision_unused(self) -> bool:
        return self._parameters.get(self._firmware.vision_parameter) == 0
