"""The autopilot's own verdict on arming, and its reasons."""

import math

from firmware_bridge.commands import Command
from firmware_bridge.firmware import Firmware
from firmware_bridge.values import Finding, Level
from firmware_bridge.wire import Message, mavlink

_NAME = "pre-arm checks"
_PREFIXES = ("PreArm: ", "Preflight Fail: ")
_VERDICT_LASTS_S = 3.0
_ASK_AFTER_S = 1.0
_SURE_AFTER_S = 2.0  # ArduCopter judges once a second, and was unfit for as long as we were away
_ASK_AGAIN_S = 10.0  # each answer is also shown, and often spoken, by the ground station
_BURST_S = 1.0  # reasons this close together come from one run of the checks
_MAX_REASONS = 5
_CHECK = mavlink.MAV_SYS_STATUS_PREARM_CHECK
_SENSORS = {
    mavlink.MAV_SYS_STATUS_SENSOR_3D_GYRO: "gyro",
    mavlink.MAV_SYS_STATUS_SENSOR_3D_ACCEL: "accelerometer",
    mavlink.MAV_SYS_STATUS_SENSOR_3D_MAG: "compass",
    mavlink.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE: "barometer",
    mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER: "radio",
    mavlink.MAV_SYS_STATUS_SENSOR_BATTERY: "battery",
    mavlink.MAV_SYS_STATUS_AHRS: "attitude estimate",
}


class PreArm:
    def __init__(self, firmware: Firmware) -> None:
        self._firmware = firmware
        self._status: Message | None = None
        self._status_s = -math.inf
        self._failing_since_s = math.inf
        self._reasons: list[str] = []
        self._reason_s = -math.inf
        self._asked_s = -math.inf

    def on_status(self, status: Message, now_s: float) -> None:
        self._status, self._status_s = status, now_s
        switched_off = (
            _CHECK & status.onboard_control_sensors_present & ~status.onboard_control_sensors_enabled
        )
        # PX4 sets only the health bit, and never says that the check is present.
        reported = _CHECK & status.onboard_control_sensors_enabled or self._firmware.explain_pre_arm is None
        if status.onboard_control_sensors_health & _CHECK or switched_off or not reported:
            self._failing_since_s = math.inf
            if now_s - self._reason_s > _BURST_S:
                self._reasons = []
        else:
            self._failing_since_s = min(self._failing_since_s, now_s)

    def on_text(self, text: str, now_s: float) -> None:
        if text.startswith(_PREFIXES):
            earlier = self._reasons if now_s - self._reason_s <= _BURST_S else []
            self._reasons = list(dict.fromkeys([*earlier, text.partition(": ")[2]]))[:_MAX_REASONS]
            self._reason_s = now_s

    def question(self, now_s: float) -> Command | None:
        if now_s - self._failing_since_s < _ASK_AFTER_S or now_s - self._asked_s < _ASK_AGAIN_S:
            return None
        self._asked_s = now_s
        return self._firmware.explain_pre_arm

    def finding(self, mode_name: str, binding: bool, now_s: float) -> Finding:
        """A failure stops a flight only if it is `binding`, and is not merely that of the present mode."""
        status = self._status
        if status is None or now_s - self._status_s > _VERDICT_LASTS_S:
            return Finding(_NAME, Level.WARN, "not known, since no SYS_STATUS arrives")
        if status.onboard_control_sensors_health & _CHECK:
            return Finding(_NAME, Level.OK, "the autopilot's own checks pass")
        if self._failing_since_s == math.inf:
            if status.onboard_control_sensors_present & _CHECK:
                return Finding(_NAME, Level.WARN, "the autopilot's own checks are off: set ARMING_CHECK to 1")
            return Finding(_NAME, Level.OK, "the autopilot does not report its own checks")
        unhealthy = status.onboard_control_sensors_enabled & ~status.onboard_control_sensors_health
        reasons = self._reasons or [f"{name} unhealthy" for bit, name in _SENSORS.items() if unhealthy & bit]
        why = "; ".join(reasons) or "a ground station shows why"
        if binding and mode_name in self._firmware.pre_arm_modes:
            level = Level.FAIL if now_s - self._failing_since_s >= _SURE_AFTER_S else Level.WAIT
            return Finding(_NAME, level, f"the autopilot would not arm: {why}")
        return Finding(
            _NAME, Level.WARN, f"the autopilot would not arm in {mode_name}, which may not matter: {why}"
        )
