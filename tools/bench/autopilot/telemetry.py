"""Readings as MAVLink messages: forward-right-down axes, and each message's own units."""

import math
from collections.abc import Callable

from pymavlink.dialects.v20 import common as mavlink
from pymavlink.quaternion import QuaternionBase

from service.geometry import GRAVITY_MPS2, clamp, wrap_rad
from tools.bench.autopilot.link import Message
from tools.bench.autopilot.radio import Radio
from tools.bench.sensors import RANGE_MAX_CM, RANGE_MIN_CM, Sensors

BOARD_TEMPERATURE_CDEG = 4500
UNKNOWN_INT16, UNKNOWN_UINT16, UNKNOWN_UINT8 = 32767, 65535, 255
HIGHRES_FIELDS = 0b1_1010_0011_1111  # all but the compass and the airspeed
FITTED_SENSORS = (
    mavlink.MAV_SYS_STATUS_SENSOR_3D_GYRO
    | mavlink.MAV_SYS_STATUS_SENSOR_3D_ACCEL
    | mavlink.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE
    | mavlink.MAV_SYS_STATUS_SENSOR_LASER_POSITION
    | mavlink.MAV_SYS_STATUS_SENSOR_MOTOR_OUTPUTS
    | mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
    | mavlink.MAV_SYS_STATUS_SENSOR_BATTERY
    | mavlink.MAV_SYS_STATUS_AHRS
    | mavlink.MAV_SYS_STATUS_PREARM_CHECK
)


def autopilot_version(version: int, parameter_capability: int) -> Message:
    capabilities = (
        mavlink.MAV_PROTOCOL_CAPABILITY_MAVLINK2
        | mavlink.MAV_PROTOCOL_CAPABILITY_COMMAND_INT
        | mavlink.MAV_PROTOCOL_CAPABILITY_SET_ATTITUDE_TARGET
        | parameter_capability
    )
    no_hash = [0] * 8
    return mavlink.MAVLink_autopilot_version_message(
        capabilities, version, 0, 0, 0, no_hash, no_hash, no_hash, 0, 0, 0
    )


class Telemetry:
    """Every message is stamped when it is made, however old its reading is."""

    def __init__(self, sensors: Sensors, radio: Radio, boot_time_s: Callable[[], float]) -> None:
        self._sensors, self._radio, self._boot_time_s = sensors, radio, boot_time_s

    def attitude(self) -> Message:
        roll, pitch, yaw = self._sensors.attitude.roll_pitch_yaw_rad
        x, y, z = self._sensors.gyro.reading
        return mavlink.MAVLink_attitude_message(self._boot_ms(), wrap_rad(roll), -pitch, -yaw, x, -y, -z)

    def attitude_quaternion(self) -> Message:
        euler = self.attitude()
        quaternion = QuaternionBase([euler.roll, euler.pitch, euler.yaw]).q.tolist()
        return mavlink.MAVLink_attitude_quaternion_message(
            euler.time_boot_ms, *quaternion, euler.rollspeed, euler.pitchspeed, euler.yawspeed, [0.0] * 4
        )

    def highres_imu(self) -> Message:
        """As PX4 sends it: the pressure is in Pa, although the message is defined in hPa."""
        ax, ay, az = self._sensors.accelerometer.reading
        gx, gy, gz = self._sensors.gyro.reading
        barometer, no_compass = self._sensors.barometer, (0.0, 0.0, 0.0)
        air = 100 * barometer.pressure_hpa, 0.0, barometer.altitude_m, BOARD_TEMPERATURE_CDEG / 100
        return mavlink.MAVLink_highres_imu_message(
            int(self._boot_time_s() * 1e6), ax, -ay, -az, gx, -gy, -gz, *no_compass, *air, HIGHRES_FIELDS
        )

    def scaled_imu(self) -> Message:
        return mavlink.MAVLink_scaled_imu_message(self._boot_ms(), *self._imu(), BOARD_TEMPERATURE_CDEG)

    def raw_imu(self) -> Message:
        boot_us = int(self._boot_time_s() * 1e6)
        return mavlink.MAVLink_raw_imu_message(boot_us, *self._imu(), 0, BOARD_TEMPERATURE_CDEG)

    def distance_sensor(self) -> Message:
        """Signal quality is left unknown, so only the limits tell a bad reading."""
        return mavlink.MAVLink_distance_sensor_message(
            time_boot_ms=self._boot_ms(),
            min_distance=RANGE_MIN_CM,
            max_distance=RANGE_MAX_CM,
            current_distance=self._sensors.rangefinder.range_cm,
            type=mavlink.MAV_DISTANCE_SENSOR_LASER,
            id=0,
            orientation=mavlink.MAV_SENSOR_ROTATION_PITCH_270,
            covariance=0,
        )

    def scaled_pressure(self) -> Message:
        pressure_hpa = self._sensors.barometer.pressure_hpa
        return mavlink.MAVLink_scaled_pressure_message(
            self._boot_ms(), pressure_hpa, 0.0, BOARD_TEMPERATURE_CDEG
        )

    def sys_status(self, fit_to_arm: bool) -> Message:
        healthy = FITTED_SENSORS if fit_to_arm else FITTED_SENSORS & ~mavlink.MAV_SYS_STATUS_PREARM_CHECK
        load_permille, error_counts = 300, (0,) * 6
        return mavlink.MAVLink_sys_status_message(
            FITTED_SENSORS, FITTED_SENSORS, healthy, load_permille, *self._battery(), *error_counts
        )

    def battery_status(self) -> Message:
        """With no cell monitor, the whole pack's voltage stands in the first cell."""
        voltage_mv, current_ca, remaining_percent = self._battery()
        return mavlink.MAVLink_battery_status_message(
            id=0,
            battery_function=mavlink.MAV_BATTERY_FUNCTION_UNKNOWN,
            type=mavlink.MAV_BATTERY_TYPE_UNKNOWN,
            temperature=UNKNOWN_INT16,
            voltages=[voltage_mv] + [UNKNOWN_UINT16] * 9,
            current_battery=current_ca,
            current_consumed=round(self._sensors.battery.consumed_mah),
            energy_consumed=-1,
            battery_remaining=remaining_percent,
        )

    def rc_channels(self, unused_us: int) -> Message:
        channels_us = self._radio.channels_us
        unused = [unused_us] * (18 - len(channels_us))
        return mavlink.MAVLink_rc_channels_message(
            self._boot_ms(), len(channels_us), *channels_us, *unused, UNKNOWN_UINT8
        )

    def _boot_ms(self) -> int:
        return int(self._boot_time_s() * 1e3)

    def _imu(self) -> list[int]:
        """Milli-g, mrad/s, and zeros for the compass that is not fitted."""
        ax, ay, az = self._sensors.accelerometer.reading
        gx, gy, gz = self._sensors.gyro.reading
        values = ax / GRAVITY_MPS2, -ay / GRAVITY_MPS2, -az / GRAVITY_MPS2, gx, -gy, -gz
        return [round(1e3 * clamp(value, -16.0, 16.0)) for value in values] + [0, 0, 0]

    def _battery(self) -> tuple[int, int, int]:
        battery = self._sensors.battery
        return (
            round(1e3 * battery.voltage_v),
            round(100 * battery.current_a),
            math.floor(100 * battery.remaining),
        )
