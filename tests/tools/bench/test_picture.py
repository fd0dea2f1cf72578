import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from service.scenario import Region, load_scenario
from tools.bench.picture import draw_flight

SCENARIO = load_scenario("small-loop")
NOTHING = np.empty((0, 4))


def drawn(tmp_path, *paths, scenario=SCENARIO):
    draw_flight(scenario, tmp_path / "flight.png", *paths, "small-loop, seed 1")
    return cv2.imread(str(tmp_path / "flight.png"))


def test_paths_are_drawn_to_scale_with_x_right_and_y_up(tmp_path):
    empty = drawn(tmp_path, NOTHING, [], np.array([]), NOTHING)
    corner = drawn(tmp_path, NOTHING, NOTHING, [(0, -1, 0), (1, 1, 0), (2, 1, 1)], NOTHING)
    rows, columns = np.nonzero((corner != empty).any(axis=2))
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(2, abs=0.1)
    assert columns[rows.argmin()] > columns.max() - 5


@pytest.mark.parametrize("index", range(4))
@pytest.mark.parametrize("columns", [3, 4])
def test_each_input_shows_alone_even_with_unknown_rows(tmp_path, index, columns):
    paths = [NOTHING] * 4
    empty = drawn(tmp_path, *paths)
    paths[index] = np.array([(0, np.nan, np.nan, np.nan), (0.2, 0, 0, 1), (0.9, 1, 0, 2)])[:, :columns]
    assert (drawn(tmp_path, *paths) != empty).any(axis=2).sum() > 100


@pytest.mark.parametrize("far_corner", [(400.0, 3.0, 9.0), (3.5, 400.0, 2.0)])
def test_a_long_hall_still_fits_a_page(tmp_path, far_corner):
    scenario = replace(SCENARIO, region=Region(SCENARIO.region.min, far_corner))
    assert max(drawn(tmp_path, *[[(5.0, 0, 0, 1)]] * 4, scenario=scenario).shape) <= 1200
