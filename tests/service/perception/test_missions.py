"""Perception in the whole daemon, on the bench."""

import pytest
from msgspec.structs import replace

from service.scenario import Goal
from tests.service.perception.rig import HALL, rms, shared_data
from tests.service.perception.test_front import FISHEYE, on_floor
from tools.bench.build import Build
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.lockstep import Lockstep, fly_lockstep
from tools.bench.trial import Trial

pytestmark = pytest.mark.slow
SHORT = replace(HALL, goal=Goal(sightings=3))


def assert_flies_true(scenario=SHORT, **options):
    verdict = fly_lockstep(Trial(scenario, seed=2, episodes=4000, **options))
    assert (verdict.failure, verdict.hazards) == (None, [])
    assert len(verdict.fixed_errors_m) > len(verdict.errors_m) / 2
    assert rms(verdict.fixed_errors_m) < 0.05


def test_a_mission_with_two_fisheye_lenses():
    assert_flies_true(build=Build(replace(DOWN_CAMERA, lens=FISHEYE), replace(FRONT_CAMERA, lens=FISHEYE)))


def test_a_mission_over_an_almost_blank_floor_ends_safely():
    verdict = fly_lockstep(
        Trial(SHORT, seed=2, episodes=4000, floor=shared_data("textures/indoor/concrete_4.png"))
    )
    assert verdict.landed
    assert not verdict.hazards


def test_a_mission_with_landmarks_only_on_the_floor():
    places = ((-2.8, 0.0), (-2.8, 1.5), (-2.8, -1.5))  # the front camera faces away from them
    tags = tuple(on_floor(index + 1, x, y, roll_deg=40 * index) for index, (x, y) in enumerate(places))
    assert_flies_true(replace(SHORT, tags=tags))


def test_a_recording_in_place_of_a_camera_stops_a_start():
    cameras = {"cameras": {"down": {"calibration": "down.toml", "file": "clip.mp4"}}}
    findings = Lockstep(Trial(SHORT, seed=2, settings=cameras)).flight.preflight().findings
    assert any(each.level.name == "FAIL" and "clip.mp4" in each.text for each in findings)
