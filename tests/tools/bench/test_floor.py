from pathlib import Path

import cv2
import numpy as np
import pytest

from service.errors import BadInputError
from tools.bench.floor import generated_floor, load_floor

MARBLE = Path(__file__).parents[4] / "shared/data/textures/indoor/marble_1.png"


@pytest.fixture(scope="module")
def tile():
    return generated_floor(np.random.default_rng(0)).tile


def test_the_generated_floor_has_the_stated_spread_and_no_seam(tile):
    assert tile.std() == pytest.approx(20, abs=0.5)
    grey = tile.astype(float)
    assert np.std(grey[0] - grey[-1]) < 1.2 * np.std(np.diff(grey, axis=0))


@pytest.mark.skipif(not MARBLE.exists(), reason="the floor photographs are not here")
def test_its_corners_are_no_stronger_than_a_real_floors(tile):
    def strongest(image):
        return cv2.cornerMinEigenVal(cv2.pyrDown(image[:400, :400]), 3).max()

    assert strongest(tile) < strongest(load_floor(MARBLE).tile)


@pytest.mark.parametrize("shape", [(37, 51), (1500, 2100, 3), (16, 8000)])
def test_a_photograph_of_any_shape_fades_to_its_mean_with_distance(tmp_path, shape):
    cv2.imwrite(str(tmp_path / "floor.bmp"), np.random.default_rng(0).integers(0, 200, shape, np.uint8))
    floor = load_floor(tmp_path / "floor.bmp")
    assert max(floor.tile.shape) <= 2048
    assert floor.texels(50.0, 50.0).image == pytest.approx(100, abs=5)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "cannot be read"),
        (b"", "not a readable image"),
        (b"carpet", "not a readable image"),
        (cv2.imencode(".png", np.zeros((4, 40), np.uint8))[1].tobytes(), "40x4"),
        (cv2.imencode(".png", np.zeros((20, 9000), np.uint8))[1].tobytes(), "9000x20"),
        (bytes(33 * 2**20), "32 MiB"),
    ],
    ids=["missing", "empty", "text", "tiny", "wide", "huge"],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, complaint):
    path = tmp_path / "floor.png"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInputError, match=f"floor.png.*{complaint}"):
        load_floor(path)
