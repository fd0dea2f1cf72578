"""What the link needs to know about a firmware. Each one has a module that provides it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from firmware_bridge.commands import Command
from firmware_bridge.requirements import Requirement
from firmware_bridge.streams import Stream
from firmware_bridge.values import Mode, Setpoint
from firmware_bridge.wire import Message


class Firmware(Protocol):
    name: str
    autopilot_id: int  # MAV_AUTOPILOT, in its heartbeats
    streams: Sequence[Stream]
    unwanted_ids: Sequence[int]  # heavy streams that it sends unasked
    slow_stream_remedy: str
    take_control: Command
    land: Command
    setpoint_lead_s: float  # how long setpoints must flow before it takes our mode or arms in it
    explain_pre_arm: Command | None  # makes it say why it would not arm
    pre_arm_modes: Collection[str]  # in which a failed pre-arm check would fail in our mode too
    watches_heartbeats: bool  # its failsafe counts any heartbeat with our system id
    bytewise_parameters: bool
    vision_parameter: str  # 0 while it makes no use of ODOMETRY
    camera_component: int | None  # None if it takes a camera's commands itself
    forwarding_remedy: str  # how to keep our messages off its other ports

    def mode(self, custom_mode: int) -> tuple[Mode, str]: ...

    def requirements(self, system: int) -> Sequence[Requirement]:
        """What its parameters must be before a companion with this system id may fly it."""

    def hover_thrust(self, parameters: Mapping[str, float]) -> float | None:
        """None if it takes a climb rate, or has not said yet."""

    def parameter_file(self, values: Mapping[str, float], types: Mapping[str, int], system: int) -> str:
        """In the format of its usual ground station."""

    def attitude_target(
        self, setpoint: Setpoint, parameters: Mapping[str, float], system: int, component: int, now_s: float
    ) -> Message | None:
        """None while the firmware might take it to mean something else."""
