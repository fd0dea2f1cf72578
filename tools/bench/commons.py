"""What all the drones of a run have in common: the floor and the targets."""

import math
import threading

import numpy as np

from service.geometry import Vec3
from tools.bench.floor import generated_floor, load_floor
from tools.bench.target import ToyCar
from tools.bench.trial import Trial


class Commons:
    def __init__(self, trial: Trial, driving: np.random.Generator, flooring: np.random.Generator) -> None:
        self.floor = load_floor(trial.floor) if trial.floor else generated_floor(flooring)
        drivers = driving, *driving.spawn(len(trial.scenario.other_targets))
        self.cars = [ToyCar(trial.scenario, rng, index) for index, rng in enumerate(drivers)]
        self._vehicles_m: dict[int, Vec3] = {}
        self._driven_s = -math.inf
        self._lock = threading.Lock()

    def drive(self, now_s: float, dt_s: float, member: int, vehicle_m: Vec3) -> None:
        """Every drone asks for each step, and the first to ask moves the cars. They flee the nearest."""
        with self._lock:
            self._vehicles_m[member] = vehicle_m
            if now_s > self._driven_s + dt_s / 2:
                self._driven_s = now_s
                for car in self.cars:
                    gaps_m = {math.dist(at[:2], car.truth.position_m): at for at in self._vehicles_m.values()}
                    car.step(dt_s, gaps_m[min(gaps_m)])
