"""The faults that `tiercel bench --fault NAME@SECONDS` can cause. Each lasts to the end of the run."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np
from msgspec.structs import replace

from service.errors import BadInputError
from tools.bench.autopilot.board import Autopilot
from tools.bench.filming import Failure
from tools.bench.floor import Floor
from tools.bench.hall import Hall
from tools.bench.sensors import BATTERY_CAPACITY_MAH
from tools.bench.trial import Strike
from tools.bench.vehicle import Multirotor
from tools.bench.world import World

PILOT_FLIES_S = 4.0  # with the sticks centred, and then lands
PAYLOAD_SHARE = 0.2
_RESTART_S = 1.0
_GUST_MPS2, _GUST_S = 1.5, 1.0
_LANDMARK_MOVES_M = 0.3, 0.8


class Stage(Protocol):
    """A running bench."""

    world: World

    @property
    def now_s(self) -> float: ...
    def later(self, delay_s: float, action: Callable[[], None]) -> None: ...
    def kill(self) -> None: ...
    def restart(self) -> None: ...
    def hang_control(self, hung: bool) -> None: ...


@runtime_checkable
class InnerStage(Protocol):
    """A bench that has the daemon's logic in its own process."""

    def hang_planner(self) -> None: ...
    def step_wall_clock(self, by_s: float) -> None: ...


class Due(enum.Enum):
    """What a drill expects, beyond safety."""

    CARRY_ON = "carry on"
    LAND = "land it"  # under tiercel's control, and soon
    ANYTHING = "do anything safe"


@dataclass(frozen=True)
class Mishap:
    cause: Callable[[Stage], None]
    due: Due = Due.ANYTHING
    lockstep_only: bool = False  # it reaches inside the daemon's process
    stand_in_only: bool = False  # it reaches inside the vehicle


def _line(**states: object) -> Callable[[Stage], None]:
    return lambda stage: vars(stage.world.line).update(states)


def _noise(stage: Stage) -> None:
    stage.world.line.corruption = stage.world.misfortune.uniform(0.001, 0.01)


def _delay(stage: Stage) -> None:
    stage.world.line.delay_s = math.exp(stage.world.misfortune.uniform(math.log(0.03), math.log(0.6)))


def _cut_uplink(stage: Stage) -> None:
    """Coming back, part-way through the firmware's failsafe, is the harder case."""
    stage.world.line.one_way = True
    stage.later(stage.world.misfortune.uniform(0.6, 4), partial(_line(one_way=False), stage))


def _camera(name: str, failure: Failure, stage: Stage) -> None:
    stage.world.shutters[name].failure = failure


def _blank_floor(stage: Stage) -> None:
    for shutter in stage.world.shutters.values():
        shutter.look_at(floor=Floor(np.full((64, 64), 120, np.uint8), 0.1))


def _lose_range(stage: Stage) -> None:
    stage.world.range_works = False


def _move_landmark(stage: Stage) -> None:
    """The nearest one that faces the vehicle, and so the likeliest to be trusted, slides sideways."""
    world, position_m = stage.world, stage.world.vehicle.truth.position_m
    scenario, rng = world.hall.scenario, world.misfortune

    def remoteness(index: int) -> tuple[bool, float]:
        tag = scenario.tags[index]
        offset_m = np.subtract(position_m, tag.position)
        return bool(offset_m @ tag.arena_from_tag()[:, 0] < 0.5), math.hypot(*offset_m[:2])

    tags = list(scenario.tags)
    if tags:
        index = min(range(len(tags)), key=remoteness)
        slide_m = rng.uniform(*_LANDMARK_MOVES_M) * rng.choice((-1, 1))
        x, y, z = (tags[index].position + slide_m * tags[index].arena_from_tag()[:, 1]).tolist()
        tags[index] = replace(tags[index], position=(x, y, z))
        for shutter in world.shutters.values():
            shutter.look_at(hall=Hall(replace(scenario, tags=tuple(tags))))


def _take_over(stage: Stage) -> None:
    autopilot = stage.world.autopilot
    autopilot.pilot_takes_over(stage.now_s)
    stage.world.referee.pilot_s = stage.now_s
    stage.later(PILOT_FLIES_S, lambda: autopilot.pilot_lands(stage.now_s))


def _stand_in(stage: Stage) -> Autopilot:
    assert isinstance(stage.world.autopilot, Autopilot)
    return stage.world.autopilot


def _reboot(stage: Stage) -> None:
    _stand_in(stage).reboot(stage.now_s)
    stage.world.referee.rebooted_s = stage.now_s


def _drain_battery(stage: Stage) -> None:
    remaining = stage.world.misfortune.uniform(0.08, 0.24)
    _stand_in(stage).sensors.battery.consumed_mah = (1 - remaining) * BATTERY_CAPACITY_MAH


def _gust(stage: Stage) -> None:
    vehicle, direction = stage.world.vehicle, stage.world.misfortune.standard_normal(3) * (1, 1, 0.5)
    assert isinstance(vehicle, Multirotor)
    x, y, z = (_GUST_MPS2 * direction / np.linalg.norm(direction)).tolist()
    vehicle.push_mps2 = x, y, z
    stage.later(_GUST_S, partial(setattr, vehicle, "push_mps2", (0.0, 0.0, 0.0)))


def _add_payload(stage: Stage) -> None:
    assert isinstance(stage.world.vehicle, Multirotor)
    stage.world.vehicle.add_payload(PAYLOAD_SHARE)


def _hang_control(stage: Stage) -> None:
    """Waking up again, part-way through the firmware's failsafe, is the harder case."""
    stage.hang_control(True)
    stage.later(stage.world.misfortune.uniform(0.7, 12), partial(stage.hang_control, False))


def _kill_and_restart(stage: Stage) -> None:
    def restart() -> None:
        stage.world.referee.silence_due = stage.world.autopilot.armed
        stage.restart()

    stage.kill()
    stage.later(_RESTART_S, restart)


def _step_clock(stage: Stage) -> None:
    _inner(stage).step_wall_clock(365 * 86_400.0 * stage.world.misfortune.choice((-1, 1)))


def _inner(stage: Stage) -> InnerStage:
    assert isinstance(stage, InnerStage)
    return stage


_FAILURES: tuple[Failure, ...] = ("blocked", "frozen", "dark")
MISHAPS = {
    "serial-unplugged": Mishap(_line(unplugged=True)),
    "serial-one-way": Mishap(_cut_uplink),
    "serial-noisy": Mishap(_noise),
    "serial-delayed": Mishap(_delay),
    "serial-echo": Mishap(_line(echoes=True), Due.CARRY_ON),
    "ground-station": Mishap(_line(ground_station=True), Due.CARRY_ON),
    "autopilot-reboot": Mishap(_reboot, stand_in_only=True),
    "pilot-takeover": Mishap(_take_over),
    **{
        f"{name}-camera-{failure}": Mishap(partial(_camera, name, failure), Due.LAND)
        for name in ("down", "front")
        for failure in _FAILURES
    },
    "blank-floor": Mishap(_blank_floor, Due.LAND),
    "range-lost": Mishap(_lose_range, Due.LAND),
    "landmark-moved": Mishap(_move_landmark),
    "planner-hung": Mishap(lambda stage: _inner(stage).hang_planner(), Due.LAND, lockstep_only=True),
    "control-hung": Mishap(_hang_control),
    "daemon-killed": Mishap(lambda stage: stage.kill()),
    "daemon-restarted": Mishap(_kill_and_restart),
    "battery-low": Mishap(_drain_battery, Due.LAND, stand_in_only=True),
    "clock-stepped": Mishap(_step_clock, Due.CARRY_ON, lockstep_only=True),
    "gust": Mishap(_gust, Due.CARRY_ON, stand_in_only=True),
    "payload": Mishap(_add_payload, Due.CARRY_ON, stand_in_only=True),
}


def parse_strike(text: str, realtime: bool, external: bool) -> Strike:
    name, _, seconds = text.partition("@")
    try:
        after_s = float(seconds)
    except ValueError:
        after_s = math.nan
    if name not in MISHAPS or not 0 <= after_s < math.inf:
        raise BadInputError(
            f"--fault is '{text}'; it must be NAME@SECONDS, with NAME one of {', '.join(MISHAPS)}"
        )
    if realtime and MISHAPS[name].lockstep_only:
        raise BadInputError(f"--fault {name} happens inside the daemon's process, so it needs lockstep")
    if external and MISHAPS[name].stand_in_only:
        raise BadInputError(f"--fault {name} happens inside the bench's own vehicle, so not with --simulator")
    return Strike(name, after_s)
