"""Perception in the whole daemon, on the bench."""

import pytest
from msgspec.structs import replace

from service.scenario import Goal
from tests.service.perception.rig import HALL, rms, shared_data
from tests.service.perception.test_front import FISHEYE
from tools.bench.build import Build
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.lockstep import fly_lockstep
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
