"""How commands print. Standard output carries only the result; progress goes to standard error."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import click

from service.errors import BadInputError

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def check_output(option: str, path: Path, suffix: str) -> None:
    """Before the work, not after it."""
    if not (path.suffix.lower() == suffix and path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise BadInputError(
            f"{option} is '{path}'; it must be a {suffix} file in a folder that can be written to"
        )


def print_result(result: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result, allow_nan=False))
        return
    width = max(map(len, result))
    for key, value in result.items():
        click.echo(f"{key:<{width}}  {_plain(value)}")


def _plain(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        case list() | tuple():
            return ", ".join(map(_plain, value)) or "none"
        case None:
            return "-"
        case _:
            return str(value)
