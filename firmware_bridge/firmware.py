"""What the link needs to know about a firmware. Each one has a module that provides it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from firmware_bridge.commands import Command
from firmware_bridge.parameters import Requirement
from firmware_bridge.streams import Stream
from firmware_bridge.values import Mode, Setpoint
from firmware_bridge.wire import Message


class Firmware(Protocol):
    name: str
    streams: Sequence[Stream]
    take_control: Command
    land: Command

    def recognises(self, heartbeat: Message) -> bool: ...

    def mode(self, custom_mode: int) -> tuple[Mode, str]: ...

    def requirements(self, system: int) -> Sequence[Requirement]:
        """What its parameters must be before a companion with this system id may fly it."""

    def parameter_value(self, message: Message) -> float: ...

    def attitude_target(
        self, setpoint: Setpoint, parameters: Mapping[str, float], system: int, component: int, now_s: float
    ) -> Message | None:
        """None while the firmware might take it to mean something else."""
