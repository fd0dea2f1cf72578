import math

import pytest
from msgspec.structs import replace

from service.perception.estimate import Sighting
from service.planning import Action, StepResponse
from service.planning.stepper import Decision
from service.supervision.hunt import Hunt
from tests.service.builders import estimate, hall


def answer(hunt, action):
    hunt.obey(Decision(hunt.report.time_s, action), estimate())


def test_an_action_is_flown_along_the_start_heading_and_reported_with_its_sighting():
    scenario = hall()
    hunt = Hunt(replace(scenario, start=replace(scenario.start, yaw_deg=90.0)), StepResponse(), estimate())
    answer(hunt, Action.FORWARD)
    assert hunt.motion().velocity_mps == pytest.approx((0.0, 0.6))
    assert hunt.motion().yaw_rad == pytest.approx(math.pi / 2)
    for time_s in (0.4, 0.75):
        hunt.see(Sighting(time_s, (1.0, 2.0), (0.0, 0.0), scenario.target.tag_id))
    assert not hunt.advance(estimate(time_s=0.99), paused=False)
    assert hunt.advance(estimate(time_s=1.0, position_m=(0.5, 0.5, 1.0)), paused=False)
    seen = hunt.report.observation
    assert (hunt.report.flown, seen.target_offset, seen.target_age_s) == (Action.FORWARD, (0.5, 1.5), 0.25)
    assert (hunt.sightings, hunt.missed_deadlines) == (1, 0)


def test_an_unanswered_step_is_a_missed_deadline_and_then_a_hover():
    hunt = Hunt(hall(), StepResponse(), estimate())
    answer(hunt, Action.LEFT)
    stale = Decision(hunt.report.time_s, Action.RIGHT)
    for time_s in (1.0, 1.11, 1.2):
        hunt.advance(estimate(time_s=time_s), paused=False)
    hunt.obey(stale, estimate())
    assert (hunt.missed_deadlines, hunt.motion().velocity_mps) == (1, (0.0, 0.6))
    hunt.advance(estimate(time_s=1.31), paused=False)
    assert hunt.planner_silent
    assert hunt.motion().velocity_mps == (0.0, 0.0)


def test_a_weak_climb_ends_where_the_planner_was_told_that_it_would():
    hunt = Hunt(hall(), StepResponse(), estimate())
    hunt.achieved_climb_m, start_m = 0.2, hunt.motion().height_m
    answer(hunt, Action.UP)
    assert hunt.motion().height_m == pytest.approx(start_m + 0.3)
    risen = estimate(time_s=1.0, position_m=(0.0, 0.0, start_m + 0.19))
    hunt.advance(risen, paused=False)
    hunt.obey(Decision(hunt.report.time_s, Action.HOVER), risen)
    assert hunt.motion().height_m == pytest.approx(start_m + 0.2)
