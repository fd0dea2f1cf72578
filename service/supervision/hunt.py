"""Search and follow: the one-second step between the planner and the vehicle."""

import math
from collections import Counter

from service.control.motion import Motion
from service.geometry import rotate
from service.perception.estimate import Estimate, Sighting
from service.planning import Action, Observation, StepResponse
from service.planning.stepper import Decision, StepReport
from service.scenario import Scenario
from service.team.crew_values import Errand

STEP_S = 1.0
DEADLINE_S = 0.1  # from an observation to its action
_EXPIRY_S = 0.3  # an action is flown no longer than this into the next step
_HEIGHT_SLIP_M = 0.15  # further than this from the wanted height, the next step starts from the real one


class Hunt:
    def __init__(self, scenario: Scenario, response: StepResponse, estimate: Estimate) -> None:
        self._response = response
        self._yaw_rad = self._heading_rad = math.radians(scenario.start.yaw_deg)
        self._height_m = scenario.takeoff_height_m
        self.achieved_climb_m = response.climb_m  # what the planner is told that a step up or down gives
        self._unachieved_m = 0.0
        self._action = Action.HOVER
        self._tag_ids = [target.tag_id for target in scenario.targets]
        self._seen: dict[int | None, Sighting] = {}  # the last of each tag in this step
        self._fixes = estimate.fixes
        self._answered = self._missed = self._paused = False
        self.report = StepReport(0, estimate.time_s, None, self._observe(estimate))
        self.counts: Counter[int | None] = Counter()  # of the steps in which each tag was seen
        self.missed_deadlines = 0
        self.planner_silent = False
        self.errand: Errand | None = None  # the last, in a team

    @property
    def sightings(self) -> int:
        """Of the target that has had the fewest."""
        return min(self.counts[tag_id] for tag_id in self._tag_ids)

    def see(self, sighting: Sighting) -> None:
        self._seen[sighting.tag_id] = sighting

    def obey(self, decision: Decision, estimate: Estimate) -> None:
        if decision.report_time_s != self.report.time_s:
            return
        self._answered, self.planner_silent = True, False
        self.errand = decision.team
        self._action = Action.HOVER if self._paused else decision.action
        self._heading_rad = self._yaw_rad if decision.yaw_rad is None else decision.yaw_rad
        self._height_m -= self._unachieved_m  # or it would arrive now, unknown to the planner
        if abs(self._height_m - estimate.position_m[2]) > _HEIGHT_SLIP_M:
            self._height_m = estimate.position_m[2]
        up, commanded_m = self._action.direction[2], self._response.climb_m
        self._height_m += up * commanded_m
        self._unachieved_m = up * (commanded_m - self.achieved_climb_m)

    def advance(self, estimate: Estimate, paused: bool) -> bool:
        """Keeps the step clock, which also runs during a hold. True when there is a new `report`."""
        age_s = estimate.time_s - self.report.time_s
        if not self._answered and age_s > DEADLINE_S and not self._missed:
            self._missed = True
            self.missed_deadlines += 1
        self.planner_silent |= not self._answered and age_s > _EXPIRY_S
        self._paused = paused
        if paused or self.planner_silent:
            self._action, self._height_m, self._unachieved_m = Action.HOVER, estimate.position_m[2], 0.0
        if age_s < STEP_S - 1e-6:
            return False
        # Steps stay on their grid unless the loop has stalled, when catching up would only make them short.
        began_s = self.report.time_s + STEP_S if age_s < STEP_S + DEADLINE_S else estimate.time_s
        seen = tuple(self._seen.values())
        self.report = StepReport(self.report.index + 1, began_s, self._action, self._observe(estimate), seen)
        self.counts.update(self._seen.keys())
        self._seen = {}
        self._fixes = estimate.fixes
        self._answered = self._missed = False
        return True

    def motion(self) -> Motion:
        vx, vy = rotate(self._action.direction, self._yaw_rad)
        speed_mps = self._response.speed_mps
        return Motion((vx * speed_mps, vy * speed_mps), self._height_m, self._heading_rad)

    def _observe(self, estimate: Estimate) -> Observation:
        x, y, _ = estimate.position_m
        seen = self._seen.get(self._tag_ids[0])
        return Observation(
            position=estimate.position_m,
            tag_seen=estimate.fixes > self._fixes,
            target_offset=(seen.position_m[0] - x, seen.position_m[1] - y) if seen else None,
            position_sigma_m=estimate.position_sigma_m[:2],
            velocity_mps=estimate.velocity_mps[:2],
            target_age_s=min(max(estimate.time_s - seen.time_s, 0.0), STEP_S) if seen else 0.0,
        )
