"""`tiercel calibrate survey`"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import numpy as np

from calibration.attitude import AttitudeTrack
from calibration.camera_file import read_lens
from calibration.files import check_writable
from calibration.lens.model import optics_of
from calibration.sketch import save_picture
from calibration.survey.bundle import import_bundle
from calibration.survey.coverage import coverage_of, plan
from calibration.survey.landmarks import Survey, save_landmarks, with_landmarks
from calibration.survey.measuring import check_known, measure
from calibration.survey.shots import gather, named
from service.config import CameraFile, Setup, load_setup
from service.errors import BadInputError
from service.geometry import Array, Vec3
from service.perception.camera import Image, Mount
from service.recording.reader import Log
from service.scenario import Landmark, shipped_scenarios
from service.toml_file import read_toml, refuse
from tools.cli.calibrate import common, session
from tools.cli.calibrate.common import FILE, Number, conclude, filmed, picture_path, say
from tools.cli.calibrate.pictures import at_most, is_live, pictures, spaced
from tools.cli.output import json_option

_SCRIPT = (
    ("Leave the vehicle standing on the level floor, with its propellers off.", 3.0),
    (
        "Pick it up and walk slowly. Show every tag from 1 to 2 m and from both sides, and each together "
        "with its neighbours. Press Ctrl-C when you have been round.",
        600.0,
    ),
)
_ID, _METRES, _SIZE_MM = click.IntRange(0, 586), Number(-500, 500), Number(20, 2000)


@click.command()
@click.argument("source", type=FILE, required=False)
@common.config_option
@click.option(
    "--known",
    type=(_ID, _METRES, _METRES, _METRES),
    multiple=True,
    metavar="ID X Y Z",
    help="A tag's centre, by tape. Give two or more; for a bundle, one will do.",
)
@click.option("--size-mm", type=_SIZE_MM, help="The tags' black square.")
@click.option(
    "--size-of", type=(_ID, _SIZE_MM), multiple=True, metavar="ID MM", help="A tag of another size."
)
@click.option("--skip", type=_ID, multiple=True, metavar="ID", help="A tag that is not a landmark.")
@click.option("--camera", "which", type=click.Choice(["down", "front"]), default="front", show_default=True)
@click.option("--bundle", help="Bundle: which one, in a file of several.")
@click.option("--facing-deg", type=Number(-360, 360), help="Bundle: where the first known tag faces.")
@click.option("--tilt-deg", type=Number(-90, 90), default=0, help="Bundle: its lean; 90 lies face up.")
@click.option("--roll-deg", type=Number(-360, 360), default=0, help="Bundle: its turn, anticlockwise.")
@click.option("--draw", is_flag=True, help="Only draw the landmarks that the scenario has.")
@common.picture_option
@common.force_option
@json_option
def survey(
    source: Path | None,
    config: Path,
    known: tuple[tuple[int, float, float, float], ...],
    size_mm: float | None,
    size_of: tuple[tuple[int, float], ...],
    skip: tuple[int, ...],
    which: str,
    bundle: str | None,
    facing_deg: float | None,
    tilt_deg: float,
    roll_deg: float,
    draw: bool,
    picture: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Measure the landmarks, and put them in the scenario.

    SOURCE is a flight log, a video, a folder of photos, or a tags.yaml of apriltag_ros. Without it, you
    carry the vehicle round the room now, with its propellers off.
    """
    setup, picture = load_setup(config, "record"), picture_path(picture, config, "survey")
    file = config.parent / setup.config.scenario
    target_ids = {target.tag_id for target in setup.scenario.targets}
    known_m = {tag_id: (x, y, z) for tag_id, x, y, z in known}
    if len(known_m) < len(known):
        raise BadInputError("--known gives one tag twice; it must give each once")
    if not draw:
        if setup.config.scenario in shipped_scenarios():
            raise refuse(
                config, "scenario", setup.config.scenario, "a file of your own, to take the landmarks"
            )
        check_writable("scenario", file)
    if draw:
        found = Survey(list(setup.scenario.tags))
    elif source and source.suffix.lower() in (".yaml", ".yml"):
        angles_deg = None if facing_deg is None else (facing_deg, tilt_deg, roll_deg)
        found = import_bundle(source, bundle, known_m, angles_deg, skip, target_ids)
    else:
        if size_mm is None:
            raise BadInputError("--size-mm is missing; it must be the edge of the tags' black square")
        if source and is_live([source]):
            raise BadInputError(f"SOURCE is '{source}'; it must be a recording. Leave it out to record now")
        check_known(known_m)
        sizes_m = defaultdict(lambda: size_mm / 1000, {tag_id: mm / 1000 for tag_id, mm in size_of})
        found = _measured(source, setup, which, sizes_m, known_m, {*target_ids, *skip})
    if kept := {tag.id for tag in setup.scenario.tags} - {tag.id for tag in found.landmarks}:
        found.notes.append(f"kept in the scenario as before, not being in this survey: {named(kept)}")
    setup = dataclasses.replace(setup, scenario=with_landmarks(setup.scenario, found.landmarks, "the survey"))
    coverage = coverage_of(setup)
    heading = f"{len(setup.scenario.tags)} landmarks; one is in view from {coverage.share:.0%} of the region."
    save_picture(picture, heading, [[plan(setup, coverage, found.path_m)]], found.weaknesses)

    def write() -> list[Path]:
        save_landmarks(setup.scenario, file)
        return [file]

    tags = {"tags": msgspec.to_builtins(found.landmarks)} if as_json else dict(map(_line, found.landmarks))
    result = {**tags, **found.figures, "covered_percent": round(100 * coverage.share)}
    conclude(result, found.weaknesses, found.notes, picture, as_json, None if draw else write, force)


def _line(tag: Landmark) -> tuple[str, str]:
    angles = f"facing {tag.facing_deg:g}, tilt {tag.tilt_deg:g}, roll {tag.roll_deg:g}"
    return f"tag {tag.id}", f"{tag.size_m:g} m at {list(tag.position)}, {angles}"


def _measured(
    source: Path | None,
    setup: Setup,
    which: str,
    sizes_m: dict[int, float],
    known_m: dict[int, Vec3],
    ignored: set[int],
) -> Survey:
    file = setup.folder / getattr(setup.config.cameras, which).calibration
    lens, mount, skipped = read_lens(file), read_toml(file, CameraFile).mount, list[str]()
    source, optics = source or session.record(setup, _SCRIPT), optics_of(lens)
    say("Looking for tags.")
    if source.suffix.lower() == ".mcap" and mount and (attitude := AttitudeTrack.of(log := Log(source))):
        shots = gather(at_most(_levelled(log, which, attitude, mount), skipped), optics, ignored)
    else:
        images = pictures([source], which, (lens.width, lens.height), skipped)
        shots = gather(((image, None) for _, image in images), optics, ignored)
    found = measure(shots, optics, sizes_m, known_m, str(source))
    found.notes += [f"skipped {reason}" for reason in skipped[:5]]
    return found


def _levelled(log: Log, which: str, attitude: AttitudeTrack, mount: Mount) -> Iterator[tuple[Image, Array]]:
    for _, frame in spaced(filmed(log, which)):
        if attitude.covers(time_s := np.array([frame.stamp_s - mount.delay_s])):
            yield frame.image, attitude.at(time_s).as_matrix()[0] @ mount.body_from_camera()
