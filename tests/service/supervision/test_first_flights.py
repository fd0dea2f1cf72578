"""The hover-only and record-only missions, and the start switch."""

import math

from hypothesis import given
from hypothesis import strategies as st

from service.orders import Order
from service.supervision.switch import StartSwitch
from tests.service.supervision.stories import (
    HALL,
    assert_lands,
    bench_for,
    kinds,
    overhear,
    phase,
    position_m,
    run,
)

DOWN, MIDDLE, UP, OFF = 1000, 1500, 2000, None


def orders(*stretches):
    """Each stretch is a pulse width and how many seconds it lasts."""
    switch, pulses = StartSwitch(6), [pulse for pulse, seconds in stretches for _ in range(int(seconds * 10))]
    said = (switch.order((1500,) * 5 + (pulse,) if pulse else (), n / 10) for n, pulse in enumerate(pulses))
    return [order.verb for order in said if order]


def test_only_a_deliberate_flip_starts():
    assert orders((DOWN, 2), (MIDDLE, 0.2), (UP, 3), (DOWN, 1)) == ["start", "land"]
    assert orders((UP, 5)) == []
    assert orders((DOWN, 0.1), (MIDDLE, 2), (UP, 1)) == []
    assert orders((UP, 2), (DOWN, 0.3), (UP, 2)) == []
    assert orders((DOWN, 2), (OFF, 1), (UP, 2)) == []


@given(st.lists(st.tuples(st.sampled_from([MIDDLE, UP, OFF, 65535]), st.integers(1, 3)), max_size=8))
def test_a_switch_that_was_never_down_says_nothing(stretches):
    assert orders(*stretches) == []


def test_the_switch_flies_a_hover_that_ends_by_itself():
    settings = {"mission": {"kind": "hover", "hover_s": 2}, "operator": {"start_channel": 7}}
    bench = bench_for(autopilot="px4", settings=settings)
    bench.run_until(lambda: bench.flight.status().not_ready is None, 10)
    run(bench, 1.5)
    assert phase(bench) == "wait"
    bench.world.autopilot.radio.channels_us[6] = UP
    bench.run_until(lambda: phase(bench) == "hover", 20)
    run(bench, 1.9)
    assert math.dist(position_m(bench), HALL.start.position) < 0.35
    assert_lands(bench, 10)
    assert bench.flight.status().steps == 0


def test_recording_commands_nothing():
    bench = bench_for(settings={"mission": {"kind": "record"}})
    heard = overhear(bench)
    run(bench, 3)
    assert bench.flight.obey(Order("start")) is None
    run(bench, 3)
    assert phase(bench) == "record"
    assert bench.flight.status().position_m is not None
    assert bench.flight.obey(Order("land")) is None
    assert phase(bench) == "wait"
    assert kinds(heard) <= {"COMMAND_LONG", "TIMESYNC", "PARAM_REQUEST_READ", "STATUSTEXT"}
    assert not bench.world.autopilot.armed
    assert bench.world.autopilot.mode_name != "GUIDED_NOGPS"
