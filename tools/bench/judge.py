"""Judges a flight from the truth and from what the daemon sent down the wire."""

import bisect
import math

import numpy as np

from service.geometry import Array, Vec3
from service.orders import Status
from service.scenario import Scenario
from tools.bench.hall import Hall
from tools.bench.referee import Referee
from tools.bench.trial import MAX_TOUCHDOWN_MPS, Traces, Verdict
from tools.bench.truth import TargetTruth, VehicleTruth

SIGHTING_TOLERANCE_M = 0.3
_TAKEN_OFF_WITHIN_M = 0.1  # of the start's height
_DIP_M = 0.005
_FIX_WAIT_S = 3.0  # the daemon may spend this long on a landmark before its first step
_OLDEST_SIGHTING_S = 1.25  # a step, and the time that a frame and a message take


class Judge:
    def __init__(self, scenario: Scenario, hall: Hall) -> None:
        self._scenario, self._hall = scenario, hall
        self._times_s: list[float] = []
        self._states: list[tuple[float, ...]] = []  # vehicle x, y, z; target x, y; airborne
        self._odometry: list[tuple[float, ...]] = []
        self._sightings: list[tuple[float, float, float]] = []
        self._first_report_s: float | None = None
        self._last_step = -1
        self._false_sightings = 0
        self.strayed: str | None = None
        self._flown = self._under_floor = False
        self.taken_off_s: float | None = None
        self.succeeded_s: float | None = None
        self.contact: str | None = None

    @property
    def sightings(self) -> int:
        return len(self._sightings)

    def watch(self, vehicle: VehicleTruth, target: TargetTruth, piloted: bool = False) -> None:
        position_m, region = vehicle.position_m, self._scenario.region
        self._times_s.append(vehicle.time_s)
        self._states.append((*position_m, *target.position_m, not vehicle.on_ground))
        if vehicle.on_ground:
            return
        self._flown = True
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
        """The daemon reports at the end of each of its steps, so reports come whole seconds apart."""
        if self.taken_off_s is None or self.succeeded_s is not None:
            return
        if self._first_report_s is None:
            self._first_report_s = now_s
        step = round(now_s - self._first_report_s)
        x, y, _, target_x, target_y, _ = self._states[
            min(bisect.bisect(self._times_s, seen_s), len(self._states) - 1)
        ]
        right = math.dist(offset_m, (target_x - x, target_y - y)) <= SIGHTING_TOLERANCE_M
        if not (right and 0 <= now_s - seen_s <= _OLDEST_SIGHTING_S):
            self._false_sightings += 1
        elif step > self._last_step:
            self._last_step = step
            self._sightings.append((seen_s, target_x, target_y))
            goal = self._scenario.goal
            if self.sightings == goal.sightings and now_s - self.taken_off_s <= goal.max_steps + _FIX_WAIT_S:
                self.succeeded_s = now_s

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
        airborne = truth[:, 5] > 0.5
        errors_m: Array = np.linalg.norm(odometry[:, 1:] - truth[:, :3], axis=1)
        mission_s = self.succeeded_s - self.taken_off_s if self.succeeded_s and self.taken_off_s else None
        failure = self._failure(status)
        return Verdict(
            seed=seed,
            failure=failure,
            contact=self.contact,
            landed=self._flown
            and not (armed or states[-1, 5] or self.contact)
            and touchdown_mps <= MAX_TOUCHDOWN_MPS,
            mission_s=None if failure else mission_s,
            sightings=self.sightings,
            false_sightings=self._false_sightings,
            touchdown_mps=touchdown_mps,
            strayed=self.strayed,
            fouls=tuple(sorted(referee.fouls)),
            faults=tuple(status.faults),
            struck=referee.trouble is not None,
            descent=referee.descent,
            handed_over=referee.handed_over,
            airborne=bool(states[-1, 5]),
            errors_m=errors_m[airborne],
            fixed_errors_m=errors_m[airborne & (odometry[:, 0] >= first_fix_s)],
            traces=Traces(
                true_m=np.column_stack((times_s, states[:, :3]))[::5],
                estimated_m=odometry[airborne],
                target_m=np.column_stack((times_s, states[:, 3:5]))[::5],
                sightings_m=np.array(self._sightings).reshape(-1, 3),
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
            return f"{self.sightings} sightings: {', '.join(causes)}"
        return self.strayed
