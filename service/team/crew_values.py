"""What a team adds to the configuration, the status and the log."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from service.geometry import Vec2, Vec3
from service.team.ledger import Heard
from service.team.mate import HeardIntent, Territory
from service.team.messages import Look
from service.toml_file import Table

Text = Annotated[str, Meta(min_length=1)]


class TeamSettings(Table, frozen=True):
    file: Text
    name: Text  # ours, in that file
    certificates: Text  # the folder
    method: Literal["nats", "spats"] = "nats"  # of choosing where to look


@dataclass(frozen=True, slots=True)
class Packet:
    """From the radio, and not yet checked."""

    data: bytes


class Found(Struct, frozen=True):
    by: str
    tag_id: int
    position_m: Vec2
    sigma_m: float
    confidence: float
    picture: bytes  # a JPEG

    @property
    def headline(self) -> str:
        x, y = self.position_m
        return f"{self.by} found target {self.tag_id} at {x:.2f}, {y:.2f} m, confidence {self.confidence:.1%}"


class Teammate(Struct, frozen=True):
    name: str
    state: str  # awaited, refused, given up, flying or on the ground
    silent_s: float
    position_m: Vec3 | None  # as it last told us
    refusal: str | None

    @property
    def headline(self) -> str:
        if self.refusal:
            return f"refused: {self.refusal}"
        place = " at {:.2f}, {:.2f}, {:.2f} m".format(*self.position_m) if self.position_m else ""
        return f"{self.state}{place}, silent for {self.silent_s:.0f} s"


class Standing(Struct, frozen=True):
    """All that the team means for our commands. Replay takes it from the log, as it does decisions."""

    mine: bytes  # a bit for each cell
    ends_s: float  # of the lease
    not_ready: str | None
    holders: bytes  # each cell's, by place in the team file
    teammates: tuple[Teammate, ...]


@dataclass(frozen=True, slots=True)
class TeamNews:
    """For the planner, before each step's report."""

    step: int
    time_s: float
    look: Look  # our own
    sigma_m: float  # of its position
    heard: tuple[Heard, ...]  # teammates' looks
    intents: dict[int, HeardIntent]
    territory: Territory
    finds: tuple[Found, ...]  # of the whole team, in this search


class Errand(Struct, frozen=True):
    """The team's part of a decision."""

    stage: Literal["searching", "watching", "returning", "home", "stranded"]
    goal_m: Vec3
    wanted: tuple[int, ...]  # cells
    keep: tuple[int, ...]
    all_found: bool
    finds: tuple[Found, ...] = ()  # our own, in this step
    bids: tuple[float, ...] = ()
    watching: tuple[int, ...] = ()  # tags


class TeamStatus(Struct, frozen=True):
    name: str
    lease_left_s: float | None  # None while this drone is a quorum by itself
    cells: int  # that it holds
    teammates: tuple[Teammate, ...]
    finds: tuple[Found, ...]
    watching: tuple[int, ...]  # the tags that the agreement gives us
