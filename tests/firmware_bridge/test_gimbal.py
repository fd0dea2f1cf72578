import math

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav
from scipy.spatial.transform import Rotation

from firmware_bridge.gimbal import GimbalLink, Pointing
from firmware_bridge.values import AttitudeSample
from tests.firmware_bridge.pair import STAND_INS, Pair
from tools.bench.autopilot import PX4
from tools.bench.autopilot.gimbal import Gimbal

LEVELLED = 12


def fitted(stand_in, **options):
    pair = Pair(stand_in, **options)
    pair.autopilot.gimbal = Gimbal(stand_in is PX4, np.random.default_rng(1))
    pair.link.gimbal = GimbalLink(zooms=True)
    return pair.ready()


def yaw_pitch_rad(sample):
    w, x, y, z = sample.level_from_gimbal
    return Rotation.from_quat((x, y, z, w)).as_euler("ZYX")[:2]


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_it_points_and_zooms_at_the_lowest_baud_and_gives_the_gimbal_back(stand_in):
    pair = fitted(stand_in, baud=230400)
    link, gimbal = pair.link.gimbal, pair.autopilot.gimbal
    pair.run(0.3)
    assert not pair.commands()
    link.wanted = Pointing(0.7, 1.2, 0.5)
    pair.run(1.5)
    truth = gimbal.truth(pair.vehicle.truth)
    assert truth.roll_pitch_yaw_rad[1:] == pytest.approx((0.7, 1.2), abs=0.01)
    sample = link.take_samples()[-1]
    assert yaw_pitch_rad(sample) == pytest.approx((1.2, 0.7), abs=0.03)
    assert (sample.zoom_share, gimbal.controller) == (0.5, (1, 191))
    assert pair.link.status.not_ready is None
    assert pair.link.rates_hz["ATTITUDE"] >= 95
    link.wanted = None
    pair.run(0.1)
    assert gimbal.controller == (0, 0)


def status(flags, q):
    return mav.MAVLink_gimbal_device_attitude_status_message(0, 0, 0, flags, q, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("frame", "yaw_rad"), [(0, -0.5), (32, -0.5), (16 | 32, -0.5), (16, -1.5), (64, -1.5)]
)
def test_yaw_is_from_the_heading_in_whichever_frame_it_is_reported(frame, yaw_rad):
    link = GimbalLink(zooms=False)
    x, y, z, w = Rotation.from_euler("ZYX", (0.5, -0.4, 0)).as_quat()
    link.on_message(status(LEVELLED | frame, (w, x, y, z)), AttitudeSample(0, 0.1, 0.1, 1.0, (0, 0, 0)), 1.0)
    assert yaw_pitch_rad(link.take_samples()[0]) == pytest.approx((yaw_rad, 0.4))


@pytest.mark.parametrize(
    ("flags", "q"), [(0, (1, 0, 0, 0)), (LEVELLED, (0,) * 4), (LEVELLED, (math.nan,) * 4)]
)
def test_a_useless_report_is_explained_and_not_used(flags, q):
    link = GimbalLink(zooms=False)
    link.on_message(status(flags, q), AttitudeSample(0, 0, 0, 0, (0, 0, 0)), 1.0)
    assert link.flaw
    assert not link.take_samples()


@pytest.mark.parametrize(("level", "age_s", "share"), [(40, 0.1, 0.4), (40, 1, None), (math.nan, 0.1, None)])
def test_a_zoom_that_is_old_or_unknown_is_not_guessed(level, age_s, share):
    link = GimbalLink(zooms=True)
    link.on_message(mav.MAVLink_camera_settings_message(0, 0, level, 0), None, 0.0)
    link.on_message(status(LEVELLED, (1, 0, 0, 0)), AttitudeSample(0, 0, 0, 0, (0, 0, 0)), age_s)
    assert link.take_samples()[0].zoom_share == share
