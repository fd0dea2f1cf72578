"""Writes the files that a user would have written for the bench's vehicle."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from calibration.camera_file import save_camera
from service.perception.camera import Camera
from tools.bench.autopilot import gimbal
from tools.bench.trial import Trial

SOCKET = "operator.sock"
PORT = "autopilot"
CERTIFICATES = "certificates"

# No calibration is perfect. One sigma of each error:
_FOCAL_ERROR = 0.003
_CENTRE_ERROR_PX = 1.0
_MOUNT_ERROR_DEG = 0.2
_DELAY_ERROR_S = 0.001


def frames_pipe(folder: Path, camera: str) -> Path:
    return folder / f"{camera}.frames"


def install(trial: Trial, folder: Path) -> Path:
    """Returns the configuration file."""
    if trial.installed:
        return trial.installed
    rng = np.random.default_rng([trial.seed, 1])
    scenario = msgspec.to_builtins(trial.scenario)
    if trial.assume != "known":
        tags = [{"tag_id": each.tag_id, "size_m": each.size_m} for each in trial.scenario.targets]
        scenario["target"], *scenario["other_targets"] = tags
    (folder / "hall.toml").write_bytes(msgspec.toml.encode(scenario))
    cameras: dict[str, dict[str, object]] = {}
    for name, camera in (("down", trial.build.down), ("front", trial.build.front)):
        save_camera(_as_calibrated(camera, rng), folder / f"{name}.toml")
        cameras[name] = {"calibration": f"{name}.toml", "pipe": frames_pipe(folder, name).name}
    if camera_on_gimbal := trial.build.gimbal:
        placed = replace(
            camera_on_gimbal, mount=replace(camera_on_gimbal.mount, position_m=gimbal.POSITION_M)
        )
        save_camera(_as_calibrated(placed, rng), folder / "gimbal.toml")
        reach = {"yaw_deg": gimbal.YAW_DEG, "slew_deg_s": gimbal.SLEW_DEG_S, "max_zoom": gimbal.MAX_ZOOM}
        pipe = frames_pipe(folder, "gimbal").name
        cameras["gimbal"] = {"calibration": "gimbal.toml", "pipe": pipe, "reach": reach}
    config: dict[str, Any] = {
        "scenario": "hall.toml",
        "link": {"device": PORT},
        "cameras": cameras,
        "planner": {"assume": trial.assume, "seed": trial.seed % 2**32, "threads": 1},
        "operator": {"socket": SOCKET},
        "live": {"port": 0},
    }
    config["planner"] |= {"model": str(trial.model.absolute())} if trial.model else {}
    if trial.team:
        (folder / "team.toml").write_bytes(msgspec.toml.encode(trial.team))
        name = trial.team.names[trial.member]
        config["team"] = {"file": "team.toml", "name": name, "certificates": CERTIFICATES}
    config |= {name: config.get(name, {}) | table for name, table in trial.settings.items()}
    path = folder / "tiercel.toml"
    path.write_bytes(msgspec.toml.encode(config))
    return path


def _as_calibrated(camera: Camera, rng: np.random.Generator) -> Camera:
    lens, mount = camera.lens, camera.mount
    scale = rng.normal(1, _FOCAL_ERROR)
    cx, cy = rng.normal((lens.cx, lens.cy), _CENTRE_ERROR_PX).tolist()
    roll, pitch, yaw = rng.normal(mount.roll_pitch_yaw_deg, _MOUNT_ERROR_DEG).tolist()
    return replace(
        camera,
        lens=replace(lens, fx=lens.fx * scale, fy=lens.fy * scale, cx=cx, cy=cy),
        mount=replace(
            mount, roll_pitch_yaw_deg=(roll, pitch, yaw), delay_s=rng.normal(mount.delay_s, _DELAY_ERROR_S)
        ),
    )
