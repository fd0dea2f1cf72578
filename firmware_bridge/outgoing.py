"""Our values as MAVLink messages, on forward-right-down axes. What is not finite gives no message."""

import math
from collections.abc import Iterable

from firmware_bridge.values import Odometry, Setpoint, Vec3
from firmware_bridge.wire import Message, mavlink

MAX_TILT_RAD = math.radians(35)  # a last resort: the firmware does not limit the lean of attitude setpoints
MAX_YAW_RATE_RPS = math.pi
MAX_TEXT_BYTES = 400
_CHUNK_BYTES = 50
_MAX_MAGNITUDE = 1e6  # keeps every value inside a 32-bit float
_MAX_TIME_S = 1e12
_MAX_SIGMA = 1e3
_TILT_VARIANCE = math.radians(1) ** 2  # tilt and rates are the autopilot's own, so these are nominal
_RATE_VARIANCE = 0.01**2
_FAILED_QUALITY = -1  # 0 would mean "unknown", which is fused

Quaternion = tuple[float, float, float, float]


def _in_range(values: Iterable[float]) -> bool:
    return all(abs(value) <= _MAX_MAGNITUDE for value in values)


def _flipped(vector: Vec3) -> Vec3:
    """Forward-left-up to forward-right-down. It serves for roll, pitch and yaw as well."""
    return vector[0], -vector[1], -vector[2]


def _quaternion(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Quaternion:
    cr, sr = math.cos(roll_rad / 2), math.sin(roll_rad / 2)
    cp, sp = math.cos(pitch_rad / 2), math.sin(pitch_rad / 2)
    cy, sy = math.cos(yaw_rad / 2), math.sin(yaw_rad / 2)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


def _body_axes(world_from_body: Quaternion) -> tuple[Vec3, Vec3, Vec3]:
    w, x, y, z = world_from_body
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )


def heartbeat() -> Message:
    return mavlink.MAVLink_heartbeat_message(
        mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE, 3
    )


def is_flyable(setpoint: Setpoint) -> bool:
    return _in_range(
        (
            setpoint.roll_rad,
            setpoint.pitch_rad,
            setpoint.yaw_rad,
            setpoint.yaw_rate_rps,
            setpoint.climb_rate_mps,
        )
    )


def turn_rate_rps(setpoint: Setpoint) -> float:
    """A flyable setpoint's turn about the downward vertical, limited."""
    return -math.copysign(min(abs(setpoint.yaw_rate_rps), MAX_YAW_RATE_RPS), setpoint.yaw_rate_rps)


def attitude_and_rates(setpoint: Setpoint) -> tuple[Quaternion, Vec3]:
    """A flyable setpoint's attitude, and the body rates of its turn about the vertical, both limited."""
    lean_rad = math.hypot(setpoint.roll_rad, setpoint.pitch_rad)
    scale = MAX_TILT_RAD / max(lean_rad, MAX_TILT_RAD)
    attitude = _quaternion(
        *_flipped((setpoint.roll_rad * scale, setpoint.pitch_rad * scale, setpoint.yaw_rad))
    )
    turn_rps = turn_rate_rps(setpoint)
    forward, right, down = _body_axes(attitude)
    return attitude, (turn_rps * forward[2], turn_rps * right[2], turn_rps * down[2])


def odometry(state: Odometry) -> Message | None:
    sigmas = (*state.position_sigma_m, *state.velocity_sigma_mps, state.yaw_sigma_rad)
    motion = (*state.position_m, *state.velocity_mps, *state.roll_pitch_yaw_rad, *state.body_rates_rps)
    if not (
        0 <= state.time_s <= _MAX_TIME_S
        and _in_range((*motion, state.quality))
        and all(sigma >= 0 for sigma in sigmas)
    ):
        return None
    var_x, var_y, var_z, var_vx, var_vy, var_vz, var_yaw = (min(sigma, _MAX_SIGMA) ** 2 for sigma in sigmas)
    attitude = _quaternion(*_flipped(state.roll_pitch_yaw_rad))
    axes = _body_axes(attitude)
    vx, vy, vz = _flipped(state.velocity_mps)

    # Both are upper triangles of 6x6 matrices, row by row.
    pose_covariance = [0.0] * 21
    for index, variance in zip(
        (0, 6, 11, 15, 18, 20), (var_x, var_y, var_z, _TILT_VARIANCE, _TILT_VARIANCE, var_yaw), strict=True
    ):
        pose_covariance[index] = variance
    velocity_covariance = [0.0] * 21
    for index, row, column in ((0, 0, 0), (1, 0, 1), (2, 0, 2), (6, 1, 1), (7, 1, 2), (11, 2, 2)):
        a, b = axes[row], axes[column]
        velocity_covariance[index] = a[0] * b[0] * var_vx + a[1] * b[1] * var_vy + a[2] * b[2] * var_vz
    for index in (15, 18, 20):
        velocity_covariance[index] = _RATE_VARIANCE

    return mavlink.MAVLink_odometry_message(
        round(state.time_s * 1e6),
        mavlink.MAV_FRAME_LOCAL_FRD,
        mavlink.MAV_FRAME_BODY_FRD,
        *_flipped(state.position_m),
        attitude,
        *(axis[0] * vx + axis[1] * vy + axis[2] * vz for axis in axes),
        *_flipped(state.body_rates_rps),
        pose_covariance,
        velocity_covariance,
        state.resets % 256,
        mavlink.MAV_ESTIMATOR_TYPE_VISION,
        min(100, max(1, round(state.quality * 100))) if state.quality > 0 else _FAILED_QUALITY,
    )


def target(time_s: float, offset_m: Vec3) -> Message | None:
    if not (0 <= time_s <= _MAX_TIME_S and _in_range(offset_m)):
        return None
    return mavlink.MAVLink_debug_vect_message(b"TARGET", round(time_s * 1e6), *_flipped(offset_m))


def text_chunks(text: str, warning: bool, text_id: int) -> list[Message]:
    severity = mavlink.MAV_SEVERITY_WARNING if warning else mavlink.MAV_SEVERITY_INFO
    data = text.replace("\0", " ").encode("ascii", errors="replace")[:MAX_TEXT_BYTES]
    if len(data) <= _CHUNK_BYTES:
        return [mavlink.MAVLink_statustext_message(severity, data)]
    # A chunk that is not full ends the text, so an exact multiple gets an empty one.
    return [
        mavlink.MAVLink_statustext_message(severity, data[start : start + _CHUNK_BYTES], text_id, sequence)
        for sequence, start in enumerate(range(0, len(data) + 1, _CHUNK_BYTES))
    ]
