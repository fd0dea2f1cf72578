from pathlib import Path

import cv2
import numpy as np
import pytest

from calibration.tag_image import tag_bitmap
from service.errors import BadInputError

REFERENCES = Path(__file__).parents[3] / "shared/data/tags/reference_bitmaps"


@pytest.mark.skipif(not REFERENCES.is_dir(), reason="the official tag images are not here")
@pytest.mark.parametrize("tag_id", [0, 1])
def test_matches_the_official_image(tag_id):
    official = cv2.imread(str(REFERENCES / f"tag36_11_{tag_id:05}.png"), cv2.IMREAD_GRAYSCALE)
    assert np.array_equal(tag_bitmap(tag_id), official)


def test_every_id_has_its_own_image():
    assert len({tag_bitmap(tag_id).tobytes() for tag_id in range(587)}) == 587


@pytest.mark.parametrize("tag_id", [-1, 587])
def test_refuses_an_id_outside_the_family(tag_id):
    with pytest.raises(BadInputError, match="0 to 586"):
        tag_bitmap(tag_id)
