"""Stays where the vehicle comes to rest."""

from service.control.motion import Motion, approach
from service.perception.estimate import Estimate

_BRAKING_S = 0.3
_HOLD_MPS = 0.3


class Hover:
    """A landmark fix moves the goal with the estimate."""

    def __init__(self, estimate: Estimate) -> None:
        self._began = estimate
        self.flown_s = 0.0

    def motion(self, estimate: Estimate, dt_s: float) -> Motion:
        self.flown_s += dt_s
        began = self._began
        x, y, z = (
            position + velocity * _BRAKING_S + now - then
            for position, velocity, now, then in zip(
                began.position_m, began.velocity_mps, estimate.correction_m, began.correction_m, strict=True
            )
        )
        return Motion(approach(estimate, (x, y), _HOLD_MPS), z, began.yaw_rad)
