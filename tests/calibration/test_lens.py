import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest

from calibration.camera_file import read_lens, save_camera
from calibration.lens.board import Board
from service.config import load_setup
from service.errors import BadInputError
from service.perception.camera import Lens, load_camera
from tests.calibration.afternoon import calibrate
from tests.calibration.photos import board_photos, save
from tools.bench.cameras import DOWN_CAMERA

LENS = Lens(400, 300, 330.0, 330.0, 204.0, 146.0, distortion=(-0.2, 0.06, 0.0, 0.0, 0.0))
FISHEYE = Lens(424, 400, 150.0, 150.0, 208.0, 203.0, "fisheye", (-0.01, 0.03, -0.02, 0.003))
BOARD = Board("charuco", 7, 6, 0.02, 0.015, "DICT_4X4_50")
CHESS = Board("chessboard", 8, 7, 0.02)


def sheet_of(board):
    if board.kind == "charuco":
        return board.charuco().generateImage((board.columns * 80 + 80, board.rows * 80 + 80), marginSize=40)
    squares = (np.indices((board.rows, board.columns)).sum(axis=0) % 2 * 255).astype(np.uint8)
    return np.pad(squares.repeat(80, 0).repeat(80, 1), 60, constant_values=255)


def camera(photos, board, out, *more, exit_code=0):
    return calibrate("camera", photos, *board.options().split(), "--out", out, *more, exit_code=exit_code)


def assert_recovers(result, lens):
    assert result["model"] == lens.model
    assert (result["fx"], result["fy"]) == pytest.approx((lens.fx, lens.fy), rel=0.01)
    assert (result["cx"], result["cy"]) == pytest.approx((lens.cx, lens.cy), abs=2)
    assert abs(result["fx"] - lens.fx) < 4 * result["fx_sigma_px"]


def turned_by_exif(image):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    jpeg = cv2.imencode(".jpg", image)[1].tobytes()
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


@pytest.fixture(scope="module")
def old_layout():
    return list(board_photos(sheet_of(replace(BOARD, old_layout=True)), LENS, 14))


def test_an_untidy_folder_of_an_old_board_described_sideways(tmp_path, old_layout):
    folder = save(old_layout[2:], tmp_path / "photos")
    (folder / "phone.JPG").write_bytes(turned_by_exif(old_layout[0]))
    (folder / "cut.png").write_bytes(b"\x89PNG")
    (folder / "notes.txt").write_text("taken on Monday")
    cv2.imwrite(str(folder / "large.png"), cv2.resize(old_layout[1], None, fx=2, fy=2))
    cv2.imwrite(str(folder / "tiny.png"), np.zeros((2, 2), np.uint8))
    save_camera(DOWN_CAMERA, out := tmp_path / "down.toml")
    out.write_text("# serial 42\n" + out.read_text())
    result = camera(folder, replace(BOARD, columns=6, rows=7), out)
    assert_recovers(result, LENS)
    assert result["views"] == 13
    for said in (
        "cut.png",
        "large.png",
        "tiny.png",
        "before version 4.6",
        "other way round",
        "mount is kept",
    ):
        assert said in " ".join(result["notes"])
    assert load_camera(out).lens.fx == result["fx"]
    assert load_camera(out).mount == DOWN_CAMERA.mount
    assert out.read_text().startswith("# serial 42")
    assert load_camera(tmp_path / "down.toml.bak") == DOWN_CAMERA
    assert cv2.imread(result["picture"]) is not None


def test_a_fisheye_is_recognised(tmp_path):
    folder = save(board_photos(sheet_of(CHESS), FISHEYE, 12, tilt_deg=25), tmp_path / "photos")
    assert_recovers(camera(folder, replace(CHESS, columns=7, rows=8), tmp_path / "c.toml"), FISHEYE)
    assert len(read_lens(tmp_path / "c.toml").distortion) == 4


def test_face_on_views_replace_nothing(tmp_path):
    folder = save(board_photos(sheet_of(BOARD), LENS, 8, tilt_deg=1), tmp_path / "photos")
    save_camera(DOWN_CAMERA, out := tmp_path / "down.toml")
    assert "face on" in camera(folder, BOARD, out, exit_code=1)["warnings"][0]
    assert load_camera(out) == DOWN_CAMERA


def test_a_wrong_description_is_diagnosed(tmp_path, old_layout):
    chess = save(board_photos(sheet_of(CHESS), LENS, 1, spread=0), tmp_path / "chess")
    markers, out = save(old_layout[:2], tmp_path / "markers"), tmp_path / "c.toml"
    assert "try 8x7" in camera(chess, replace(CHESS, columns=7, rows=6), out, exit_code=2)
    assert "DICT_4X4_1000" in camera(markers, replace(BOARD, dictionary="DICT_6X6_250"), out, exit_code=2)
    assert "check --squares" in camera(markers, replace(BOARD, columns=9, rows=5), out, exit_code=2)
    assert not out.exists()


def test_a_configured_camera_is_guided_and_the_result_records_but_does_not_fly(tmp_path, config, old_layout):
    save([image for image in old_layout for _ in ("moving", "held")], tmp_path / "frames")
    config.write_text(config.read_text().replace('pipe = "down.frames"', 'file = "frames"'))
    (tmp_path / "down.toml").unlink()
    assert_recovers(camera(config, BOARD, tmp_path / "down.toml", "--camera", "down"), LENS)
    assert load_setup(config, "record").down_camera.lens.width == LENS.width
    with pytest.raises(BadInputError, match="calibrate mount"):
        load_setup(config)


def test_only_a_camera_file_is_replaced(tmp_path, config):
    before = config.read_bytes()
    assert "Only a camera file" in camera(tmp_path, BOARD, config, exit_code=2)
    assert config.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "board", "fx", "fy"),
    [
        ("chessboard_lifecam_640", Board("chessboard", 11, 11, 0.0254), 703.75, 702.28),
        ("charuco_lifecam_640", Board("charuco", 8, 8, 0.0254, 0.01905, "DICT_4X4_1000"), 679.4, 679.9),
    ],
)
def test_real_photos(tmp_path, data, name, board, fx, fy):
    result = camera(data / "calibration-photos" / name, board, tmp_path / "c.toml")
    assert (result["fx"], result["fy"]) == pytest.approx((fx, fy), rel=0.01)


@pytest.mark.slow
def test_the_real_weak_set_is_called_weak(tmp_path, data):
    photos, out = data / "calibration-photos/chessboard_picam_640", tmp_path / "c.toml"
    result = camera(photos, Board("chessboard", 8, 8, 0.0254), out, exit_code=1)
    assert "fx and fy differ" in " ".join(result["warnings"])
    assert not out.exists()
