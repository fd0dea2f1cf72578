"""On tracks of made-up points; test_afternoon.py has real pictures."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from calibration.attitude import AttitudeTrack
from calibration.lens.model import optics_of
from calibration.mount.fit import fit_mount
from calibration.mount.picture import describe
from calibration.mount.tracking import stretch_of, stretches
from firmware_bridge.values import AttitudeSample
from service.errors import BadInputError
from service.perception.camera import Frame, Mount
from tests.calibration.afternoon import angle_deg
from tools.bench.build import STRANGER

LENS, MOUNT = STRANGER.down.lens, STRANGER.down.mount
OPTICS = optics_of(LENS)
TILT_ERROR_RAD = np.radians((1.5, -1.0, 0.0))


def angles(times_s, axes):
    swing = 0.25 * np.sin(np.outer(times_s, (5.1, 4.3, 3.7))) * axes
    return swing * np.clip(np.subtract(times_s, 2)[:, None], 0, 1)


def rocked(axes=(1, 1, 1), readout_s=0.0, lens=LENS, mirrored=False):
    """It swings below a hand, over a cluttered floor. The autopilot is not level, and its yaw jumps."""
    rng, times_s = np.random.default_rng(2), np.arange(0, 12, 0.01)
    believed = angles(times_s, axes) + TILT_ERROR_RAD + np.outer(times_s > 7, (0, 0, 0.5))
    rates = np.gradient(angles(times_s, axes), 0.01, axis=0)
    attitude = AttitudeTrack(
        [AttitudeSample(t, *a, r) for t, a, r in zip(times_s, believed, rates, strict=True)]
    )

    def pixels(points_m, when_s):
        turn = Rotation.from_euler("xyz", angles(when_s, axes))
        return OPTICS.pixels((turn.inv().apply(points_m) - (0.1, 0, -0.25)) @ MOUNT.body_from_camera())

    followed = []
    for start_s in np.arange(3, 11, 0.27):
        points_m = rng.uniform((-0.4, -0.4, -1.4), (0.4, 0.4, -0.9), (70, 3))
        taken_s, tracks = start_s + np.array((0, 1, 2, 8, 9, 10)) / 30, []
        for time_s in taken_s:
            rows = pixels(points_m, np.full(70, time_s))[:, 1] / LENS.height - 0.5
            tracks.append(pixels(points_m, time_s + readout_s * rows) + rng.normal(0, 0.15, (70, 2)))
        tracks = np.array(tracks)[:, (np.abs(np.subtract(tracks, (320, 240))) < (320, 240)).all(axis=(0, 2))]
        tracks[3:, :3] += rng.normal(0, 8, (3, 2))[: tracks.shape[1]]
        tracks[..., 0] = 640 - tracks[..., 0] if mirrored else tracks[..., 0]
        sharp = np.tile(np.eye(2), (tracks.shape[1], 1, 1))
        followed.append(stretch_of(taken_s + MOUNT.delay_s, tracks, sharp, optics_of(lens)))
    return fit_mount(followed, attitude, "down", "rocking")


@pytest.mark.parametrize("readout_s", [0.0, 0.025])
def test_rotation_and_delay_are_found(readout_s):
    fit = rocked(readout_s=readout_s)
    assert not fit.weaknesses
    assert angle_deg(Mount(fit.roll_pitch_yaw_deg).body_from_camera(), MOUNT.body_from_camera()) < 0.3
    assert fit.delay_s == pytest.approx(MOUNT.delay_s, abs=0.001)
    assert fit.readout_s == pytest.approx(readout_s, abs=0.004)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"axes": (1, 0, 0)}, "one axis only"),
        ({"axes": (0, 0, 0)}, "no axis"),
        ({"mirrored": True}, "mirrored"),
        ({"lens": replace(LENS, fx=LENS.fx * 0.78, fy=LENS.fy * 0.78)}, "focal length is wrong"),
    ],
)
def test_weak_rocking_says_why(how, said):
    assert said in " ".join(rocked(**how).weaknesses)


def test_a_blank_scene_is_refused():
    rng = np.random.default_rng(0)
    frames = (Frame(1 + n / 10, rng.integers(100, 108, (480, 640), np.uint8)) for n in range(7))
    attitude = AttitudeTrack([AttitudeSample(n / 50, 0, 0, 0, (0, 0, 0)) for n in range(150)])
    with pytest.raises(BadInputError, match="textured"):
        fit_mount(stretches(frames, OPTICS), attitude, "down", "rocking")


def test_a_mount_in_words():
    assert describe(Mount((0, 88, 0), delay_s=0.04)) == (
        "looks down (2.0 degrees off), with the image's top forward (2.0 degrees off), 40.0 ms late"
    )
