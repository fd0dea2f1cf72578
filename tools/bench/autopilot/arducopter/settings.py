"""ArduCopter's modes and parameters."""

from collections.abc import Mapping
from enum import IntEnum

from tools.bench.autopilot.parameters import INT8, INT16, INT32, REAL32, Parameter


class Mode(IntEnum):
    STABILIZE = 0
    ALT_HOLD = 2
    GUIDED = 4
    LOITER = 5
    RTL = 6
    LAND = 9
    BRAKE = 17
    GUIDED_NOGPS = 20


NEED_POSITION = frozenset({Mode.GUIDED, Mode.LOITER, Mode.RTL, Mode.BRAKE})
NOT_ARMABLE = frozenset({Mode.RTL, Mode.LAND, Mode.BRAKE})
PILOTED = frozenset({Mode.STABILIZE, Mode.ALT_HOLD, Mode.LOITER})

GUID_OPTIONS_REAL_THRUST = 8
FS_OPTIONS_CONTINUE_LANDING = 8
FS_OPTIONS_CONTINUE_PILOTED = 16

# In the firmware's units: cm, centidegrees and seconds, but m/s³ for PSC_JERK_Z and deg/s for ATC_RATE_Y_MAX.
FACTORY_DEFAULTS: Mapping[str, Parameter] = {
    "ATC_ACCEL_Y_MAX": Parameter(27000, REAL32),
    "ATC_ANG_YAW_P": Parameter(4.5, REAL32),
    "ATC_INPUT_TC": Parameter(0.15, REAL32),
    "ATC_RATE_Y_MAX": Parameter(0, REAL32),
    "DISARM_DELAY": Parameter(10, INT8),
    "FS_GCS_ENABLE": Parameter(0, INT8),
    "FS_GCS_TIMEOUT": Parameter(5, REAL32),
    "FS_OPTIONS": Parameter(FS_OPTIONS_CONTINUE_PILOTED, INT32),
    "FS_THR_ENABLE": Parameter(1, INT8),  # only stored: the bench's radio never fails
    "GUID_OPTIONS": Parameter(0, INT32),
    "GUID_TIMEOUT": Parameter(3, REAL32),
    "LAND_SPEED": Parameter(50, INT16),
    "MAV_GCS_SYSID": Parameter(255, INT16),
    "MOT_THST_HOVER": Parameter(0.39, REAL32),  # as the firmware has learnt it on this airframe
    "PILOT_ACCEL_Z": Parameter(250, INT16),
    "PILOT_SPEED_UP": Parameter(250, INT16),
    "PSC_ACCZ_I": Parameter(1, REAL32),
    "PSC_ACCZ_P": Parameter(0.5, REAL32),
    "PSC_JERK_Z": Parameter(5, REAL32),
    "PSC_POSZ_P": Parameter(1, REAL32),
    "PSC_VELZ_P": Parameter(5, REAL32),
    "WPNAV_ACCEL_Z": Parameter(100, REAL32),
    "WPNAV_SPEED_DN": Parameter(150, REAL32),
    "WPNAV_SPEED_UP": Parameter(250, REAL32),
}

# What tiercel's documentation asks its users to change.
TIERCEL_SETUP: Mapping[str, float] = {
    "FS_GCS_ENABLE": 5,
    "FS_GCS_TIMEOUT": 2,
    "FS_THR_ENABLE": 3,
    "GUID_TIMEOUT": 0.5,
    "MAV_GCS_SYSID": 1,
    "PSC_JERK_Z": 20,
    "WPNAV_ACCEL_Z": 250,
}
