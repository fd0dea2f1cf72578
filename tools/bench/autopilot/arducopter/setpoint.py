"""How ArduCopter reads SET_ATTITUDE_TARGET."""

import math
from collections.abc import Mapping

from service.geometry import Vec3, clamp
from tools.bench.autopilot.arducopter.settings import GUID_OPTIONS_REAL_THRUST
from tools.bench.autopilot.link import Message
from tools.bench.autopilot.setpoint import (
    IGNORE_ATTITUDE,
    IGNORE_RATES,
    IGNORE_THRUST,
    MAX_RATE_RPS,
    Setpoint,
    up_axis_and_heading,
)

SQUARED_LENGTH_TOLERANCE = 1e-3


def read_setpoint(message: Message, settings: Mapping[str, float]) -> Setpoint | None:
    """None for a message that the firmware drops without a word."""
    mask = message.type_mask
    if mask & IGNORE_THRUST or mask & IGNORE_RATES not in (0, IGNORE_RATES):
        return None

    rates_rps: Vec3 = (0.0, 0.0, 0.0)
    if not mask & IGNORE_RATES:
        rates_rps = message.body_roll_rate, -message.body_pitch_rate, -message.body_yaw_rate
        if not all(abs(rate) <= MAX_RATE_RPS for rate in rates_rps):
            return None

    up_axis, heading_rad = None, None
    if not mask & IGNORE_ATTITUDE:
        w, x, y, z = message.q
        if not abs(w * w + x * x + y * y + z * z - 1) < SQUARED_LENGTH_TOLERANCE:
            return None
        up_axis, heading_rad = up_axis_and_heading(message.q)

    # NaN becomes the middle of the range, which for real thrust is -1 to 1.
    if int(settings["GUID_OPTIONS"]) & GUID_OPTIONS_REAL_THRUST:
        throttle = 0.0 if math.isnan(message.thrust) else clamp(message.thrust, 0.0, 1.0)
        return Setpoint(up_axis, heading_rad, rates_rps, throttle=throttle)
    stick = 0.0 if math.isnan(message.thrust) else clamp(2 * message.thrust - 1, -1.0, 1.0)
    climb_mps = stick * settings["WPNAV_SPEED_UP" if stick > 0 else "WPNAV_SPEED_DN"] / 100
    return Setpoint(up_axis, heading_rad, rates_rps, climb_mps)
