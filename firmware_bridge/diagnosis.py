"""Says why no autopilot is heard, from what the line does carry."""

import math

from firmware_bridge.wire import Message, mavlink

_RECENT_S = 2.5  # two heartbeats at the usual 1 Hz


def _enum_name(enum: str, value: int) -> str:
    known = mavlink.enums[enum].get(value)
    return str(known.name.removeprefix(f"{enum}_") if known else value)


class LineDiagnosis:
    def __init__(self, baud: int) -> None:
        self.bytes_s = -math.inf  # each is when that was last heard
        self.frame_s = -math.inf
        self.echo_s = -math.inf
        self._baud = baud
        self._unsupported = ""
        self._unsupported_s = -math.inf

    def on_unsupported(self, heartbeat: Message, now_s: float) -> None:
        firmware = _enum_name("MAV_AUTOPILOT", heartbeat.autopilot)
        self._unsupported = f"{firmware} on a {_enum_name('MAV_TYPE', heartbeat.type)}"
        self._unsupported_s = now_s

    def explain(self, supported: str, now_s: float) -> str:
        if now_s - self._unsupported_s <= _RECENT_S:
            return f"unsupported autopilot ({self._unsupported}): use {supported} on a multirotor"
        if now_s - self.echo_s <= _RECENT_S:
            cause = (
                "the port echoes a companion's messages. Check for TX joined to RX, "
                "a login console on the port, or a second companion"
            )
        elif now_s - self.frame_s <= _RECENT_S:
            cause = (
                "other MAVLink traffic arrives, such as a ground station's. "
                "Check that this port leads to the autopilot"
            )
        elif now_s - self.bytes_s <= _RECENT_S:
            cause = (
                f"bytes arrive but are not MAVLink. Check that the autopilot's port speaks MAVLink 2 "
                f"at {self._baud} baud, and that the grounds are joined"
            )
        else:
            cause = (
                "the port is silent. Check the autopilot's power, that TX and RX are crossed, and the device "
                "(on a Raspberry Pi 5 the header is /dev/ttyAMA0, not /dev/serial0)"
            )
        return f"no heartbeat from an autopilot: {cause}"
