"""The picture of a model: one panel for each pattern, with arrows wherever its field is known."""

from pathlib import Path

import numpy as np

from calibration import sketch
from service.learning.motion_model import MotionModel, Pattern
from service.learning.tracks import Array
from service.perception.camera import Image

MOST_PANELS = 12
_COLUMNS = 3
_ARROWS = 26  # along the longer side
_KNOWN = 0.25  # of the prior's variance
_BARBS = np.array([[[-0.3, -0.2], [0.2, -0.3]], [[-0.3, 0.2], [-0.2, -0.3]]])


def draw(model: MotionModel, path: Path) -> None:
    points_m = np.vstack([model.low_m, model.high_m, *(pattern.samples_m for pattern in model.patterns)])
    margin_m = 0.04 * np.ptp(points_m, axis=0).max() + 0.1
    low_m, high_m = points_m.min(axis=0) - margin_m, points_m.max(axis=0) + margin_m
    shown = model.patterns[:MOST_PANELS]
    panels = [_panel(number, pattern, low_m, high_m) for number, pattern in enumerate(shown, 1)]
    heading = f"Tracks: {model.track_count}. Patterns: {len(model.patterns)}"
    heading += f", of which the heaviest {len(shown)} are drawn." if len(model.patterns) > len(shown) else "."
    rows = [panels[start : start + _COLUMNS] for start in range(0, len(panels), _COLUMNS)]
    sketch.save_picture(path, heading, rows, [])


def _panel(number: int, pattern: Pattern, low_m: Array, high_m: Array) -> Image:
    speed_mps = float(np.median(np.hypot(*pattern.sample_velocities_mps.T)))
    title = f"{number}: {pattern.weight:.0%}, tracks: {pattern.track_count}, {speed_mps:.2f} m/s"
    x, y = ("x, m", low_m[0], high_m[0]), ("y, m", low_m[1], high_m[1])
    chart = sketch.Chart(title, x, y, (440, 440), to_scale=True)
    chart.dots(pattern.samples_m, sketch.ORANGE)
    # An even grid would miss a thin route in a large building, so a square with samples uses one of them.
    spacing_m = (high_m - low_m).max() / _ARROWS
    axes = (np.arange(low + spacing_m / 2, high, spacing_m) for low, high in zip(low_m, high_m, strict=True))
    tails_m = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    if spacing_m > pattern.field.length_m:
        _, firsts = np.unique((pattern.samples_m - low_m) // spacing_m, axis=0, return_index=True)
        tails_m = pattern.samples_m[firsts]
    means_mps, variances = pattern.predict(tails_m)
    known = variances < _KNOWN * pattern.prior_variance
    fastest_mps = np.hypot(*means_mps[known].T).max(initial=pattern.field.settings.speed_mps)
    for tail_m, shaft_m in zip(tails_m[known], means_mps[known] * spacing_m / fastest_mps, strict=True):
        tip_m = tail_m + shaft_m
        left_m, right_m = tip_m + _BARBS @ shaft_m
        chart.line([tail_m, tip_m, left_m, tip_m, right_m], sketch.BLUE)
    chart.key("measured", sketch.ORANGE)
    chart.key("learned velocity", sketch.BLUE)
    return chart.image()
