"""All of the flight logic, one tick at a time. Bytes and news go in, bytes come out; no I/O, no clock."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from firmware_bridge.gimbal import GimbalLink, GimbalSample
from firmware_bridge.link import Link
from service.config import Setup
from service.control.fence import Fence
from service.control.learned import HeightLesson
from service.control.loops import Loops
from service.control.motion import Motion
from service.eye import Glance
from service.geometry import Vec3
from service.gimbal.turret import Turret
from service.gimbal.values import GimbalResult
from service.height.table import TableKeeper
from service.odometry_feed import OdometryFeed
from service.orders import Order, Preflight, Status, TargetStatus
from service.perception.down import DownResult
from service.perception.estimate import Estimate
from service.perception.estimator import Estimator
from service.perception.measurements import LandmarkView
from service.planning.stepper import Decision, MapChange, NewFlight, StepReport
from service.recording.records import Control, Event, Tick
from service.supervision import preflight
from service.supervision.briefing import Briefing
from service.supervision.health import Equipment, Health
from service.supervision.mission import Mission
from service.supervision.phase import Phase
from service.supervision.switch import StartSwitch
from service.team.crew import Crew
from service.team.crew_values import Packet, Standing, TeamNews
from service.team.messages import SharedTrack

log = logging.getLogger(__name__)

TICK_S = 0.01
_MAX_DT_S = 0.05  # a stalled loop does not get one huge integration step
_SIGHTING_GAP_S = 0.015  # the link keeps only the newest of those that wait
_ORDERED_BY = {
    "operator": "the operator asked",
    "switch": "the start switch went down",
    "shutdown": "the daemon is stopping",
}

Seen = DownResult | LandmarkView | GimbalResult | None
News = Glance[Seen] | Decision | Equipment | Briefing | HeightLesson | Packet | Standing | SharedTrack
Report = NewFlight | MapChange | TeamNews | StepReport


@dataclass(frozen=True, slots=True)
class Output:
    data: bytes  # for the autopilot
    reports: list[Report]  # for the planner
    records: list[object]  # for the log: everything since the last tick, ending with this one
    packets: Sequence[bytes] = ()  # for the team
    tracks: tuple[SharedTrack, ...] = ()  # from it, for the learner

    @property
    def tick(self) -> Tick:
        last = self.records[-1]
        assert isinstance(last, Tick)
        return last


class Flight:
    def __init__(self, setup: Setup, link: Link | None = None, crew: Crew | None = None) -> None:
        """Without its `crew`, a member of a team must be given each `Standing` as news."""
        config = setup.config
        self.crew = crew
        self._fence = Fence.closed(setup.scenario.region, setup.team.separation_m) if setup.team else None
        self._link = link or Link(config.link.baud, passive=config.mission.kind == "record")
        self._digest = setup.digest()
        self._loops: Loops | None = None
        self._glances: dict[str, Glance[object]] = {}
        self.health = Health(-math.inf, 0.0, self._link.status, None, self._glances, None, self._fence)
        self._switch = StartSwitch(config.operator.start_channel) if config.operator.start_channel else None
        self._odometry = OdometryFeed()
        self._reports: list[Report] = []
        self._records: list[object] = []
        self._unsent_sightings: deque[tuple[float, Vec3]] = deque()
        self._sighting_sent_s = -math.inf
        self.equipment: Equipment | None = None
        self.height_lesson: HeightLesson | None = None
        self._table = TableKeeper(config.planner.response)
        self.decision: Decision | None = None  # the last of this flight
        self.mission = Mission(Briefing.of(setup), self._link, self._announce)
        self.turret: Turret | None = None
        if gimbal := config.cameras.gimbal:
            self._link.gimbal = GimbalLink(zooms=gimbal.reach.max_zoom > 1)
            self.turret = Turret(gimbal.reach, self._link.gimbal, self._announce)
        self._place_on_start()

    @property
    def setup(self) -> Setup:
        """With the map as last revised."""
        return self.mission.briefing.setup

    def gimbal_readings(self) -> tuple[GimbalSample, ...]:
        """From any thread."""
        return self.turret.readings if self.turret else ()

    def tick(self, now_s: float, received: bytes, news: Iterable[News]) -> Output:
        link, stalled_s = self._link, now_s - self.health.now_s
        dt_s = min(stalled_s, _MAX_DT_S)
        for sample in link.receive(received, now_s):
            self._records.append(sample)
            self.estimator.add(sample)
        for item in news:
            self._take(item, now_s)
        self.estimator.set_grounded(not link.status.armed)
        estimate = self._estimate(now_s)
        packets = self._confer(now_s, estimate)
        self.health = Health(
            now_s, stalled_s, link.status, estimate, self._glances, self.equipment, self._fence
        )

        wanted, control = self.mission.update(self.health, dt_s), None
        if wanted and estimate:
            control = self._steer(wanted, estimate, dt_s)
            link.send_setpoint(control.setpoint, now_s)
            self._report_step(estimate)
        else:
            self._loops = None

        if self.turret:
            hunting = bool(control and self.mission.sortie and self.mission.sortie.hunting)
            self._records += self.turret.update(self.health, hunting)
        if self._unsent_sightings and now_s - self._sighting_sent_s > _SIGHTING_GAP_S:
            self._sighting_sent_s = now_s
            link.send_target(*self._unsent_sightings.popleft())
        if estimate and (odometry := self._odometry.due(estimate)):
            link.send_odometry(odometry)
        data = link.transmit(now_s, heartbeats=not self.mission.must_play_dead(self.health))
        outcomes = {name: request.outcome for name, request in self.mission.requests.items()}
        self._records.append(
            Tick(now_s, self.mission.phase, self._faults(), link.status, estimate, control, outcomes)
        )
        tracks = self.crew.take_tracks() if self.crew else ()
        output = Output(data, self._reports, self._records, packets, tracks)
        self._reports, self._records = [], []
        self._heed_switch(now_s)
        return output

    def obey(self, order: Order) -> str | None:
        """Returns the reason if it refuses."""
        place, refusal = len(self._records), self._obey(order)
        if order.verb in ("start", "hold", "land") and refusal is None:
            self._records.insert(place, order)
        return refusal

    def _obey(self, order: Order) -> str | None:
        match order.verb:
            case "start":
                was = self.mission.phase
                if self.crew and order.on_mark and was is Phase.WAIT:
                    self.crew.put_on_start()
                refusal = self.mission.start(self.health, order.on_mark)
                if was is Phase.WAIT and refusal is None:
                    self._place_on_start()
                    self.decision = None
                    self._table = TableKeeper(self.setup.config.planner.response)
                    self._reports.append(NewFlight())
                    if self.crew:
                        self.crew.begin_flight(self.health.now_s)
                return refusal
            case "hold":
                return self.mission.hold(self.health)
            case "land":
                return self.mission.land(self.health, _ORDERED_BY[order.by])
            case "fix":
                return self._fix_parameters()
            case _:
                return None

    def ignore_switch(self) -> None:
        self._switch = None

    def preflight(self) -> Preflight:
        link, fixes = self._link, self._link.parameter_fixes()
        findings = [*link.findings(), *preflight.findings(self.mission.briefing, self.health)]
        findings += [self.turret.finding()] if self.turret else []
        if not fixes:
            return Preflight(findings, {}, "", "", self._digest)
        old = {name: link.parameters.values[name] for name in fixes}
        return Preflight(findings, fixes, link.parameter_file(fixes), link.parameter_file(old), self._digest)

    def status(self) -> Status:
        vehicle, estimate, sortie = self.health.vehicle, self.health.estimate, self.mission.sortie
        hunt = sortie.hunt if sortie else None
        return Status(
            mission=self.setup.config.mission.kind,
            phase=self.mission.phase,
            reason=self.mission.reason,
            not_ready=self.mission.why_not_ready(self.health) if self.mission.phase is Phase.WAIT else None,
            problem=self.mission.problem,
            faults=self._faults(),
            firmware=vehicle.firmware,
            mode=vehicle.mode_name,
            armed=vehicle.armed,
            battery_v=vehicle.battery_v,
            position_m=estimate.position_m if estimate else None,
            position_sigma_m=estimate.position_sigma_m if estimate else None,
            landmark_fixes=estimate.fixes if estimate else 0,
            target_m=sortie.target_m if sortie else None,
            steps=hunt.report.index if hunt else 0,
            sightings=hunt.sightings if hunt else 0,
            missed_deadlines=hunt.missed_deadlines if hunt else 0,
            targets=self._targets() if self.setup.scenario.other_targets else [],
            gimbal=self.turret.status() if self.turret else None,
            team=self.crew.status(self.health.now_s) if self.crew else None,
        )

    def _targets(self) -> list[TargetStatus]:
        sortie, targets = self.mission.sortie, []
        watch = self.decision.watch if self.decision and sortie and sortie.hunting else None
        for index, target in enumerate(self.setup.scenario.targets):
            belief = watch.targets[index] if watch and self.mission.in_control else None
            targets.append(
                TargetStatus(
                    tag_id=target.tag_id,
                    sightings=sortie.hunt.counts[target.tag_id] if sortie and sortie.hunt else 0,
                    last_seen_m=sortie.last_seen_m(target.tag_id) if sortie else None,
                    believed_m=belief.mean_m if belief else None,
                    spread_m=belief.spread_m if belief else None,
                )
            )
        return targets

    def _estimate(self, now_s: float) -> Estimate | None:
        """None too if the filter has broken down. It is begun afresh once the vehicle has disarmed."""
        if (estimate := self.estimator.estimate(now_s)) is None:
            return None
        numbers = *estimate.position_m, *estimate.velocity_mps, *estimate.position_sigma_m, estimate.yaw_rad
        if math.isfinite(sum(numbers)):
            return estimate
        if not self._link.status.armed:
            self._place_on_start()
        return None

    def _confer(self, now_s: float, estimate: Estimate | None) -> list[bytes]:
        """The fence moves in this tick, and the packets that hand cells on go out after it."""
        if not (self.crew and self._fence):
            return []
        records, packets = self.crew.update(now_s, self._link.status, estimate, self.mission, self._fence)
        for record in records:
            if isinstance(record, Standing):
                self._take(record, now_s)
            else:
                self._records.append(record)
                self._announce(record.headline, False)
        return packets

    def _heed_switch(self, now_s: float) -> None:
        order = self._switch.order(self._link.status.radio_us, now_s) if self._switch else None
        if order and (refusal := self.obey(order)) and order.verb == "start":
            self._announce(f"not started: {refusal}", True)

    def _fix_parameters(self) -> str | None:
        if self.mission.phase is not Phase.WAIT:
            return f"parameters are only changed on the ground (phase: {self.mission.phase})"
        fixes = self._link.parameter_fixes().items()
        requests = [self._link.set_parameter(name, value, self.health.now_s) for name, value in fixes]
        return next((request.reason for request in requests if request.reason), None)

    def _faults(self) -> list[str]:
        sortie = self.mission.sortie
        return sorted(fault.value for fault in sortie.supervisor.faults) if sortie else []

    def _place_on_start(self) -> None:
        """The vehicle may have been carried about since it last flew, so nothing older is kept."""
        self.estimator = Estimator(self.setup.scenario, self.setup.config.vehicle.rest_height_m)
        self._placed_s = self.health.now_s
        self._odometry.restart()

    def _take(self, news: News, now_s: float) -> None:
        sortie, estimate = self.mission.sortie if self.mission.in_control else None, self.health.estimate
        record: object = news
        match news:
            case Decision():
                self.decision = news
                if sortie and sortie.hunt and estimate:
                    sortie.hunt.obey(news, estimate)
                if self.turret and news.aim:
                    self.turret.aim = news.aim
                if self.crew and news.team:
                    self.crew.obey(news.team, now_s)
            case Packet() if self.crew:
                self.crew.hear(news.data, now_s)
            case SharedTrack() if self.crew:
                self.crew.share(news, now_s)
                return
            case Standing() if self._fence:
                self._fence = self._fence.revised(news)
            case HeightLesson():
                self.height_lesson = news
            case Equipment():
                self.equipment = news
            case Briefing():
                self.mission.rebrief(news, estimate)
                self.estimator.set_landmarks(news.setup.scenario.tags)
                self._reports.append(record := MapChange(news.setup.scenario))
            case Glance():
                self._glances[news.camera] = news
                if news.result and news.stamp_s >= self._placed_s:
                    self._perceive(news.result)
        self._records.append(record)

    def _perceive(self, result: DownResult | LandmarkView | GimbalResult) -> None:
        if isinstance(result, GimbalResult):
            if self.turret:
                self.turret.see(result)
            return
        if isinstance(result, LandmarkView):
            self.estimator.add_landmarks(result)
            return
        if result.view:
            self.estimator.add_landmarks(result.view)
        if result.motion:
            self.estimator.add_motion(result.motion)
        if self.mission.sortie and self.mission.in_control:
            for sighting in result.sightings:
                self.mission.sortie.see(sighting)

    def _steer(self, wanted: Motion, estimate: Estimate, dt_s: float) -> Control:
        loops = self._loops or Loops(self.setup.config.control, estimate, self._link.status.hover_thrust)
        self._loops, allowed = loops, self.mission.briefing.guard.restrict(wanted, estimate, self._fence)
        testing = self.mission.phase is Phase.RESPONSE  # the step tests measure PID
        setpoint = loops.update(allowed, estimate, dt_s, None if testing else self.height_lesson)
        pids = loops.forward, loops.lateral, loops.yaw, loops.altitude
        forward, lateral, yaw, altitude = ((pid.p, pid.i, pid.d) for pid in pids)
        return Control(wanted, allowed, forward, lateral, yaw, altitude, setpoint, loops.learned.flying)

    def _report_step(self, estimate: Estimate) -> None:
        sortie = self.mission.sortie
        if sortie and sortie.report:
            for sighting in sortie.report.sightings:
                self._unsent_sightings.append(
                    (sighting.time_s, (*sighting.offset_m, -estimate.position_m[2]))
                )
            report = self.turret.completed(sortie.report) if self.turret else sortie.report
            lesson = self.height_lesson if self.setup.config.control.learn_response else None
            report = replace(report, response=self._table.revision(lesson, estimate.time_s))
            if report.response and sortie.hunt:
                sortie.hunt.achieved_climb_m = report.response.climb_m
            if self.crew:
                self._reports.append(self.crew.news(report, estimate, self.health.now_s))
            self._reports.append(report)
            self._records.append(report)

    def _announce(self, text: str, warning: bool) -> None:
        fields = {"TIERCEL_PHASE": self.mission.phase.value, "TIERCEL_FAULTS": "; ".join(self._faults())}
        log.log(logging.WARNING if warning else logging.INFO, "%s", text, extra=fields)
        self._link.send_text(f"tiercel: {text}", warning)
        self._records.append(Event(text, warning))
