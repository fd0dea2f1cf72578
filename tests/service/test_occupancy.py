import math
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from service.errors import BadInputError
from service.geometry import rotate
from service.map_edits import edited
from service.occupancy import rectangles_m
from service.occupancy_file import OccupancyGrid, read_grid
from service.orders import MapEdit
from service.scenario import Scenario, box_set, load_scenario

REAL_MAPS = Path(__file__).parents[3] / "shared/data/occupancy-maps"
SCENARIO = """
[map]
file = "maps/floor.yaml"
[region]
min = [0.5, 0.5, 0.5]
max = [7.5, 5.5, 2.6]
[start]
position = [1.5, 1.5, 1.0]
[target]
tag_id = 0
size_m = 0.2
"""
LEVELS = np.array([[0, 128, 205, 206, 254, 255]], np.uint8)
BLOCKED = [True, True, True, False, False, False]


def describe(folder, **changes):
    keys = {"image": "floor.png", "resolution": 0.1, "origin": [0, 0, 0], "negate": 0}
    keys |= {"occupied_thresh": 0.65, "free_thresh": 0.25} | changes
    (folder / "floor.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return folder / "floor.yaml"


def blocked_in(folder, pixels, **changes):
    Image.fromarray(pixels).save(folder / "floor.png")
    return read_grid(describe(folder, **changes)).blocked[0].tolist()


@pytest.fixture
def path(tmp_path):
    """An 8 x 6 m floor with a block from (5, 4) to (6, 5)."""
    pixels = np.full((60, 80), 254, np.uint8)
    pixels[10:20, 50:60] = 0
    (tmp_path / "maps").mkdir()
    blocked_in(tmp_path / "maps", pixels)
    (tmp_path / "hall.toml").write_text(SCENARIO)
    return tmp_path / "hall.toml"


def is_solid(scenario, x, y):
    return box_set(scenario.obstacles).first_hit((x, y), (x, y)) is not None


def test_unknown_grey_is_blocked_whatever_the_thresholds(tmp_path):
    assert blocked_in(tmp_path, LEVELS) == blocked_in(tmp_path, LEVELS, free_thresh=0.6) == BLOCKED
    assert blocked_in(tmp_path, LEVELS, free_thresh=0.1) == [True] * 4 + [False] * 2


def test_every_encoding_gives_the_same_cells(tmp_path):
    colour = np.dstack([LEVELS] * 3)
    assert blocked_in(tmp_path, colour) == BLOCKED
    assert blocked_in(tmp_path, np.dstack((colour, np.full_like(LEVELS, 255)))) == BLOCKED
    assert blocked_in(tmp_path, LEVELS.astype(np.uint16) * 257) == BLOCKED
    assert blocked_in(tmp_path, 255 - LEVELS, negate="true", resolution="5e-2", mode="Scale") == BLOCKED
    assert blocked_in(tmp_path, np.array([[100, 255, 50, 5, 0, 0]], np.uint8), mode="raw") == BLOCKED
    for data in (
        b"P2\n# saved\n6 1\n255\n0 128 205 206 254 255\n",
        b"P5 6 1 100\n" + bytes((0, 50, 80, 81, 99, 100)),
        b"P5 6 1 65535\n" + (LEVELS.astype(int) * 257).astype(">u2").tobytes(),
    ):
        (tmp_path / "floor.pgm").write_bytes(data)
        assert read_grid(describe(tmp_path, image="floor.pgm")).blocked[0].tolist() == BLOCKED


def test_what_is_transparent_is_unknown(tmp_path):
    assert blocked_in(tmp_path, np.array([[[255, 255], [255, 254], [255, 0]]], np.uint8)) == [
        False,
        True,
        True,
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from((0, math.pi / 2, math.pi)) | st.floats(-4, 4))
def test_rectangles_cover_all_that_is_blocked_and_little_else(seed, yaw_rad):
    rng = np.random.default_rng(seed)
    grid = OccupancyGrid(rng.random((14, 20)) < rng.uniform(0, 0.3), 0.1, (0.33, -0.21), yaw_rad)
    spans = rectangles_m(grid, (-3, -3), (3, 3), 10_000)
    cells = rng.uniform(-2, 21, (3000, 2))
    points = np.column_stack(rotate(cells.T * 0.1, yaw_rad)) + grid.origin_m
    cells, points = cells[(np.abs(points) < 3).all(axis=1)], points[(np.abs(points) < 3).all(axis=1)]
    covers = ((points[:, None] >= spans[:, :2]) & (points[:, None] <= spans[:, 2:])).all(axis=2).sum(axis=1)
    padded = np.pad(grid.blocked, 12, constant_values=True)
    x, y = np.floor(cells).astype(int).T + 12
    assert covers.max() == 1 and covers[padded[y, x]].all()
    reach = range(1) if yaw_rad % (math.pi / 2) == 0 else range(-2, 3)
    assert np.any([padded[y + j, x + i] for i in reach for j in reach], axis=0)[covers > 0].all()


def test_a_map_becomes_boxes_that_need_no_file(path):
    scenario = load_scenario(path)
    assert len(scenario.obstacles) == 5  # the block, and the four sides beyond the picture
    assert is_solid(scenario, 5.01, 4.01) and is_solid(scenario, 8.01, 3) and not is_solid(scenario, 5.5, 1.5)
    assert all(box.size[2] > 2.6 for box in scenario.obstacles)
    assert msgspec.json.decode(msgspec.json.encode(scenario), type=Scenario) == scenario


def test_a_map_can_be_turned_lowered_and_added_to(path):
    text = SCENARIO.replace("[region]", "rotate_deg = -90\nheight_m = 1.2\n[region]")
    text = text.replace("0.5, 0.5, 0.5", "0.5, -7.5, 0.5").replace("1.5, 1.5", "1.5, -1.5")
    path.write_text(text + "[[obstacles]]\ncenter = [3, -3]\nsize = [1, 1, 2]\n")
    scenario = load_scenario(path)
    assert is_solid(scenario, 4.01, -5.01) and not is_solid(scenario, 3.99, -5.01)
    assert [box.size[2] for box in scenario.obstacles] == [2] + [1.2] * 5


def test_an_edited_box_is_no_longer_the_maps(path):
    revised = edited(load_scenario(path), MapEdit("obstacle", 0, {"size": (1, 1, 1)}))
    assert [box.from_map for box in revised.obstacles] == [False] + [True] * 4


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("1.5, 1.5", "5.5, 3.8", r"unknown space from \[5.00, 4.00\] to \[6.00, 5.00\]"),
        ("7.5, 5.5", "300, 300", "at most 40000 square metres"),
        ("floor.yaml", "floor.png", "name the YAML file"),
        ("floor.yaml", "none.yaml", "none.yaml: cannot be read"),
    ],
)
def test_a_bad_scenario_is_refused(path, old, new, words):
    path.write_text(SCENARIO.replace(old, new))
    with pytest.raises(BadInputError, match=words):
        load_scenario(path)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"resolution": "0,05"}, "resolution is '0,05'"),
        ({"origin": "[0, 0, nan]"}, r"origin\[2\] is nan"),
        ({"origin": "[0, 0"}, "not valid YAML"),
        ({"negate": "0\nnegate: 1"}, "negate is given twice"),
        ({"negate": 1, "mode": "raw"}, "negate is 1"),
        ({"image": "floor.yaml"}, "not a readable map"),
        ({"resolution": 0.001}, "limit is 64 million"),
    ],
)
def test_a_bad_map_is_refused(path, changes, words):
    describe(path.parent / "maps", **changes)
    with pytest.raises(BadInputError, match=words):
        load_scenario(path)


@pytest.mark.parametrize("side", [9000, 12_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    (tmp_path / "floor.png").write_bytes(f"P5 {side} {side} 255\n".encode())
    with pytest.raises(BadInputError, match="at most 64 million pixels"):
        read_grid(describe(tmp_path))


def test_too_many_boxes_are_refused(path):
    speckle = np.where(np.random.default_rng(1).random((600, 800)) < 0.2, 0, 254).astype(np.uint8)
    blocked_in(path.parent / "maps", speckle, resolution=0.01)
    with pytest.raises(BadInputError, match="limit of 30000 boxes"):
        load_scenario(path)


@pytest.mark.skipif(not REAL_MAPS.is_dir(), reason="the real maps are not in ../shared/data")
@pytest.mark.parametrize(
    ("name", "free"), [("willow-2010-02-18-0.10", 109207), ("tb3_sandbox", 7903), ("depot", 179481 - 8894)]
)
def test_real_maps_keep_exactly_their_known_free_cells(name, free):
    grid = read_grid(REAL_MAPS / f"{name}.yaml")
    spans = rectangles_m(grid, (-20, -20), (70, 70), 30_000)
    whole_m2 = np.prod(spans[:, 2:].max(axis=0) - spans[:, :2].min(axis=0))
    assert (whole_m2 - (spans[:, 2:] - spans[:, :2]).prod(axis=1).sum()) / grid.cell_m**2 == pytest.approx(
        free
    )
