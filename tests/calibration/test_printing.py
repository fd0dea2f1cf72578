import subprocess
import sys

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from calibration.camera_file import save_camera
from calibration.lens.board import Board, find_corners
from service.perception.tags import TagDetector
from tests.calibration.afternoon import calibrate
from tests.calibration.photos import PX_PER_M, photograph, rasterise
from tools.bench.cameras import DOWN_CAMERA


@pytest.mark.parametrize(("size_mm", "paper"), [(160, "a4"), (160, "letter"), (55.5, "a4"), (230, "a3")])
def test_tags_are_upright_and_true_to_scale(tmp_path, size_mm, paper):
    calibrate("print", "tags", "3-4,586", "--size-mm", size_mm, "--paper", paper, "--out", tmp_path / "t.pdf")
    page = cv2.resize(
        rasterise(tmp_path / "t.pdf", page=2), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    )
    (tag,) = TagDetector().detect(page)
    assert tag.id == 586
    edges_mm = np.diff(tag.corners, axis=0) * 2000 / PX_PER_M
    assert edges_mm == pytest.approx(size_mm * np.array(((1, 0), (0, -1), (-1, 0))), abs=0.6)


def test_the_board_is_the_one_that_its_caption_names(tmp_path):
    result = calibrate("print", "board", "--squares", "6x8", "--out", tmp_path / "b.pdf")
    board = Board("charuco", 6, 8, 0.024, 0.018)
    assert result["options"] == board.options()
    (corners,) = find_corners(rasterise(tmp_path / "b.pdf"), [board])
    assert len(corners.pixels) == 35
    assert np.ptp(corners.pixels / PX_PER_M - corners.board_m[:, :2], axis=0).max() < 0.0003


def test_our_own_print_gives_the_range_and_a_wrong_edge_fails_the_tape(tmp_path):
    calibrate("print", "tags", "7", "--out", tmp_path / "t.pdf")
    save_camera(DOWN_CAMERA, tmp_path / "camera.toml")
    sheet, rng = rasterise(tmp_path / "t.pdf"), np.random.default_rng(1)
    words = "tape", tmp_path / "p.png", "--lens", tmp_path / "camera.toml", "--distance-m"
    for range_m, turn_deg in ((0.6, 0), (1.5, 35), (3.0, 15)):
        turn, way = Rotation.from_euler("y", turn_deg, True).as_matrix(), np.array((0.2, -0.1, 0.95**0.5))
        cv2.imwrite(str(tmp_path / "p.png"), photograph(sheet, DOWN_CAMERA.lens, turn, way * range_m, rng))
        assert calibrate(*words, range_m, "--size-mm", 160)["range_m"] == pytest.approx(range_m, rel=0.02)
    assert "white border" in calibrate(*words, 3, "--size-mm", 200, exit_code=1)["warnings"][0]
    assert "only the pattern" in calibrate(*words, 3, "--size-mm", 120, exit_code=1)["warnings"][0]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("tags", "1", "--size-mm", 200), "it must be a3"),
        (("tags", "587"), "0 to 586"),
        (("tags", "4-1"), "rising range"),
        (("tags", "1", "--size-mm", "nan"), "must be a number"),
        (("board", "--squares", "12x9"), "too small"),
    ],
)
def test_what_cannot_be_printed_is_refused(tmp_path, words, said):
    assert said in calibrate("print", *words, "--out", tmp_path / "x.pdf", exit_code=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_only_printing_needs_the_extra(tmp_path):
    script = "import sys; sys.modules['reportlab'] = None; from tools.cli.main import main; main()"
    words = [sys.executable, "-c", script, "calibrate", "print", "board", "--out", tmp_path / "b.pdf"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "[print]" in done.stderr
