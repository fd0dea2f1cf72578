"""The typed binding of the ISRS planners in benchmarks/api.h. Only the benchmark uses it."""

import enum
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from native._kernels import ffi, lib

Cell = tuple[int, int]


class Planner(enum.IntEnum):
    PUMA = lib.ISRS_PUMA
    FIXED = lib.ISRS_FIXED
    NAIVE = lib.ISRS_NAIVE


@dataclass(frozen=True)
class Layout:
    """Each rock is sensed through the beacon in the same position of the list."""

    size: int
    start: Cell
    rocks: tuple[Cell, ...]
    beacons: tuple[Cell, ...]
    half_efficiency_distance: float = 0.5
    discount: float = 0.98


class MacroRover:
    """Plays Information Search RockSample with the macro-action search."""

    def __init__(self, layout: Layout, planner: Planner, leaf_senses: bool, seed: int) -> None:
        self._rocks = len(layout.rocks)
        if not len(layout.beacons) == self._rocks <= lib.ISRS_MAX_ROCKS:
            raise ValueError(
                f"the layout is out of range: at most {lib.ISRS_MAX_ROCKS} rocks, each with a beacon"
            )
        fields = ffi.new("isrs_layout *", [layout.size, self._rocks])
        fields.start_x, fields.start_y = layout.start
        fields.half_efficiency_distance, fields.discount = layout.half_efficiency_distance, layout.discount
        for i in range(self._rocks):
            fields.rock_x[i], fields.rock_y[i] = layout.rocks[i]
            fields.beacon_x[i], fields.beacon_y[i] = layout.beacons[i]
        handle = lib.isrs_create(fields, planner, leaf_senses, seed % 2**32)
        if handle == ffi.NULL:
            raise ValueError("the layout is out of range, or memory is short")
        self._handle = ffi.gc(handle, lib.isrs_destroy)
        self._lock = threading.Lock()

    def think(self, refinements: int) -> bool:
        """False once more would change nothing."""
        with self._lock:
            return bool(lib.isrs_think(self._handle, refinements))

    def action(self) -> int:
        with self._lock:
            return int(lib.isrs_action(self._handle))

    def update(self, action: int, looks_good: Sequence[bool]) -> None:
        bits = sum(good << rock for rock, good in zip(range(self._rocks), looks_good, strict=True))
        with self._lock:
            if not lib.isrs_update(self._handle, action, bits):
                raise ValueError(f"action {action} is impossible here, or leaves the grid")

    def chances(self) -> list[float]:
        """That each rock is good."""
        with self._lock:
            return [float(lib.isrs_chance(self._handle, rock)) for rock in range(self._rocks)]
