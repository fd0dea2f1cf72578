"""Landmarks on rendered frames, and the whole of perception on whole flights."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.perception.front import FrontVision
from tests.service.perception.rig import BARE, HALL, START, Flight, Route, rms, shared_data, tour
from tools.bench.floor import load_floor

X, Y, _ = START


def test_the_climb_gives_a_first_fix_from_a_misplaced_start():
    x, y = X - 0.25, Y + 0.3
    record = Flight(HALL, Route((x, y, -5), [(2, x, y, 1, 15), (1, x, y, 1, 15)])).render().run()
    assert np.abs(record.errors("position_m")[-1]).max() < 0.04
    assert abs(record.yaw_errors()[-1]) < math.radians(1)


@pytest.mark.parametrize(("distance_m", "height_m"), [(2.0, 2.3), (4.0, 2.5)])
def test_a_small_landmark_is_read_from_search_height(distance_m, height_m):
    scenario = replace(BARE, tags=(replace(HALL.tags[0], position=(X + distance_m, 0.6, 1.3)),))
    route = Route(START, [(1.5, X, Y, height_m, 0), (2, X, Y, height_m, 0)], rock_rad=0.02)
    record = Flight(scenario, route).render().run()
    assert sum(view.time_s > 6.5 for view in record.views) >= 6
    assert record.estimates[-1].fixes >= len(record.views) - 1


@pytest.mark.slow
def test_landmarks_far_from_where_they_are_expected_are_found_and_believed():
    x, y = X - 0.4, Y + 1.0
    sure = replace(HALL, start=replace(HALL.start, sigma_m=0.02))
    record = Flight(sure, Route((x, y, -20), [(1.5, x, y, 1.2, -20), (3, x, y, 1.2, -20)])).render().run()
    assert np.abs(record.errors("position_m")[-1]).max() < 0.08


def test_frames_that_can_show_no_landmark_are_skipped(monkeypatch):
    stamps_s, process = [], FrontVision.process
    monkeypatch.setattr(
        FrontVision, "process", lambda *args: stamps_s.append(args[1].stamp_s) or process(*args)
    )
    away = replace(HALL, start=replace(HALL.start, yaw_deg=180.0))
    Flight(away, Route((X, Y, 180), [(1, X, Y, 1, 180), (1, X, Y, 1, 180)])).render().run()
    assert len(stamps_s) >= 2
    assert np.diff(stamps_s).min() > 1.9


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [None, "gravel", "brick", "indoor/concrete_1", "indoor/wood_2", "indoor/floor_tiles_white"]
)
def test_whole_flights(name):
    floor = load_floor(shared_data(f"textures/{name}.png")) if name else None
    record = Flight(HALL, tour(4), seed=4).render(floor).run()
    errors = record.errors("position_m", 7)
    assert rms(np.linalg.norm(errors, axis=1)) < 0.05
    assert np.mean(np.abs(errors) < 3 * record.column("position_sigma_m", 7)) > 0.97

    square = [(9, 2.5, 0, 2, 0), (4, 2.5, 2.4, 1, 0), (9, X, 2.4, 1, 90), (4, X, Y, 1.5, 0)]
    record = Flight(BARE, Route(START, [(2, X, Y, 1.5, 0), *square], 0.02), seed=4).render(floor).run()
    travelled_m = np.linalg.norm(
        np.diff([each.position_m for each in record.truths], axis=0), axis=1
    ).cumsum()
    drift_m = np.linalg.norm(record.errors("position_m")[1:, :2], axis=1)
    assert (drift_m / travelled_m.clip(5)).max() < 0.02
