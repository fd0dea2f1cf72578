"""The drills' own judging: it must be able to fail."""

from collections import Counter

import pytest
from pymavlink.dialects.v20 import common as mavlink

from service.errors import BadInputError
from service.supervision import monitor
from service.supervision.faults import RULES, Fault, Response, Rule, Until
from tools.bench.mishaps import MISHAPS, parse_strike
from tools.bench.referee import MAX_UNFLOWN_S, Referee
from tools.bench.trial import Strike
from tools.bench.truth import VehicleTruth
from tools.benchmarks.drills import MINOR_PHASES_S, PHASES_S, drill, drills

SETPOINT = mavlink.MAVLink_set_attitude_target_message(0, 1, 1, 0, [1, 0, 0, 0], 0, 0, 0, 0.5)
HEARTBEAT = mavlink.MAVLink_heartbeat_message(18, 8, 0, 0, 0, 3)


def flying(time_s):
    return VehicleTruth(time_s, (0, 0, 1), (0, 0, 0), (0, 0, 0), (0, 0, 0), on_ground=False)


def test_the_referee_calls_each_foul():
    referee = Referee()
    referee.hear(SETPOINT, 1.0)
    referee.watch(flying(1.0), True, "companion")
    referee.watch(flying(MAX_UNFLOWN_S), True, "nobody")
    assert not referee.fouls
    referee.watch(flying(1.1 + MAX_UNFLOWN_S), True, "nobody")
    assert referee.fouls == {"airborne with nobody in control"}
    referee.pilot_s = 6.0
    referee.hear(HEARTBEAT, 7.0)
    assert len(referee.fouls) == 1
    referee.hear(SETPOINT, 7.0)
    referee.silence_due, referee.rebooted_s = True, 7.0
    referee.hear(HEARTBEAT, 7.0)
    referee.watch(flying(8.0), True, "pilot")
    assert len(referee.fouls) == 4


def test_the_full_set_has_every_fault_in_every_phase_on_both_firmwares():
    cases = Counter((each.autopilot, each.strikes[0].name, each.strikes[0].phase) for each in drills(True))
    assert len(cases) == cases.total() == len(MISHAPS) * (2 * len(PHASES_S) + len(MINOR_PHASES_S)) >= 300
    assert len({(each.autopilot, each.strikes[0].name) for each in drills(False)}) == 2 * len(MISHAPS)


@pytest.mark.slow
def test_a_daemon_that_ignores_the_pilot_fails_its_drill(monkeypatch):
    trial = next(
        each
        for each in drills(True)
        if (each.strikes[0].name, each.strikes[0].phase) == ("pilot-takeover", "search")
    )
    assert drill(trial).hazards == []
    monkeypatch.setitem(RULES, Fault.MODE_CHANGED, Rule(Response.CARRY_ON, Until.CLEARED))
    assert "overrode the pilot" in drill(trial).hazards


@pytest.mark.slow
def test_a_daemon_that_ignores_a_flat_battery_fails_its_drill(monkeypatch):
    (trial,) = [each for each in drills(True) if each.strikes[0].name == "battery-low"][1:2]
    assert drill(trial).wrong is None
    for fault in (Fault.BATTERY_LOW, Fault.BATTERY_CRITICAL):
        monkeypatch.setattr(monitor, fault.name, 0.0)
    assert "flew on" in drill(trial).wrong


@pytest.mark.parametrize("text", ["gust", "gust@", "gust@nan", "gust@-1", "gale@3"])
def test_a_bad_fault_is_refused_with_the_list(text):
    assert parse_strike("gust@2.5", realtime=False, external=False) == Strike("gust", 2.5)
    with pytest.raises(BadInputError, match="serial-unplugged"):
        parse_strike(text, realtime=False, external=False)
