"""The gimbal's share of a tick: keeps it on the planner's aim, gathers what it sees, warns if it fails."""

import math
from collections.abc import Callable
from dataclasses import replace

from firmware_bridge.gimbal import GimbalLink, GimbalSample, Pointing
from firmware_bridge.values import Finding, Level
from service.geometry import clamp, wrap_rad
from service.gimbal.values import Aim, GimbalResult, Look, Reach
from service.orders import GimbalStatus
from service.perception.estimate import Estimate, Sighting
from service.planning.stepper import StepReport
from service.supervision.health import Health

_KEPT_SAMPLES = 25
_SILENT_S = 1.0
_DISOBEYS_S = 4.0
_ON_AIM_RAD = math.radians(15)
_WARN_AGAIN_S = 10.0
_OVERHEAD_M = 0.3  # nearer than this, a bearing would swing the gimbal about for nothing


class Turret:
    def __init__(self, reach: Reach, link: GimbalLink, announce: Callable[[str, bool], None]) -> None:
        self._reach, self._link, self._announce = reach, link, announce
        self.readings: tuple[GimbalSample, ...] = ()  # replaced whole, for the camera's thread
        self.aim: Aim | None = None
        self._seen: dict[int | None, Sighting] = {}  # the last of each tag in this step
        self._looks: list[Look] = []
        self._last: Sighting | None = None
        self._sightings = 0
        self._obeyed_s = self._warned_s = -math.inf
        self._problem: str | None = "no frame yet"
        self._warned = False

    def see(self, result: GimbalResult) -> None:
        self._looks.append(result.look)
        for sighting in result.sightings:
            self._seen[sighting.tag_id] = self._last = sighting

    def completed(self, report: StepReport) -> StepReport:
        """With what the gimbal saw in the step that has ended."""
        if report.flown is None:
            self._last, self._sightings, self._warned = None, 0, False
        report = replace(report, gimbal_sightings=tuple(self._seen.values()), gimbal_looks=tuple(self._looks))
        self._sightings += bool(self._seen)
        self._seen, self._looks = {}, []
        return report

    def update(self, health: Health, hunting: bool) -> list[GimbalSample]:
        """Returns the gimbal's new reports, for the log."""
        if samples := self._link.take_samples():
            self.readings = (*self.readings, *samples)[-_KEPT_SAMPLES:]
        if not hunting:
            self.aim, self._seen, self._looks = None, {}, []
        wanted = self._pointing(self.aim, health.estimate) if self.aim and health.estimate else None
        if wanted is None or any(_off_rad(each, wanted) <= _ON_AIM_RAD for each in samples):
            self._obeyed_s = health.now_s
        self._link.wanted, self._problem = wanted, self._diagnose(health)
        if hunting and bool(self._problem) != self._warned and health.now_s - self._warned_s > _WARN_AGAIN_S:
            self._warned, self._warned_s = not self._warned, health.now_s
            text = f"flying on without the gimbal: {self._problem}" if self._warned else "the gimbal is back"
            self._announce(text, self._warned)
        return samples

    def finding(self) -> Finding:
        if self._problem:
            return Finding("gimbal", Level.WARN, f"{self._problem}; the flight can go without it")
        return Finding("gimbal", Level.OK, "its camera is live, and it reports where it points")

    def status(self) -> GimbalStatus:
        aim, last = self.aim, self._last
        place_m, zoom = (aim.place_m, aim.zoom) if aim else (None, None)
        return GimbalStatus(self._problem, place_m, zoom, self._sightings, last.position_m if last else None)

    def _pointing(self, aim: Aim, estimate: Estimate) -> Pointing:
        x, y, height_m = estimate.position_m
        dx, dy = aim.place_m[0] - x, aim.place_m[1] - y
        yaw_rad = wrap_rad(math.atan2(dy, dx) - estimate.yaw_rad)
        if math.hypot(dx, dy) < _OVERHEAD_M and self._link.wanted:
            yaw_rad = self._link.wanted.yaw_rad
        return Pointing(
            clamp(math.atan2(height_m, math.hypot(dx, dy)), *map(math.radians, self._reach.pitch_deg)),
            clamp(yaw_rad, *map(math.radians, self._reach.yaw_deg)),
            self._reach.share_of(aim.zoom),
        )

    def _diagnose(self, health: Health) -> str | None:
        glance = health.glances.get("gimbal")
        if health.equipment and (problem := health.equipment.camera_problems.get("gimbal")):
            return problem
        if glance is None or health.now_s - glance.stamp_s > _SILENT_S:
            return "its camera sends no frames: check cameras.gimbal and the cable"
        if flaw := glance.flaw or self._link.flaw:
            return flaw
        if not self.readings or health.now_s - self.readings[-1].time_s > _SILENT_S:
            return "it reports no attitude: check its power and the autopilot's mount settings"
        if all(each.zoom_share is None for each in self.readings):
            return "its camera reports no zoom: check the autopilot's camera settings, or set max_zoom to 1"
        if health.now_s - self._obeyed_s > _DISOBEYS_S:
            return "it does not point where it is told: check cameras.gimbal.reach, and who else controls it"
        return None


def _off_rad(sample: GimbalSample, wanted: Pointing) -> float:
    w, x, y, z = sample.level_from_gimbal
    ahead, left, up = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)
    along = ahead * math.cos(wanted.yaw_rad) + left * math.sin(wanted.yaw_rad)
    return math.acos(clamp(along * math.cos(wanted.pitch_rad) - up * math.sin(wanted.pitch_rad), -1, 1))
