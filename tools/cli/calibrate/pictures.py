"""What PHOTOS can be: images, folders, a video, a flight log, a camera's device, or the configuration."""

import contextlib
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from calibration.lens.album import Size
from service.config import SourceSettings, load_config
from service.errors import BadInputError
from service.perception.camera import Frame, Image
from service.recording.reader import Log
from service.runtime.sources import open_source
from service.runtime.sources.files import IMAGE_SUFFIXES, image_paths, read_grey, recorded_frames
from tools.cli.calibrate.common import filmed

MAX_PICTURES = 3000
_SPACING_S = 0.25  # between the frames of a recording that are looked at
_SILENCE_S = 8.0

T = TypeVar("T")
Pictures = Generator[tuple[str, Image], None, None]


def is_live(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and (
        paths[0].suffix.lower() == ".toml" or paths[0].is_char_device() or paths[0].match("/dev/video*")
    )


def pictures(paths: Sequence[Path], which: str | None, size: Size | None, skipped: list[str]) -> Pictures:
    """Names and images. Why a photo could not be read is added to `skipped`."""
    if is_live(paths):
        yield from _live(paths[0], which, size)
        return
    files = [file for path in paths for file in (image_paths(path) if path.is_dir() else [path])]
    yield from at_most((each for file in files for each in _stored(file, which, files, skipped)), skipped)


def at_most(stored: Iterable[T], skipped: list[str]) -> Iterator[T]:
    for count, picture in enumerate(stored):
        if count == MAX_PICTURES:
            skipped.append(f"all after the first {MAX_PICTURES} pictures")
            return
        yield picture


def _stored(path: Path, which: str | None, among: list[Path], skipped: list[str]) -> Pictures:
    if not path.exists():
        raise BadInputError(f"{path}: no such photo, folder, video or log")
    if path.suffix.lower() == ".mcap":
        yield from _named(filmed(Log(path), _chosen(path, which)))
        return
    try:
        if path.suffix.lower() in IMAGE_SUFFIXES:
            yield path.name, read_grey(path)
        else:
            yield from _named(recorded_frames(path, None, SourceSettings().frame_rate_hz))
    except BadInputError as error:
        if len(among) == 1:
            raise
        skipped.append(str(error))


def _named(frames: Iterable[Frame]) -> Iterator[tuple[str, Image]]:
    return ((f"frame {number}", frame.image) for number, frame in spaced(frames))


def spaced(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
    """A few a second, with their numbers."""
    due_s = None
    for number, frame in enumerate(frames):
        if due_s is None or frame.stamp_s >= due_s:
            due_s = frame.stamp_s + _SPACING_S - 1e-3
            yield number, frame


def _chosen(path: Path, which: str | None) -> str:
    if which is None:
        raise BadInputError(f"{path}: has two cameras; add --camera down or --camera front")
    return which


def _live(path: Path, which: str | None, size: Size | None) -> Pictures:
    settings = SourceSettings(device=path.name)
    if path.suffix.lower() == ".toml":
        settings = getattr(load_config(path).cameras, _chosen(path, which))
    if size is None and not settings.file:
        raise BadInputError(f"{path}: a live camera needs the resolution that it will fly at: --size 640x480")
    began_s = time.monotonic()
    try:
        with contextlib.closing(open_source(settings, size, path.absolute().parent, paced=False)) as source:
            while frame := source.read(_SILENCE_S):
                yield f"the view at {time.monotonic() - began_s:.1f} s", frame.image
    except EOFError:
        return
    except OSError as error:
        raise BadInputError(f"{error}. If the daemon is running, stop it first") from None
    raise BadInputError(f"{path}: the camera sent no frame for {_SILENCE_S:g} s; check its cable")
