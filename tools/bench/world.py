"""One run's hall, vehicle, autopilot, targets and cameras, moving together."""

import math
from typing import Any, Protocol

import numpy as np

from service.geometry import Vec2, Vec3
from tools.bench import autopilot as stand_ins
from tools.bench import external
from tools.bench.autopilot.gimbal import Gimbal
from tools.bench.carrying import Carried
from tools.bench.commons import Commons
from tools.bench.filming import Exposure, Shutter
from tools.bench.hall import Hall
from tools.bench.judge import Judge
from tools.bench.line import Line
from tools.bench.referee import Referee
from tools.bench.trial import Trial
from tools.bench.truth import VehicleTruth
from tools.bench.vehicle import Multirotor

PLACEMENT_YAW_DEG = 5.0
_WATCH_S = 0.01


class Airframe(Protocol):
    @property
    def truth(self) -> VehicleTruth: ...
    @property
    def touchdown_speed_mps(self) -> float: ...


class FlightController(Protocol):
    """A stand-in, or a real firmware in its own simulator."""

    @property
    def armed(self) -> bool: ...
    @property
    def mode_name(self) -> str: ...
    @property
    def in_control(self) -> str: ...
    def receive(self, data: bytes, now_s: float) -> None: ...
    def step(self, now_s: float) -> None: ...
    def transmit(self, now_s: float) -> bytes: ...
    def pilot_takes_over(self, now_s: float) -> None: ...
    def pilot_lands(self, now_s: float) -> None: ...


class World:
    def __init__(self, trial: Trial, commons: Commons | None = None) -> None:
        """The later drones of a team are given the first one's `commons`."""
        scenario, start = trial.scenario, trial.scenario.start
        streams = np.random.default_rng(trial.seed).spawn(8)
        placing, flying, sensing, driving, flooring, down, front, self.misfortune = streams
        dx, dy = (start.sigma_m * placing.standard_normal(2).clip(-2, 2)).tolist()
        yaw_rad = math.radians(start.yaw_deg + placing.uniform(-PLACEMENT_YAW_DEG, PLACEMENT_YAW_DEG))
        self.hall = Hall(scenario)
        self.commons, self._member = commons or Commons(trial, driving, flooring), trial.member
        self.floor, self.cars = self.commons.floor, self.commons.cars
        self.line = Line(self.misfortune)
        self.judge = Judge(scenario, self.hall)
        self.referee = Referee()
        self.shutters = {
            name: Shutter(name, camera, self.hall, self.floor, rng)
            for name, camera, rng in (("down", trial.build.down, down), ("front", trial.build.front, front))
        }
        self.range_works = True
        self.target_hidden = False  # from the cameras
        self.daemon_clock_s = 0.0  # what the daemon's clock read at the bench's time zero
        self._watch_s = 0.0
        position_m = start.position[0] + dx, start.position[1] + dy
        self.vehicle, self.autopilot = self._aircraft(trial, position_m, yaw_rad, flying, sensing)
        if trial.build.gimbal and isinstance(self.autopilot, stand_ins.Autopilot):
            turning, filming = np.random.default_rng([trial.seed, 2]).spawn(2)
            self.shutters["gimbal"] = Shutter("gimbal", trial.build.gimbal, self.hall, self.floor, filming)
            self.autopilot.gimbal = self.shutters["gimbal"].gimbal = Gimbal(trial.autopilot == "px4", turning)

    def _aircraft(
        self,
        trial: Trial,
        position_m: Vec2,
        yaw_rad: float,
        flying: np.random.Generator,
        sensing: np.random.Generator,
    ) -> tuple[Airframe, FlightController]:
        if trial.simulator:
            return external.attach(
                trial.autopilot, trial.simulator, position_m, yaw_rad, self._distance_m, sensing
            )
        vehicle = (
            Carried(position_m, yaw_rad, flying, trial.carried)
            if trial.carried
            else Multirotor(position_m, yaw_rad, flying, trial.build.attitude_lag_s)
        )
        firmware = stand_ins.PX4 if trial.autopilot == "px4" else stand_ins.ArduCopter
        return vehicle, firmware(vehicle, self._distance_m, sensing)

    def close(self) -> None:
        if isinstance(self.autopilot, external.ExternalAutopilot):
            self.autopilot.close()

    def advance(self, now_s: float) -> list[Exposure]:
        """Runs on to `now_s`, and returns the frames taken meanwhile."""
        exposures = []
        while True:
            shutter = min(self.shutters.values(), key=lambda each: each.next_s)
            event_s = min(shutter.next_s, self._watch_s)
            if event_s > now_s + 1e-9:
                break
            self.autopilot.step(event_s)
            if event_s != shutter.next_s:
                self._watch()
            elif exposure := shutter.expose(
                self.vehicle.truth, [] if self.target_hidden else [car.truth for car in self.cars]
            ):
                exposures.append(exposure)
        self.autopilot.step(now_s)
        return exposures

    def read(self, now_s: float) -> bytes:
        """What has reached the daemon's end of the cable."""
        self.line.from_autopilot(self.autopilot.transmit(now_s), now_s)
        return self.line.to_daemon(now_s)

    def write(self, data: bytes, now_s: float) -> None:
        """What the daemon has sent; call it every few milliseconds, even with nothing."""
        for message in self.line.from_daemon(data, now_s):
            self._overhear(message, now_s)
        self.autopilot.receive(self.line.to_autopilot(now_s), now_s)

    def _watch(self) -> None:
        self._watch_s += _WATCH_S
        truth = self.vehicle.truth
        if self.judge.taken_off_s is not None:  # as in the mission model, the target sets off with the search
            self.commons.drive(self._watch_s, _WATCH_S, self._member, truth.position_m)
        targets = [car.truth for car in self.cars]
        self.judge.watch(truth, *targets, piloted=self.autopilot.in_control == "pilot")
        self.referee.watch(truth, self.autopilot.armed, self.autopilot.in_control)

    def _overhear(self, message: Any, now_s: float) -> None:
        self.referee.silence_due &= self.autopilot.armed  # a real one may have told only since the last watch
        self.referee.hear(message, now_s)
        kind = message.get_type()
        if kind == "ODOMETRY":
            self.judge.hear_position(self._bench_s(message.time_usec), (message.x, -message.y, -message.z))
        elif kind == "DEBUG_VECT" and message.name == "TARGET":
            self.judge.hear_sighting(now_s, self._bench_s(message.time_usec), (message.x, -message.y))

    def _bench_s(self, daemon_us: int) -> float:
        return daemon_us / 1e6 - self.daemon_clock_s

    def _distance_m(self, origin_m: Vec3, direction: Vec3) -> float:
        if not self.range_works:
            return math.inf
        return min(self.hall.distance_m(origin_m, direction, car.truth) for car in self.cars)
