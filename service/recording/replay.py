"""Sends a log back through the estimator, supervisor and controllers, and compares their commands."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from firmware_bridge.commands import Goal
from firmware_bridge.link import Link
from firmware_bridge.values import Outcome, Request, Sample, Setpoint, VehicleStatus
from service.config import Setup
from service.eye import Glance
from service.flight import Flight, News
from service.geometry import Vec3
from service.orders import Order
from service.planning.stepper import MapChange
from service.recording.entries import GAP
from service.recording.reader import Log
from service.recording.records import TOPICS, Event, Tick
from service.recording.second_look import SecondLook
from service.supervision.briefing import Briefing

TOLERANCE = 1e-6  # in each setpoint's own unit; another CPU may round differently
_OUTPUTS = {"/setup", "/planner/step"}
_UNUSED = {"/gimbal/attitude", "/team/heard", "/team/find"}  # these act only through decisions and standings


class _Control(msgspec.Struct):
    setpoint: Setpoint


class _Estimate(msgspec.Struct):
    position_m: Vec3


class _Flown(msgspec.Struct):
    """The part of a `Tick` that is fed back or compared."""

    time_s: float
    phase: str
    vehicle: dict[str, Any]
    estimate: _Estimate | None
    control: _Control | None
    requests: dict[str, Outcome]


@dataclass(frozen=True)
class Comparison:
    commands: int
    mismatches: int
    first_mismatch_s: float | None  # from the log's beginning
    tilt_difference_max_deg: float
    climb_difference_max_mps: float
    position_difference_max_m: float
    log: str  # its condition: after a gap, nothing matches


class _LoggedLink(Link):
    """Hears what the real link heard, and its requests end as the real ones did."""

    def __init__(self, baud: int) -> None:
        super().__init__(baud)
        self.samples: list[Sample] = []

    def receive(self, data: bytes, now_s: float) -> list[Sample]:
        samples, self.samples = self.samples, []
        return samples

    def _request(self, goal: Goal, now_s: float) -> Request:
        return Request()


def replay(log: Log, setup: Setup) -> Comparison:
    """`setup` may differ from the log's. The vehicle still moves as it did, so nothing closes the loop."""
    commands = mismatches = 0
    began_s = first_mismatch_s = None
    tilt_rad = climb_mps = position_m = 0.0
    gaps: list[Event] = []
    for flown, again in _ticks(log, setup, gaps):
        began_s = flown.time_s if began_s is None else began_s
        was, now = (tick.control.setpoint if tick.control else None for tick in (flown, again))
        if was or now or "arm" in (flown.phase, again.phase):
            commands += 1
            if flown.requests.keys() != again.requests.keys() or not _same(was, now):
                mismatches += 1
                first_mismatch_s = flown.time_s - began_s if first_mismatch_s is None else first_mismatch_s
        if was and now:
            tilt_rad = max(tilt_rad, math.hypot(was.roll_rad - now.roll_rad, was.pitch_rad - now.pitch_rad))
            climb_mps = max(climb_mps, abs(was.climb_rate_mps - now.climb_rate_mps))
        if flown.estimate and again.estimate and flown.phase != "wait":
            position_m = max(position_m, math.dist(flown.estimate.position_m, again.estimate.position_m))
    differences = math.degrees(tilt_rad), climb_mps, position_m
    return Comparison(commands, mismatches, first_mismatch_s, *differences, log.condition(bool(gaps)))


def _ticks(log: Log, setup: Setup, gaps: list[Event]) -> Iterator[tuple[_Flown, Tick]]:
    link = _LoggedLink(setup.config.link.baud)
    flight, second_look = Flight(setup, link), SecondLook(log, setup)
    flight.ignore_switch()  # its orders are in the log
    news: list[News] = []
    for topic, json in log.messages(TOPICS.keys() - _OUTPUTS - _UNUSED):
        if topic == "/tick":
            flown = log.decode(json, _Flown)
            link.status = _vehicle(flown.vehicle)
            for name, request in flight.mission.requests.items():
                request.outcome = flown.requests.get(name, Outcome.PENDING)
            again = flight.tick(flown.time_s, b"", news).tick
            news.clear()
            yield flown, again
        elif topic.startswith("/autopilot/"):
            with contextlib.suppress(msgspec.ValidationError):  # NaN, which the estimator also left out
                link.samples.append(msgspec.json.decode(json, type=TOPICS[topic]))
        else:
            match record := log.decode(json, TOPICS[topic]):
                case Event():
                    gaps += [record] if record.text.startswith(GAP) else []
                case Order():
                    flight.obey(record)
                case MapChange():
                    news.append(Briefing.of(revised := dataclasses.replace(setup, scenario=record.scenario)))
                    second_look.revise(revised)
                case Glance():
                    news.append(second_look.at(record, flight.estimator.history()))
                case _:
                    news.append(record)


def _vehicle(fields: dict[str, Any]) -> VehicleStatus:
    """JSON has null where a time was -inf, which is those fields' default."""
    known = {key: value for key, value in fields.items() if value is not None or not key.endswith("_s")}
    return msgspec.convert(known, VehicleStatus)


def _same(was: Setpoint | None, now: Setpoint | None) -> bool:
    if not (was and now):
        return was is now
    pairs = zip(dataclasses.astuple(was), dataclasses.astuple(now), strict=True)
    return all(a == b or (None not in (a, b) and abs(a - b) <= TOLERANCE) for a, b in pairs)
