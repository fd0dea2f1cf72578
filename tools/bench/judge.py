"""Judges a flight from the truth and from what the daemon sent down the wire."""

import bisect
import math
from dataclasses import dataclass, field

import numpy as np

from service.geometry import Array, Vec3
from service.orders import Status
from service.scenario import Scenario
from tools.bench.hall import Hall
from tools.bench.referee import Referee
from tools.bench.trial import MAX_TOUCHDOWN_MPS, TargetVerdict, Traces, Verdict
from tools.bench.truth import TargetTruth, VehicleTruth

SIGHTING_TOLERANCE_M = 0.3
_TAKEN_OFF_WITHIN_M = 0.1  # of the start's height
_DIP_M = 0.005
_FIX_WAIT_S = 3.0  # the daemon may spend this long on a landmark before its first step
_OLDEST_SIGHTING_S = 1.25  # a step, and the time that a frame and a message take


@dataclass
class _Tally:
    """Of one target."""

    sightings: list[tuple[float, float, float]] = field(default_factory=list)  # time, and its true x and y
    last_step: int = -1
    errors_m: list[float] = field(default_factory=list)
    spreads_m: list[float] = field(default_factory=list)


class Judge:
    def __init__(self, scenario: Scenario, hall: Hall) -> None:
        self._scenario, self._hall = scenario, hall
        self._times_s: list[float] = []
        self._states: list[tuple[float, ...]] = []  # vehicle x, y, z; airborne; each target's x, y
        self._odometry: list[tuple[float, ...]] = []
        self._tallies = [_Tally() for _ in scenario.targets]
        self._step = self._steps_heard = 0
        self._beliefs_due = False
        self._first_report_s: float | None = None
        self._false_sightings = 0
        self.strayed: str | None = None
        self._flown = self._under_floor = False
        self.taken_off_s: float | None = None
        self.succeeded_s: float | None = None
        self.contact: str | None = None

    @property
    def sightings(self) -> int:
        """Of the target that has had the fewest."""
        return min(len(tally.sightings) for tally in self._tallies)

    def watch(self, vehicle: VehicleTruth, *targets: TargetTruth, piloted: bool = False) -> None:
        position_m, region = vehicle.position_m, self._scenario.region
        self._times_s.append(vehicle.time_s)
        places_m = (value for target in targets for value in target.position_m)
        self._states.append((*position_m, not vehicle.on_ground, *places_m))
        if vehicle.on_ground:
            return
        self._flown = True
        for target in targets:
            self.contact = self.contact or self._hall.touching(position_m, target)
        if (
            self.taken_off_s is None
            and position_m[2] >= self._scenario.takeoff_height_m - _TAKEN_OFF_WITHIN_M
        ):
            self.taken_off_s = vehicle.time_s
        # Going under the region's floor is a landing, unless the vehicle comes up again. A pilot may.
        floor_m = min(region.min[2], self._scenario.takeoff_height_m - _TAKEN_OFF_WITHIN_M)
        dipped = self._under_floor and position_m[2] > floor_m and not piloted
        self._under_floor |= self.taken_off_s is not None and position_m[2] < floor_m - _DIP_M
        if not region.holds(position_m[:2]) or position_m[2] > region.max[2] or dipped:
            self.strayed = self.strayed or f"left the region at {vehicle.time_s:.1f} s"

    def hear_position(self, time_s: float, position_m: Vec3) -> None:
        self._odometry.append((time_s, *position_m))

    def hear_sighting(self, now_s: float, seen_s: float, offset_m: tuple[float, float]) -> None:
        """The daemon reports at the end of each of its steps, so reports come whole seconds apart.

        A report does not name its target. It counts for the nearest that has none in this step.
        """
        if self.taken_off_s is None or self.succeeded_s is not None:
            return
        if self._first_report_s is None:
            self._first_report_s = now_s
        step = round(now_s - self._first_report_s)
        index = min(bisect.bisect(self._times_s, seen_s), len(self._states) - 1)
        (x, y, *_), places_m = self._states[index], self._places_m(index)
        misses_m = [math.dist(place, (x + offset_m[0], y + offset_m[1])) for place in places_m]
        right = [each for each in np.argsort(misses_m).tolist() if misses_m[each] <= SIGHTING_TOLERANCE_M]
        unseen = [each for each in right if step > self._tallies[each].last_step]
        if not (right and 0 <= now_s - seen_s <= _OLDEST_SIGHTING_S):
            self._false_sightings += 1
        elif unseen:
            tally = self._tallies[unseen[0]]
            tally.last_step = step
            tally.sightings.append((seen_s, *places_m[unseen[0]]))
            goal = self._scenario.goal
            if self.sightings == goal.sightings and now_s - self.taken_off_s <= goal.max_steps + _FIX_WAIT_S:
                self.succeeded_s = now_s

    def hear_beliefs(self, status: Status) -> None:
        """Takes one status a step: the second to show it, by when the step's decision is in."""
        due, self._beliefs_due, self._step = self._beliefs_due, status.steps > self._step, status.steps
        if not (due and status.phase in ("search", "follow", "reacquire")):
            return
        self._steps_heard += 1
        for told, tally, place_m in zip(status.targets, self._tallies, self._places_m(-1), strict=False):
            if told.believed_m and told.spread_m is not None:
                tally.errors_m.append(math.dist(told.believed_m, place_m))
                tally.spreads_m.append(told.spread_m)

    def _places_m(self, index: int) -> list[tuple[float, float]]:
        state = self._states[index]
        return list(zip(state[4::2], state[5::2], strict=True))

    def verdict(
        self,
        seed: int,
        status: Status,
        first_fix_s: float,
        armed: bool,
        touchdown_mps: float,
        referee: Referee,
    ) -> Verdict:
        times_s, states = np.array(self._times_s), np.array(self._states)
        odometry = np.array(self._odometry).reshape(-1, 4)
        truth = np.column_stack([np.interp(odometry[:, 0], times_s, column) for column in states.T])
        airborne = truth[:, 3] > 0.5
        errors_m: Array = np.linalg.norm(odometry[:, 1:] - truth[:, :3], axis=1)
        mission_s = self.succeeded_s - self.taken_off_s if self.succeeded_s and self.taken_off_s else None
        failure = self._failure(status)
        return Verdict(
            seed=seed,
            failure=failure,
            contact=self.contact,
            landed=self._flown
            and not (armed or states[-1, 3] or self.contact)
            and touchdown_mps <= MAX_TOUCHDOWN_MPS,
            mission_s=None if failure else mission_s,
            sightings=self.sightings,
            targets=tuple(
                TargetVerdict(
                    target.tag_id,
                    len(each.sightings),
                    tuple(each.errors_m),
                    tuple(each.spreads_m),
                    self._steps_heard,
                )
                for target, each in zip(self._scenario.targets, self._tallies, strict=True)
            ),
            false_sightings=self._false_sightings,
            touchdown_mps=touchdown_mps,
            strayed=self.strayed,
            fouls=tuple(sorted(referee.fouls)),
            faults=tuple(status.faults),
            struck=referee.trouble is not None,
            descent=referee.descent,
            handed_over=referee.handed_over,
            airborne=bool(states[-1, 3]),
            errors_m=errors_m[airborne],
            fixed_errors_m=errors_m[airborne & (odometry[:, 0] >= first_fix_s)],
            traces=Traces(
                true_m=np.column_stack((times_s, states[:, :3]))[::5],
                estimated_m=odometry[airborne],
                target_m=np.column_stack((times_s, states[:, 4:]))[::5],
                sightings_m=np.array([row for each in self._tallies for row in each.sightings]).reshape(
                    -1, 3
                ),
            ),
            missed_deadlines=status.missed_deadlines,
            control_late_p99_ms=status.control_late_p99_ms,
            peak_rss_mb=status.peak_rss_mb,
        )

    def _failure(self, status: Status) -> str | None:
        if self.contact:
            return f"touched {self.contact}"
        if self.succeeded_s is None:
            causes = status.faults or [status.problem or status.not_ready or self.strayed or "out of time"]
            counts = " and ".join(str(len(tally.sightings)) for tally in self._tallies)
            return f"{counts} sightings: {', '.join(causes)}"
        return self.strayed
