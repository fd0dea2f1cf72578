"""What the bench needs of a firmware's simulator."""

from collections.abc import Sequence
from typing import Protocol

from tools.bench.external.instruments import Readings

APPEARS_WITHIN_S = 10.0
ANSWERS_WITHIN_S = 5.0


class Simulator(Protocol):
    """Its clock moves only in `exchange`. Every method raises OSError when the simulator has gone."""

    companion_mode: str
    landing_mode: str
    waiting_us: int  # the pilot's throttle stick before take-off
    descending_us: int  # and to come down at about 0.5 m/s
    leave_param1: int  # of the reboot command, so that the next flight finds a fresh firmware

    def exchange(self, readings: Readings, radio_us: Sequence[int]) -> Sequence[float]:
        """Runs the firmware for one of the vehicle's steps, and returns its four motor commands."""

    def write(self, data: bytes) -> None:
        """To the companion's port."""

    def read(self) -> bytes:
        """From the companion's port, without waiting."""

    def mode_name(self, custom_mode: int) -> str: ...
