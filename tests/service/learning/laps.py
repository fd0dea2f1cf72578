"""Pieces of a ground robot's laps, as a camera sights them."""

import numpy as np

from service.learning.motion_model import MotionModel, Track

HALL = np.array([[0.2, 2.3], [2.8, 2.3], [2.8, -2.3], [0.2, -2.3]])


def along(route, distances_m):
    closed = np.vstack([route, route[:1]])
    marks = np.concatenate([[0], np.hypot(*np.diff(closed, axis=0).T).cumsum()])
    return np.stack([np.interp(distances_m % marks[-1], marks, axis) for axis in closed.T], axis=-1)


def piece(name, rng, route=HALL, seconds=None, rate_hz=10, noise_m=0.03, start_m=None, speed_mps=None):
    times = np.arange(0, seconds or rng.uniform(5, 60), 1 / rate_hz)
    start_m = rng.uniform(0, 1000) if start_m is None else start_m
    truth = along(route, start_m + (speed_mps or rng.uniform(0.3, 0.7)) * times)
    return Track(name, times, truth + rng.normal(0, noise_m, truth.shape))


def hall_model(clockwise=6, anticlockwise=0, seed=0, **sighting):
    rng = np.random.default_rng(seed)
    model = MotionModel.empty((-3.5, -3), (3.5, 3))
    for number in range(clockwise + anticlockwise):
        model.add_track(piece(f"lap {number}", rng, HALL if number < clockwise else HALL[::-1], **sighting))
    return model
