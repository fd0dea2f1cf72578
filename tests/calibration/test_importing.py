import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from calibration.camera_file import read_lens
from calibration.lens.importing import import_lens
from service.errors import BadInputError
from service.perception.camera import Lens
from tests.calibration.afternoon import calibrate

LENS = Lens(640, 480, 501.5, 502.5, 322.0, 238.0, "pinhole", (-0.1, 0.02, 1e-05, 0.0, 0.0))
K = [501.5, 0, 322, 0, 502.5, 238, 0, 0, 1]
ROS = f"""image_width: 640
image_height: 480
camera_matrix:
  rows: 3
  cols: 3
  data: {K}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [-0.1, 0.02, 1e-05, 0., 0]}}
"""
ECHO = (
    f"header:\n  seq: 1\nheight: 480\nwidth: 640\nD: {list(LENS.distortion)}\nK: {K}\nroi:\n  width: 0\n---\n"
)
OST = """# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo]

camera matrix
501.5 0 322
0 502.5 238
0 0 1

distortion
-0.1 0.02 0.00001 0 0
"""
KALIBR = """%YAML:1.0
cam0: {camera_model: omni, intrinsics: [1.7, 800, 800, 320, 240], resolution: [640, 480]}
cam1:
  camera_model: pinhole
  intrinsics: [501.5, 502.5, 322, 238]
  distortion_model: equidistant
  distortion_coeffs: [0.01, 0.02, 0, 0]
  resolution: [640, 480]
"""


def imported(tmp_path, text, *more, name="in.yaml", exit_code=0):
    (tmp_path / name).write_bytes(text.encode())
    return calibrate("import", tmp_path / name, "--out", tmp_path / "c.toml", *more, exit_code=exit_code)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ros.yaml", ROS),
        ("windows.yaml", "\ufeff" + ROS.replace("\n", "\r\n")),
        ("echo.txt", ECHO * 2),
        ("ost.txt", OST),
        (
            "rows.json",
            json.dumps({"mtx": [K[:3], K[3:6], K[6:]], "dist": [LENS.distortion], "size": [640, 480]}),
        ),
    ],
)
def test_formats(tmp_path, name, text):
    assert imported(tmp_path, text, name=name)["trusted"]
    assert read_lens(tmp_path / "c.toml") == LENS


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_what_opencv_itself_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(path := tmp_path / f"in{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    for number, scale in ((1, 1.0), (2, 2.0)):
        storage.write(f"M{number}", np.reshape(K, (3, 3)))
        storage.write(f"D{number}", scale * np.array([LENS.distortion]))
    storage.release()
    assert import_lens(path, None, "auto", None).lens == LENS
    assert import_lens(path, "2", "auto", None).lens.distortion[0] == -0.2


def test_kalibr_with_several_cameras(tmp_path):
    assert "cam0.camera_model is 'omni'" in imported(tmp_path, KALIBR, exit_code=2)
    assert "one of cam0, cam1" in imported(tmp_path, KALIBR, "--camera", "cam2", exit_code=2)
    imported(tmp_path, KALIBR, "--camera", "cam1")
    assert read_lens(tmp_path / "c.toml") == replace(LENS, model="fisheye", distortion=(0.01, 0.02, 0, 0))


def test_fourteen_coefficients_called_plumb_bob(tmp_path):
    imported(tmp_path, ROS.replace("0., 0]", "0, 0" + ", 0.001" * 9 + "]"))
    assert len(read_lens(tmp_path / "c.toml").distortion) == 14


def test_a_doubtful_lens_goes_only_in_a_new_file(tmp_path):
    sizeless = ROS.replace("image_width: 640\n", "")
    first = imported(tmp_path, sizeless)
    assert (first["width"], first["height"], first["trusted"]) == (640, 480, False)
    assert "--size" in imported(tmp_path, sizeless, exit_code=1)["warnings"][0]
    for fy, k1, word in ((900, 0, "square"), (600, -3, "turns back")):
        text = f"K: [600, {fy}, 320, 240]\nD: [{k1}, 0, 0, 0, 0]\nresolution: [640, 480]"
        assert word in imported(tmp_path, text, exit_code=1)["warnings"][0]


def test_a_matrix_from_another_resolution_replaces_no_lens_until_it_is_mended(tmp_path):
    copied = ROS.replace("640", "1280").replace("480", "960")
    imported(tmp_path, ROS)
    assert "another resolution" in imported(tmp_path, copied, exit_code=1)["warnings"][0]
    assert read_lens(tmp_path / "c.toml") == LENS
    mended = imported(tmp_path, copied, "--size", "640x480", "--scale-to", "1280x960")
    assert (mended["width"], mended["fx"], mended["cx"]) == (1280, 1003, 644.5)
    assert "cropped" in imported(tmp_path, ROS, "--scale-to", "1280x720", exit_code=2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no camera_matrix"),
        ("a: [", "line 1"),
        ("<a>", "not valid XML"),
        (ROS + "image_width: 320\n", "given twice"),
        (ROS.replace("501.5", ".nan"), "finite number"),
        (ROS.replace("501.5", "501,5"), "camera_matrix is"),
        (ROS.replace(str(K), str([0] * 9)), "never calibrated"),
        (ROS.replace("640", "320").replace("480", "240"), "another resolution"),
        (ROS.replace("plumb_bob", "fov"), "distortion_model is 'fov'"),
        (ROS.replace("distortion_model: plumb_bob\n", "").replace("0., 0]", "0]"), "--model fisheye"),
    ],
)
def test_bad_files_are_refused_by_cause(tmp_path, text, said):
    assert said in imported(tmp_path, text, exit_code=2)
    assert not (tmp_path / "c.toml").exists()


@settings(max_examples=150)
@given(
    st.sampled_from([ROS, ECHO, OST, KALIBR]), st.integers(0, 200), st.text("[]{}:,&*?!-\n 09e", max_size=3)
)
def test_a_damaged_file_never_gives_a_traceback(tmp_path_factory, text, place, damage):
    (path := tmp_path_factory.getbasetemp() / "damaged.yaml").write_text(
        text[:place] + damage + text[place + 2 :]
    )
    try:
        lens = import_lens(path, None, "auto", None).lens
    except BadInputError as error:
        assert str(path) in str(error)
    else:
        assert 0 < lens.cx < lens.width


@pytest.mark.parametrize(
    ("name", "model", "published"),
    [
        ("ros_raspicam/camerav1_1280x720.yaml", "pinhole", (1266.78, 1267.33, 608.46, 374.61)),
        ("ros_raspicam/camerav2_1280x720.yaml", "pinhole", (1276.70, 1274.34, 634.89, 379.83)),
        ("ros_raspicam/camerav2_1280x960.yaml", "pinhole", (999.46, 996.96, 642.26, 474.15)),
        ("ros_raspicam/camerav2_1640x1232.yaml", "pinhole", (999.46, 996.96, 642.26, 474.15)),
        ("ros_raspicam/camerav2_410x308.yaml", "pinhole", (322.07, 320.87, 199.27, 155.25)),
        ("kalibr_openvins/euroc_mav.yaml", "pinhole", (458.65, 457.30, 367.22, 248.38)),
        ("kalibr_openvins/rs_t265.yaml", "fisheye", (282.02, 280.71, 415.96, 396.66)),
        ("kalibr_multicam/example_camera-initial.yaml", "fisheye", (604.275, 603.477, 698.808, 573.422)),
        ("opencv/tutorial_camera_charuco.yml", "pinhole", (452.51, 456.77, 317.70, 277.75)),
    ],
)
def test_real_files(tmp_path, data, name, model, published):
    result = calibrate("import", data / "calibration-files" / name, "--out", tmp_path / "c.toml")
    assert [result[key] for key in ("fx", "fy", "cx", "cy")] == pytest.approx(published, abs=0.006)
    assert result["model"] == model
    assert result["trusted"] == ("1640" not in name)
