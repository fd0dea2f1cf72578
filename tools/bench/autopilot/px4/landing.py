"""PX4's land detector. It goes by low thrust and little movement, and never feels the floor."""

import math
from collections.abc import Mapping

from tools.bench.autopilot.height import HeightEstimator
from tools.bench.sensors import Sensors
from tools.bench.vehicle import STEP_S

# Shares of the way from the least thrust to the hover thrust.
CONTACT_SHARE, CONTACT_SHARE_WITH_ESTIMATE, LANDED_SHARE = 0.3, 0.6, 0.1
ABOVE_MANUAL_MINIMUM = 0.01
SLACK_ONCE_LANDED = 2.5
DESCENT_MARGIN = 1.1
NEAR_FLOOR_CM = 100
FREE_FALL_MPS2 = 2.0
MAX_ROTATION_RPS = math.radians(20)


class LandDetector:
    """Contact, probably landed, landed: each must last a third of LNDMC_TRIG_TIME, and ends at once."""

    def __init__(self, settings: Mapping[str, float], sensors: Sensors, height: HeightEstimator) -> None:
        self._settings, self._sensors, self._height = settings, sensors, height
        self._contact_s = self._resting_s = math.inf
        self.contact = self.landed = True

    def update(self, throttle: float, climb_mps: float | None, hover_throttle: float) -> None:
        """`climb_mps` is the demand, in the modes that have one."""
        settings, sensors = self._settings, self._sensors
        least, stage_s = settings["MPC_THR_MIN"], settings["LNDMC_TRIG_TIME"] / 3
        slack = SLACK_ONCE_LANDED if self.landed else 1.0
        if climb_mps is None:
            low = least + CONTACT_SHARE * (hover_throttle - least)
            lowest = settings["MPC_MANTHR_MIN"] + ABOVE_MANUAL_MINIMUM
            meant = True
        else:
            low = least + CONTACT_SHARE_WITH_ESTIMATE * (hover_throttle - least)
            lowest = least + LANDED_SHARE * (hover_throttle - least)
            meant = self._resting_s > stage_s or -climb_mps >= DESCENT_MARGIN * settings["LNDMC_Z_VEL_MAX"]
        touching = (
            meant
            and throttle <= low
            and abs(self._height.climb_mps) < slack * settings["LNDMC_Z_VEL_MAX"]
            and (not sensors.rangefinder.valid or sensors.rangefinder.range_cm < NEAR_FLOOR_CM)
        )
        self._contact_s = self._contact_s + STEP_S if touching else 0.0
        self.contact = self._contact_s > stage_s
        resting = (
            self.contact
            and throttle <= lowest
            and math.hypot(*sensors.accelerometer.reading) >= FREE_FALL_MPS2
            and math.hypot(*sensors.gyro.reading[:2]) <= slack * MAX_ROTATION_RPS
        )
        self._resting_s = self._resting_s + STEP_S if resting else 0.0
        self.landed = self._resting_s > 2 * stage_s
