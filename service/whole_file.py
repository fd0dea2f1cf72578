"""Writes a file whole or not at all."""

import contextlib
import os
import shutil
from pathlib import Path

from service.errors import BadInputError


def write_whole(path: Path, data: bytes) -> None:
    """A power cut leaves the old file or the new one."""
    real = path.resolve()  # a link stays a link
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if real.exists():
            shutil.copymode(real, draft)
            with contextlib.suppress(PermissionError):  # under sudo, the daemon must still be able to read it
                os.chown(draft, real.stat().st_uid, real.stat().st_gid)
        draft.replace(real)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise BadInputError(f"{path}: cannot be written, and is unchanged: {error.strerror}") from None
    with contextlib.suppress(OSError):  # not every file system can sync a folder
        folder = os.open(real.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
