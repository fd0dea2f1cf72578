"""The messages of a flight log. Old logs must stay readable: add fields with defaults, and rename none."""

from dataclasses import dataclass
from typing import Any

from firmware_bridge.gimbal import GimbalSample
from firmware_bridge.values import (
    AttitudeSample,
    BaroSample,
    ImuSample,
    Outcome,
    RangeSample,
    Setpoint,
    VehicleStatus,
)
from service.config import Config
from service.control.learned import HeightLesson
from service.control.motion import Motion
from service.eye import Glance
from service.geometry import Vec3
from service.gimbal.values import GimbalResult
from service.orders import Order
from service.perception.camera import Camera
from service.perception.down import DownResult
from service.perception.estimate import Estimate
from service.perception.measurements import LandmarkView
from service.planning.stepper import Decision, MapChange, StepReport
from service.scenario import Scenario
from service.supervision.health import Equipment
from service.team.crew_values import Found, Packet, Standing
from service.team.roster import Roster


@dataclass(frozen=True, slots=True)
class Header:
    format_version: int
    tiercel_version: str
    config: Config
    scenario: Scenario  # as revised, when the log began
    down_camera: Camera
    front_camera: Camera
    gimbal_camera: Camera | None = None
    team: Roster | None = None


@dataclass(frozen=True, slots=True)
class Control:
    wanted: Motion
    allowed: Motion  # by the guard
    forward_pid: Vec3  # the P, I and D terms
    lateral_pid: Vec3
    yaw_pid: Vec3
    altitude_pid: Vec3
    setpoint: Setpoint
    learned_height: bool = False  # the learnt policy, and not PID alone, set the climb rate


@dataclass(frozen=True, slots=True)
class Tick:
    """One turn of the control loop. It follows the inputs that it took."""

    time_s: float
    phase: str
    faults: list[str]
    vehicle: VehicleStatus
    estimate: Estimate | None
    control: Control | None
    requests: dict[str, Outcome]  # of the autopilot so far: control, arm, land and disarm


@dataclass(frozen=True, slots=True)
class Event:
    text: str
    warning: bool


TOPICS: dict[str, Any] = {
    "/setup": Header,
    "/autopilot/attitude": AttitudeSample,
    "/autopilot/imu": ImuSample,
    "/autopilot/range": RangeSample,
    "/autopilot/baro": BaroSample,
    "/vision/down": Glance[DownResult],
    "/vision/front": Glance[LandmarkView],
    "/vision/gimbal": Glance[GimbalResult],
    "/gimbal/attitude": GimbalSample,
    "/equipment": Equipment,
    "/order": Order,
    "/map": MapChange,
    "/planner/step": StepReport,
    "/planner/decision": Decision,
    "/height/lesson": HeightLesson,
    "/team/heard": Packet,
    "/team/standing": Standing,
    "/team/find": Found,
    "/event": Event,
    "/tick": Tick,
}
_TOPIC_OF_TYPE = {kind: topic for topic, kind in TOPICS.items()}


def topic_of(record: object) -> str:
    return f"/vision/{record.camera}" if isinstance(record, Glance) else _TOPIC_OF_TYPE[type(record)]
