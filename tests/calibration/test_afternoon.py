"""The steps in order, through the real commands, on a vehicle of which the files at first know nothing."""

import math

import msgspec
import numpy as np
import pytest

from calibration.files import update_toml
from service.config import load_setup
from tests.calibration.afternoon import HALL, ROCKING, WALK, angle_deg, calibrate, record
from tests.calibration.photos import board_photos, rasterise, save
from tools.bench.build import STRANGER
from tools.bench.lockstep import fly_lockstep
from tools.bench.trial import Trial

pytestmark = pytest.mark.slow

CONFIG = """scenario = "hall.toml"
link = { device = "autopilot" }
cameras.down = { calibration = "down.toml", pipe = "down.frames" }
cameras.front = { calibration = "front.toml", pipe = "front.frames" }
"""
CAMERAS = {"down": STRANGER.down, "front": STRANGER.front}


@pytest.mark.parametrize(("autopilot", "seed"), [("ardupilot", 1), ("px4", 2)])
def test_from_a_box_of_parts_to_a_mission(tmp_path, autopilot, seed):
    (config := tmp_path / "tiercel.toml").write_text(CONFIG)
    room = {key: value for key, value in msgspec.to_builtins(HALL).items() if key != "tags"}
    (tmp_path / "hall.toml").write_bytes(msgspec.toml.encode(room | {"target": {"tag_id": 0, "size_m": 0.2}}))
    rng = np.random.default_rng(seed)

    def trial(kind, name, **more):
        update_toml(config, {"mission.kind": kind})
        log = tmp_path / f"{name}.mcap"
        return Trial(HALL, seed, autopilot=autopilot, build=STRANGER, installed=config, log=log, **more)

    def by_tape(place_m):
        return rng.normal(place_m, 0.004).round(3).tolist()

    options = calibrate("print", "board", "--out", tmp_path / "board.pdf")["options"].split()
    for name, camera in CAMERAS.items():
        photos = save(
            board_photos(rasterise(tmp_path / "board.pdf"), camera.lens, 24, seed=seed), tmp_path / name
        )
        calibrate("camera", photos, *options, "--out", tmp_path / f"{name}.toml")

    record(trial("record", "rocking", carried=ROCKING))
    places = [word for name, c in CAMERAS.items() for word in (f"--{name}-at", *by_tape(c.mount.position_m))]
    calibrate("mount", tmp_path / "rocking.mcap", "--config", config, *places)

    record(trial("record", "walk", carried=WALK))
    known = [word for tag in HALL.tags[::3] for word in ("--known", tag.id, *by_tape(tag.position))]
    calibrate("survey", tmp_path / "walk.mcap", "--config", config, "--size-mm", 160, *known)

    assert not fly_lockstep(trial("response", "steps")).hazards
    response = calibrate("response", tmp_path / "steps.mcap", "--config", config, "--apply", "all")

    setup = load_setup(config)
    pairs = (setup.down_camera, STRANGER.down), (setup.front_camera, STRANGER.front)
    errors = {
        "focal": max(max(abs(a.lens.fx / b.lens.fx - 1), abs(a.lens.fy / b.lens.fy - 1)) for a, b in pairs),
        "mount_deg": max(angle_deg(a.mount.body_from_camera(), b.mount.body_from_camera()) for a, b in pairs),
        "delay_s": max(abs(a.mount.delay_s - b.mount.delay_s) for a, b in pairs),
        "landmark_m": max(
            math.dist(a.position, b.position) for a, b in zip(setup.scenario.tags, HALL.tags, strict=True)
        ),
        "lag_s": abs(response["forward_lag_s"] - STRANGER.attitude_lag_s),  # the link's own is part of it
    }
    verdict = fly_lockstep(trial("search", "mission"))
    errors["position_m"] = math.sqrt(np.mean(verdict.fixed_errors_m**2))
    print(errors)
    limits = {
        "focal": 0.01,
        "mount_deg": 1,
        "delay_s": 0.005,
        "landmark_m": 0.03,
        "lag_s": 0.03,
        "position_m": 0.1,
    }
    assert all(errors[key] <= limit for key, limit in limits.items()), errors
    assert verdict.failure is None
    assert not verdict.hazards

    # The table written for the new gains is a prediction: fly them.
    assert not fly_lockstep(trial("response", "again")).hazards
    again = calibrate("response", tmp_path / "again.mcap", "--config", config)
    assert again["travel_carry"] == pytest.approx(setup.config.planner.response.travel_carry, abs=0.025)
