"""Reads a user's file, and refuses an endless or oversized one quickly."""

from pathlib import Path

from service.errors import BadInputError


def read_at_most(path: Path, mebibytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(mebibytes * 2**20 + 1)
    except OSError as error:
        raise BadInputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > mebibytes * 2**20:
        raise BadInputError(f"{path}: is larger than the limit of {mebibytes} MiB")
    return data
