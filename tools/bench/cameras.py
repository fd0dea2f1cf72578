"""The bench's true cameras: cheap lenses, mounted by hand."""

from service.perception.camera import Camera, Lens, Mount

FRAME_RATE_HZ = 30

DOWN_CAMERA = Camera(
    format_version=1,
    lens=Lens(
        width=640,
        height=480,
        fx=640.0,
        fy=640.0,
        cx=323.1,
        cy=236.4,
        distortion=(-0.21, 0.09, 0.0006, -0.0004, 0.0),
    ),
    mount=Mount(roll_pitch_yaw_deg=(0.8, 89.1, -0.4), position_m=(0.04, -0.015, -0.04), delay_s=0.04),
)

FRONT_CAMERA = Camera(
    format_version=1,
    lens=Lens(
        width=640,
        height=480,
        fx=355.0,
        fy=355.0,
        cx=315.8,
        cy=242.7,
        distortion=(-0.16, 0.04, -0.0005, 0.0007, 0.0),
    ),
    mount=Mount(roll_pitch_yaw_deg=(-0.6, 1.1, 0.8), position_m=(0.08, 0.01, 0.01), delay_s=0.04),
)

# At its widest. The mount is the camera's error on the gimbal.
GIMBAL_CAMERA = Camera(
    format_version=1,
    lens=Lens(640, 480, 600.0, 600.0, 317.2, 243.5, distortion=(-0.1, 0.03, 0.0003, 0.0002, 0.0)),
    mount=Mount(roll_pitch_yaw_deg=(0.3, -0.5, 0.4), delay_s=0.06),
)
