"""A mount in words and pictures."""

import math

import numpy as np

from calibration import sketch
from calibration.mount.fit import MountFit
from calibration.sketch import Chart
from service.geometry import Array
from service.perception.camera import Image, Mount

_WAYS = (("forward", "backward"), ("left", "right"), ("up", "down"))
_AXES = (("roll", sketch.BLUE), ("pitch", sketch.ORANGE), ("yaw", sketch.GREEN))


def describe(mount: Mount) -> str:
    """So that a person can compare it with the vehicle."""
    _, below, view = mount.body_from_camera().T
    return f"looks {_way(view)}, with the image's top {_way(-below)}, {mount.delay_s * 1000:.1f} ms late"


def _way(direction: Array) -> str:
    axis = int(np.abs(direction).argmax())
    off_deg = math.degrees(math.acos(min(abs(direction[axis]), 1.0)))
    return f"{_WAYS[axis][int(direction[axis] < 0)]} ({off_deg:.1f} degrees off)"


def panels(name: str, fit: MountFit) -> list[Image]:
    most_deg = 1.1 * math.degrees(np.abs(fit.autopilot_rad).max())
    title = f"{name} camera: dots are its turns, lines the autopilot's"
    turns = Chart(title, ("seconds", 0, fit.times_s[-1]), ("degrees", -most_deg, most_deg), (820, 300))
    for axis, (label, colour) in enumerate(_AXES):
        turns.line(np.column_stack((fit.times_s, np.degrees(fit.autopilot_rad[:, axis]))), colour)
        turns.dots(np.column_stack((fit.times_s, np.degrees(fit.camera_rad[:, axis]))), colour, 2.5)
        turns.key(label, colour)
    curve = fit.misfit_by_delay * (1000, 180 / math.pi)
    top_deg = 1.1 * curve[:, 1].max()
    delays = Chart("Misfit", ("delay, ms", curve[0, 0], curve[-1, 0]), ("degrees", 0, top_deg), (300, 300))
    delays.line(curve, sketch.BLUE, 2)
    delays.line(((fit.delay_s * 1000, 0), (fit.delay_s * 1000, top_deg)), sketch.ORANGE)
    delays.key("the delay found", sketch.ORANGE)
    return [turns.image(), delays.image()]
