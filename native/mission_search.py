"""The typed binding of the mission search. Every pointer and count that reaches C is made here."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from native._kernels import ffi, lib

ACTIONS: int = lib.MISSION_ACTIONS
MAX_HORIZON: int = lib.MISSION_MAX_HORIZON
PARTICLES: int = lib.MISSION_PARTICLES
FLEES: int = lib.MISSION_FLEES
WANDERS: int = lib.MISSION_WANDERS
CIRCLES: int = lib.MISSION_CIRCLES
PATTERN: int = lib.MISSION_PATTERN
MAX_PATTERNS: int = lib.MISSION_MAX_PATTERNS
NEVER_SEEN: int = lib.MISSION_NEVER_SEEN
MAX_BOXES: int = lib.MISSION_MAX_BOXES
MAX_LANDMARKS: int = lib.MISSION_MAX_LANDMARKS
NOTCH_DEG: int = lib.MISSION_NOTCH_DEG
UNLIMITED_EPISODES = 2**62
WIDEST = 16

STATE = np.dtype(
    [(name, np.uint32 if name == "seed" else np.float32) for name, _ in ffi.typeof("mission_state").fields]
)
States = NDArray[np.void]


@dataclass(frozen=True)
class Report:
    """The first four have an entry for each action; values are minus the steps that will be lost."""

    value: tuple[float, ...]
    plan_value: tuple[float, ...]
    visits: tuple[int, ...]
    safe: tuple[bool, ...]
    episodes_run: int
    steps_run: int
    episodes_revised: int
    episodes_stored: int
    nodes_used: int
    lanes: int
    on_course: bool
    notches: int


def rows_of(kind: str, rows: ArrayLike) -> tuple[object, int]:
    table = np.array(rows, np.float32, order="C").reshape(-1, len(ffi.typeof(kind).fields))
    return ffi.from_buffer(f"{kind}[]", table), len(table)


def states_of(states: States, writable: bool = False) -> tuple[object, int]:
    if not (
        states.dtype == STATE and states.ndim == 1 and states.flags.c_contiguous and states.flags.aligned
    ):
        raise ValueError("states must be a contiguous, one-dimensional array of dtype STATE")
    return ffi.from_buffer("mission_state[]", states, require_writable=writable), len(states)


class MissionSearch:
    """One solver with its model. mission/api.h describes the fields and calls; each releases the GIL."""

    def __init__(
        self,
        settings: Mapping[str, float | Sequence[float]],
        route: ArrayLike,
        max_episodes: int,
        seed: int,
        max_lanes: int = WIDEST,
    ) -> None:
        handle = lib.mission_create(
            ffi.new("mission_settings *", dict(settings)),
            *rows_of("mission_waypoint", route),
            max_episodes,
            max_lanes,
            seed % 2**32,
        )
        if handle == ffi.NULL:
            raise ValueError("the horizon or a size is out of range, or memory is short")
        self._handle = ffi.gc(handle, lib.mission_destroy)
        self._lock = threading.Lock()

    def set_map(self, boxes: ArrayLike, landmarks: ArrayLike) -> None:
        tables = *rows_of("mission_box", boxes), *rows_of("mission_landmark", landmarks)
        with self._lock:
            if not lib.mission_set_map(self._handle, *tables):
                raise ValueError(f"a map has at most {MAX_BOXES} boxes and {MAX_LANDMARKS} landmarks")

    def set_flow(self, cells: NDArray[np.float32], low: Sequence[float], high: Sequence[float]) -> None:
        """Indexed by pattern, row, column and the field of `mission_flow`."""
        if cells.ndim != 4 or cells.shape[3] != len(ffi.typeof("mission_flow").fields):
            raise ValueError("flow has four values for each pattern, row and column")
        (patterns, rows, columns, _), (table, _) = cells.shape, rows_of("mission_flow", cells)
        with self._lock:
            if not lib.mission_set_flow(self._handle, table, patterns, (low, high, columns, rows)):
                raise ValueError(f"flow has at most {MAX_PATTERNS} patterns, of 1 to 1024 cells a side")

    def set_response(self, climb: float, travel_carry: float, velocity_carry: float) -> None:
        with self._lock:
            lib.mission_set_response(self._handle, climb, travel_carry, velocity_carry)

    def set_belief(self, states: States) -> None:
        with self._lock:
            if not lib.mission_set_belief(self._handle, *states_of(states)):
                raise ValueError(f"a belief has 1 to {PARTICLES} states, not {len(states)}")

    def set_errand(self, place: Sequence[float] | None) -> None:
        with self._lock:
            lib.mission_set_errand(self._handle, ffi.NULL if place is None else ffi.new("float[3]", place))

    def search(self, committed: int | None, episodes: int, budget_s: float) -> None:
        """Under a `committed` action no answer is awaited, so it gives way to control and vision."""
        search = lib.mission_search if committed is None else lib.mission_search_gently
        with self._lock:
            search(self._handle, -1 if committed is None else committed, episodes, budget_s)

    def advance(self, action: int, position: Sequence[float], target_offset: Sequence[float] | None) -> None:
        fields = (*position, *(target_offset or (0.0, 0.0)), target_offset is not None)
        with self._lock:
            lib.mission_advance(self._handle, action, ffi.new("mission_outcome *", fields))

    def forget(self) -> None:
        with self._lock:
            lib.mission_forget(self._handle)

    def report(self) -> Report:
        with self._lock:
            raw = lib.mission_read(self._handle)
        by_action = tuple(raw.value), tuple(raw.plan_value), tuple(raw.visits), tuple(raw.safe)
        work = raw.episodes_run, raw.steps_run, raw.episodes_revised
        sizes = raw.episodes_stored, raw.nodes_used, raw.lanes
        return Report(*by_action, *work, *sizes, raw.on_course, raw.notches)

    def move_targets(self, states: States) -> None:
        with self._lock:
            lib.mission_move_targets(self._handle, *states_of(states, writable=True))

    def in_view(self, states: States) -> NDArray[np.bool_]:
        pointer, count = states_of(states)
        visible = np.zeros(count, np.bool_)
        with self._lock:
            lib.mission_in_view(self._handle, pointer, count, ffi.from_buffer("bool[]", visible))
        return visible
