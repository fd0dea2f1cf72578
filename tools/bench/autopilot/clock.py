"""The autopilot's own time."""

import numpy as np

RATE_ERROR_PPM = (20.0, 60.0)  # of an ordinary crystal, either way
FIRST_READING_S = (5.0, 60.0)  # the board was powered before the bench began


class BootClock:
    """Time since boot, as the board's crystal counts it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rate = 1 + 1e-6 * float(rng.uniform(*RATE_ERROR_PPM) * rng.choice((-1, 1)))
        self._zero_at_s = -float(rng.uniform(*FIRST_READING_S))

    def restart(self, now_s: float) -> None:
        self._zero_at_s = now_s

    def reading_s(self, now_s: float) -> float:
        return (now_s - self._zero_at_s) * self._rate
