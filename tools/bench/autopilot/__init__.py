"""Stand-ins for flight controllers. Each firmware has a sub-package; what they share lies beside them."""

from tools.bench.autopilot.arducopter.firmware import ArduCopter
from tools.bench.autopilot.board import Autopilot

__all__ = ["ArduCopter", "Autopilot"]
