"""The true state of the bench's world, in the arena frame. The daemon never sees it."""

from dataclasses import dataclass

from service.geometry import Vec2, Vec3

VEHICLE_RADIUS_M = 0.25
REST_HEIGHT_M = 0.1  # of the vehicle's centre when it stands on the floor


@dataclass(frozen=True, slots=True)
class VehicleTruth:
    time_s: float
    position_m: Vec3
    velocity_mps: Vec3
    roll_pitch_yaw_rad: Vec3  # as `service.geometry.rotation_matrix` takes them
    body_rates_rps: Vec3
    on_ground: bool


@dataclass(frozen=True, slots=True)
class TargetTruth:
    position_m: Vec2
    velocity_mps: Vec2
    heading_rad: float
