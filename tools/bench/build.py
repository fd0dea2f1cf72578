"""What one vehicle is really made of."""

from dataclasses import dataclass

from service.perception.camera import Camera, Lens, Mount
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.vehicle import ATTITUDE_LAG_S


@dataclass(frozen=True)
class Build:
    down: Camera = DOWN_CAMERA
    front: Camera = FRONT_CAMERA
    attitude_lag_s: float = ATTITUDE_LAG_S
    gimbal: Camera | None = None


# Nothing about this one is as the defaults assume: it is what calibration has to find.
STRANGER = Build(
    down=Camera(
        1,
        Lens(640, 480, 548.0, 549.1, 311.4, 247.9, distortion=(-0.27, 0.11, -0.0008, 0.0005, 0.0)),
        Mount((4.0, 84.0, -88.0), position_m=(-0.05, 0.02, -0.05), delay_s=0.067),
    ),
    front=Camera(
        1,
        Lens(640, 480, 392.0, 391.4, 328.3, 233.6, distortion=(-0.19, 0.05, 0.0006, 0.0009, 0.0)),
        Mount((177.5, -5.0, 3.0), position_m=(0.11, -0.02, 0.02), delay_s=0.023),
    ),
    attitude_lag_s=0.21,
)
