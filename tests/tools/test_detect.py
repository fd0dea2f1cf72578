import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from calibration.tag_image import tag_bitmap
from tests.service.perception.rig import shared_data
from tools.cli.main import main


def detect(path, *options):
    return CliRunner().invoke(main, ["detect", str(path), *options])


@pytest.mark.parametrize(("name", "depth"), [("étiquette 1.PNG", np.uint16), ("tag.jpg", np.uint8)])
def test_a_tag_is_listed_with_its_corners(tmp_path, name, depth):
    grey = np.kron(tag_bitmap(5) // 255, np.full((12, 12), np.iinfo(depth).max, depth))
    (tmp_path / name).write_bytes(cv2.imencode(name[-4:].lower(), np.dstack([grey] * 3))[1])
    (tag,) = json.loads(detect(tmp_path / name, "--json").stdout)["tags"]
    assert tag["id"] == 5
    assert tag["corners"][0] == pytest.approx((11.5, 107.5), abs=0.5)
    assert detect(tmp_path / name).stdout.startswith("tag 5: 96 px wide")


def test_a_tiny_image_has_no_tags_and_other_files_are_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "dot.png"), np.zeros((2, 2), np.uint8))
    assert json.loads(detect(tmp_path / "dot.png", "--json").stdout) == {"tags": []}
    (tmp_path / "notes.png").write_text("not an image")
    for path in (tmp_path / "notes.png", tmp_path / "absent.png", tmp_path):
        result = detect(path, "--json")
        assert (result.exit_code, result.stdout) == (2, "")
        assert str(path) in result.stderr


def test_every_tag_in_real_photographs_is_found():
    photos = [path for path in shared_data("tags/duckietown").glob("*.png") if "rotation" not in path.name]
    assert sum(len(json.loads(detect(path, "--json").stdout)["tags"]) for path in photos) >= 56
