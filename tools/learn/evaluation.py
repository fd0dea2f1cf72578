"""Scores forecasts of the latest tracks by a model that has seen only the earlier ones."""

from collections.abc import Sequence

import numpy as np

from service.learning.motion_model import MotionModel, Track
from tools.learn.training import latest_pieces, train
from tools.learn.windows import Windows, is_long


def split(tracks: Sequence[Track]) -> tuple[list[Track], list[Track]]:
    """Of the tracks long enough for a window, the earliest 70% and the rest."""
    long = [track for track in tracks if is_long(track)]
    count = len(long) * 7 // 10
    return long[:count], long[count:]


def score(model: MotionModel, training: Sequence[Track], test: Sequence[Track]) -> dict[str, object]:
    """Trains `model`, which must be empty."""
    train(model, latest_pieces(training))
    windows = Windows(test)
    probabilities = np.array([model.probabilities(track) for track in windows.seen])
    ours_m = windows.errors_m(windows.forecasts(model, probabilities, model.settings))
    plain_m = windows.errors_m(windows.straight())
    return {
        "training_tracks": len(training),
        "test_tracks": len(test),
        "windows": len(ours_m),
        "mean_error_m": float(ours_m.mean()),
        "constant_velocity_error_m": float(plain_m.mean()),
        # What smoothing gives without the fields.
        "smoothed_velocity_error_m": float(
            windows.errors_m(windows.straight(model.settings.recent_s)).mean()
        ),
        "final_error_m": float(ours_m[:, -1].mean()),
        "constant_velocity_final_error_m": float(plain_m[:, -1].mean()),
    }
