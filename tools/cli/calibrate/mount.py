"""`tiercel calibrate mount`"""

import itertools
from pathlib import Path

import click

from calibration.attitude import AttitudeTrack
from calibration.camera_file import read_lens, save_mount
from calibration.files import check_writable
from calibration.lens.model import optics_of
from calibration.mount.fit import fit_mount
from calibration.mount.picture import describe, panels
from calibration.mount.tracking import stretches
from calibration.sketch import save_picture
from service.config import CameraFile, load_config, load_setup
from service.geometry import Vec3
from service.perception.camera import Mount
from service.recording.reader import Log
from service.toml_file import read_toml
from tools.cli.calibrate import common, session
from tools.cli.calibrate.common import FILE, Number, conclude, filmed, picture_path, say
from tools.cli.output import json_option

_SCRIPT = (
    ("Leave the vehicle standing on the level floor, with its propellers off.", 3.0),
    ("Pick it up. Hold it a metre above textured floor, facing the room.", 4.0),
    ("Roll it 15 degrees to each side, about once a second.", 7.0),
    ("Now nod it, nose up and nose down.", 7.0),
    ("Now turn the nose left and right.", 7.0),
)
_MOST_STRETCHES = 700  # three minutes
_ROLLING_S = 0.005
_OFFSET = (Number(-1, 1),) * 3
_WHERE = "Metres from the vehicle's centre to that lens, by ruler.  [default: as it was, or 0 0 0]"


@click.command()
@click.argument("log", type=FILE, required=False)
@common.config_option
@click.option("--camera", "which", type=click.Choice(["down", "front"]), help="Only this one.")
@click.option("--down-at", type=_OFFSET, metavar="FORWARD LEFT UP", help=_WHERE)
@click.option("--front-at", type=_OFFSET, metavar="FORWARD LEFT UP", help=_WHERE)
@common.picture_option
@common.force_option
@json_option
def mount(
    log: Path | None,
    config: Path,
    which: str | None,
    down_at: Vec3 | None,
    front_at: Vec3 | None,
    picture: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Measure each camera's rotation and delay.

    You rock the vehicle by hand, with its propellers off. Without LOG, it records now and tells you how.
    """
    cameras, picture = load_config(config).cameras, picture_path(picture, config, "mount")
    names = [which] if which else ["down", "front"]
    files: dict[str, Path] = {name: config.parent / getattr(cameras, name).calibration for name in names}
    lenses = {name: read_lens(file) for name, file in files.items()}
    for name, file in files.items():
        check_writable(f"cameras.{name}.calibration", file)
    recording = Log(log or session.record(load_setup(config, "record"), _SCRIPT))
    attitude = AttitudeTrack.required(recording)
    result: dict[str, object] = {}
    mounts, rows, weaknesses, notes = {}, [], [], []
    for name, lens in lenses.items():
        say(f"Following the {name} camera's pictures.")
        followed = itertools.islice(stretches(filmed(recording, name), optics_of(lens)), _MOST_STRETCHES)
        fit = fit_mount(
            followed, attitude, "down" if name == "down" else "forward", f"{recording.path}, {name} camera"
        )
        former = read_toml(files[name], CameraFile).mount
        position_m = (down_at if name == "down" else front_at) or (former and former.position_m)
        if not position_m:
            notes.append(f"the {name} camera is taken to be at the centre; give its place with --{name}-at")
        found = mounts[name] = Mount(fit.roll_pitch_yaw_deg, position_m or (0.0, 0.0, 0.0), fit.delay_s)
        weaknesses += [f"{name} camera: {fault}" for fault in fit.weaknesses]
        if abs(fit.readout_s) > _ROLLING_S:
            notes.append(f"the {name} camera has a rolling shutter of {abs(fit.readout_s) * 1000:.0f} ms")
        rows.append(panels(name, fit))
        result |= {
            name: describe(found),
            f"{name}_roll_pitch_yaw_deg": fit.roll_pitch_yaw_deg,
            f"{name}_sigma_deg": round(fit.angle_sigma_deg, 2),
            f"{name}_delay_s": fit.delay_s,
            f"{name}_delay_sigma_s": round(fit.delay_sigma_s, 4),
        }
    if attitude.stood_until_s is None:
        notes.append(
            "the vehicle did not stand still at first, so any error in the autopilot's level is included"
        )
    heading = " ".join(f"The {name} camera {describe(found)}." for name, found in mounts.items())
    save_picture(picture, heading, rows, weaknesses)

    def write() -> list[Path]:
        for name, found in mounts.items():
            save_mount(found, files[name])
        return list(files.values())

    conclude(result, weaknesses, notes, picture, as_json, write, force)
