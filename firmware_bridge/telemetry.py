"""The autopilot's measurements, checked and turned into forward-left-up SI values on our clock."""

import math
from collections.abc import Callable

from firmware_bridge.clock import Clock
from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, RangeSample, Sample
from firmware_bridge.wire import Message, mavlink

MAX_AGE_S = 0.25
_MAX_AHEAD_S = 0.05  # beyond any error of a synchronised clock
_SLOW_STATE_LASTS_S = 3.0
_RANGE_LIMITS_LAST_S = 1.0
_RADIO_LASTS_S = 0.5
_RADIO_CHANNELS = 18
_UNUSED_CHANNEL = 65535
_MPS2_PER_MILLI_G = 9.80665e-3
_MAX_BODY_RATE_RPS = 70.0  # a gyro's full scale
_INVALID_SIGNAL = 1
_UNKNOWN_MILLIVOLTS = 65535


def _attitude(message: Message, time_s: float) -> Sample | None:
    roll_rad, pitch_rad, yaw_rad = message.roll, -message.pitch, -message.yaw
    rates_rps = (message.rollspeed, -message.pitchspeed, -message.yawspeed)
    if (
        math.hypot(roll_rad, pitch_rad, yaw_rad) <= 3 * math.pi
        and math.hypot(*rates_rps) <= _MAX_BODY_RATE_RPS
    ):
        return AttitudeSample(time_s, roll_rad, pitch_rad, yaw_rad, rates_rps)
    return None


def _imu(message: Message, time_s: float) -> Sample | None:
    scale = _MPS2_PER_MILLI_G
    return ImuSample(time_s, (message.xacc * scale, -message.yacc * scale, -message.zacc * scale))


def _range(message: Message, time_s: float) -> Sample | None:
    # The limits themselves are left out: many sensors report them when they see nothing.
    if (
        message.orientation == mavlink.MAV_SENSOR_ROTATION_PITCH_270
        and message.signal_quality != _INVALID_SIGNAL
        and message.min_distance < message.current_distance < message.max_distance
    ):
        return RangeSample(time_s, message.current_distance / 100)
    return None


def _baro(message: Message, time_s: float) -> Sample | None:
    if 300 <= message.press_abs <= 1200:  # hPa; the altitude is the standard atmosphere's
        return BaroSample(time_s, 44330.8 * (1 - (message.press_abs / 1013.25) ** 0.190263))
    return None


_CONVERTERS: dict[int, Callable[[Message, float], Sample | None]] = {
    mavlink.MAVLINK_MSG_ID_ATTITUDE: _attitude,
    mavlink.MAVLINK_MSG_ID_SCALED_IMU: _imu,
    mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR: _range,
    mavlink.MAVLINK_MSG_ID_SCALED_PRESSURE: _baro,
}
MESSAGE_IDS = (
    *_CONVERTERS,
    mavlink.MAVLINK_MSG_ID_SYS_STATUS,
    mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE,
    mavlink.MAVLINK_MSG_ID_RC_CHANNELS,
)


def _channels_us(message: Message) -> tuple[int, ...]:
    """An unused channel reads 0."""
    count = min(message.chancount, _RADIO_CHANNELS)
    raw = (getattr(message, f"chan{channel}_raw") for channel in range(1, count + 1))
    return tuple(0 if width_us == _UNUSED_CHANNEL else width_us for width_us in raw)


class Telemetry:
    """Samples of each kind come out in strict time order. Slow state turns unknown once it stops arriving."""

    def __init__(self) -> None:
        self.on_ground: bool | None = None
        self.battery_v: float | None = None
        self.battery_fraction: float | None = None
        self.attitude: AttitudeSample | None = None
        self.range_limits_m: tuple[float, float] | None = None
        self._range_limits_s = -math.inf
        self._channels_us: tuple[int, ...] = ()
        self._radio_reported = False
        self._radio_failed = True  # until SYS_STATUS says otherwise
        self._newest_s = dict.fromkeys(MESSAGE_IDS, -math.inf)

    @property
    def attitude_s(self) -> float:
        return self._newest_s[mavlink.MAVLINK_MSG_ID_ATTITUDE]

    @property
    def radio_us(self) -> tuple[int, ...]:
        """A receiver in failsafe goes on giving values, so the autopilot's verdict on it counts too."""
        return () if self._radio_failed else self._channels_us

    def on_message(self, message: Message, clock: Clock, now_s: float) -> Sample | None:
        message_id = message.get_msgId()
        if (
            message_id == mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR
            and message.orientation == mavlink.MAV_SENSOR_ROTATION_PITCH_270
        ):
            self.range_limits_m = (message.min_distance / 100, message.max_distance / 100)
            self._range_limits_s = now_s
        if message_id in _CONVERTERS:
            return self._sample(message_id, message, clock, now_s)
        self._newest_s[message_id] = now_s
        if message_id == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
            millivolts, percent = message.voltage_battery, message.battery_remaining
            self.battery_v = millivolts / 1000 if 0 < millivolts < _UNKNOWN_MILLIVOLTS else None
            self.battery_fraction = percent / 100 if 0 <= percent <= 100 else None
            radio = mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER  # PX4 stops calling a lost one present
            self._radio_reported |= bool(message.onboard_control_sensors_present & radio)
            self._radio_failed = self._radio_reported and not message.onboard_control_sensors_health & radio
        elif message_id == mavlink.MAVLINK_MSG_ID_RC_CHANNELS:
            self._channels_us = _channels_us(message)
        elif message.landed_state == mavlink.MAV_LANDED_STATE_UNDEFINED:
            self.on_ground = None
        else:
            self.on_ground = message.landed_state == mavlink.MAV_LANDED_STATE_ON_GROUND
        return None

    def expire(self, now_s: float) -> None:
        if now_s - self._newest_s[mavlink.MAVLINK_MSG_ID_SYS_STATUS] > _SLOW_STATE_LASTS_S:
            self.battery_v = self.battery_fraction = None
            self._radio_failed = True
        if now_s - self._newest_s[mavlink.MAVLINK_MSG_ID_RC_CHANNELS] > _RADIO_LASTS_S:
            self._channels_us = ()
        if now_s - self._range_limits_s > _RANGE_LIMITS_LAST_S:
            self.range_limits_m = None
        if now_s - self._newest_s[mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE] > _SLOW_STATE_LASTS_S:
            self.on_ground = None

    def _sample(self, message_id: int, message: Message, clock: Clock, now_s: float) -> Sample | None:
        time_s = clock.local_s(message.time_boot_ms / 1000)
        if time_s is None or not -_MAX_AHEAD_S <= now_s - time_s <= MAX_AGE_S:
            return None
        time_s = min(time_s, now_s)
        if time_s <= self._newest_s[message_id]:
            return None
        sample = _CONVERTERS[message_id](message, time_s)
        if sample is not None:
            self._newest_s[message_id] = time_s
        if isinstance(sample, AttitudeSample):
            self.attitude = sample
        return sample
