"""All of the flight logic, one tick at a time. Bytes and news go in, bytes come out; no I/O, no clock."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass

from firmware_bridge.link import Link
from firmware_bridge.values import Odometry
from service.config import Setup
from service.control.guard import Guard
from service.control.loops import Loops
from service.eye import Eye, Glance
from service.orders import Order, Preflight, Status
from service.perception.down import DownResult, DownVision
from service.perception.estimate import Estimate
from service.perception.estimator import Estimator
from service.perception.front import FrontVision
from service.perception.measurements import LandmarkView
from service.planning.stepper import Decision, NewFlight, Stepper, StepReport
from service.supervision import preflight
from service.supervision.health import Equipment, Health
from service.supervision.mission import Mission
from service.supervision.monitor import MAX_POSITION_SIGMA_M
from service.supervision.phase import Phase
from service.supervision.sortie import Briefing
from service.supervision.switch import StartSwitch

log = logging.getLogger(__name__)

TICK_S = 0.01
_MAX_DT_S = 0.05  # a stalled loop does not get one huge integration step
_ODOMETRY_PERIOD_S = 1 / 30
_JUMP_M = 0.1  # a correction this large is flagged to the autopilot as a reset

News = Glance[DownResult | LandmarkView | None] | Decision | Equipment


@dataclass(frozen=True, slots=True)
class Output:
    data: bytes  # for the autopilot
    report: NewFlight | StepReport | None  # for the planner


@dataclass(frozen=True)
class Workers:
    """The slow jobs. Whoever runs a `Flight` runs these beside it and passes on their news."""

    down: Eye[DownResult]
    front: Eye[LandmarkView | None]
    stepper: Stepper

    @classmethod
    def of(cls, setup: Setup) -> "Workers":
        scenario, down, front = setup.scenario, setup.down_camera, setup.front_camera
        return cls(
            Eye("down", DownVision(down, scenario), shaded_at_rest=True),
            Eye("front", FrontVision(front, scenario), shaded_at_rest=False),
            Stepper(setup.config.planner, scenario, down, front, setup.clearance_m),
        )


class Flight:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._link = Link(setup.config.link.baud, passive=setup.config.mission.kind == "record")
        self._guard = Guard(setup.config.guard, setup.scenario, setup.config.vehicle.radius_m)
        self._loops: Loops | None = None
        self._glances: dict[str, Glance[object]] = {}
        self._equipment: Equipment | None = None
        self._health = Health(-math.inf, 0.0, self._link.status, None, self._glances, None)
        channel = setup.config.operator.start_channel
        self._switch = StartSwitch(channel) if channel else None
        self._odometry_s = -math.inf
        self._resets = 0
        self._new_flight: NewFlight | None = None
        self.mission = Mission(Briefing.of(setup), self._link, self._announce)
        self._place_on_start()

    def tick(self, now_s: float, received: bytes, news: Iterable[News]) -> Output:
        stalled_s = now_s - self._health.now_s
        dt_s = min(stalled_s, _MAX_DT_S)
        for sample in self._link.receive(received, now_s):
            self.estimator.add(sample)
        for item in news:
            self._take(item)
        self.estimator.set_grounded(not self._link.status.armed)
        estimate = self.estimator.estimate(now_s)
        self._health = Health(now_s, stalled_s, self._link.status, estimate, self._glances, self._equipment)
        self._heed_switch(now_s)

        wanted = self.mission.update(self._health, dt_s)
        if wanted and estimate:
            self._loops = self._loops or Loops(
                self._setup.config.control, estimate, self._link.status.hover_thrust
            )
            self._link.send_setpoint(
                self._loops.update(self._guard.restrict(wanted, estimate), estimate, dt_s), now_s
            )
        else:
            self._loops = None

        report = self._report_step() if wanted else self._new_flight
        self._new_flight = None
        if estimate:
            self._send_odometry(estimate)
        data = self._link.transmit(now_s)
        return Output(b"" if self.mission.must_be_silent else data, report)

    def obey(self, order: Order) -> str | None:
        """Returns the reason if it refuses."""
        match order.verb:
            case "start":
                was = self.mission.phase
                refusal = self.mission.start(self._health, order.on_mark)
                if was is Phase.WAIT and refusal is None:
                    self._place_on_start()
                    self._new_flight = NewFlight()
                return refusal
            case "hold":
                return self.mission.hold(self._health)
            case "land":
                return self.mission.land(self._health)
            case "fix":
                return self._fix_parameters()
            case "status" | "check":
                return None

    def ignore_switch(self) -> None:
        self._switch = None

    def preflight(self) -> Preflight:
        link, fixes = self._link, self._link.parameter_fixes()
        return Preflight(
            findings=[*link.findings(), *preflight.findings(self._setup, self._health)],
            fixes=fixes,
            fix_file=link.parameter_file(fixes) if fixes else "",
            backup_file=link.parameter_file({name: link.parameters.values[name] for name in fixes})
            if fixes
            else "",
        )

    def status(self) -> Status:
        vehicle, estimate, sortie = self._health.vehicle, self._health.estimate, self.mission.sortie
        hunt = sortie.hunt if sortie else None
        return Status(
            phase=self.mission.phase,
            not_ready=self.mission.why_not_ready(self._health) if self.mission.phase is Phase.WAIT else None,
            problem=self.mission.problem,
            faults=sorted(fault.value for fault in sortie.supervisor.faults) if sortie else [],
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
        )

    def _heed_switch(self, now_s: float) -> None:
        order = self._switch.order(self._link.status.radio_us, now_s) if self._switch else None
        if order and (refusal := self.obey(order)) and order.verb == "start":
            self._announce(f"not started: {refusal}", True)

    def _fix_parameters(self) -> str | None:
        if self.mission.phase is not Phase.WAIT:
            return f"parameters are only changed on the ground (phase: {self.mission.phase})"
        fixes = self._link.parameter_fixes().items()
        requests = [self._link.set_parameter(name, value, self._health.now_s) for name, value in fixes]
        return next((request.reason for request in requests if request.reason), None)

    def _place_on_start(self) -> None:
        """The vehicle may have been carried about since it last flew, so nothing older is kept."""
        self.estimator = Estimator(self._setup.scenario, self._setup.config.vehicle.rest_height_m)
        self._placed_s = self._health.now_s
        self._correction_m = (0.0, 0.0, 0.0)
        self._resets += 1

    def _take(self, news: News) -> None:
        sortie = self.mission.sortie if self.mission.in_control else None
        if isinstance(news, Decision):
            if sortie and sortie.hunt and self._health.estimate:
                sortie.hunt.obey(news, self._health.estimate)
            return
        if isinstance(news, Equipment):
            self._equipment = news
            return
        self._glances[news.camera] = news
        if news.stamp_s < self._placed_s:
            return
        if isinstance(news.result, LandmarkView):
            self.estimator.add_landmarks(news.result)
        elif news.result:
            if news.result.motion:
                self.estimator.add_motion(news.result.motion)
            if news.result.sighting and sortie:
                sortie.see(news.result.sighting)

    def _report_step(self) -> StepReport | None:
        sortie = self.mission.sortie
        if not (sortie and sortie.report and sortie.hunt):
            return None
        if (sighting := sortie.hunt.counted) and (estimate := self._health.estimate):
            self._link.send_target(sighting.time_s, (*sighting.offset_m, -estimate.position_m[2]))
        return sortie.report

    def _send_odometry(self, estimate: Estimate) -> None:
        if estimate.time_s < self._odometry_s:
            return
        self._odometry_s = max(
            self._odometry_s + _ODOMETRY_PERIOD_S, estimate.time_s + _ODOMETRY_PERIOD_S / 2
        )
        self._resets += math.dist(estimate.correction_m, self._correction_m) > _JUMP_M
        self._correction_m = estimate.correction_m
        self._link.send_odometry(
            Odometry(
                time_s=estimate.time_s,
                position_m=estimate.position_m,
                velocity_mps=estimate.velocity_mps,
                roll_pitch_yaw_rad=(estimate.roll_rad, estimate.pitch_rad, estimate.yaw_rad),
                body_rates_rps=estimate.body_rates_rps,
                position_sigma_m=estimate.position_sigma_m,
                velocity_sigma_mps=estimate.velocity_sigma_mps,
                yaw_sigma_rad=estimate.yaw_sigma_rad,
                resets=self._resets,
                quality=max(0.0, 1 - max(estimate.position_sigma_m) / MAX_POSITION_SIGMA_M),
            )
        )

    def _announce(self, text: str, warning: bool) -> None:
        log.log(logging.WARNING if warning else logging.INFO, "%s", text)
        self._link.send_text(f"tiercel: {text}", warning)
