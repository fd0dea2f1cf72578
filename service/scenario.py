"""The scenario file: the room, its landmarks and the target."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from service.errors import BadInputError
from service.geometry import Array, Vec3, rotation_matrix, segment_hits_box
from service.toml_file import Table, read_toml, refuse

SHIPPED_FOLDER = Path(__file__).with_name("scenarios")
CLEARANCE_M = 0.3  # the vehicle's centre this near a box is a crash
ROUTE_OVERHANG_M = 1.0  # the region is set in from the walls, and a target may drive along them
_HEADROOM_M = 0.12
MAX_OBSTACLES = 2000
MAX_POINTS = 1000
MAX_TARGETS = 8

Coordinate = Annotated[float, Meta(ge=-500, le=500)]
Length = Annotated[float, Meta(gt=0, le=1000)]
Degrees = Annotated[float, Meta(ge=-360, le=360)]
Speed = Annotated[float, Meta(ge=0, le=5)]
TagId = Annotated[int, Meta(ge=0, le=586)]  # all of tag36h11
TagSize = Annotated[float, Meta(ge=0.02, le=2)]
Point2 = tuple[Coordinate, Coordinate]
Point3 = tuple[Coordinate, Coordinate, Coordinate]
Points = Annotated[tuple[Point2, ...], Meta(max_length=MAX_POINTS)]


class Region(Table, frozen=True):
    """Where the vehicle's centre may be once airborne."""

    min: Point3
    max: Point3

    def holds(self, point: tuple[float, ...], slack_m: float = 0.0) -> bool:
        bounds = zip(self.min, point, self.max, strict=False)
        return all(low - slack_m <= value <= high + slack_m for low, value, high in bounds)


class Start(Table, frozen=True):
    position: Point3
    yaw_deg: Degrees = 0.0
    sigma_m: Annotated[float, Meta(ge=0, le=2)] = 0.15


class Obstacle(Table, frozen=True):
    """A box standing on the floor."""

    center: Point2
    size: tuple[Length, Length, Length]

    def corners(self, grown_m: float = 0.0) -> tuple[Vec3, Vec3]:
        """The lowest and highest corner, with the sides and top moved out by `grown_m`."""
        (x, y), half_x, half_y = self.center, self.size[0] / 2 + grown_m, self.size[1] / 2 + grown_m
        return (x - half_x, y - half_y, 0.0), (x + half_x, y + half_y, self.size[2] + grown_m)


class Landmark(Table, frozen=True):
    """A tag36h11 marker; `size_m` is the edge of its black square.

    It starts upright with its face towards `facing_deg`, leans back by `tilt_deg` (at 90 it lies face up,
    its top pointing away from `facing_deg`), and turns by `roll_deg`, anticlockwise to one who looks at it.
    """

    id: TagId
    size_m: TagSize
    position: Point3
    facing_deg: Degrees
    tilt_deg: Annotated[float, Meta(ge=-90, le=90)] = 0.0
    roll_deg: Degrees = 0.0

    def arena_from_tag(self) -> Array:
        """Its columns point out of the face, to the picture's right, and to the picture's top."""
        return rotation_matrix(*map(math.radians, (self.roll_deg, -self.tilt_deg, self.facing_deg)))


class Target(Table, frozen=True):
    tag_id: TagId
    size_m: TagSize
    motion: Literal["loop", "escape"] | None = None
    route: Points = ()
    starts: Points = ()
    speed_mps: Speed = 0.5
    speed_spread_mps: Speed = 0.2


class Goal(Table, frozen=True):
    sightings: Annotated[int, Meta(ge=1, le=100_000)] = 10
    max_steps: Annotated[int, Meta(ge=1, le=100_000)] = 120


class Scenario(Table, frozen=True):
    region: Region
    start: Start
    target: Target
    obstacles: Annotated[tuple[Obstacle, ...], Meta(max_length=MAX_OBSTACLES)] = ()
    tags: tuple[Landmark, ...] = ()
    goal: Goal = Goal()
    other_targets: Annotated[tuple[Target, ...], Meta(max_length=MAX_TARGETS - 1)] = ()

    @property
    def targets(self) -> tuple[Target, ...]:
        return (self.target, *self.other_targets)

    @property
    def takeoff_height_m(self) -> float:
        """The start's height, unless that is too near the region's ceiling to hover at."""
        return min(self.start.position[2], self.region.max[2] - _HEADROOM_M)


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.toml"))}


def find_scenario(path_or_name: str | Path) -> Path:
    """A file of that name if there is one, otherwise the shipped scenario."""
    path, shipped = Path(path_or_name), shipped_scenarios()
    name = str(path_or_name).removesuffix(".toml")
    if name in shipped and not path.is_file():
        return shipped[name]
    if not path.exists():
        raise BadInputError(f"{path}: no such scenario; give a TOML file or one of {', '.join(shipped)}")
    return path


def load_scenario(path_or_name: str | Path) -> Scenario:
    path = find_scenario(path_or_name)
    scenario = read_toml(path, Scenario)
    check_scenario(scenario, path)
    return scenario


def check_scenario(scenario: Scenario, source: Path | str) -> None:
    """The rules that span several keys."""
    _check_space(scenario, source)
    check_tags(scenario, source)
    _check_target(scenario, source)


def _check_space(scenario: Scenario, source: Path | str) -> None:
    region, start = scenario.region, scenario.start.position
    if not all(low < high for low, high in zip(region.min, region.max, strict=True)):
        raise refuse(source, "region.max", region.max, f"above region.min {list(region.min)} on every axis")
    if not region.min[2] > 0:
        raise refuse(source, "region.min[2]", region.min[2], "above the floor, which is at 0")
    if not region.holds(start):
        raise refuse(source, "start.position", start, f"within {list(region.min)} to {list(region.max)}")
    check_start_clear(scenario, CLEARANCE_M, source)


def check_start_clear(scenario: Scenario, clearance_m: float, source: Path | str, why: str = "") -> None:
    """The vehicle rises to the start from the floor, so a start above a box is as bad as one in it."""
    start = scenario.start.position
    for index, obstacle in enumerate(scenario.obstacles):
        if segment_hits_box(start[:2], start[:2], *obstacle.corners(clearance_m)):
            allowed = f"outside obstacles[{index}], more than {clearance_m:.3g} m to its side{why}"
            raise refuse(source, "start.position", start, allowed)


def check_tags(scenario: Scenario, source: Path | str) -> None:
    users = {scenario.target.tag_id: "target.tag_id"}
    for index, tag in enumerate(scenario.tags):
        key = f"tags[{index}].id"
        if tag.id in users:
            raise refuse(source, key, tag.id, f"different from {users[tag.id]}: each id can be used once")
        users[tag.id] = key


def _check_target(scenario: Scenario, source: Path | str) -> None:
    target = scenario.target
    if target.speed_spread_mps > target.speed_mps:
        allowed = f"at most target.speed_mps ({target.speed_mps})"
        raise refuse(source, "target.speed_spread_mps", target.speed_spread_mps, allowed)
    if target.motion == "loop" and len(set(target.route)) < 2:
        raise refuse(source, "target.route", target.route, 'two or more different points for motion = "loop"')
    if target.motion == "escape" and not target.starts:
        raise refuse(source, "target.starts", target.starts, 'one or more points for motion = "escape"')
    for key, points, slack_m in (("route", target.route, ROUTE_OVERHANG_M), ("starts", target.starts, 0.0)):
        for index, point in enumerate(points):
            if not scenario.region.holds(point, slack_m):
                allowed = f"within {slack_m:g} m of the region" if slack_m else "inside the region"
                raise refuse(source, f"target.{key}[{index}]", point, allowed)
    legs = list(pairwise(target.route + target.route[:1]))
    for number, obstacle in enumerate(scenario.obstacles):
        low, high = obstacle.corners()
        for index, (a, b) in enumerate(legs):
            if segment_hits_box(a, b, low, high):
                allowed = f"placed so that the leg to {list(b)} does not pass through obstacles[{number}]"
                raise refuse(source, f"target.route[{index}]", a, allowed)
        for index, point in enumerate(target.starts):
            if segment_hits_box(point, point, low, high):
                raise refuse(source, f"target.starts[{index}]", point, f"outside obstacles[{number}]")
