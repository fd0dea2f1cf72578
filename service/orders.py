"""What an operator can ask of the daemon, and what it answers."""

from typing import Any, Literal

from msgspec import Raw, Struct

from firmware_bridge.values import Finding
from service.team.crew_values import TeamStatus


class MapEdit(Struct, frozen=True, forbid_unknown_fields=True):
    what: Literal["obstacle", "landmark"]
    number: int | None  # an obstacle's index, or None for a new one; a landmark's id
    values: dict[str, Any] | None  # keys of the scenario file to set, or None to remove it


class Order(Struct, frozen=True, forbid_unknown_fields=True):
    verb: Literal["start", "hold", "land", "status", "check", "fix", "map"]
    on_mark: bool = False  # the operator's word that the vehicle has been put back on the start
    edit: MapEdit | None = None  # with `map`, which otherwise only asks for it
    by: Literal["operator", "switch", "shutdown"] = "operator"


class TargetStatus(Struct, frozen=True):
    tag_id: int
    sightings: int
    last_seen_m: tuple[float, float] | None
    # Both as of the last decision, and None while it has to be searched for.
    believed_m: tuple[float, float] | None
    spread_m: float | None


class GimbalStatus(Struct, frozen=True):
    problem: str | None
    aim_m: tuple[float, float] | None
    zoom: float | None  # as asked for
    sightings: int  # steps in which it saw a target; they do not count towards the goal
    last_seen_m: tuple[float, float] | None


class Status(Struct, frozen=True):
    mission: str
    phase: str
    reason: str | None  # why it is holding, returning or landing, or has let go
    not_ready: str | None  # why `start` would be refused
    problem: str | None  # why the last start came to nothing
    faults: list[str]
    firmware: str | None
    mode: str
    armed: bool
    battery_v: float | None
    position_m: tuple[float, float, float] | None
    position_sigma_m: tuple[float, float, float] | None
    landmark_fixes: int
    target_m: tuple[float, float] | None  # where a target was last seen
    steps: int
    sightings: int  # of the target that has had the fewest
    missed_deadlines: int
    targets: list[TargetStatus] = []  # when there are several
    gimbal: GimbalStatus | None = None
    team: TeamStatus | None = None
    # Known only to a daemon that runs in real time.
    control_late_p99_ms: float | None = None
    peak_rss_mb: float | None = None
    log_drops: int = 0
    live_page: str | None = None


class Preflight(Struct, frozen=True):
    findings: list[Finding]
    fixes: dict[str, float]  # the autopilot's parameters that `fix` would set
    # Both in the format of the firmware's ground station; empty with nothing to fix.
    fix_file: str
    backup_file: str
    setup_digest: str  # of the files as the daemon read them


class Reply(Struct, frozen=True):
    refusal: str | None
    status: Status
    preflight: Preflight | None = None  # the answer to `check`
    map: Raw = Raw(b"null")  # the answer to `map`: the scenario, as revised
