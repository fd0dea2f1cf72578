"""How PX4 reads SET_ATTITUDE_TARGET."""

import math

from service.geometry import clamp
from tools.bench.autopilot.link import Message
from tools.bench.autopilot.setpoint import (
    IGNORE_ATTITUDE,
    IGNORE_THRUST,
    IGNORE_TILT_RATES,
    IGNORE_YAW_RATE,
    MAX_RATE_RPS,
    Setpoint,
    up_axis_and_heading,
)


def read_setpoint(message: Message) -> Setpoint | None:
    """None for a message with neither an attitude nor rates, which counts as silence."""
    mask = message.type_mask
    throttle = 0.0 if mask & IGNORE_THRUST or math.isnan(message.thrust) else clamp(message.thrust, 0.0, 1.0)
    yaw_rate_rps = 0.0 if mask & IGNORE_YAW_RATE else _usable(-message.body_yaw_rate)
    if mask & IGNORE_ATTITUDE:
        if mask & IGNORE_TILT_RATES:
            return None
        rates_rps = _usable(message.body_roll_rate), _usable(-message.body_pitch_rate), yaw_rate_rps
        return Setpoint(None, None, rates_rps, throttle=throttle)
    length = math.hypot(*message.q)
    if not 0 < length < math.inf:  # the firmware does not check: it still counts, and its thrust is flown
        return Setpoint(None, throttle=throttle)
    up_axis, heading_rad = up_axis_and_heading([part / length for part in message.q])
    return Setpoint(up_axis, heading_rad, (0.0, 0.0, yaw_rate_rps), throttle=throttle)


def _usable(rate_rps: float) -> float:
    return rate_rps if abs(rate_rps) <= MAX_RATE_RPS else 0.0
