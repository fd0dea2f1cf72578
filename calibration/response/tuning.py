"""The quickest gains that leave a loop a set margin from oscillating."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from calibration.response.airframe import Plant
from service.control.pid import Gains, Pid
from service.flight import TICK_S
from service.geometry import Array

MAX_PEAK = 1.7  # of the sensitivity: at least 34 degrees of phase margin, and 2.4 of gain
_SPARE_DELAY_S = 0.02  # the link can be slower on another day
_SHARES = 1.14 ** np.arange(-9, 3)  # of the present gains: one flight justifies no greater leap
_WORTHWHILE = 0.9  # of the present error
_OVERSHOOT_COST = 3.0
_RUN_S = 2.5
_FREQUENCIES = 1j * np.geomspace(0.3, 100, 250)


@dataclass(frozen=True)
class Loop:
    """One of the daemon's loops round a measured plant."""

    plant: Plant
    step: float
    limit: float
    integral_limit: float
    small_error: float = math.inf
    rate_lag_s: float = 0.0  # of the filter on the derivative
    rate_share: float = 1.0

    def peak(self, gains: Gains) -> float:
        """How much the loop magnifies a disturbance at its worst frequency; infinite if it is unstable."""
        s, plant = _FREQUENCIES, self.plant
        pid = gains.kp + gains.ki / s + gains.kd * self.rate_share * s / (1 + self.rate_lag_s * s)
        late = np.exp(-s * (plant.delay_s + _SPARE_DELAY_S))
        returned = 1 + pid * plant.gain * late / (s * np.polyval(plant.denominator, s))
        if abs(np.unwrap(np.angle(returned))[-1]) > math.pi:
            return math.inf
        return float(1 / np.abs(returned).min())

    def response(self, gains: Gains) -> Array:
        """To a step from rest, as a share of it, through the daemon's own PID."""
        pid = Pid(gains, self.integral_limit, self.small_error)
        above, (_, first, second) = (each.tolist() for each in self.plant.filter())
        commands, rates, levels, felt = [0.0] * len(above), [0.0, 0.0], [0.0], 0.0
        for _ in range(round(_RUN_S / TICK_S)):
            felt += (rates[-1] - felt) * TICK_S / (self.rate_lag_s + TICK_S)
            commands.append(pid.update(self.step - levels[-1], felt * self.rate_share, TICK_S, self.limit))
            driven = sum(weight * commands[-1 - age] for age, weight in enumerate(above))
            rates.append(driven - first * rates[-1] - second * rates[-2])
            levels.append(levels[-1] + rates[-1] * TICK_S)
        return np.asarray(np.divide(levels, self.step), float)

    def suggest(self, present: Gains, most_kd: float) -> Gains:
        """The present gains, unless they lack the margin or others are clearly better."""

        def error(gains: Gains) -> float:
            over = self.response(gains) - 1
            return float(np.abs(over).sum() + _OVERSHOOT_COST * over.clip(0).sum())

        options = {
            # The integrator keeps its place relative to the loop's bandwidth.
            Gains(_gain(present.kp * p, 0.1), _gain(present.ki * p**2), _gain(min(present.kd * d, most_kd)))
            for p, d in product(_SHARES, (0.0, 0.5, 0.75, 1.0, 1.3, 1.6, 2.0))
        }
        peaks = {gains: self.peak(gains) for gains in sorted(options, key=lambda g: (g.kp, g.kd))}
        sound = [gains for gains, peak in peaks.items() if peak <= MAX_PEAK]
        best = min(sound, key=error) if sound else min(peaks, key=lambda gains: peaks[gains])
        if self.peak(present) <= MAX_PEAK and not (sound and error(best) < _WORTHWHILE * error(present)):
            return present
        return best


def _gain(value: float, least: float = 0.0) -> float:
    return round(float(np.clip(value, least, 20)), 2)
