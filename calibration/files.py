"""Changes the user's files: whole or not at all, comments kept, and the former version beside them."""

import contextlib
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomli_w
import tomlkit
from tomlkit.exceptions import TOMLKitError

from service.errors import BadInputError
from service.whole_file import write_whole


def check_writable(option: str, path: Path) -> None:
    """Before the work, not after it."""
    folder = path.resolve().parent
    if (path.exists() and not path.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise BadInputError(f"{option} is '{path}'; it must be a file in a folder that can be written to")


def backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.bak")


def update_toml(path: Path, values: Mapping[str, Any]) -> None:
    """Sets dotted keys in a file that is valid TOML or does not exist yet. None removes a key."""
    before = path.read_bytes() if path.exists() else b""
    text = before.decode("utf-8-sig")
    # If no edit in place reads back right, the values matter more than the comments.
    after = wanted = tomli_w.dumps(_updated(tomllib.loads(text), values, dict))
    for new_table in (dict, tomlkit.inline_table):  # among dotted keys, a new section would swallow the rest
        with contextlib.suppress(ValueError, TOMLKitError):
            edited = tomlkit.dumps(_updated(tomlkit.parse(text), values, new_table))
            if _filled(tomllib.loads(edited)) == _filled(tomllib.loads(wanted)):
                after = edited
                break
    if after.encode() != before:
        if before:
            write_whole(backup_of(path), before)
        write_whole(path, after.encode())


def _updated(document: Any, values: Mapping[str, Any], new_table: Callable[[], Any]) -> Any:
    for dotted, value in values.items():
        *parents, key = dotted.split(".")
        table = document
        for parent in parents:
            table = table.get(parent, {}) if value is None else table.setdefault(parent, new_table())
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    return document


def _filled(table: dict[str, Any]) -> dict[str, Any]:
    """Without its empty tables, which say nothing."""
    inner = {key: _filled(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in inner.items() if value != {}}
