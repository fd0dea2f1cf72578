"""What the cameras tell the estimator. Times are those of mid-exposure, on the monotonic clock."""

from dataclasses import dataclass

from service.geometry import Vec2
from service.perception.camera import Mount


@dataclass(frozen=True, slots=True)
class Motion:
    """How the vehicle's centre moved between two frames of the downward camera."""

    start_s: float
    end_s: float
    travel_m: Vec2  # forward and left, level, by the heading at the start
    turn_rad: float
    travel_sigma_m: float  # of the image fit alone
    turn_sigma_rad: float
    depth_m: float  # from the camera down to what was tracked
    raised_share: float  # of the features, on something other than the floor
    features: int
    lead_s: float  # `History.lead_s`, as it was allowed for
    climb_m: float = 0.0  # from how the picture shrank
    climb_sigma_m: float = 1.0


@dataclass(frozen=True, slots=True)
class SeenLandmark:
    id: int
    corners: tuple[Vec2, ...]  # undistorted, on the plane at unit depth, in the order of `Tag.corners`
    pixel_size: float  # of one pixel on that plane, where the tag is


@dataclass(frozen=True, slots=True)
class LandmarkView:
    time_s: float
    mount: Mount
    landmarks: tuple[SeenLandmark, ...]
    downward: bool = False  # which camera it is from
