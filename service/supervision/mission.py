"""Who is in control: waits for the operator, arms, flies a sortie, and disarms or lets go."""

import math
from collections.abc import Callable

from firmware_bridge.link import Link
from firmware_bridge.values import Mode, Outcome, Request
from service.control.motion import Motion
from service.perception.estimate import Estimate
from service.supervision.briefing import Briefing
from service.supervision.faults import Fault, Response
from service.supervision.health import Health
from service.supervision.monitor import LINK_LOST_S, STALL_S
from service.supervision.phase import Phase
from service.supervision.preflight import why_not_ready
from service.supervision.sortie import Sortie

_SETTLE_S = 1.0  # for the estimator to learn its biases before anything moves
_ARM_TIMEOUT_S = 6.0
_DISARM_RETRY_S = 1.0


class Mission:
    def __init__(self, briefing: Briefing, link: Link, announce: Callable[[str, bool], None]) -> None:
        self.briefing, self._link, self._announce = briefing, link, announce
        self.phase = Phase.WAIT
        self.reason: str | None = None  # for being in this phase
        self.sortie: Sortie | None = None  # the flight under way, or else the last
        self.problem: str | None = None  # why the last start came to nothing
        self._started_s = -math.inf
        self.requests: dict[str, Request] = {}  # of the autopilot in this flight: the last of each kind
        self._recording = briefing.setup.config.mission.kind == "record"
        self._disarm_s = -math.inf
        self._cancelled = False
        self._off_mark = False

    @property
    def in_control(self) -> bool:
        return self.phase not in (Phase.WAIT, Phase.ARM, Phase.RECORD, Phase.LET_GO)

    @property
    def headline(self) -> str:
        return f"{self.phase}: {self.reason}" if self.reason else self.phase.value

    def must_play_dead(self, health: Health) -> bool:
        """A vehicle that waits for setpoints which we won't send lands only if our heartbeats stop."""
        asking = "land" in self.requests and self.requests["land"].outcome is Outcome.PENDING
        unheard = health.now_s - health.vehicle.attitude_s > LINK_LOST_S  # so its mode could be any
        return (
            self.phase is Phase.LET_GO and (health.vehicle.mode is Mode.COMPANION or unheard) and not asking
        )

    def why_not_ready(self, health: Health) -> str | None:
        if self._recording:
            return health.equipment.disk_problem if health.equipment else None
        return why_not_ready(self.briefing, health)

    def rebrief(self, briefing: Briefing, estimate: Estimate | None) -> None:
        self.briefing = briefing
        if self.in_control and self.sortie and estimate:
            self.sortie.rebrief(briefing, estimate)

    def start(self, health: Health, on_mark: bool) -> str | None:
        """This, `hold` and `land` return the reason when they refuse."""
        if self.in_control and self.sortie and self.sortie.held:
            self.sortie.held = False
            return None
        if self.phase is not Phase.WAIT:
            return f"the vehicle is not waiting on the ground (phase: {self.phase})"
        if reason := self.why_not_ready(health):
            return reason
        if self._recording:
            self._enter(Phase.RECORD)
            return None
        if self._off_mark and not on_mark:
            return "the vehicle has flown; put it back on the start, facing the right way, and add --on-mark"
        self._started_s, self.requests = health.now_s, {}
        self.problem, self.sortie, self._cancelled, self._off_mark = None, None, False, False
        self._enter(Phase.ARM)
        return None

    def hold(self, health: Health) -> str | None:
        if self.phase is Phase.RECORD:
            return "tiercel is only recording; `land` ends that"
        if not (self.in_control and self.sortie):
            return self.land(health, "the operator asked")
        if self.sortie.landing:
            return "the vehicle is landing; only the pilot can stop that"
        self.sortie.held = True
        return None

    def land(self, health: Health, reason: str) -> str | None:
        if self.phase is Phase.ARM:
            self._cancel(health.now_s)
        elif self.phase is Phase.RECORD:
            self._enter(Phase.WAIT)
        elif self.in_control and self.sortie and health.estimate:
            self.sortie.land(health.estimate, reason)
        else:
            return f"tiercel is not flying the vehicle (phase: {self.phase})"
        return None

    def update(self, health: Health, dt_s: float) -> Motion | None:
        vehicle, estimate = health.vehicle, health.estimate
        self._off_mark |= vehicle.armed
        if self.phase is Phase.RECORD:
            return None
        if self.phase is Phase.ARM:
            self._arm(health)
        elif not vehicle.armed:
            self._stand_by()
        elif self.in_control and self.sortie and estimate:
            return self._fly(self.sortie, health, estimate, dt_s)
        elif self.phase is not Phase.LET_GO:
            self._link.cancel_requests()
            self._enter(Phase.LET_GO, "the estimate has failed" if self.in_control else "found armed")
        return None

    def _arm(self, health: Health) -> None:
        vehicle, waited_s = health.vehicle, health.now_s - self._started_s
        ours = vehicle.mode is Mode.COMPANION
        arming = self.requests.get("arm")
        request = arming or self.requests.get("control")
        if health.stalled_s > STALL_S:
            self._give_up(Fault.CONTROL_STALLED.value)
        elif self._cancelled:
            if not (arming and self.requests["disarm"].outcome is Outcome.PENDING):
                self._give_up("cancelled by the operator")
        elif arming and not vehicle.heeded:
            self._give_up(Fault.LINK_ONE_WAY.value)
        elif arming and vehicle.armed and ours and health.estimate:
            self.sortie = Sortie(self.briefing, health, health.estimate)
            self._enter(Phase.TAKEOFF)
        elif request and request.outcome in (Outcome.REFUSED, Outcome.UNANSWERED):
            self._give_up(request.reason)
        elif waited_s > _SETTLE_S + _ARM_TIMEOUT_S:
            self._give_up(f"the autopilot is still {'disarmed' if ours else 'in ' + vehicle.mode_name}")
        elif not ours and request and (arming or request.outcome is Outcome.ACCEPTED):
            self._give_up(Fault.MODE_CHANGED.value)
        elif arming:
            return
        elif waited_s > _SETTLE_S and (reason := self.why_not_ready(health)):
            self._give_up(reason)
        elif request is None:
            self.requests["control"] = self._link.request_control(health.now_s)
        elif waited_s > _SETTLE_S and ours:
            self.requests["arm"] = self._link.arm(health.now_s)

    def _cancel(self, now_s: float) -> None:
        """A request to arm may be on the wire already."""
        if not self._cancelled:
            self._cancelled = True
            self._link.cancel_requests()
            if "arm" in self.requests:
                self.requests["disarm"] = self._link.disarm(now_s)

    def _give_up(self, reason: str) -> None:
        self._link.cancel_requests()
        self.problem = reason
        self._announce(f"not started: {reason}", True)
        self._enter(Phase.WAIT)

    def _fly(self, sortie: Sortie, health: Health, estimate: Estimate, dt_s: float) -> Motion | None:
        known = sortie.supervisor.faults
        motion = sortie.update(health, estimate, dt_s)
        if sortie.response is Response.LET_GO:
            self._link.cancel_requests()
            self._enter(Phase.LET_GO, sortie.supervisor.causes)
            return None
        for fault in sorted(sortie.supervisor.faults - known, key=lambda each: each.name):
            self._announce(fault.value, True)
        if sortie.landing and sortie.landing.overdue(health.now_s):
            self.requests["land"] = self._link.land(health.now_s)
            self._enter(Phase.LET_GO, "no touchdown, so the autopilot lands")
            return None
        if sortie.landing and health.vehicle.on_ground and health.now_s - self._disarm_s > _DISARM_RETRY_S:
            self._disarm_s = health.now_s
            self.requests["disarm"] = self._link.disarm(health.now_s)
        self._enter(sortie.phase(health.now_s), sortie.reason)
        return motion

    def _stand_by(self) -> None:
        if self.in_control:
            self._link.cancel_requests()
        self._enter(Phase.WAIT)

    def _enter(self, phase: Phase, reason: str | None = None) -> None:
        if (phase, reason) != (self.phase, self.reason):
            self.phase, self.reason = phase, reason
            self._announce(self.headline, phase is Phase.LET_GO)
