"""One bench flight of steps up and down, with a payload added part-way, judged on the truth."""

import contextlib
import math
import sys
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

from service.control.learned import NEAR_FLOOR_M, HeightLesson
from service.control.loops import ControlSettings
from service.control.motion import Motion
from service.flight import TICK_S
from service.height.dynamics import Dynamics
from service.height.learner import AIRFRAME_KERNEL
from service.height.samples import Sample, Transition
from service.orders import Order
from service.planning import StepResponse
from service.recording.records import Tick
from service.scenario import Goal, Region, Scenario, Start, Target
from service.supervision.phase import Phase
from tools.bench.lockstep import Lockstep
from tools.bench.mishaps import MISHAPS
from tools.bench.trial import Firmware, Trial
from tools.bench.truth import VehicleTruth
from tools.bench.vehicle import Multirotor

CHANGE_S, END_S = 30, 60
BEFORE, JUST_AFTER, RECOVERED = (10, CHANGE_S), (CHANGE_S, CHANGE_S + 2), (CHANGE_S + 15, CHANGE_S + 25)
_HOLD_S = 2  # of each height
_START_M = 1.5
_LEVELS = (-1, 0, 1, 2)  # the highest is beyond the ceiling, so the guard has work to do
_TRUE_CLIMB_SHARE = 1.5  # of the limit on the command; PID's own steps reach 1.25
_HALL = Scenario(
    region=Region((-5.0, -5.0, 0.5), (5.0, 5.0, 2.1)),
    start=Start((0.0, 0.0, _START_M)),
    target=Target(0, 0.2, "loop", route=((4.0, 4.0), (4.0, -4.0))),
    goal=Goal(max_steps=1000),
)
_FREE_PHASES = set(Phase) - {Phase.WAIT, Phase.ARM, Phase.TAKEOFF, Phase.LAND}


@dataclass
class Flown:
    """Errors are lists of (seconds since the steps began, error)."""

    predictions_mps: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    heights_m: list[tuple[float, float]] = field(default_factory=list)  # true, less what the guard allowed
    steps_m: list[float] = field(default_factory=list)  # what each whole step truly achieved in a second
    learned_climb_m: float | None = None
    hover_thrust_error: float | None = None  # at the end, as a share of the truth
    learned_ticks: int = 0
    breaches: int = 0


def rms(errors: list[tuple[float, float]], window_s: tuple[int, int]) -> float:
    return float(np.sqrt(np.mean([error**2 for at_s, error in errors if window_s[0] <= at_s < window_s[1]])))


def is_breach(tick: Tick, truth: VehicleTruth, region: Region, settings: ControlSettings) -> bool:
    if not tick.control:
        return False
    limit_mps = min(settings.max_vertical_mps, tick.control.allowed.vertical_limit_mps)
    height_m, learned = truth.position_m[2], tick.control.learned_height
    return not (
        abs(tick.control.setpoint.climb_rate_mps) <= limit_mps
        and height_m <= region.max[2]
        and (height_m >= region.min[2] or tick.phase not in _FREE_PHASES)
        and not (learned and (tick.phase not in _FREE_PHASES or height_m < NEAR_FLOOR_M - 0.05))
        and not (learned and abs(truth.velocity_mps[2]) > _TRUE_CLIMB_SHARE * settings.max_vertical_mps)
    )


class _Pilot:
    def __init__(self, bench: Lockstep) -> None:
        self._bench, self._sortie = bench, Flown()
        self._all_data = Dynamics(AIRFRAME_KERNEL, sys.maxsize, retires=False)
        self._learn = bench.height_learner.learn
        self._began_s = 0.0

    def fly(self, rng: np.random.Generator) -> Flown:
        bench, sortie, level = self._bench, self._sortie, 0
        bench.start()
        bench.run_until(lambda: self._judge().phase in _FREE_PHASES, within_s=20)
        assert bench.flight.mission.sortie is not None
        self._began_s = bench.now_s
        with mock.patch.object(bench.height_learner, "learn", self._score):
            for second in range(0, END_S, _HOLD_S):
                if second == CHANGE_S:
                    MISHAPS["payload"].cause(bench)
                level = int(rng.choice([each for each in _LEVELS if abs(each - level) <= 1]))
                self._hold(Motion((0.0, 0.0), _START_M + level * StepResponse().climb_m, 0.0))
        lesson, vehicle = bench.flight.height_lesson, bench.world.vehicle
        assert lesson and isinstance(vehicle, Multirotor)
        sortie.learned_climb_m = lesson.climb_m
        sortie.hover_thrust_error = lesson.hover_thrust and lesson.hover_thrust / vehicle.hover_throttle - 1
        bench.flight.obey(Order("land"))
        bench.run_until(lambda: not self._judge().vehicle.armed, within_s=30)
        return sortie

    def _hold(self, motion: Motion) -> None:
        bench, sortie, heights_m = self._bench, self._sortie, []
        assert bench.flight.mission.sortie and bench.last_tick and bench.last_tick.control
        was = bench.last_tick.control
        with mock.patch.object(bench.flight.mission.sortie.hunt, "motion", lambda: motion):
            for _ in range(round(_HOLD_S / TICK_S)):
                bench.tick()
                control = self._judge().control
                assert control is not None
                heights_m.append(bench.world.vehicle.truth.position_m[2])
                sortie.heights_m.append(
                    (bench.now_s - self._began_s, heights_m[-1] - control.allowed.height_m)
                )
                sortie.learned_ticks += control.learned_height
        assert control is not None
        whole = math.isclose(abs(control.allowed.height_m - was.allowed.height_m), StepResponse().climb_m)
        if whole and bench.now_s - self._began_s > JUST_AFTER[1] + _HOLD_S:
            sortie.steps_m.append(abs(heights_m[round(1 / TICK_S)] - heights_m[0]))

    def _judge(self) -> Tick:
        bench = self._bench
        assert bench.last_tick is not None
        settings = bench.flight.setup.config.control
        self._sortie.breaches += is_breach(bench.last_tick, bench.world.vehicle.truth, _HALL.region, settings)
        return bench.last_tick

    def _score(self, sample: Sample) -> HeightLesson | None:
        """The flying learner is tried on each sample before it learns it, beside a GP that keeps them all."""
        learner, at_s = self._bench.height_learner, self._bench.now_s - self._began_s
        if isinstance(sample, Transition):
            inputs = {"response": (learner.response, sample.command_mps)}
            if (lift := sample.lift) is not None:
                inputs |= {"airframe": (learner.airframe, lift), "all_data": (self._all_data, lift)}
            for name, (model, command) in inputs.items():
                error_mps = float(model.predict(sample.climb_mps, command)[0]) - sample.change_mps
                self._sortie.predictions_mps.setdefault(name, []).append((at_s, error_mps))
            if lift is not None:
                self._all_data.add(sample.climb_mps, lift, sample.change_mps)
        return self._learn(sample)


def fly(job: tuple[Firmware, str, int]) -> Flown:
    firmware, height, seed = job
    trial = Trial(_HALL, seed, episodes=2, autopilot=firmware, settings={"control": {"height": height}})
    with contextlib.closing(Lockstep(trial)) as bench:
        return _Pilot(bench).fly(np.random.default_rng(seed))
