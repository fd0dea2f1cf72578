import dataclasses
import math
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from scipy import signal

from calibration.response import applying
from calibration.response.airframe import Plant, fit_plant
from calibration.response.fit import LOOPS, LoopFit, ResponseFit
from calibration.response.tuning import MAX_PEAK, Loop
from service.config import load_config, load_setup
from service.control.loops import ControlSettings
from service.control.pid import Gains
from service.errors import BadInputError
from service.perception.estimate import Estimate
from service.planning import StepResponse
from service.scenario import Region
from service.supervision.briefing import Briefing
from service.supervision.step_tests import StepTests
from tests.calibration.afternoon import HALL, calibrate


def fly(setup, wind_mps=0.0, wobble_rps=0.0):
    """The vehicle does what the guard allows. Returns the leg, and what was wanted and allowed where."""
    blank = {field.name: (0.0, 0.0, 0.0) for field in dataclasses.fields(Estimate)}
    state = Estimate(**blank | {"position_m": HALL.start.position, "body_rates_rps": (wobble_rps, 0, 0)})
    briefing, rows = Briefing.of(setup), []
    leg = StepTests(briefing, state)
    while not leg.ending:
        wanted = leg.motion(state, 0.05)
        allowed = briefing.guard.restrict(wanted, state)
        (vx, vy), (x, y, _) = allowed.velocity_mps, state.position_m
        vy += wind_mps * (len(rows) > 100)
        state = replace(state, position_m=(x + vx * 0.05, y + vy * 0.05, allowed.height_m))
        rows.append((*wanted.velocity_mps, *allowed.velocity_mps, *state.position_m))
        assert len(rows) < 2000
    return leg, np.split(np.array(rows), (2, 4), axis=1)


def test_the_tests_move_to_where_the_guard_leaves_them_alone(config):
    leg, (wanted, allowed, places) = fly(load_setup(config))
    assert leg.ending == "the step tests are over"
    assert np.abs(wanted - allowed).max() < 0.05
    assert np.abs(wanted).max(axis=0) == pytest.approx((0.6, 0.6))
    assert np.linalg.norm(places - HALL.start.position, axis=1).max() < 1.5


def test_in_a_cupboard_the_guard_keeps_them_inside(config):
    setup, region = load_setup(config), Region((-3.3, -0.4, 0.5), (-2.5, 0.4, 1.15))
    _, (_, _, places) = fly(replace(setup, scenario=structs.replace(HALL, region=region)))
    assert all(region.holds(place) for place in places)


def test_a_vehicle_that_wobbles_gets_no_steps_and_one_that_strays_no_more(config):
    leg, (wanted, _, _) = fly(load_setup(config), wobble_rps=1.0)
    assert "would not settle" in leg.ending
    assert np.abs(wanted).max() <= 0.3 + 1e-9
    assert "strayed" in fly(load_setup(config), wind_mps=0.5)[0].ending


def test_a_plant_is_recovered():
    rng, true = np.random.default_rng(0), Plant(0.9, 0.045, 0.2, 0.8)
    commanded, times_s = np.repeat(rng.normal(size=40), 50), np.arange(2000) * 0.01
    late = np.interp(times_s - true.delay_s, times_s, commanded, left=0)
    answered = signal.lsim(((true.gain,), true.denominator), late, times_s)[1] + rng.normal(0.3, 0.05, 2000)
    plant, explained = fit_plant(commanded, answered, times_s > 1)
    assert dataclasses.astuple(plant) == pytest.approx(dataclasses.astuple(true), rel=0.1)
    assert explained > 0.95
    assert fit_plant(commanded, rng.normal(size=2000), times_s > 1)[1] < 0.2


def test_a_slow_airframe_gets_gains_that_stop_it_ringing():
    loop, flown = Loop(Plant(1.0, 0.08, 0.35, 0.8), 0.6, 3.5, 1.0, 0.05, 0.04), Gains(6, 6, 0.3)
    assert loop.peak(Gains(20, 5, 0)) == math.inf
    assert loop.response(flown).max() > 1.4
    suggested = loop.suggest(flown, most_kd=1.0)
    assert loop.peak(suggested) <= MAX_PEAK
    assert loop.response(suggested).max() < 1.15
    assert loop.suggest(suggested, most_kd=suggested.kd) == suggested


@pytest.mark.parametrize(
    "mine",
    ["", "[control]\nforward = { kp = 4, ki = 3, kd = 0 }\n", "[control.forward]\nkp = 4\nki = 3\nkd = 0\n"],
)
def test_the_way_back_keeps_later_edits(config, mine):
    config.write_text(config.read_text() + mine)
    before, table, gentle = load_config(config), StepResponse(travel_carry=0.41), Gains(3.0, 2.0, 0.4)
    loops = [LoopFit(name, None, None, 1.0, getattr(before.control, name), gentle) for name in LOOPS]
    fit = ResponseFit(StepResponse(travel_carry=0.35), table, loops, [], [])
    for _ in range(2):
        applying.apply(fit, config, with_gains=True)
    assert load_config(config).control == ControlSettings(gentle, gentle, gentle, gentle)
    assert load_config(config).planner.response == table
    with pytest.raises(BadInputError, match="has changed since"):
        applying.apply(fit, config, with_gains=False)
    config.write_text(config.read_text() + "\n[guard]\nmargin_m = 0.2\n")
    calibrate("response", "--revert", "--config", config)
    after = load_config(config)
    assert (after.control, after.planner, after.guard.margin_m) == (before.control, before.planner, 0.2)
    assert "nothing to go back to" in calibrate("response", "--revert", "--config", config, exit_code=2)
