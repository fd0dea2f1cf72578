import math
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.control.learned import AUTHORITY_M, HeightLesson, Policy
from service.control.loops import ControlSettings, Loops
from service.control.motion import Motion
from tests.service.builders import estimate

HOLD = Motion((0.0, 0.0), 1.0, 0.0)
LEARNED = ControlSettings(height="learned")


def lesson_of(command_mps):
    return HeightLesson(0.0, policy=Policy(0.5, 0.75, ((command_mps,) * 2,) * 2))


def departure_mps(lesson, motion=HOLD, state=estimate(), control=LEARNED):  # noqa: B008
    ours, pid = Loops(control, state), Loops(ControlSettings(), state)
    for _ in range(50):
        sent, plain = ours.update(motion, state, 0.01, lesson), pid.update(motion, state, 0.01)
    return sent.climb_rate_mps - plain.climb_rate_mps


def test_the_policy_is_interpolated():
    policy = Policy(1.0, 1.0, ((0.0, 1.0), (2.0, 3.0), (8.0, 9.0)))
    assert [policy.command(*at) for at in ((-1, -1), (-0.5, 0), (0.5, 1), (7, 7))] == [0, 1.5, 6, 9]


def test_it_flies_only_when_asked_to():
    assert departure_mps(lesson_of(0.1)) == pytest.approx(0.1)
    assert departure_mps(lesson_of(0.1), control=ControlSettings()) == 0


@pytest.mark.parametrize(
    "case",
    [
        {"lesson": None},
        {"lesson": replace(lesson_of(0.1), doubt="unsure")},
        {"lesson": replace(lesson_of(0.1), time_s=-3.0)},
        {"lesson": lesson_of(math.nan)},
        {"motion": replace(HOLD, floor_allowed=True)},
        {"motion": replace(HOLD, velocity_mps=None)},
        {"motion": replace(HOLD, height_m=1.6)},
        {"motion": replace(HOLD, height_m=0.5), "state": estimate(position_m=(0, 0, 0.5))},
        {"state": estimate(range_time_s=-1.0)},
        {"state": estimate(velocity_sigma_mps=(0.02, 0.02, 0.2))},
    ],
)
def test_pid_flies_when_the_learner_should_not(case):
    assert departure_mps(**{"lesson": lesson_of(0.1), **case}) == 0


def test_handing_over_and_back_makes_no_jolt():
    loops, lessons = Loops(LEARNED, estimate()), [None] * 5 + [lesson_of(9.0)] * 50 + [None] * 50
    sent = [loops.update(HOLD, estimate(), 0.01, lesson).climb_rate_mps for lesson in lessons]
    assert (max(sent), sent[-1]) == pytest.approx((0.2, 0))
    assert max(abs(now - was) for was, now in pairwise(sent)) < 0.01


@settings(max_examples=25, deadline=None)
@given(st.lists(st.floats(-50, 50), min_size=4, max_size=4), st.floats(0.1, 1))
def test_no_policy_can_take_the_vehicle_away(commands, limit_mps):
    lesson = HeightLesson(0.0, policy=Policy(0.5, 0.75, (tuple(commands[:2]), tuple(commands[2:]))))
    loops, motion, z, v = Loops(LEARNED, estimate()), replace(HOLD, vertical_limit_mps=limit_mps), 1.0, 0.0
    for _ in range(400):
        state = estimate(position_m=(0, 0, z), velocity_mps=(0, 0, v))
        sent_mps = loops.update(motion, state, 0.01, lesson).climb_rate_mps
        v += (sent_mps - v) * 0.01 / 0.15
        z += v * 0.01
        assert abs(sent_mps) <= min(limit_mps, LEARNED.max_vertical_mps)
        assert abs(z - 1) <= 1.25 * AUTHORITY_M
