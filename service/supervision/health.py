"""All that preflight and faults are judged on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from firmware_bridge.values import VehicleStatus
from service.control.fence import Fence
from service.eye import Glance
from service.perception.estimate import Estimate


@dataclass(frozen=True, slots=True)
class Equipment:
    """What only the runtime can know."""

    port_problem: str | None = None
    camera_problems: Mapping[str, str] = field(default_factory=dict)
    disk_problem: str | None = None
    free_mb: float = 0.0


@dataclass(frozen=True, slots=True)
class Health:
    now_s: float
    stalled_s: float  # since the tick before
    vehicle: VehicleStatus
    estimate: Estimate | None
    glances: Mapping[str, Glance[object]]  # the newest from each camera
    equipment: Equipment | None
    fence: Fence | None = None  # in a team
