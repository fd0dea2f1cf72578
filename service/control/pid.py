"""One PID loop, with its terms on show."""

import math
from typing import Annotated

from msgspec import Meta

from service.geometry import clamp
from service.toml_file import Table

Gain = Annotated[float, Meta(ge=0, le=20)]


class Gains(Table, frozen=True):
    kp: Annotated[float, Meta(gt=0, le=20)]
    ki: Gain
    kd: Gain


class Pid:
    def __init__(self, gains: Gains, integral_limit: float, small_error: float = math.inf) -> None:
        """Errors beyond `small_error` integrate no faster, or a step would come back as overshoot."""
        self._gains = gains
        self._small_error = small_error
        self._integral_limit = integral_limit
        self.p = self.i = self.d = 0.0

    def unlimited(self, error: float, rate: float) -> float:
        """`rate` is the measurement's, not the error's, so a step in the demand gives no kick."""
        self.p = self._gains.kp * error
        self.d = -self._gains.kd * rate
        return self.p + self.i + self.d

    def update(self, error: float, rate: float, dt_s: float, limit: float) -> float:
        output = self.unlimited(error, rate)
        winding_up = abs(output) >= limit and output * error > 0
        if not winding_up:
            gained = self._gains.ki * clamp(error, -self._small_error, self._small_error) * dt_s
            self.i = clamp(self.i + gained, -self._integral_limit, self._integral_limit)
        return clamp(output, -limit, limit)
