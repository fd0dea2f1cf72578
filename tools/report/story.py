"""One pass over a log, giving everything that the report shows."""

from typing import Any

import msgspec
import numpy as np

from service.errors import BadInputError
from service.geometry import Vec2
from service.recording.entries import GAP
from service.recording.reader import Log
from service.recording.records import Event
from service.team.crew_plan import team_plan
from service.team.crew_values import Found, Standing
from tools.report.series import Series, Tick, thinned

_TOPICS = {
    "/tick",
    "/event",
    "/order",
    "/map",
    "/planner/decision",
    "/team/standing",
    "/team/find",
    "/vision/down",
    "/vision/front",
    "/vision/gimbal",
}


class _Sighting(msgspec.Struct):
    position_m: Vec2
    tag_id: int | None = None


class _Result(msgspec.Struct):
    sighting: _Sighting | None = None
    other_sightings: tuple[_Sighting, ...] = ()
    sightings: tuple[_Sighting, ...] = ()  # the gimbal's


class _Glance(msgspec.Struct):
    camera: str
    stamp_s: float
    result: _Result | None


class _Decision(msgspec.Struct):
    report_time_s: float
    action: str
    belief: Any = None
    watch: Any = None
    aim: Any = None


class _Order(msgspec.Struct):
    verb: str
    by: str


class _Map(msgspec.Struct):
    scenario: Any


class Story:
    """Lists hold rows that begin with the seconds since the log began."""

    def __init__(self, log: Log) -> None:
        self._log, self._series = log, Series(log.setup.scenario.region.max[2])
        self._rows: dict[str, list[tuple[Any, ...]]] = {
            name: [] for name in ("events", "decisions", "sightings", "down_ms", "front_ms", "gimbal_ms")
        }
        self._rows["maps"] = [(0.0, log.setup.scenario)]
        self._rows |= {"territories": [], "teammates": [], "finds": []}
        self._began_s: float | None = None
        self._last: Tick | None = None
        waiting: list[tuple[str, bytes]] = []
        for message in log.messages(_TOPICS):
            if message[0] == "/tick":  # which gives its time to what came before it
                self._take_tick(log.decode(message[1], Tick), waiting)
                waiting.clear()
            else:
                waiting.append(message)

    def data(self) -> dict[str, object]:
        if self._last is None:
            raise BadInputError(f"{self._log.path}: was cut short before its first tick")
        columns, header = self._series.columns(), self._log.header
        end_s = float(columns["time_s"][-1])
        if self._last.phase != "wait":
            self._rows["events"].append((end_s, f"the log ends here, during {self._last.phase}", True))
        ticks_ms = columns["tick_ms"][1:]
        summary = {
            "name": self._log.path.name.encode(errors="replace").decode(),
            "tiercel_version": header.tiercel_version,
            "firmware": self._last.vehicle.firmware,
            "mission": header.config.mission.kind,
            "duration_s": end_s,
            "tick_p99_ms": float(np.percentile(ticks_ms, 99)) if ticks_ms.size else None,
            "log": self._log.condition(any(text.startswith(GAP) for _, text, _ in self._rows["events"])),
        }
        whole = {"summary": summary, "config": header.config, "team": team_plan(self._log.setup)}
        return {**whole, "series": thinned(columns), **self._rows}

    def _take_tick(self, tick: Tick, before: list[tuple[str, bytes]]) -> None:
        began_s = self._began_s = tick.time_s if self._began_s is None else self._began_s
        at_s = round(tick.time_s - began_s, 2)
        for topic, json in before:
            self._take(topic, json, tick.time_s, at_s)
        if self._last and tick.phase != "arm":
            cleared = sorted(set(self._last.faults) - set(tick.faults))
            self._rows["events"] += [(at_s, f"cleared: {fault}", False) for fault in cleared]
        self._series.add(tick, began_s)
        self._last = tick

    def _take(self, topic: str, json: bytes, now_s: float, at_s: float) -> None:
        decode, rows = self._log.decode, self._rows
        if topic == "/event":
            event = decode(json, Event)
            rows["events"].append((at_s, event.text, event.warning))
        elif topic == "/order":
            order = decode(json, _Order)
            rows["events"].append((at_s, f"order from the {order.by}: {order.verb}", False))
        elif topic == "/map":
            rows["maps"].append((at_s, decode(json, _Map).scenario))
            rows["events"].append((at_s, "the map was changed", False))
        elif topic == "/team/standing":
            standing = decode(json, Standing)
            rows["teammates"].append((at_s, standing.teammates))
            if not rows["territories"] or rows["territories"][-1][1] != standing.holders:
                rows["territories"].append((at_s, standing.holders))
        elif topic == "/team/find":
            found = decode(json, Found)
            rows["finds"] += [] if any(found == known for _, known in rows["finds"]) else [(at_s, found)]
        elif topic == "/planner/decision":
            decision = decode(json, _Decision)
            waited_ms = round(1e3 * (now_s - decision.report_time_s), 1)
            rows["decisions"].append(
                (at_s, waited_ms, decision.action, decision.belief, decision.watch, decision.aim)
            )
        elif result := (glance := decode(json, _Glance)).result:
            rows[f"{glance.camera}_ms"].append((at_s, round(1e3 * (now_s - glance.stamp_s), 1)))
            for seen in filter(None, (result.sighting, *result.other_sightings, *result.sightings)):
                tag_id = self._log.setup.scenario.target.tag_id if seen.tag_id is None else seen.tag_id
                rows["sightings"].append((at_s, *(round(each, 3) for each in seen.position_m), tag_id))
