"""One run's hall, vehicle, autopilot, target and cameras, moving together."""

import math
from dataclasses import dataclass

import numpy as np

from service.geometry import Vec3
from service.perception.camera import Camera, Image
from tools.bench.autopilot import ArduCopter
from tools.bench.cameras import DOWN_CAMERA, FRAME_RATE_HZ, FRONT_CAMERA
from tools.bench.floor import generated_floor, load_floor
from tools.bench.hall import Hall
from tools.bench.judge import Judge
from tools.bench.render import CameraRenderer
from tools.bench.target import ToyCar
from tools.bench.trial import Trial
from tools.bench.truth import TargetTruth, VehicleTruth
from tools.bench.vehicle import Multirotor

PLACEMENT_YAW_DEG = 5.0
_WATCH_S = 0.01


@dataclass(frozen=True)
class Exposure:
    """A frame that has been taken but not yet drawn."""

    camera: str
    arrives_s: float
    renderer: CameraRenderer
    vehicle: VehicleTruth
    target: TargetTruth

    def develop(self) -> Image:
        return self.renderer.render(self.vehicle, self.target)


@dataclass
class _Shutter:
    name: str
    camera: Camera
    renderer: CameraRenderer
    next_s: float


class World:
    def __init__(self, trial: Trial) -> None:
        scenario, start = trial.scenario, trial.scenario.start
        placing, flying, sensing, driving, flooring, *filming = np.random.default_rng(trial.seed).spawn(7)
        dx, dy = (start.sigma_m * placing.standard_normal(2).clip(-2, 2)).tolist()
        yaw_rad = math.radians(start.yaw_deg + placing.uniform(-PLACEMENT_YAW_DEG, PLACEMENT_YAW_DEG))
        self.hall = Hall(scenario)
        self.car = ToyCar(scenario, driving)
        self.vehicle = Multirotor((start.position[0] + dx, start.position[1] + dy), yaw_rad, flying)
        self.autopilot = ArduCopter(self.vehicle, self._distance_m, sensing)
        self.judge = Judge(scenario, self.hall)
        floor = load_floor(trial.floor) if trial.floor else generated_floor(flooring)
        self._shutters = [
            _Shutter(
                name, camera, CameraRenderer(self.hall, camera, floor, rng), rng.uniform(0, 1 / FRAME_RATE_HZ)
            )
            for name, camera, rng in zip(("down", "front"), (DOWN_CAMERA, FRONT_CAMERA), filming, strict=True)
        ]
        self._watch_s = 0.0
        self.daemon_clock_s = 0.0  # what the daemon's clock read at the bench's time zero

    def advance(self, now_s: float) -> list[Exposure]:
        """Runs on to `now_s`, and returns the frames taken meanwhile."""
        exposures = []
        while True:
            shutter = min(self._shutters, key=lambda each: each.next_s)
            event_s = min(shutter.next_s, self._watch_s)
            if event_s > now_s + 1e-9:
                break
            self.autopilot.step(event_s)
            if event_s == shutter.next_s:
                exposures.append(self._expose(shutter))
            else:
                self._watch()
        self.autopilot.step(now_s)
        self._overhear()
        return exposures

    def _expose(self, shutter: _Shutter) -> Exposure:
        shutter.next_s += 1 / FRAME_RATE_HZ
        truth = self.vehicle.truth
        arrives_s = truth.time_s + shutter.camera.mount.delay_s
        return Exposure(shutter.name, arrives_s, shutter.renderer, truth, self.car.truth)

    def _watch(self) -> None:
        self._watch_s += _WATCH_S
        truth = self.vehicle.truth
        if self.judge.taken_off_s is not None:  # as in the mission model, the target sets off with the search
            self.car.step(_WATCH_S, truth.position_m)
        self.judge.watch(truth, self.car.truth)

    def _overhear(self) -> None:
        for heard_s, message in self.autopilot.overheard:
            kind = message.get_type()
            if kind == "ODOMETRY":
                self.judge.hear_position(
                    self._bench_s(message.time_usec), (message.x, -message.y, -message.z)
                )
            elif kind == "DEBUG_VECT" and message.name == "TARGET":
                self.judge.hear_sighting(heard_s, self._bench_s(message.time_usec), (message.x, -message.y))
        self.autopilot.overheard.clear()

    def _bench_s(self, daemon_us: int) -> float:
        return daemon_us / 1e6 - self.daemon_clock_s

    def _distance_m(self, origin_m: Vec3, direction: Vec3) -> float:
        return self.hall.distance_m(origin_m, direction, self.car.truth)
