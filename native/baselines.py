"""The typed binding of what only the benchmarks use: benchmarks/api.h."""

import threading
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from native._kernels import ffi, lib
from native.mission_search import States, rows_of, states_of

NORTH: int = lib.ROVER_NORTH
SOUTH: int = lib.ROVER_SOUTH
EAST: int = lib.ROVER_EAST
WEST: int = lib.ROVER_WEST
SAMPLE: int = lib.ROVER_SAMPLE
FIRST_CHECK: int = lib.ROVER_CHECK


class Rover:
    """Plays RockSample with the ABT solver."""

    def __init__(self, layout: Mapping[str, float | Sequence[int]], seed: int) -> None:
        handle = lib.rocksample_create(ffi.new("rocksample_layout *", dict(layout)), seed % 2**32)
        if handle == ffi.NULL:
            raise ValueError("the layout is out of range, or memory is short")
        self._handle = ffi.gc(handle, lib.rocksample_destroy)
        self._lock = threading.Lock()

    def plan(self, episodes: int, budget_s: float) -> int:
        with self._lock:
            return int(lib.rocksample_plan(self._handle, episodes, budget_s))

    def update(self, action: int, looks_good: bool) -> None:
        with self._lock:
            if not lib.rocksample_update(self._handle, action, looks_good):
                raise ValueError(f"action {action} does not leave the rover on the grid")


def plain_pomcp(
    settings: Mapping[str, float | Sequence[float]],
    tables: tuple[ArrayLike, ArrayLike, ArrayLike],
    states: States,
    episodes: int,
    budget_s: float,
    seed: int,
) -> tuple[int, int]:
    """`tables` are the boxes, the landmarks and the route. Returns the action, and the model steps run."""
    boxes, landmarks, route = tables
    result = lib.pomcp_plan(
        ffi.new("mission_settings *", dict(settings)),
        *rows_of("mission_box", boxes),
        *rows_of("mission_landmark", landmarks),
        *rows_of("mission_waypoint", route),
        *states_of(states),
        episodes,
        budget_s,
        seed % 2**32,
    )
    if result.action < 0:
        raise ValueError("there are no states, or memory is short")
    return result.action, result.steps_run
