"""PX4's modes and parameters."""

from collections.abc import Mapping
from enum import IntEnum

from tools.bench.autopilot.parameters import INT32, REAL32, Parameter


def custom_mode(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


AUTO = 4


class Mode(IntEnum):
    MANUAL = custom_mode(1)
    ALTCTL = custom_mode(2)
    POSCTL = custom_mode(3)
    OFFBOARD = custom_mode(6)
    STABILIZED = custom_mode(7)
    LOITER = custom_mode(AUTO, 3)
    RTL = custom_mode(AUTO, 5)
    LAND = custom_mode(AUTO, 6)  # also shown for a blind descent


NEED_POSITION = frozenset({Mode.POSCTL, Mode.LOITER, Mode.RTL})
NOT_ARMABLE = frozenset({Mode.RTL, Mode.LAND})
PILOTED = frozenset({Mode.MANUAL, Mode.ALTCTL, Mode.POSCTL, Mode.STABILIZED})

# COM_OBL_RC_ACT, with no position: Position becomes Altitude; Return, Land and Hold all descend blind.
OFFBOARD_LOSS_MODES: Mapping[float, Mode] = {0: Mode.ALTCTL, 1: Mode.ALTCTL, 2: Mode.STABILIZED}
OFFBOARD_LOSS_STOPS_MOTORS = (6, 7)
RC_OVERRIDE_AUTO, RC_OVERRIDE_OFFBOARD = 1, 2

FACTORY_DEFAULTS: Mapping[str, Parameter] = {
    "COM_DISARM_LAND": Parameter(2, REAL32),
    "COM_DISARM_PRFLT": Parameter(10, REAL32),
    "COM_OBL_RC_ACT": Parameter(0, INT32),
    "COM_OF_LOSS_T": Parameter(1, REAL32),
    "COM_RC_OVERRIDE": Parameter(RC_OVERRIDE_AUTO, INT32),
    "COM_RC_STICK_OV": Parameter(30, REAL32),
    "LNDMC_TRIG_TIME": Parameter(1, REAL32),
    "LNDMC_Z_VEL_MAX": Parameter(0.25, REAL32),
    "MAV_FWDEXTSP": Parameter(1, INT32),
    "MC_YAW_P": Parameter(2.8, REAL32),
    "MPC_LAND_SPEED": Parameter(0.7, REAL32),
    "MPC_MANTHR_MIN": Parameter(0.08, REAL32),
    "MPC_THR_HOVER": Parameter(0.5, REAL32),  # only a setting: the airframe hovers where it hovers
    "MPC_THR_MAX": Parameter(1, REAL32),
    "MPC_THR_MIN": Parameter(0.12, REAL32),
    "MPC_Z_P": Parameter(1, REAL32),
    "MPC_Z_VEL_I_ACC": Parameter(2, REAL32),
    "MPC_Z_VEL_MAX_DN": Parameter(1.5, REAL32),
    "MPC_Z_VEL_MAX_UP": Parameter(3, REAL32),
    "MPC_Z_VEL_P_ACC": Parameter(4, REAL32),
    # Only stored: the bench's radio and battery never fail.
    "COM_FAIL_ACT_T": Parameter(5, REAL32),
    "COM_LOW_BAT_ACT": Parameter(0, INT32),
    "COM_RCL_EXCEPT": Parameter(0, INT32),
    "COM_RC_IN_MODE": Parameter(3, INT32),
    "NAV_DLL_ACT": Parameter(0, INT32),
    "NAV_RCL_ACT": Parameter(2, INT32),
}

# What tiercel's documentation asks its users to change.
TIERCEL_SETUP: Mapping[str, float] = {
    "COM_OBL_RC_ACT": 4,
    "COM_OF_LOSS_T": 0.5,
    "COM_RCL_EXCEPT": 0,
    "COM_RC_OVERRIDE": 3,
    "NAV_RCL_ACT": 3,
}
