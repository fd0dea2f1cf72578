import math
import os
import queue
import signal
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from firmware_bridge.values import VehicleStatus
from service.config import load_config
from service.control.learned import HeightLesson
from service.control.loops import ControlSettings, Loops
from service.control.motion import Motion
from service.height.learner import Learner
from service.height.sampler import Sampler
from service.height.samples import Stride, Transition
from service.height.table import TableKeeper
from service.planning import StepResponse
from service.recording.records import Control, Tick
from service.runtime.height_learner import HeightLearner
from tests.service.builders import estimate, hall
from tests.waiting import eventually
from tools.bench.installation import install
from tools.bench.trial import Trial

NO_TERMS = [(0.0, 0.0, 0.0)] * 4


def ticks(seconds, lag_s=0.15, step_m=0.3, top_mps=1.0, side_lag_s=0.3):
    """A vehicle of delays and lags under PID, stepping up and down every 2 s and sideways every second."""
    z, v, vx, loops = 1.5, 0.0, 0.0, Loops(ControlSettings(), estimate())
    on_the_way = deque([0.0] * 7)
    for tick in range(round(seconds * 100)):
        now_s = tick / 100
        state = estimate(time_s=now_s, range_time_s=now_s, position_m=(0, 0, z), velocity_mps=(vx, 0, v))
        motion = Motion((0.6 * (tick // 100 % 2), 0.0), 1.5 + step_m * (tick // 200 % 2), 0.0)
        setpoint = loops.update(motion, state, 0.01)
        yield Tick(
            now_s, "search", [], VehicleStatus(), state, Control(motion, motion, *NO_TERMS, setpoint), {}
        )
        on_the_way.append(setpoint.climb_rate_mps)
        v += (top_mps * on_the_way.popleft() - v) * 0.01 / lag_s
        vx += (motion.velocity_mps[0] - vx) * 0.01 / side_lag_s
        z += v * 0.01


def samples_of(flight):
    sampler = Sampler()
    return [sample for tick in flight for sample in sampler.take(tick)]


def last_lesson(flight, height="pid"):
    learner = Learner(ControlSettings(height=height), 0.3)
    return [lesson for sample in samples_of(flight) if (lesson := learner.learn(sample))][-1]


@pytest.mark.parametrize("top_mps", [1.0, 0.5])
def test_it_learns_what_a_step_achieves(top_mps):
    flight = list(ticks(20, top_mps=top_mps))
    achieved_m = flight[300].estimate.position_m[2] - 1.5
    assert (achieved_m < 0.23) == (top_mps < 1)
    lesson = last_lesson(flight)
    assert lesson.climb_m == pytest.approx(achieved_m, abs=0.02)
    assert lesson.carries == pytest.approx((0.3 * (1 - math.exp(-1 / 0.3)), math.exp(-1 / 0.3)), abs=0.015)


def test_the_policy_heads_for_the_height_and_brakes():
    policy = last_lesson(ticks(12), "learned").policy
    assert policy.command(0, 0) == pytest.approx(0, abs=0.03)
    assert policy.command(-0.3, 0) > 0.4 and policy.command(0.3, 0) < -0.4
    assert policy.command(0, 0.3) < -0.05


def test_a_hover_teaches_too_little_to_fly_on():
    lesson = last_lesson(ticks(12, step_m=0.0), "learned")
    assert lesson.doubt and lesson.policy is None and lesson.climb_m is None


def test_gusts_in_a_long_hover_do_not_spoil_what_steps_taught():
    learner, rng = Learner(ControlSettings(), 0.3), np.random.default_rng(0)
    taught = [lesson for sample in samples_of(ticks(12)) if (lesson := learner.learn(sample))][-1]
    hover = [each for each in samples_of(ticks(30, step_m=0.0)) if isinstance(each, Transition)]
    for sample in hover:
        gust_mps = rng.normal(0, 0.05)
        lesson = learner.learn(structs.replace(sample, change_mps=gust_mps, command_mps=-gust_mps))
        assert lesson is None or lesson.climb_m == pytest.approx(taught.climb_m, abs=0.002)


def test_weight_added_in_a_hover_is_noticed():
    learner, rng, lessons = Learner(ControlSettings(), 0.3), np.random.default_rng(0), []
    for step in range(160):
        lift = (0.4 if step < 120 else 0.48) + rng.normal(0, 0.008)  # it cancels the gusts
        lessons.append(learner.learn(Transition(step / 4, 0.0, 0.0, 0.0, lift, stepping=False)))
    assert "not answering" in lessons[122].doubt
    assert lessons[-1].hover_thrust == pytest.approx(0.48, abs=0.005)


def test_a_heavier_vehicle_is_doubted_at_once_and_then_known():
    learner, rng, lessons = Learner(ControlSettings(), 0.3), np.random.default_rng(0), {}
    for step in range(120):
        hover, climb, command = 0.4 if step < 60 else 0.48, *rng.uniform(-0.4, 0.4, 2)
        change = 0.8 * (command - climb)
        lift = hover * (1 + change / 0.25 / 9.81)
        lessons[step] = learner.learn(
            Transition(step / 4, climb, change + rng.normal(0, 0.03), command, lift)
        )
    assert (lessons[59].doubt, lessons[119].doubt) == (None, None)
    assert lessons[61].doubt
    assert (lessons[59].hover_thrust, lessons[119].hover_thrust) == pytest.approx((0.4, 0.48), abs=0.005)


@pytest.mark.parametrize(
    "flaw",
    [
        {"position_m": (0, 0, 1.9)},
        {"position_m": (0, 0, 0.5)},
        {"velocity_mps": (0, 0, 0.4)},
        {"velocity_mps": (0, 0, math.nan)},
        {"range_time_s": 0.0},
        {"velocity_sigma_mps": (0.02, 0.02, 0.3)},
    ],
)
def test_no_sample_spans_a_flawed_tick(flaw):
    def spanning(flight):
        return [
            each
            for each in samples_of(flight)
            if isinstance(each, Transition) and 0 <= each.time_s - 1.5 < 0.25
        ]

    flight = list(ticks(2))
    assert spanning(flight)
    flight[150] = replace(flight[150], estimate=replace(flight[150].estimate, **flaw))
    assert not spanning(flight)


def test_a_stride_that_the_guard_cut_short_is_left_out():
    flight = list(ticks(2))
    assert any(isinstance(each, Stride) for each in samples_of(flight))
    control = flight[150].control
    slowed = replace(control, allowed=replace(control.allowed, velocity_mps=(0.3, 0.0)))
    flight[150] = replace(flight[150], control=slowed)
    assert not any(isinstance(each, Stride) for each in samples_of(flight))


@given(st.floats(), st.floats(), st.floats())
def test_the_table_moves_slowly_and_never_far(climb_m, travel, velocity):
    table = configured = StepResponse()
    keeper, revisions = TableKeeper(configured), 0
    for now_s in range(60):
        revised = keeper.revision(HeightLesson(now_s, climb_m=climb_m, carries=(travel, velocity)), now_s)
        was, table, revisions = table, revised or table, revisions + bool(revised)
        for key in ("climb_m", "travel_carry", "velocity_carry"):
            assert abs(getattr(table, key) - getattr(was, key)) <= 0.0201
            assert abs(getattr(table, key) - getattr(configured, key)) <= 0.1501
    assert revisions <= 20
    assert table.speed_mps == configured.speed_mps


def test_the_table_reaches_what_was_learnt_but_ignores_stale_lessons_and_small_differences():
    keeper = TableKeeper(StepResponse())
    assert keeper.revision(HeightLesson(0.0, climb_m=0.22), 5.0) is None
    assert keeper.revision(HeightLesson(6.0, climb_m=0.28), 6.0) is None
    tables = [keeper.revision(HeightLesson(now_s, climb_m=0.22), now_s) for now_s in range(10, 40)]
    assert [each for each in tables if each][-1].climb_m == pytest.approx(0.22)


def test_the_child_process_teaches_the_same_and_is_replaced_when_it_dies(tmp_path, monkeypatch):
    monkeypatch.setattr("service.runtime.child._RESTART_S", 0.05)
    lessons, flight = queue.SimpleQueue(), list(ticks(1.5))
    child = HeightLearner(load_config(install(Trial(hall(), 1, "unknown"), tmp_path)), lessons.put)
    child.start()
    try:
        for tick in flight:
            child.watch(tick)
        assert lessons.get(timeout=60) == last_lesson(flight)
        os.kill(first := child.pid, signal.SIGKILL)
        eventually(lambda: child.pid != first)
        for tick in flight:
            child.watch(tick)
        assert lessons.get(timeout=60) == last_lesson(flight)
    finally:
        child.stop()
