"""Whole lockstep missions over different floors, for the benchmarks of perception."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
from msgspec.structs import replace

from service.scenario import load_scenario
from service.supervision.phase import Phase
from tools.bench.floor import generated_floor, grained_floor, pebbled_floor
from tools.bench.hall import Hall
from tools.bench.lockstep import Lockstep
from tools.bench.trial import Firmware, Trial

SURVEY_ERROR_M = 0.01  # on each axis: landmarks are put up with a tape measure
_SCENARIOS = ("small-loop", "big-loop", "escaping")
_FLOORS = (generated_floor, grained_floor, pebbled_floor)
_MAX_STEPS = 40
_LONGEST_S = 200.0


@dataclass(frozen=True)
class Mission:
    """Consecutive seeds go through the halls, floors and autopilots."""

    seed: int
    landmarks: bool = True

    @contextlib.contextmanager
    def bench(self) -> Iterator[Lockstep]:
        seed, rng = self.seed, np.random.default_rng([self.seed, 2])
        scenario = load_scenario(_SCENARIOS[(seed + seed // 3) % 3])
        scenario = replace(scenario, goal=replace(scenario.goal, max_steps=_MAX_STEPS))
        if not self.landmarks:
            scenario = replace(scenario, tags=())
        trial = Trial(scenario, seed, episodes=4000, autopilot=get_args(Firmware)[seed % 2])
        hung = []
        for tag in scenario.tags:
            out, right, up = rng.normal(0, SURVEY_ERROR_M, 3)
            x, y, z = (
                tag.position + tag.arena_from_tag() @ (abs(out), right, up)
            ).tolist()  # not in its wall
            hung.append(replace(tag, position=(x, y, z)))
        hall, floor = Hall(replace(scenario, tags=tuple(hung))), _FLOORS[seed % 3](rng)
        with contextlib.closing(Lockstep(trial)) as bench:
            for shutter in bench.world.shutters.values():
                shutter.look_at(hall, floor)
            yield bench


def fly(bench: Lockstep, each_tick: Callable[[], None] = lambda: None) -> None:
    def landed() -> bool:
        each_tick()
        return bench.flight.mission.phase is Phase.WAIT

    bench.start()
    bench.run_until(landed, within_s=_LONGEST_S)
