"""Between `start` and take-off, anything untoward calls the flight off."""

import pytest

from service.orders import Order
from tests.service.supervision.stories import bench_for, phase, run


def arming(autopilot):
    bench = bench_for(autopilot=autopilot)
    bench.run_until(lambda: bench.flight.obey(Order("start")) is None, 15)
    return bench


def assert_stays_down(bench, problem):
    bench.run_until(lambda: phase(bench) != "arm", 2)
    for _ in range(30):
        run(bench, 0.1)
        assert phase(bench) in ("wait", "let-go")
    assert problem in bench.flight.status().problem


@pytest.mark.parametrize("lost", [False, True])
def test_land_withdraws_a_request_to_arm(lost):
    bench = arming("ardupilot")
    run(bench, 0.95)
    bench.world.line.one_way = lost
    bench.run_until(lambda: "arm" in bench.flight.mission.requests, 1)
    bench.world.line.one_way = False
    assert bench.flight.obey(Order("land")) is None
    run(bench, 0.3)
    for _ in range(100):
        bench.tick()
        assert not bench.world.autopilot.armed
    assert_stays_down(bench, "cancelled by the operator")


def test_the_pilots_switch_calls_it_off_for_good():
    bench = arming("ardupilot")
    for mode in ("ALT_HOLD", "GUIDED_NOGPS"):
        run(bench, 0.4)
        bench.world.autopilot.pilot_selects(mode, bench.now_s)
    assert_stays_down(bench, "changed the mode")
    assert not bench.world.autopilot.armed


def test_a_stall_calls_it_off():
    bench = arming("px4")
    bench.run_until(lambda: bench.world.autopilot.armed, 5)
    bench.hang_control(True)
    run(bench, 1)
    bench.hang_control(False)
    assert_stays_down(bench, "stalled")
