"""The typed binding of the watch over several targets. watch/api.h describes the fields and calls."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from native._kernels import ffi, lib

MAX_MODES: int = lib.WATCH_MAX_MODES
ROAMS: int = lib.WATCH_ROAMS
PARKED: int = lib.WATCH_PARKED
NO_ROAD: int = lib.WATCH_NO_ROAD

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Mode:
    weight: float
    covariance: tuple[float, float, float]
    road: int = ROAMS
    came_from: int = NO_ROAD
    arc: float = 0.0
    speed: float = 0.0
    x: float = 0.0
    y: float = 0.0
    vx: float = 0.0
    vy: float = 0.0


class WatchSearch:
    """For one thread at a time. Every call releases the GIL."""

    def __init__(
        self,
        settings: Mapping[str, float],
        habits: Sequence[Mapping[str, float]],
        roads: Sequence[Sequence[float]],
        turnings: Sequence[int],
    ) -> None:
        handle = lib.watch_create(
            ffi.new("watch_settings *", dict(settings)),
            ffi.new("watch_habits[]", list(habits)),
            len(habits),
            ffi.new("watch_road[]", list(roads)),
            len(roads),
            ffi.new("int32_t[]", list(turnings)),
            len(turnings),
        )
        if handle == ffi.NULL:
            raise ValueError("a road or a size is out of range, or memory is short")
        self._handle, self._targets = ffi.gc(handle, lib.watch_destroy), range(len(habits))

    def set_floor(self, heights: ArrayLike, low: Point, cell: float) -> None:
        table = np.ascontiguousarray(heights, np.float32)
        columns, rows = table.shape
        if not lib.watch_set_floor(self._handle, ffi.from_buffer("float[]", table), columns, rows, low, cell):
            raise ValueError("the floor is empty or too large")

    def set_modes(self, target: int, modes: Sequence[Mode]) -> None:
        table = ffi.new("watch_mode[]", [asdict(mode) for mode in modes])
        if lib.watch_set_modes(self._handle, target, table, len(modes)) < 0:
            raise ValueError(
                f"a target has up to {MAX_MODES} modes, each with a weight, a variance and a road"
            )

    def modes(self, target: int) -> list[Mode]:
        table = ffi.new("watch_mode[]", MAX_MODES)
        count = lib.watch_get_modes(self._handle, self._targets[target], table)
        return [
            Mode(m.weight, tuple(m.covariance), m.road, m.came_from, m.arc, m.speed, m.x, m.y, m.vx, m.vy)
            for m in table[0:count]
        ]

    def move(self, vehicle: Point, height: float) -> None:
        lib.watch_move(self._handle, vehicle, height)

    def hit(self, target: int, seen: Point, sigma: float, age: float) -> None:
        lib.watch_hit(self._handle, self._targets[target], seen, sigma, age)

    def miss(self, target: int) -> float:
        return float(lib.watch_miss(self._handle, self._targets[target]))

    def trace(self, target: int) -> float:
        return float(lib.watch_trace(self._handle, self._targets[target]))

    def begin(self, vehicle: Point, importance: Sequence[float], prize: Sequence[float], seed: int) -> None:
        kind = f"float[{len(self._targets)}]"
        lib.watch_begin(self._handle, vehicle, ffi.new(kind, importance), ffi.new(kind, prize), seed % 2**32)

    def refine(self, refinements: int, budget_s: float) -> int:
        return int(lib.watch_refine(self._handle, refinements, budget_s))

    def aim(self) -> Point:
        place = lib.watch_aim(self._handle)
        return place.x, place.y
