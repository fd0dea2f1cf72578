"""Where in the arena a landmark can be seen, and the plan that shows it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration import sketch
from calibration.sketch import Chart
from service.config import Setup
from service.geometry import Array, rotation_matrix
from service.perception.boxes import Boxes
from service.perception.camera import Image
from service.perception.optics import Optics
from service.scenario import Landmark, box_set

_CELLS = (70, 200)  # along the region's longer side
_CELL_M = 0.5  # where those allow
_LEAST_WIDTH_PX = 18.0  # as the planner assumes
_MOST_OBLIQUE_DEG = 65.0
_TURNS = 12


@dataclass(frozen=True, eq=False)
class Coverage:
    """At the take-off height."""

    cells_m: Array
    half_cell_m: Array
    ahead: NDArray[np.int64]  # landmarks in view at the start's heading, which the vehicle keeps
    turning: NDArray[np.bool_]  # whether any heading shows one
    free: NDArray[np.bool_]

    @property
    def share(self) -> float:
        return float((self.ahead[self.free] > 0).mean()) if self.free.any() else 0.0


def coverage_of(setup: Setup) -> Coverage:
    scenario = setup.scenario
    low, sides = np.array(scenario.region.min[:2]), np.subtract(scenario.region.max, scenario.region.min)[:2]
    counts = np.ceil(sides / sides.max() * np.clip(sides.max() / _CELL_M, *_CELLS)).astype(int)
    flat = low + (np.indices(counts).reshape(2, -1).T + 0.5) * sides / counts
    cells_m = np.column_stack((flat, np.full(len(flat), scenario.takeoff_height_m)))
    free, grown_m = np.ones(counts, bool), box_set(scenario.obstacles, setup.clearance_m).corners_m
    spans = np.ceil((grown_m[:, :, :2] - low) * counts / sides - 0.5).clip(0).astype(int)
    for (x0, y0), (x1, y1) in spans[grown_m[:, 1, 2] > scenario.takeoff_height_m].tolist():
        free[x0:x1, y0:y1] = False
    boxes, ahead, turning = Boxes.of(scenario.obstacles), np.zeros(len(flat), int), np.zeros(len(flat), bool)
    yaws_rad = math.radians(scenario.start.yaw_deg) + np.arange(_TURNS) * math.tau / _TURNS
    cameras = [
        (Optics(each), each.mount.body_from_camera()) for each in (setup.front_camera, setup.down_camera)
    ]
    for tag in scenario.tags:
        sights = np.zeros((_TURNS, len(flat)), bool)
        for optics, mounted in cameras:
            near = np.flatnonzero(_readable(tag, cells_m, boxes, optics.focal_px))
            for yaw_rad, sight in zip(yaws_rad if near.size else (), sights, strict=False):
                directions = (tag.position - cells_m[near]) @ rotation_matrix(0, 0, yaw_rad) @ mounted
                sight[near] |= _in_frame(directions, tag.size_m, optics)
        ahead += sights[0]
        turning |= sights.any(axis=0)
    return Coverage(cells_m, sides / counts / 2, ahead, turning, free.ravel())


def _readable(tag: Landmark, cells_m: Array, boxes: Boxes, focal_px: float) -> NDArray[np.bool_]:
    normal, reach_m = tag.arena_from_tag()[:, 0], focal_px * tag.size_m / _LEAST_WIDTH_PX
    face_m = tag.position + 0.05 * normal  # clear of the box that it hangs on
    offsets_m = cells_m - face_m
    ranges_m = np.linalg.norm(offsets_m, axis=1)
    readable = (ranges_m < reach_m) & (
        offsets_m @ normal > ranges_m * math.cos(math.radians(_MOST_OBLIQUE_DEG))
    )
    readable[readable] = ~boxes.near(face_m, reach_m).block(face_m, offsets_m[readable], 0.0)
    return np.asarray(readable, bool)


def _in_frame(directions: Array, size_m: float, optics: Optics) -> NDArray[np.bool_]:
    in_field = np.hypot(directions[:, 0], directions[:, 1]) < optics.max_slope * directions[:, 2]
    half_px = 0.6 * optics.focal_px * size_m / np.linalg.norm(directions, axis=1, keepdims=True)
    pixels = optics.pixels(directions)
    return np.asarray(in_field & ((pixels > half_px) & (pixels < optics.size_px - half_px)).all(axis=1))


def plan(setup: Setup, coverage: Coverage, path_m: Array | None) -> Image:
    scenario = setup.scenario
    points = np.array([scenario.region.min, scenario.region.max, *(tag.position for tag in scenario.tags)])
    (x0, y0, _), (x1, y1, _) = points.min(axis=0) - 0.5, points.max(axis=0) + 0.5
    title = (
        f"Landmarks in view at {scenario.takeoff_height_m:g} m up, facing {scenario.start.yaw_deg:g} degrees"
    )
    chart = Chart(title, ("x, m", x0, x1), ("y, m", y0, y1), (860, 700), to_scale=True)
    colours = (sketch.PALE_RED, *sketch.PALE_GREENS)
    grades = np.where(coverage.ahead > 0, np.minimum(coverage.ahead, 2) + 1, coverage.turning)
    for cell_m, grade in zip(coverage.cells_m[coverage.free, :2], grades[coverage.free], strict=True):
        chart.box(
            (cell_m - coverage.half_cell_m).tolist(), (cell_m + coverage.half_cell_m).tolist(), colours[grade]
        )
    for name, colour in zip(("none", "only by turning", "one", "two or more"), colours, strict=True):
        chart.key(name, colour)
    for box in scenario.obstacles:
        chart.box(*box.corners(), sketch.GREY)
    if path_m is not None:
        chart.dots(path_m[:, :2], sketch.ORANGE, 2)
        chart.key("the camera", sketch.ORANGE)
    for tag in scenario.tags:
        centre, (out, right, _) = np.array(tag.position[:2]), tag.arena_from_tag().T[:, :2]
        chart.line((centre - right * tag.size_m / 2, centre + right * tag.size_m / 2), sketch.BLUE, 3)
        chart.line((centre, centre + 0.25 * out), sketch.BLUE, 2)
        chart.label(str(tag.id), tag.position[:2])
    chart.key("landmark", sketch.BLUE)
    chart.dots(scenario.start.position[:2], sketch.INK, 4)
    chart.label("start", scenario.start.position[:2])
    return chart.image()
