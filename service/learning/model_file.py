"""The file of a motion model: one line with the format version, then JSON compressed with a checksum."""

import re
import zlib
from pathlib import Path
from typing import Annotated

import msgspec

from service.errors import BadInputError
from service.learning.settings import Settings
from service.learning.tracks import MOST_SAMPLES
from service.limited_read import read_at_most
from service.whole_file import write_whole

FORMAT_VERSION = 1
TITLE = b"tiercel motion model, format "
MOST_MEBIBYTES = 32

Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
Row = tuple[Number, Number, Number, Number, Number, Annotated[float, msgspec.Meta(gt=0, le=1e12)]]


class TrackRecord(msgspec.Struct, frozen=True):
    id: str
    pattern: int
    # Each is t_s, x_m, y_m, vx_mps, vy_mps and the velocity's noise variance.
    samples: Annotated[list[Row], msgspec.Meta(min_length=1, max_length=MOST_SAMPLES)]


class ModelRecord(msgspec.Struct, frozen=True):
    low_m: tuple[Number, Number]
    high_m: tuple[Number, Number]
    settings: Settings
    tracks: list[TrackRecord]  # oldest first
    forgotten: list[str]
    of_region: bool = True  # or else the corners only bound a table's tracks


def write_record(record: ModelRecord, path: Path) -> None:
    write_whole(path, b"%s%d\n%s" % (TITLE, FORMAT_VERSION, zlib.compress(msgspec.json.encode(record))))


def read_record(path: Path) -> ModelRecord:
    title, _, packed = read_at_most(path, MOST_MEBIBYTES).partition(b"\n")
    match = re.fullmatch(TITLE + rb"([1-9]\d{0,8})", title)
    if not match:
        raise BadInputError(f"{path}: is not a motion model; `tiercel learn` and the daemon write those")
    if int(match[1]) > FORMAT_VERSION:
        raise BadInputError(
            f"{path}: is a motion model of format {int(match[1])}, from a newer tiercel; "
            f"this one reads format {FORMAT_VERSION}"
        )
    try:
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(packed, MOST_MEBIBYTES * 2**20)
        if not unpacker.eof:
            raise zlib.error("it is cut short")
        return msgspec.json.decode(text, type=ModelRecord)
    except (zlib.error, msgspec.DecodeError) as error:
        raise BadInputError(
            f"{path}: the motion model is damaged ({error}); remove it, or learn it again from the logs"
        ) from None
