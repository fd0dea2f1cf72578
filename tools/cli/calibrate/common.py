"""Options and endings that the steps share."""

import itertools
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from calibration.files import check_writable
from calibration.lens.album import MAX_SIDE_PX, MIN_SIDE_PX
from service.errors import BadInputError
from service.perception.camera import Frame
from service.recording.reader import Log
from tools.cli.output import check_output, print_result

FILE = click.Path(path_type=Path)


def pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,5})\s*[x\u00d7,]\s*(\d{1,5})\s*", text.lower())):
        raise click.BadParameter(f"{text!r} must be two whole numbers with an x between them, as in 7x9")
    return int(match[1]), int(match[2])


def resolution(text: str) -> tuple[int, int]:
    if not MIN_SIDE_PX <= min(size := pair(text)) <= max(size) <= MAX_SIDE_PX:
        raise click.BadParameter(f"{text!r} must be from {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels each way")
    return size


class Number(click.FloatRange):
    """click's own range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if math.isnan(number := float(super().convert(value, param, ctx))):
            self.fail(f"{value!r} must be a number")
        return number


picture_option = click.option("--picture", type=FILE, help="The PNG that shows the result.")
force_option = click.option("--force", is_flag=True, help="Write the result even if it is weak.")
config_option = click.option("--config", type=FILE, required=True, help="The TOML configuration.")
camera_option = click.option(
    "--camera",
    "which",
    type=click.Choice(["down", "front"]),
    help="Which camera of a configuration or a flight log.",
)
size_option = click.option(
    "--size",
    type=resolution,
    metavar="WxH",
    help="The resolution to ask of a camera, or to keep among photos.",
)


def say(text: str) -> None:
    click.echo(text, err=True)


def picture_path(given: Path | None, beside: Path, step: str) -> Path:
    """Checked before the work."""
    path = given or beside.with_name(f"{beside.stem}-{step}.png")
    check_output("--picture", path, ".png")
    check_writable("--picture", path)
    return path


def conclude(
    result: Mapping[str, object],
    weaknesses: Sequence[str],
    notes: Sequence[str],
    picture: Path,
    as_json: bool,
    write: Callable[[], Sequence[Path]] | None = None,
    force: bool | None = None,
) -> None:
    """Writes a sound result, prints any, and exits 1 for a weak one that was not forced."""
    accepted = force or not weaknesses
    written = [str(path) for path in write()] if write and accepted else []
    ending: dict[str, object] = {"trusted": not weaknesses, "written": written, "picture": str(picture)}
    if as_json:
        ending |= {"warnings": [f"weak: {text}" for text in weaknesses], "notes": list(notes)}
    shown = {key: value if as_json else _digits(value) for key, value in result.items()}
    print_result({**shown, **ending}, as_json)
    for note in notes:
        say(f"note: {note}")
    for weakness in weaknesses:
        say(f"{click.style('WEAK', fg='red')} {weakness}")
    if not accepted:
        if write:
            say("The data is too weak, so nothing was changed." + " --force overrides." * (force is False))
        sys.exit(1)


def _digits(value: object) -> object:
    """Results come rounded to what they are worth, which can be more than the usual three digits."""
    if isinstance(value, list | tuple):
        return [_digits(each) for each in value]
    return f"{value:g}" if isinstance(value, float) else value


def filmed(log: Log, camera: str) -> Iterator[Frame]:
    frames = log.frames(camera)
    if (first := next(frames, None)) is None:
        raise BadInputError(
            f'{log.path}: holds no frames of the {camera} camera; record with mission.kind = "record"'
        )
    return itertools.chain([first], frames)
