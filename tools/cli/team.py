"""`tiercel team`"""

import os
import shutil
from pathlib import Path

import click

from service.errors import BadInputError
from service.team.extra import require
from service.team.roster import load_roster
from tools.cli.output import json_option, print_result

_PATH = click.Path(path_type=Path)


@click.group()
def team() -> None:
    """Prepare several drones to fly as a team."""


@team.command()
@click.argument("team_file", metavar="TEAM.toml", type=_PATH)
@click.option(
    "--out", required=True, type=_PATH, help="Gets a folder for each member. Nothing is overwritten."
)
@json_option
def certificates(team_file: Path, out: Path, as_json: bool) -> None:
    """Make a new authority, and from it each member's key and certificate."""
    roster = load_roster(team_file)
    require("cryptography")
    from service.team.certificates import issue

    for name in roster.names:
        if os.path.lexists(out / name):
            raise BadInputError(
                f"{out / name}: exists, and keys are never overwritten; give --out a new folder, "
                "and then give every member its new folder"
            )
    _write(out, issue(roster))
    click.echo("Copy each folder to its own drone only, for the daemon's user to read.", err=True)
    print_result({member.name: str(out / member.name) for member in roster.members}, as_json)


def _write(out: Path, folders: dict[str, dict[str, bytes]]) -> None:
    """All or none: part of a set is of no use, as its authority is gone."""
    made = []
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, files in folders.items():
            (out / name).mkdir(mode=0o700)
            made.append(out / name)
            for file_name, data in files.items():
                with open(out / name / file_name, "xb", opener=_private) as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
    except OSError as error:
        for folder in made:
            shutil.rmtree(folder, ignore_errors=True)
        raise BadInputError(
            f"--out is '{out}'; it must be a folder that can be written to ({error.strerror})"
        ) from None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
