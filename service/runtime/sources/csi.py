"""Ribbon-cable cameras, which OpenCV cannot open: the board's own program sends their frames down a pipe."""

import shutil
from contextlib import closing

from service.config import SourceSettings
from service.runtime.sources.live import Frames, Size
from service.runtime.sources.raw import DESCRIPTOR, Layout, child_frames

PROGRAMS = {"pi": "rpicam-vid", "jetson": "gst-launch-1.0"}
WARM_UP_S = 0.5  # while the gain settles
_PACKAGES = {"pi": "rpicam-apps-lite", "jetson": "gstreamer1.0-tools and nvidia-l4t-gstreamer"}
_ALIGNMENTS = (4, 32, 64, 128)  # of rows: it depends on the board and its kernel, and nothing reports it


def csi_frames(settings: SourceSettings, size: Size) -> Frames:
    pi = settings.csi == "pi"
    argv = pi_command(settings, size) if pi else jetson_command(settings, size)
    if not shutil.which(argv[0]):
        raise OSError(f"is not installed; install {_PACKAGES[str(settings.csi)]}")
    layouts = [Layout(size, "yuv420" if pi else "grey", alignment) for alignment in _ALIGNMENTS]
    first_s = None
    with closing(child_frames(argv, layouts)) as frames:
        for frame in frames:
            if frame and first_s is None:
                first_s = frame.stamp_s
            yield frame if frame and first_s and frame.stamp_s - first_s >= WARM_UP_S else None


def pi_command(settings: SourceSettings, size: Size) -> list[str]:
    options = {
        "camera": settings.sensor,
        "width": size[0],
        "height": size[1],
        "framerate": f"{settings.frame_rate_hz:g}",
        "codec": "yuv420",
        "timeout": 0,
        "denoise": "off",  # on a Pi 5 it blends each frame with the last
        "autofocus-mode": "manual",  # focusing changes the focal length
        "lens-position": "default",
        "verbose": 0,
        "output": "-",
    }
    if settings.sensor_size:
        options["mode"] = "{}:{}".format(*settings.sensor_size)
    if settings.exposure_ms:
        options["shutter"] = round(1000 * settings.exposure_ms)
    words = (word for name, value in options.items() for word in (f"--{name}", str(value)))
    return [PROGRAMS["pi"], *words, "--nopreview", "--flush"]


def jetson_command(settings: SourceSettings, size: Size) -> list[str]:
    camera = ["nvarguscamerasrc", f"sensor-id={settings.sensor}", "tnr-mode=0", "ee-mode=0"]
    if settings.exposure_ms:
        exposure_ns = round(1e6 * settings.exposure_ms)
        camera.append(f"exposuretimerange={exposure_ns} {exposure_ns}")
    width, height = settings.sensor_size or size
    rate = round(settings.frame_rate_hz)
    stages = (
        [f"video/x-raw(memory:NVMM),format=NV12,width={width},height={height},framerate={rate}/1"],
        ["nvvidconv"],
        [f"video/x-raw,format=GRAY8,width={size[0]},height={size[1]}"],
        ["fdsink", f"fd={DESCRIPTOR}", "sync=false"],  # the camera plug-in prints on standard output
    )
    return [PROGRAMS["jetson"], "--quiet", *camera, *(word for stage in stages for word in ("!", *stage))]
