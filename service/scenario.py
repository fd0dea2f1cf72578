"""The scenario file: the room, its landmarks and the target."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, structs

from service.box_set import BoxSet
from service.errors import BadInputError
from service.geometry import Array, Vec3, rotation_matrix
from service.toml_file import Table, read_toml, refuse

SHIPPED_FOLDER = Path(__file__).with_name("scenarios")
CLEARANCE_M = 0.3  # the vehicle's centre this near a box is a crash
ROUTE_OVERHANG_M = 1.0  # the region is set in from the walls, and a target may drive along them
_HEADROOM_M = 0.12
MAX_OBSTACLES = 30_000
MAX_MAPPED_AREA_M2 = 40_000
_MAP_REACH_M = 2.0  # a map matters this far beyond the region
_MAP_OVERHEAD_M = 0.5
_MAX_COORDINATE_M = 500
MAX_POINTS = 1000
MAX_TARGETS = 8

Coordinate = Annotated[float, Meta(ge=-_MAX_COORDINATE_M, le=_MAX_COORDINATE_M)]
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


class Obstacle(Table, frozen=True, omit_defaults=True):
    """A box standing on the floor."""

    center: Point2
    size: tuple[Length, Length, Length]
    from_map: bool = False  # it stands for cells of an occupancy map

    def corners(self, grown_m: float = 0.0) -> tuple[Vec3, Vec3]:
        """The lowest and highest corner, with the sides and top moved out by `grown_m`."""
        (x, y), half_x, half_y = self.center, self.size[0] / 2 + grown_m, self.size[1] / 2 + grown_m
        return (x - half_x, y - half_y, 0.0), (x + half_x, y + half_y, self.size[2] + grown_m)


def box_set(obstacles: Sequence[Obstacle], grown_m: float = 0.0) -> BoxSet:
    """The `corners` of them all."""
    rows = np.fromiter((each for box in obstacles for each in (*box.center, *box.size)), float).reshape(-1, 5)
    centres_m, halves_m = rows[:, :2], rows[:, 2:4] / 2 + grown_m
    floor_m, tops_m = np.zeros(len(rows)), rows[:, 4] + grown_m
    return BoxSet(np.column_stack((centres_m - halves_m, floor_m, centres_m + halves_m, tops_m)))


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


class MapSource(Table, frozen=True):
    """A ROS map_server map."""

    file: Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
    height_m: Length | None = None
    rotate_deg: Degrees = 0.0


class _ScenarioFile(Scenario, frozen=True):
    """A loaded scenario has the map's boxes in place of its name, so a flight log needs no other file."""

    map: MapSource | None = None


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
    *values, source = structs.astuple(read_toml(path, _ScenarioFile))
    scenario = Scenario(*values)
    if source:
        scenario = with_map(scenario, source, path)
    check_scenario(scenario, path)
    return scenario


def with_map(scenario: Scenario, source: MapSource, path: Path) -> Scenario:
    """Adds the map's boxes after the scenario's own. `path` is the file that names the map."""
    # Imported here so that scenarios of boxes load without the picture libraries.
    from service.occupancy import rectangles_m, turned
    from service.occupancy_file import MAX_PIXELS, MAX_SIDE_PX, read_grid

    _check_region(scenario.region, path)
    (x0, y0, _), (x1, y1, ceiling_m) = scenario.region.min, scenario.region.max
    if (x1 - x0) * (y1 - y0) > MAX_MAPPED_AREA_M2:
        raise BadInputError(
            f"{path}: the region is {x1 - x0:g} x {y1 - y0:g} m; with a map it must be at most "
            f"{MAX_MAPPED_AREA_M2} square metres, such as 200 x 200 m"
        )
    grid = turned(read_grid(path.parent / source.file), math.radians(source.rotate_deg))
    edge_m = _MAX_COORDINATE_M - grid.cell_m / 2  # no box's centre may pass the limit
    low_m = max(x0 - _MAP_REACH_M, -edge_m), max(y0 - _MAP_REACH_M, -edge_m)
    high_m = min(x1 + _MAP_REACH_M, edge_m), min(y1 + _MAP_REACH_M, edge_m)
    columns, rows = np.subtract(high_m, low_m) / grid.cell_m
    remedy = "shrink the region, or save the map with larger cells"
    if columns * rows > MAX_PIXELS or max(columns, rows) > MAX_SIDE_PX:
        raise BadInputError(
            f"{path}: the region and its margin span {columns:.0f} x {rows:.0f} cells of {source.file}, and "
            f"the limit is {MAX_PIXELS // 10**6} million, and {MAX_SIDE_PX} along a side; {remedy}"
        )
    spans_m = rectangles_m(grid, low_m, high_m, MAX_OBSTACLES - len(scenario.obstacles))
    if spans_m is None:
        raise BadInputError(
            f"{path}: {source.file} needs more than the limit of {MAX_OBSTACLES} boxes; "
            f"clean the speckle off it, {remedy}"
        )
    top_m = source.height_m or ceiling_m + _MAP_OVERHEAD_M
    shapes_m = np.hstack(((spans_m[:, :2] + spans_m[:, 2:]) / 2, spans_m[:, 2:] - spans_m[:, :2])).round(9)
    boxes = (Obstacle((x, y), (long, wide, top_m), True) for x, y, long, wide in shapes_m.tolist())
    return structs.replace(scenario, obstacles=(*scenario.obstacles, *boxes))


def check_scenario(scenario: Scenario, source: Path | str) -> None:
    """The rules that span several keys."""
    region, start = scenario.region, scenario.start.position
    _check_region(region, source)
    if not region.holds(start):
        raise refuse(source, "start.position", start, f"within {list(region.min)} to {list(region.max)}")
    check_start_clear(scenario, CLEARANCE_M, source)
    check_tags(scenario, source)
    boxes = box_set(scenario.obstacles)
    for name, target in _named_targets(scenario).items():
        _check_motion(target, name, region, source)
        _check_target_clear(target, name, scenario, boxes, source)


def _check_region(region: Region, source: Path | str) -> None:
    if not all(low < high for low, high in zip(region.min, region.max, strict=True)):
        raise refuse(source, "region.max", region.max, f"above region.min {list(region.min)} on every axis")
    if not region.min[2] > 0:
        raise refuse(source, "region.min[2]", region.min[2], "above the floor, which is at 0")


def _box_name(scenario: Scenario, index: int) -> str:
    box = scenario.obstacles[index]
    if not box.from_map:
        return f"obstacles[{index}]"
    (x0, y0, _), (x1, y1, _) = box.corners()
    return f"the map's occupied or unknown space from [{x0:.2f}, {y0:.2f}] to [{x1:.2f}, {y1:.2f}]"


def check_start_clear(scenario: Scenario, clearance_m: float, source: Path | str, why: str = "") -> None:
    """The vehicle rises to the start from the floor, so a start above a box is as bad as one in it."""
    start = scenario.start.position
    if (index := box_set(scenario.obstacles, clearance_m).first_hit(start[:2], start[:2])) is not None:
        allowed = f"outside {_box_name(scenario, index)}, more than {clearance_m:.3g} m to its side{why}"
        raise refuse(source, "start.position", start, allowed)


def _named_targets(scenario: Scenario) -> dict[str, Target]:
    others = {f"other_targets[{index}]": each for index, each in enumerate(scenario.other_targets)}
    return {"target": scenario.target} | others


def check_tags(scenario: Scenario, source: Path | str) -> None:
    ids = {f"{name}.tag_id": target.tag_id for name, target in _named_targets(scenario).items()}
    ids |= {f"tags[{index}].id": tag.id for index, tag in enumerate(scenario.tags)}
    users: dict[int, str] = {}
    for key, tag_id in ids.items():
        if tag_id in users:
            raise refuse(source, key, tag_id, f"different from {users[tag_id]}: each id can be used once")
        users[tag_id] = key


def _check_motion(target: Target, name: str, region: Region, source: Path | str) -> None:
    if target.speed_spread_mps > target.speed_mps:
        allowed = f"at most {name}.speed_mps ({target.speed_mps})"
        raise refuse(source, f"{name}.speed_spread_mps", target.speed_spread_mps, allowed)
    if target.motion == "loop" and len(set(target.route)) < 2:
        allowed = 'two or more different points for motion = "loop"'
        raise refuse(source, f"{name}.route", target.route, allowed)
    if target.motion == "escape" and not target.starts:
        raise refuse(source, f"{name}.starts", target.starts, 'one or more points for motion = "escape"')
    for key, points, slack_m in (("route", target.route, ROUTE_OVERHANG_M), ("starts", target.starts, 0.0)):
        for index, point in enumerate(points):
            if not region.holds(point, slack_m):
                allowed = f"within {slack_m:g} m of the region" if slack_m else "inside the region"
                raise refuse(source, f"{name}.{key}[{index}]", point, allowed)


def _check_target_clear(
    target: Target, name: str, scenario: Scenario, boxes: BoxSet, source: Path | str
) -> None:
    for index, (a, b) in enumerate(pairwise(target.route + target.route[:1])):
        if (hit := boxes.first_hit(a, b)) is not None:
            allowed = f"placed so that the leg to {list(b)} does not pass through {_box_name(scenario, hit)}"
            raise refuse(source, f"{name}.route[{index}]", a, allowed)
    for index, point in enumerate(target.starts):
        if (hit := boxes.first_hit(point, point)) is not None:
            raise refuse(source, f"{name}.starts[{index}]", point, f"outside {_box_name(scenario, hit)}")
