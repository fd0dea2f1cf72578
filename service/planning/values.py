"""What goes into the planner and what comes out."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated

from msgspec import Meta

from service.geometry import Vec2, Vec3
from service.planning import checks
from service.toml_file import Table

MAX_DISTANCE_M = 2000.0
MAX_SIGMA_M = 100.0
MAX_SPEED_MPS = 50.0


class Action(Enum):
    """One second of flight. Forward is the scenario's `start.yaw_deg`."""

    HOVER = "hover"
    FORWARD = "forward"
    BACKWARD = "backward"
    LEFT = "left"
    RIGHT = "right"
    UP = "up"
    DOWN = "down"

    @property
    def direction(self) -> tuple[int, int, int]:
        """Forward, left and up, each -1, 0 or 1."""
        return _DIRECTIONS[self]


_DIRECTIONS = {
    Action.HOVER: (0, 0, 0),
    Action.FORWARD: (1, 0, 0),
    Action.BACKWARD: (-1, 0, 0),
    Action.LEFT: (0, 1, 0),
    Action.RIGHT: (0, -1, 0),
    Action.UP: (0, 0, 1),
    Action.DOWN: (0, 0, -1),
}


@dataclass(frozen=True)
class Observation:
    """What is known at the end of a step, in metres on the arena's axes.

    Without `position_sigma_m`, `position` is a raw fix, which the planner filters. With it, `position` is
    already an estimate with that spread in x and y, and replaces the planner's own.
    `target_offset` is the target, `target_age_s` before the end of the step, minus the vehicle at its end.
    """

    position: Vec3
    tag_seen: bool = False
    target_offset: Vec2 | None = None
    position_sigma_m: Vec2 | None = None
    velocity_mps: Vec2 | None = None
    target_age_s: float = 0.0
    distant_sigma_m: float | None = None  # of a sighting by another camera, which does not count to the goal

    def __post_init__(self) -> None:
        checks.vector("position", self.position, 3, -MAX_DISTANCE_M, MAX_DISTANCE_M)
        checks.number("target_age_s", self.target_age_s, 0, 1)
        if self.target_offset is not None:
            checks.vector("target_offset", self.target_offset, 2, -MAX_DISTANCE_M, MAX_DISTANCE_M)
        if self.position_sigma_m is not None:
            checks.vector("position_sigma_m", self.position_sigma_m, 2, 0, MAX_SIGMA_M)
        if self.distant_sigma_m is not None:
            checks.number("distant_sigma_m", self.distant_sigma_m, 0, MAX_SIGMA_M)
        if self.velocity_mps is not None:
            checks.vector("velocity_mps", self.velocity_mps, 2, -MAX_SPEED_MPS, MAX_SPEED_MPS)


@dataclass(frozen=True)
class Sensing:
    """What the cameras see. The footprint is a ratio to height; a landmark's offsets are ratios to depth."""

    footprint_ahead: float = 0.375
    footprint_aside: float = 0.5
    landmark_range_m: float = 1.0
    landmark_aside: float = 0.9
    landmark_vertical: float = 0.5
    detection_probability: float = 1.0  # of a target that is in view, on each step
    false_detection_probability: float = 0.0  # of a sighting anywhere in view, on a step without a true one

    def __post_init__(self) -> None:
        for name in ("footprint_ahead", "footprint_aside", "landmark_aside", "landmark_vertical"):
            checks.number(name, getattr(self, name), 0.01, 20)
        checks.number("landmark_range_m", self.landmark_range_m, 0, 100)
        checks.number("detection_probability", self.detection_probability, 0.01, 1)
        checks.number("false_detection_probability", self.false_detection_probability, 0, 0.5)


@dataclass(frozen=True)
class Tuning:
    """How each thread searches."""

    stored_episodes: int = 32_768  # about 200 bytes each; when they are all in use the oldest make room
    indexed: bool = True  # without the index, a change to the map replays every episode
    max_lanes: int = 16  # the widest vectors to use; decisions are the same at every width
    macro_actions: bool = True  # they search regions that are too large for plans of single steps
    turns: bool = False  # macro-actions may turn the vehicle to face a landmark

    def __post_init__(self) -> None:
        checks.whole_number("stored_episodes", self.stored_episodes, 2048, 2**20)
        checks.whole_number("indexed", self.indexed, 0, 1)
        checks.whole_number("macro_actions", self.macro_actions, 0, 1)
        checks.whole_number("turns", self.turns, 0, int(bool(self.macro_actions)))
        checks.whole_number("max_lanes", self.max_lanes, 4, 16)


class StepResponse(Table, frozen=True):
    """How the vehicle answers a command of velocity c when it was flying at v.

    In one step it travels c + travel_carry (v - c), and ends at a velocity of c + velocity_carry (v - c).
    """

    speed_mps: Annotated[float, Meta(ge=0.05, le=3)] = 0.6
    climb_m: Annotated[float, Meta(ge=0.05, le=1)] = 0.3
    travel_carry: Annotated[float, Meta(ge=0, le=0.9)] = 0.245
    velocity_carry: Annotated[float, Meta(ge=-0.5, le=0.9)] = 0.018


@dataclass(frozen=True)
class BeliefSummary:
    vehicle_m: Vec3
    vehicle_sigma_m: Vec2
    target_mean_m: Vec2
    target_sigma_m: Vec2
    target_particles_m: tuple[Vec2, ...]  # 64 equally likely places, to the centimetre


@dataclass(frozen=True)
class SearchSummary:
    """What a decision rested on."""

    episodes: int  # searched since the last observation
    # For each `Action` in order, the steps without a sighting that it should lead to; None if it is unsafe.
    lost_steps: tuple[float | None, ...]
