"""What crosses the bridge, in SI units and on the companion's monotonic clock.

Body axes are forward, left, up, and the world's z is up. Angles are yaw, then pitch, then roll about
those axes: positive pitch is nose down, positive roll is right side down, positive yaw is anticlockwise.
"""

import enum
import math
from dataclasses import dataclass

Vec3 = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class AttitudeSample:
    time_s: float
    roll_rad: float
    pitch_rad: float
    yaw_rad: float  # from the autopilot's own north, which drifts and can jump
    body_rates_rps: Vec3


@dataclass(frozen=True, slots=True)
class ImuSample:
    time_s: float
    specific_force_mps2: Vec3  # z is +9.8 at rest


@dataclass(frozen=True, slots=True)
class RangeSample:
    """A valid reading along the body's downward axis."""

    time_s: float
    range_m: float


@dataclass(frozen=True, slots=True)
class BaroSample:
    time_s: float
    altitude_m: float  # pressure altitude: only its changes mean anything


Sample = AttitudeSample | ImuSample | RangeSample | BaroSample


class Mode(enum.Enum):
    COMPANION = "companion"  # the firmware follows our setpoints
    LAND = "land"  # the firmware is landing by itself
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class VehicleStatus:
    """The autopilot as last heard."""

    heard_s: float = -math.inf  # its last heartbeat
    attitude_s: float = -math.inf  # when its newest attitude was measured
    not_ready: str | None = "no heartbeat from an autopilot"  # why the link cannot be flown on
    firmware: str | None = None
    armed: bool = False
    mode: Mode = Mode.OTHER
    mode_name: str = ""
    on_ground: bool | None = None
    battery_v: float | None = None
    battery_fraction: float | None = None
    reboots: int = 0
    heeded: bool = True  # False if its failsafe may have begun unseen, which our setpoints would cancel
    setpoints_dropped: bool = False  # for some time now, none has been fit to send
    # Set when the firmware wants real thrust (0 to 1) and not a climb rate: what it is set to hover at.
    hover_thrust: float | None = None
    range_limits_m: tuple[float, float] | None = None  # of a downward rangefinder heard in the last second
    radio_us: tuple[int, ...] = ()  # the pilot's channels, from channel 1; empty with no live radio


@dataclass(frozen=True, slots=True)
class Setpoint:
    roll_rad: float
    pitch_rad: float
    yaw_rad: float  # in the autopilot's yaw frame
    yaw_rate_rps: float  # feed-forward
    climb_rate_mps: float
    thrust: float | None = None  # 0 to 1; needed when `VehicleStatus.hover_thrust` is set


@dataclass(frozen=True, slots=True)
class Odometry:
    """The vehicle in the arena frame."""

    time_s: float
    position_m: Vec3
    velocity_mps: Vec3
    roll_pitch_yaw_rad: Vec3
    body_rates_rps: Vec3
    position_sigma_m: Vec3
    velocity_sigma_mps: Vec3
    yaw_sigma_rad: float
    resets: int  # steps whenever the pose jumps
    quality: float  # 0 is lost, 1 is best


class Level(enum.StrEnum):
    OK = "ok"
    WAIT = "wait"  # not known yet
    WARN = "warn"  # does not stop a flight
    FAIL = "fail"


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of one preflight check."""

    name: str
    level: Level
    text: str  # the value found and, unless it is fine, the remedy


class Outcome(enum.Enum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    REFUSED = "refused"
    UNANSWERED = "unanswered"


@dataclass(slots=True)
class Request:
    """A command on its way; the link fills in how it ended."""

    outcome: Outcome = Outcome.PENDING
    reason: str = ""  # with the autopilot's own explanation, if it gave one
