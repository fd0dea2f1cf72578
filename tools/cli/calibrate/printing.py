"""`tiercel calibrate print`, and `tape`, which checks what was printed"""

import contextlib
import importlib.util
import itertools
import re
import sys
from pathlib import Path

import click

from calibration.camera_file import read_lens
from calibration.files import check_writable
from calibration.lens.album import Size
from calibration.lens.board import MARKER_SHARE, Board
from calibration.paper import PAPERS_MM
from calibration.sketch import save_picture
from calibration.tape import check_by_tape
from service.errors import BadInputError
from service.whole_file import write_whole
from tools.cli.calibrate import common
from tools.cli.calibrate.common import FILE, Number, conclude, pair, picture_path, say
from tools.cli.calibrate.pictures import pictures
from tools.cli.output import check_output, json_option, print_result

_MOST_PICTURES = 150

out_option = click.option("--out", type=FILE, required=True, help="The PDF.")
paper_option = click.option(
    "--paper", type=click.Choice(list(PAPERS_MM), False), default="a4", show_default=True
)


@click.group("print")
def print_() -> None:
    """Make true-scale PDFs of tags and of a board."""


@print_.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--size-mm", type=Number(20, 800), default=160, show_default=True, help="The black square.")
@paper_option
@out_option
@json_option
def tags(ids: tuple[str, ...], size_mm: float, paper: str, out: Path, as_json: bool) -> None:
    """tag36h11 markers, one to a page. IDS is numbers and ranges, as in: 1-4 7"""
    _prepare(out)
    from calibration.sheets import tags_pdf

    numbers = _ids(ids)
    write_whole(out, tags_pdf(numbers, size_mm, paper))
    print_result({"written": str(out), "ids": numbers, "size_m": size_mm / 1000}, as_json)
    say("Print it at 100% on matt paper, measure a black square, and fix each tag flat.")


@print_.command()
@click.option("--squares", type=pair, metavar="COLSxROWS", default="7x9", show_default=True)
@click.option("--square-mm", type=Number(8, 200), default=24, show_default=True)
@paper_option
@out_option
@json_option
def board(squares: Size, square_mm: float, paper: str, out: Path, as_json: bool) -> None:
    """A ChArUco board for `tiercel calibrate camera`."""
    _prepare(out)
    from calibration.sheets import board_pdf

    pattern = Board("charuco", *squares, square_mm / 1000, MARKER_SHARE * square_mm / 1000)
    write_whole(out, board_pdf(pattern, paper))
    print_result({"written": str(out), "options": pattern.options()}, as_json)
    say("Print it at 100% and glue it to something flat. Give those options to `tiercel calibrate camera`.")


@click.command()
@click.argument("photos", type=FILE, nargs=-1, required=True)
@click.option("--lens", "file", type=FILE, required=True, help="The camera's file.")
@click.option("--size-mm", type=Number(20, 2000), required=True, help="The tag's black square.")
@click.option("--distance-m", type=Number(0.1, 20), required=True, help="From the lens to the tag's centre.")
@click.option("--id", "tag_id", type=int, help="Which tag, if several are in view.")
@common.camera_option
@common.picture_option
@json_option
def tape(
    photos: tuple[Path, ...],
    file: Path,
    size_mm: float,
    distance_m: float,
    tag_id: int | None,
    which: str | None,
    picture: Path | None,
    as_json: bool,
) -> None:
    """Check a tag's size and a lens against a tape measure.

    Stand the camera still, about a metre from the tag. PHOTOS is as for `camera`.
    """
    lens, picture, skipped = read_lens(file), picture_path(picture, file, "tape"), list[str]()
    with contextlib.closing(pictures(photos, which, (lens.width, lens.height), skipped)) as shots:
        images = (image for _, image in itertools.islice(shots, _MOST_PICTURES))
        check = check_by_tape(images, lens, size_mm / 1000, distance_m, tag_id, str(photos[0]))
    heading = f"Tag {check.tag_id} is {check.range_m:.3f} m away by the camera and {distance_m:g} m by tape."
    save_picture(picture, heading, [[check.picture]], check.weaknesses)
    error_percent = round(100 * (check.range_m / distance_m - 1), 1)
    result = {"id": check.tag_id, "range_m": round(check.range_m, 3), "error_percent": error_percent}
    conclude(result, check.weaknesses, [f"skipped {reason}" for reason in skipped], picture, as_json)


def _prepare(out: Path) -> None:
    check_output("--out", out, ".pdf")
    check_writable("--out", out)
    if importlib.util.find_spec("reportlab") is None:
        raise BadInputError(f"making PDFs needs reportlab: run `{sys.executable} -m pip install reportlab`")


def _ids(words: tuple[str, ...]) -> list[int]:
    numbers: list[int] = []
    for word in " ".join(words).replace(",", " ").split() or [""]:
        match = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", word)
        if not (match and (span := range(int(match[1]), int(match[2] or match[1]) + 1))):
            raise BadInputError(f"IDS holds {word!r}; each must be a number, or a rising range such as 1-4")
        numbers += span
    return list(dict.fromkeys(numbers))
