"""What perception tells the rest of the daemon. Times are on the monotonic clock; -inf means never."""

from dataclasses import dataclass

from service.geometry import Vec2, Vec3


@dataclass(frozen=True, slots=True)
class Estimate:
    """The vehicle's centre in the arena frame; z is its height above the floor, whatever lies between."""

    time_s: float
    position_m: Vec3
    velocity_mps: Vec3
    roll_rad: float  # true tilt: the autopilot's, less `tilt_bias_rad`
    pitch_rad: float
    yaw_rad: float
    body_rates_rps: Vec3
    autopilot_yaw_rad: float  # the same heading as the autopilot has it
    tilt_bias_rad: Vec2  # the roll and pitch that the autopilot reports when really level
    position_sigma_m: Vec3
    velocity_sigma_mps: Vec3
    yaw_sigma_rad: float
    correction_m: Vec3  # the sum of all landmark corrections: position minus this never jumps
    flow_time_s: float  # when each kind of measurement was last accepted
    range_time_s: float
    fix_time_s: float
    fixes: int


@dataclass(frozen=True, slots=True)
class Sighting:
    time_s: float  # of the exposure
    position_m: Vec2  # the target in the arena
    offset_m: Vec2  # target minus vehicle at that time, on the arena's axes
    tag_id: int | None = None  # None stands for the scenario's `target`
    sigma_m: float = 0.05  # of `offset_m`, on each axis
