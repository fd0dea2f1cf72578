"""One flight under our control, from arming to touchdown."""

import math
from collections import deque
from dataclasses import replace

from service.control.motion import BLIND_BELOW_M, Motion
from service.geometry import Array, Vec2
from service.perception.estimate import Estimate, Sighting
from service.planning.stepper import StepReport
from service.supervision.briefing import Briefing
from service.supervision.faults import Fault, Response, Supervisor
from service.supervision.health import Health
from service.supervision.homing import Homing
from service.supervision.hover import Hover
from service.supervision.hunt import Hunt
from service.supervision.landing import Landing
from service.supervision.monitor import Monitor
from service.supervision.phase import Phase
from service.supervision.step_tests import StepTests
from service.supervision.takeoff import Takeoff
from service.team.crew_values import Errand

_FOLLOW_S = 1.5  # since the last sighting; after that it is reacquiring
_REACQUIRE_S = 10.0  # and after that, searching again
_WAY_SHUT = "a teammate holds the way home"
_PHASES = {
    Takeoff: Phase.TAKEOFF,
    Hover: Phase.HOVER,
    StepTests: Phase.RESPONSE,
    Homing: Phase.RETURN,
    Landing: Phase.LAND,
}


class Sortie:
    def __init__(self, briefing: Briefing, health: Health, estimate: Estimate) -> None:
        self._briefing, self._scenario = briefing, briefing.setup.scenario
        self._monitor = Monitor(health.vehicle, health.now_s)
        self._fence = health.fence
        self._leg: Takeoff | Hover | StepTests | Hunt | Homing | Landing = Takeoff(
            self._scenario, briefing.look_rad, estimate
        )
        self._hover: Hover | None = None
        self._tracks: dict[int | None, deque[Sighting]] = {
            target.tag_id: deque(maxlen=30) for target in self._scenario.targets
        }
        self._last_sighting: Sighting | None = None
        self.supervisor = Supervisor()
        self.response = Response.CARRY_ON
        self.hunt: Hunt | None = None
        self.report: StepReport | None = None  # set for the one tick in which a step begins
        self.held = False  # by the operator
        self._leg_reason: str | None = None

    def see(self, sighting: Sighting) -> None:
        if sighting.tag_id is None:
            sighting = replace(sighting, tag_id=self._scenario.target.tag_id)
        self._tracks[sighting.tag_id].append(sighting)
        self._last_sighting = sighting
        if isinstance(self._leg, Hunt):
            self._leg.see(sighting)

    def land(self, estimate: Estimate, reason: str) -> None:
        self.held = False
        if not isinstance(self._leg, Landing):
            self._leg, self._leg_reason = Landing(self._briefing, estimate, self._fence), reason

    def rebrief(self, briefing: Briefing, estimate: Estimate) -> None:
        """The map has changed, and so may the way home or the place to land."""
        self._briefing, self._scenario = briefing, briefing.setup.scenario
        if isinstance(self._leg, Homing):
            self._go_home(estimate, self._leg_reason)
        elif isinstance(self._leg, Landing):
            self._leg.reroute(briefing, estimate)

    @property
    def reason(self) -> str | None:
        """Why it is holding, returning or landing."""
        if not self._hover:
            return self._leg_reason
        return self.supervisor.causes if self.response is Response.HOLD else "the operator asked"

    @property
    def hunting(self) -> bool:
        return isinstance(self._leg, Hunt)

    @property
    def landing(self) -> Landing | None:
        return self._leg if isinstance(self._leg, Landing) else None

    @property
    def way_home_m(self) -> Array | None:
        return self._leg.way_m if isinstance(self._leg, Homing) else None

    def update(self, health: Health, estimate: Estimate, dt_s: float) -> Motion | None:
        """None once we have let go."""
        self.report, self._fence = None, health.fence
        if isinstance(self._leg, Homing) and self._leg.overdue() and not self._leg.is_open(self._fence):
            self.land(estimate, _WAY_SHUT)
        may_be_low = self.landing is not None or (isinstance(self._leg, Takeoff) and not self._leg.risen)
        was_low = Fault.BATTERY_LOW in self.supervisor.faults
        faults = self._monitor.faults(health, estimate, dt_s, may_be_low) | self._leg_faults()
        self.response = self.supervisor.update(faults, dt_s)
        if self.response is Response.LET_GO:
            return None
        battery_low = Fault.BATTERY_LOW in self.supervisor.faults
        troubled = self.held or self.response is not Response.CARRY_ON
        if (
            self.response >= Response.LAND
            or (troubled and estimate.position_m[2] < BLIND_BELOW_M)
            or (self.held and battery_low)
        ):
            self.land(estimate, self.supervisor.causes or "told to hold too near the floor")
        elif battery_low and isinstance(self._leg, Takeoff | Hover | StepTests | Hunt):
            self._go_home(estimate, Fault.BATTERY_LOW.value)
        if (
            battery_low
            and not was_low
            and isinstance(self._leg, Homing)
            and not self._leg.is_open(self._fence)
        ):
            self.land(estimate, f"{Fault.BATTERY_LOW.value}, and {_WAY_SHUT}")
        holding = not self.landing and (self.held or self.response is Response.HOLD)
        self._advance(estimate, holding)
        if isinstance(self._leg, Landing):
            self._hover = None
            return self._leg.motion(estimate, self._tracks.values(), blind=self.response is Response.DESCEND)
        self._hover = (self._hover or Hover(estimate)) if holding else None
        if self._hover:
            return self._hover.motion(estimate, dt_s)
        return self._leg.motion() if isinstance(self._leg, Hunt) else self._leg.motion(estimate, dt_s)

    def phase(self, now_s: float) -> Phase:
        if self._hover:
            return Phase.HOLD
        if not isinstance(self._leg, Hunt):
            return _PHASES[type(self._leg)]
        if self._leg.errand and self._leg.errand.stage != "watching":
            return Phase.RETURN if self._leg_reason else Phase.SEARCH
        unseen_s = now_s - self._last_sighting.time_s if self._last_sighting else math.inf
        return (
            Phase.FOLLOW
            if unseen_s < _FOLLOW_S
            else Phase.REACQUIRE
            if unseen_s < _REACQUIRE_S
            else Phase.SEARCH
        )

    @property
    def target_m(self) -> Vec2 | None:
        return self._last_sighting.position_m if self._last_sighting else None

    def last_seen_m(self, tag_id: int) -> Vec2 | None:
        return track[-1].position_m if (track := self._tracks[tag_id]) else None

    def _leg_faults(self) -> set[Fault]:
        if isinstance(self._leg, Hunt):
            return {Fault.PLANNER_SILENT} if self._leg.planner_silent else set()
        if isinstance(self._leg, Takeoff | Homing) and self._leg.overdue():
            return {Fault.NO_PROGRESS}
        return set()

    def _advance(self, estimate: Estimate, holding: bool) -> None:
        config, leg = self._briefing.setup.config, self._leg
        if isinstance(leg, Hunt):
            if leg.advance(estimate, paused=holding):
                self.report = leg.report
                goal = self._scenario.goal
                over = leg.sightings >= goal.sightings or leg.report.index >= goal.max_steps
                if over and not (self.held or config.mission.keep_following or self._fence):
                    counts = " and ".join(str(leg.counts[tag_id]) for tag_id in self._tracks)
                    self._go_home(estimate, f"{counts} sightings in {leg.report.index} steps")
            elif leg.errand and not holding:
                self._follow_team(leg.errand, leg.report.index, estimate)
        elif isinstance(leg, Takeoff) and not holding and leg.finished(estimate):
            if config.mission.kind == "hover":
                self._leg = Hover(estimate)
            elif config.mission.kind == "response":
                self._leg = StepTests(self._briefing, estimate)
            else:
                self._leg = self.hunt = Hunt(self._scenario, config.planner.response, estimate)
                self.report = self.hunt.report
        elif isinstance(leg, Hover) and leg.flown_s >= config.mission.hover_s:
            self.land(estimate, "the hover is over")
        elif isinstance(leg, StepTests) and leg.ending:
            self._go_home(estimate, leg.ending)
        elif isinstance(leg, Homing) and not holding and leg.arrived(estimate):
            self.land(estimate, "back at the start")

    def _follow_team(self, errand: Errand, steps: int, estimate: Estimate) -> None:
        """The planner flies a team's return, since that means asking for cells and giving way."""
        if errand.stage in ("searching", "watching"):
            return
        outcome = "every target found" if errand.all_found else "not every target found"
        self._leg_reason = self._leg_reason or f"{outcome} in {steps} steps"
        if errand.stage == "stranded":
            self.land(estimate, _WAY_SHUT)
        elif errand.stage == "home" and not self._go_home(estimate, self._leg_reason).is_open(self._fence):
            self.land(estimate, "back at the start")

    def _go_home(self, estimate: Estimate, reason: str | None) -> Homing:
        self._leg_reason = reason
        config = self._briefing.setup.config
        speed_mps = config.planner.response.speed_mps
        self._leg = Homing(self._scenario, self._briefing.routes, speed_mps, config.guard, estimate)
        return self._leg
