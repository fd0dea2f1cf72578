"""Changes the user's files: whole or not at all, comments kept, and the former version beside them."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from service.errors import BadInputError


def check_writable(option: str, path: Path) -> None:
    """Before the work, not after it."""
    folder = path.resolve().parent
    if (path.exists() and not path.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise BadInputError(f"{option} is '{path}'; it must be a file in a folder that can be written to")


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
        draft.replace(real)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise BadInputError(f"{path}: cannot be written, and is unchanged: {error.strerror}") from None


def backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.bak")


def update_toml(path: Path, values: Mapping[str, Any]) -> None:
    """Sets dotted keys in a file that is valid TOML or does not exist yet. None removes a key."""
    before = path.read_bytes() if path.exists() else b""
    document = tomlkit.parse(before.decode("utf-8-sig"))
    for dotted, value in values.items():
        *parents, key = dotted.split(".")
        table: Any = document
        for parent in parents:
            table = table.setdefault(parent, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    after = tomlkit.dumps(document).encode()
    if after != before:
        if before:
            write_whole(backup_of(path), before)
        write_whole(path, after)
