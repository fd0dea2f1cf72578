"""Faults that have brought down other people's drones, each flown by the whole daemon in lockstep."""

import itertools
import math

import pytest
from msgspec.structs import replace

from service.orders import Order
from service.scenario import Obstacle
from service.supervision.faults import MAX_FAULT_HOLD_S, Fault
from tests.service.supervision.stories import (
    HALL,
    SHORT,
    assert_lands,
    bench_for,
    cause,
    kinds,
    overhear,
    phase,
    position_m,
    run,
)
from tools.bench.referee import NOTICE_S

slow = pytest.mark.slow
BOTH = ["px4", pytest.param("ardupilot", marks=slow)]
EMPTY = replace(HALL, obstacles=())


def airborne(scenario=HALL, **options):
    bench = bench_for(scenario, **options)
    bench.take_off()
    return bench


@pytest.mark.parametrize("autopilot", BOTH)
@pytest.mark.parametrize(
    "when",
    [
        "arm",
        "takeoff",
        *(pytest.param(each, marks=slow) for each in ("search", "follow", "hold", "return", "land")),
    ],
)
def test_the_pilot_keeps_the_vehicle_even_across_a_restart(autopilot, when):
    bench = bench_for(SHORT, autopilot=autopilot)
    bench.run_until(lambda: bench.flight.obey(Order("start")) is None, 15)
    if when == "hold":
        bench.run_until(lambda: phase(bench) == "search", 20)
        bench.flight.obey(Order("hold"))
    bench.run_until(lambda: phase(bench) == when, 60)
    run(bench, 0.5)
    bench.world.autopilot.pilot_takes_over(bench.now_s)
    bench.world.referee.pilot_s, chosen = bench.now_s, bench.world.autopilot.mode_name
    run(bench, 1)
    bench.restart()
    run(bench, 2)
    assert bench.world.autopilot.mode_name == chosen
    assert not bench.world.referee.fouls
    assert bench.world.autopilot.armed or when != "search"


def test_a_hung_planner_is_a_hold_and_then_a_landing():
    bench = airborne()
    run(bench, 2.2)
    cause(bench, "planner-hung")
    bench.run_until(lambda: phase(bench) == "hold", 1.4)
    run(bench, 1)
    assert math.hypot(*bench.world.vehicle.truth.velocity_mps) < 0.15
    assert bench.flight.status().faults == [Fault.PLANNER_SILENT.value]
    bench.run_until(lambda: phase(bench) == "land", MAX_FAULT_HOLD_S)
    assert_lands(bench, 15)


@pytest.mark.parametrize("autopilot", BOTH)
@pytest.mark.parametrize("gap", ["hung loop", "unplugged", "one_way"])
def test_after_a_gap_nothing_cancels_the_failsafe(autopilot, gap):
    bench = airborne(EMPTY, autopilot=autopilot)
    heard, modes = overhear(bench), set()
    for broken, seconds in ((True, 0.8 if autopilot == "px4" else 2.5), (False, NOTICE_S)):
        if gap == "hung loop":
            bench.hang_control(broken)
        else:
            setattr(bench.world.line, gap, broken)
        run(bench, seconds)
    assert any("let-go" in message.text for message in heard if message.get_type() == "STATUSTEXT")
    heard.clear()
    assert phase(bench) == "let-go"
    bench.run_until(lambda: modes.add(bench.world.autopilot.mode_name) or position_m(bench)[2] < 0.15, 15)
    bench.run_until(lambda: not bench.world.autopilot.armed, 15)
    run(bench, 1.2)
    assert "SET_ATTITUDE_TARGET" not in kinds(heard)
    assert "LAND" in modes and not modes & {"OFFBOARD", "GUIDED_NOGPS"}
    assert not bench.world.referee.fouls
    assert (phase(bench), bench.world.autopilot.armed) == ("wait", False)


def test_a_daemon_that_finds_the_vehicle_armed_is_silent_until_it_has_landed():
    bench = airborne(EMPTY, autopilot="px4")
    bench.restart()
    heard = overhear(bench)
    run(bench, 1.5)
    assert "armed" in bench.flight.preflight().findings[0].text
    assert bench.flight.obey(Order("start"))
    bench.run_until(lambda: not bench.world.autopilot.armed, 15)
    assert not heard
    run(bench, 2.5)
    assert "HEARTBEAT" in kinds(heard)
    assert bench.flight.obey(Order("start"))


def test_a_port_that_appears_late_is_taken_up_and_starts_nothing():
    bench = bench_for()
    bench.world.line.unplugged = True
    run(bench, 20)
    assert bench.flight.obey(Order("start"))
    bench.world.line.unplugged = False
    bench.run_until(lambda: bench.flight.status().not_ready is None, 6)
    run(bench, 1)
    assert (phase(bench), bench.world.autopilot.armed) == ("wait", False)


def test_a_step_in_the_wall_clock_changes_no_command():
    def sent(stepped):
        bench = bench_for(autopilot="px4")
        bench.start()
        heard = overhear(bench)
        if stepped:
            cause(bench, "clock-stepped")
        run(bench, 2)
        bench.close()
        return [message.get_msgbuf() for message in heard]

    assert sent(True) == sent(False)


@pytest.mark.parametrize(("camera", "failure"), [("down", "frozen"), ("front", "blocked")])
def test_a_failed_camera_is_a_hold_that_ends_when_it_recovers(camera, failure):
    bench = airborne(autopilot="px4")
    cause(bench, f"{camera}-camera-{failure}")
    heard = overhear(bench)
    bench.run_until(lambda: phase(bench) == "hold", 0.4)
    run(bench, 0.5)
    texts = [message.text for message in heard if message.get_type() == "STATUSTEXT"]
    assert any(f"{camera} camera" in text for text in texts)
    bench.world.shutters[camera].failure = None
    bench.run_until(lambda: phase(bench) == "search", 1)


@slow
def test_a_floor_that_goes_blank_ends_in_a_landing_nearby():
    bench = airborne(EMPTY)
    run(bench, 1)
    cause(bench, "blank-floor")
    lost_at_m, heard = position_m(bench), overhear(bench)
    assert_lands(bench, 10)
    assert math.dist(lost_at_m[:2], position_m(bench)[:2]) < 1.5
    qualities = [message.quality for message in heard if message.get_type() == "ODOMETRY"]
    assert min(qualities) < qualities[0]


def test_a_blank_floor_is_found_in_the_first_hover():
    bench = bench_for(autopilot="px4")
    cause(bench, "blank-floor")
    bench.start()
    assert_lands(bench, 15)
    assert Fault.FLOOR_BLANK.value in bench.flight.status().faults
    assert bench.flight.status().steps == 0


@slow
def test_a_correction_of_a_metre_neither_jerks_the_vehicle_nor_goes_unflagged():
    bench = airborne(EMPTY)
    bench.flight.obey(Order("hold"))
    run(bench, 1)
    heard, held_m, before_m = overhear(bench), position_m(bench), bench.flight.status().position_m
    moved = [replace(tag, position=(tag.position[0] + 1.0, *tag.position[1:])) for tag in HALL.tags]
    bench.flight.estimator.set_landmarks(moved)
    run(bench, 6)
    assert bench.flight.status().position_m[0] - before_m[0] == pytest.approx(1.0, abs=0.2)
    assert math.dist(held_m, position_m(bench)) < 0.2
    sent = [message for message in heard if message.get_type() == "ODOMETRY"]
    for first, second in itertools.pairwise(sent):
        assert abs(second.x - first.x) < 0.12 or second.reset_counter != first.reset_counter


def test_a_vehicle_forced_to_the_floor_stops_its_motors():
    bench = airborne(EMPTY, autopilot="px4")
    bench.world.vehicle.push_mps2 = (0, 0, -12)
    bench.run_until(lambda: not bench.world.autopilot.armed, 15)
    assert Fault.GROUNDED.value in bench.flight.status().faults


@slow
def test_a_blind_landing_keeps_off_a_parked_target():
    parked = replace(HALL.target, route=((-2.2, 0.0), (-2.2, 0.05)), speed_mps=0.0, speed_spread_mps=0.0)
    bench = airborne(replace(HALL, target=parked), settings={"mission": {"keep_following": True}})
    bench.run_until(lambda: bench.flight.status().sightings >= 2, 40)
    bench.run_until(lambda: math.dist(position_m(bench)[:2], bench.world.cars[0].truth.position_m) < 0.3, 40)
    cause(bench, "down-camera-blocked")
    assert_lands(bench, 20)


@slow
def test_an_unsure_vehicle_still_lands_beside_a_low_box():
    hall = replace(HALL, tags=(), obstacles=(Obstacle((-1.95, 0.0), (0.5, 0.8, 0.5)),))
    bench = bench_for(hall, settings={"mission": {"kind": "hover", "hover_s": 1}})
    bench.start()
    assert_lands(bench, 18)
    assert not bench.world.referee.handed_over


@slow
@pytest.mark.parametrize("breakdown", ["estimate", "thrust's meaning", "deaf after a take-over"])
def test_when_tiercel_cannot_fly_the_failsafe_does(breakdown):
    bench = airborne(EMPTY)
    autopilot = bench.world.autopilot
    if breakdown == "estimate":
        bench.flight.estimator._kalman.mean[:] = math.nan
    elif breakdown == "thrust's meaning":
        bench.flight._link.parameters.values["GUID_OPTIONS"] = 8
    else:
        autopilot.pilot_takes_over(bench.now_s)
        run(bench, 0.5)
        bench.world.line.to_daemon = lambda _: b""
        autopilot.pilot_selects("GUIDED_NOGPS", bench.now_s)
    bench.run_until(lambda: autopilot.mode_name == "LAND", 3)
