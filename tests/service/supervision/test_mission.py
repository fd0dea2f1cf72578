"""Short stories, flown by the whole daemon in lockstep."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.orders import Order
from service.scenario import Goal
from tests.service.supervision.stories import HALL, assert_lands, bench_for, run


def test_it_never_arms_until_told_to():
    bench = bench_for()
    assert "heartbeat" in bench.flight.obey(Order("start"))
    run(bench, 8)
    assert bench.flight.status().not_ready is None
    assert not bench.world.autopilot.armed
    assert bench.world.autopilot.mode_name != "GUIDED_NOGPS"


def test_land_cancels_a_start():
    bench = bench_for()
    bench.run_until(lambda: bench.flight.obey(Order("start")) is None, 10)
    bench.flight.obey(Order("land"))
    run(bench, 5)
    assert bench.flight.status().problem == "cancelled by the operator"
    assert not bench.world.autopilot.armed


def test_take_off_passes_the_blind_zone_level_and_gets_a_fix():
    bench = bench_for()
    bench.start()
    tilts = []
    while not bench.flight.mission.sortie.hunt:
        bench.tick()
        truth = bench.world.vehicle.truth
        if truth.position_m[2] < 0.28:
            tilts.append(math.hypot(*truth.roll_pitch_yaw_rad[:2]))
    assert math.degrees(max(tilts)) < 1.5
    status = bench.flight.status()
    assert status.landmark_fixes > 0
    assert math.dist(status.position_m, bench.world.vehicle.truth.position_m) < 0.15


def test_hold_stops_it_start_resumes_and_land_ends_it():
    bench = bench_for()
    bench.take_off()
    run(bench, 2.5)
    assert bench.flight.obey(Order("hold")) is None
    run(bench, 1.5)
    held_m = bench.world.vehicle.truth.position_m
    run(bench, 3)
    assert bench.flight.status().phase == "hold"
    assert math.dist(held_m, bench.world.vehicle.truth.position_m) < 0.15
    assert bench.flight.obey(Order("start")) is None
    bench.run_until(lambda: math.dist(held_m, bench.world.vehicle.truth.position_m) > 1.0, 10)
    assert bench.flight.obey(Order("land")) is None
    assert_lands(bench, 15)
    run(bench, 0.5)
    assert "--on-mark" in bench.flight.obey(Order("start"))


def test_after_the_pilot_takes_over_nothing_takes_it_back():
    bench = bench_for()
    bench.take_off()
    autopilot = bench.world.autopilot
    autopilot.pilot_selects("ALT_HOLD", bench.now_s)
    run(bench, 1)
    assert all(bench.flight.obey(Order(verb)) for verb in ("start", "hold", "land"))
    run(bench, 4)
    assert autopilot.mode_name == "ALT_HOLD"
    autopilot.pilot_selects("GUIDED_NOGPS", bench.now_s)  # nobody flies it now, so the failsafe must
    bench.run_until(lambda: autopilot.mode_name == "LAND", 4)


def test_a_search_that_runs_out_of_steps_comes_home():
    bench = bench_for(replace(HALL, goal=Goal(max_steps=4)))
    bench.take_off()
    bench.run_until(lambda: bench.flight.status().phase == "return", 4.1)
    assert_lands(bench, 25)
    assert math.dist(bench.world.vehicle.truth.position_m[:2], HALL.start.position[:2]) < 0.35


@pytest.mark.slow
def test_keep_following_goes_on_past_the_goal_until_told_to_land():
    following = {"mission": {"keep_following": True}}
    bench = bench_for(replace(HALL, goal=Goal(sightings=2, max_steps=10)), settings=following)
    bench.take_off()
    bench.run_until(lambda: bench.world.judge.succeeded_s and bench.flight.status().sightings >= 12, 60)
    assert bench.flight.status().phase == "follow"
    bench.flight.obey(Order("land"))
    assert_lands(bench, 25)


def test_a_seed_gives_one_flight():
    def flown():
        bench = bench_for()
        bench.take_off()
        run(bench, 2)
        return np.array(bench.world.vehicle.truth.position_m)

    assert (flown() == flown()).all()


def test_a_hold_outlasts_the_end_of_the_mission():
    bench = bench_for(replace(HALL, goal=Goal(max_steps=1)))
    bench.take_off()
    bench.flight.obey(Order("hold"))
    run(bench, 3)
    assert bench.flight.status().phase == "hold"
