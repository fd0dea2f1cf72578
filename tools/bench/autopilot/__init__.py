"""Stand-ins for flight controllers. Each firmware has a sub-package; what they share lies beside them."""

from tools.bench.autopilot.arducopter.firmware import ArduCopter
from tools.bench.autopilot.board import Autopilot
from tools.bench.autopilot.px4.firmware import PX4

__all__ = ["PX4", "ArduCopter", "Autopilot"]
