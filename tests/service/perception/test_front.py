"""Landmarks on rendered frames, and the whole of perception on whole flights."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.perception.camera import Lens
from service.perception.front import FrontVision
from service.scenario import Landmark
from service.supervision.takeoff import heading_for_fix
from tests.service.perception.rig import BARE, HALL, START, Flight, Route, rms, shared_data, tour
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.floor import load_floor
from tools.bench.truth import TargetTruth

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


FISHEYE = Lens(640, 480, 230.0, 231.0, 318.0, 243.0, "fisheye", (0.03, -0.01, 0, 0))


def on_floor(tag_id, x, y, roll_deg=0.0):
    return Landmark(tag_id, 0.2, (x, y, 0.0), 180.0, tilt_deg=90.0, roll_deg=roll_deg)


def test_several_tags_on_the_floor_below_correct_place_and_heading():
    tags = (on_floor(1, X + 0.1, Y + 0.5), on_floor(2, X - 0.3, Y - 0.1, roll_deg=70))
    x, y = X - 0.2, Y + 0.2
    route = Route((x, y, -5), [(1.5, x, y, 1.8, -5), (1, x, y, 1.8, -5)])
    record = Flight(replace(HALL, tags=tags), route).render().run()
    assert record.views[-1].downward
    assert len(record.views[-1].landmarks) == 2
    assert np.abs(record.errors("position_m")[-1]).max() < 0.04
    assert abs(record.yaw_errors()[-1]) < math.radians(0.7)


def test_the_front_camera_reads_a_tag_on_the_floor():
    scenario = replace(BARE, start=HALL.start, tags=(on_floor(1, X + 1.9, Y),))
    route = Route((X, Y + 0.25, 0), [(1, X, Y + 0.25, 1, 0), (1.5, X, Y + 0.25, 1, 0)])
    record = Flight(scenario, route).render().run()
    assert record.estimates[-1].fixes >= 3
    assert not any(view.downward for view in record.views)
    assert np.abs(record.errors("position_m")[-1]).max() < 0.1


@pytest.mark.slow
def test_fisheye_lenses_give_flow_landmarks_far_off_their_axis_and_the_target():
    def target(time_s):
        return TargetTruth((X + 0.9, Y - 0.9), (0, 0), 0.3)

    down, front = (replace(camera, lens=FISHEYE) for camera in (DOWN_CAMERA, FRONT_CAMERA))
    x, y = X + 0.2, Y - 0.1
    route = Route((x, y, 4), [(1.5, x, y, 1.2, 0), (2, x + 0.4, y, 1.2, 0)], rock_rad=0.03)
    record = Flight(HALL, route, target=target).render(down=down, front=front).run()
    assert {seen.id for seen in record.views[-1].landmarks} >= {1, 2}
    assert len(record.motions) > 25
    assert np.abs(record.errors("position_m", 7)).max() < 0.05
    assert math.dist(record.sightings[-1].position_m, target(0).position_m) < 0.08


@pytest.mark.parametrize(
    ("tag", "heading_deg"),
    [
        (on_floor(1, X + 0.1, Y - 0.2), 0),
        (on_floor(1, X, Y + 1.5), 70),
        (on_floor(1, X, Y + 0.7), None),  # between the two cameras' views
        (on_floor(1, X + 3, Y), None),  # too flat a view
    ],
)
def test_take_off_turns_only_to_a_floor_tag_that_a_camera_can_read(tag, heading_deg):
    heading_rad = heading_for_fix(replace(BARE, tags=(tag,)), range_m=4.0)
    assert heading_rad == (heading_deg and pytest.approx(math.radians(heading_deg)))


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
