"""A real ArduCopter or PX4, running as a simulator that the user has started, in place of the stand-in."""

from tools.bench.external.attaching import attach
from tools.bench.external.autopilot import ExternalAutopilot

__all__ = ["ExternalAutopilot", "attach"]
