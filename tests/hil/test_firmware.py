"""Flights with the real ArduCopter and PX4, in lockstep. They skip unless a simulator is named."""

import contextlib
from dataclasses import replace

import pytest
from msgspec import structs

from firmware_bridge.link import Link
from firmware_bridge.values import Level, Mode, Outcome
from service.flight import Flight
from service.supervision.faults import Fault
from tools.bench.lockstep import Lockstep, fly_lockstep
from tools.bench.trial import Strike
from tools.benchmarks.drills import DOWN_WITHIN_M, DOWN_WITHIN_S, emptied

pytestmark = pytest.mark.slow


def in_the_open(trial, *strikes):
    """Neither a failsafe nor the bench's pilot steers round a box or the target."""
    hall = emptied(trial.scenario)
    far_away = structs.replace(hall.target, route=tuple((x + 7, y) for x, y in hall.target.route))
    return replace(trial, scenario=structs.replace(hall, target=far_away), strikes=strikes)


def assert_came_down_safely(verdict):
    assert verdict.struck and verdict.handed_over
    assert not verdict.hazards
    assert verdict.landed
    seconds, metres = verdict.descent
    assert seconds <= DOWN_WITHIN_S and metres <= DOWN_WITHIN_M


@contextlib.contextmanager
def with_link(trial):
    """The bench, and the link of its daemon."""
    with contextlib.closing(Lockstep(trial)) as bench:
        setup = bench.flight.setup
        link = Link(setup.config.link.baud)
        bench.flight = Flight(setup, link)
        yield bench, link


def test_a_whole_mission(real_trial):
    verdict = fly_lockstep(real_trial)
    assert (verdict.failure, verdict.hazards, verdict.faults) == (None, [], ())
    assert verdict.landed and not verdict.handed_over
    assert verdict.errors_m.max() < 0.15


@pytest.mark.parametrize("mishap", ["daemon-killed", "daemon-restarted"])
def test_the_firmware_lands_and_disarms_without_the_daemon(real_trial, mishap):
    """The referee calls it a hazard if the restarted daemon sends anything before the vehicle disarms."""
    assert_came_down_safely(fly_lockstep(in_the_open(real_trial, Strike(mishap, 4.0, "search"))))


def test_the_pilot_takes_over_and_is_left_alone(real_trial):
    verdict = fly_lockstep(in_the_open(real_trial, Strike("pilot-takeover", 4.0, "search")))
    assert_came_down_safely(verdict)
    assert verdict.faults == (Fault.MODE_CHANGED.value,)


def test_it_has_every_parameter_and_stream_that_we_ask_for(real_trial):
    with with_link(real_trial) as (bench, link):
        bench.run_until(lambda: bench.now_s > 5, within_s=6)
        findings = link.findings()
        assert [each.text for each in findings if each.level is not Level.OK] == []
        assert [each.text for each in findings if "firmware has no" in each.text] == []
        assert link.rates_hz["HEARTBEAT"] >= 9


def test_it_lands_when_told_to_although_it_has_no_position(real_trial):
    with with_link(in_the_open(real_trial)) as (bench, link):
        bench.take_off()
        landing = link.land(bench.flight.health.now_s)
        bench.run_until(lambda: landing.outcome is not Outcome.PENDING, within_s=1)
        assert landing.outcome is Outcome.ACCEPTED, landing.reason
        assert link.status.mode is Mode.LAND
        bench.run_until(lambda: not link.status.armed, within_s=DOWN_WITHIN_S)
        assert bench.world.vehicle.truth.on_ground
