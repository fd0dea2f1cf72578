"""`tiercel calibrate camera` and `import`"""

import contextlib
import time
from pathlib import Path
from typing import Literal, get_args

import click

from calibration.camera_file import existing_camera, save_lens
from calibration.files import check_writable
from calibration.lens.album import Album, Size, corner_counts, empty_zones
from calibration.lens.board import MARKER_SHARE, PRINTED_DICTIONARY, Board, dictionary_name
from calibration.lens.fit import Model, fit_lens
from calibration.lens.importing import import_lens, scaled
from calibration.lens.picture import describe, distortion_panel, fit_panels
from calibration.sketch import save_picture
from service.config import CameraFile
from service.errors import BadInputError
from service.perception.camera import Lens
from tools.cli.calibrate import common
from tools.cli.calibrate.common import FILE, Number, conclude, pair, picture_path, say
from tools.cli.calibrate.pictures import Pictures, is_live, pictures
from tools.cli.output import json_option

_LIVE_VIEWS = 20
_LIVE_MOVE = 0.05  # of the image's diagonal, between the views that are kept
_LIVE_STEADY = 0.005  # and from one frame to the next, so that a kept view is sharp
_LIVE_S = 300.0

out_option = click.option("--out", type=FILE, required=True, help="The camera's file. Its mount is kept.")
model_option = click.option("--model", type=click.Choice(get_args(Model)), default="auto", show_default=True)


@click.command()
@click.argument("photos", type=FILE, nargs=-1, required=True)
@click.option("--board", "kind", type=click.Choice(["chessboard", "charuco"], False), required=True)
@click.option("--squares", type=pair, metavar="COLSxROWS", required=True, help="Squares, not corners.")
@click.option("--square-mm", type=Number(0.1, 1000), required=True, help="The edge of a square.")
@click.option("--marker-mm", type=Number(0.1, 1000), help="ChArUco: a marker's edge.  [default: 3/4 square]")
@click.option("--dictionary", default=PRINTED_DICTIONARY, show_default=True, help="ChArUco: its markers.")
@model_option
@common.camera_option
@common.size_option
@out_option
@common.picture_option
@common.force_option
@json_option
def camera(
    photos: tuple[Path, ...],
    kind: Literal["chessboard", "charuco"],
    squares: Size,
    square_mm: float,
    marker_mm: float | None,
    dictionary: str,
    model: Model,
    which: str | None,
    size: Size | None,
    out: Path,
    picture: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Measure a lens from pictures of a board.

    PHOTOS is images, a folder of them, a video or a flight log. For a live camera, give its device or the
    daemon's configuration file. Show the board near and tilted, and in every corner of the image.
    """
    marker_m = (marker_mm or MARKER_SHARE * square_mm) / 1000
    board = Board(kind, *squares, square_mm / 1000, marker_m, dictionary_name(dictionary))
    before, picture = _prepare(out), picture_path(picture, out, "lens")
    live, skipped = is_live(photos), list[str]()
    album = Album(board, size, _LIVE_MOVE) if live else Album(board, size)
    with contextlib.closing(pictures(photos, which, size, skipped)) as shots:
        if live:
            _guide(album, shots, model)
        else:
            for name, image in shots:
                album.add(name, image)
    notes = [f"skipped {reason}" for reason in skipped[:5]]
    try:
        views = album.finish(str(photos[0]))
    except BadInputError as error:
        raise BadInputError("; ".join([str(error), *notes])) from None
    fit = fit_lens(views.views, views.size, model)
    heading = f"{describe(fit.lens)}. {len(fit.views)} views, {fit.rms_px:.2f} px rms."
    save_picture(picture, heading, fit_panels(fit), fit.weaknesses)
    sigmas_px = zip(("fx", "fy", "cx", "cy"), fit.sigmas_px.round(2).tolist(), strict=True)
    result = _figures(fit.lens) | {"rms_px": round(fit.rms_px, 3)}
    result |= {f"{name}_sigma_px": sigma_px for name, sigma_px in sigmas_px}
    result |= {"views": len(fit.views), "coverage": round(fit.coverage, 2)}
    notes += [*views.notes, *fit.notes, *_changes(before, fit.lens)]
    conclude(result, fit.weaknesses, notes, picture, as_json, lambda: _save(fit.lens, out), force)


@click.command("import")
@click.argument("file", type=FILE)
@click.option("--camera", "name", help="Which one, in a file of several.  [default: the first]")
@model_option
@click.option(
    "--size", type=common.resolution, metavar="WxH", help="The resolution that it was calibrated at."
)
@click.option(
    "--scale-to", type=common.resolution, metavar="WxH", help="Another resolution with the same view."
)
@out_option
@common.picture_option
@common.force_option
@json_option
def import_(
    file: Path,
    name: str | None,
    model: Model,
    size: Size | None,
    scale_to: Size | None,
    out: Path,
    picture: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Take over a lens from ROS, OpenCV or Kalibr.

    A doubtful one is written with a warning, but does not replace a lens that is already there.
    """
    before, picture = _prepare(out), picture_path(picture, out, "lens")
    found = import_lens(file, name, model, size)
    lens = scaled(found.lens, scale_to) if scale_to else found.lens
    save_picture(picture, f"{file.name}: {describe(lens)}", [[distortion_panel(lens)]], found.doubts)
    notes, force = found.notes + _changes(before, lens), force or before is None
    conclude(_figures(lens), found.doubts, notes, picture, as_json, lambda: _save(lens, out), force)


def _guide(album: Album, shots: Pictures, model: Model) -> None:
    """Until the views are enough, or Ctrl-C."""
    say("Hold the board still, filling a third of the image or more. Then move it, tilt it, and hold again.")
    say("Ctrl-C ends with the views taken so far.")
    until_s = time.monotonic() + _LIVE_S
    with contextlib.suppress(KeyboardInterrupt):
        for name, image in shots:
            if time.monotonic() > until_s:
                return
            if not album.add(name, image, _LIVE_STEADY):
                continue
            taken = album.so_far()
            zones = empty_zones(corner_counts(taken.views, taken.size))
            advice = [f"still bare: {', '.join(zones)}"] if zones else []
            if len(taken.views) >= _LIVE_VIEWS and (not advice or len(taken.views) >= 2 * _LIVE_VIEWS):
                try:
                    advice = fit_lens(taken.views, taken.size, model).weaknesses
                except BadInputError as error:
                    advice = [str(error)]
                if not advice:
                    return
            say(f"view {len(taken.views)} of about {_LIVE_VIEWS}; {next(iter(advice), 'now vary the tilt')}")


def _prepare(out: Path) -> CameraFile | None:
    check_writable("--out", out)
    return existing_camera(out)


def _save(lens: Lens, out: Path) -> list[Path]:
    save_lens(lens, out)
    return [out]


def _figures(lens: Lens) -> dict[str, object]:
    return {key: getattr(lens, key) for key in ("model", "width", "height", "fx", "fy", "cx", "cy")}


def _changes(before: CameraFile | None, lens: Lens) -> list[str]:
    if before and before.mount and before.lens != lens:
        return [
            "the mount is kept, but was measured with the former lens: run `tiercel calibrate mount` again"
        ]
    return []
