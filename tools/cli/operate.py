"""`tiercel start`, `hold`, `land` and `status`"""

import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec import to_builtins

from service.errors import BadInputError
from service.orders import Order, Reply, Status
from service.runtime.operator import DEFAULT_SOCKET, ask
from service.team.crew_values import Found, TeamStatus
from tools.cli.output import json_option, print_result

_POLL_S = 0.05

socket_option = click.option(
    "--socket",
    type=click.Path(path_type=Path),
    default=DEFAULT_SOCKET,
    envvar="TIERCEL_SOCKET",
    show_default=True,
    show_envvar=True,
    help="The daemon's operator.socket.",
)


@click.command()
@socket_option
@json_option
@click.option("--on-mark", is_flag=True, help="The vehicle has been put back on the scenario's start.")
def start(socket: Path, as_json: bool, on_mark: bool) -> None:
    """Arm and fly the mission, or go on with it after `hold`."""
    try:
        state = _settled(socket, Order("start", on_mark))
        while state.phase == "arm":
            state = _settled(socket, Order("status"))
    except KeyboardInterrupt:  # second thoughts must not be followed by a take-off
        _send(socket, Order("land"))
        raise
    if state.phase == "wait" and state.problem:
        raise click.ClickException(f"not started: {state.problem}")
    _print(state, as_json)


@click.command()
@socket_option
@json_option
def hold(socket: Path, as_json: bool) -> None:
    """Stop and hover until `start` or `land`."""
    _print(_settled(socket, Order("hold")), as_json)


@click.command()
@socket_option
@json_option
def land(socket: Path, as_json: bool) -> None:
    """Land on the nearest open floor."""
    _print(_settled(socket, Order("land")), as_json)


@click.command()
@socket_option
@json_option
@click.option(
    "--pictures",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save the picture of each of the team's finds in this folder.",
)
def status(socket: Path, as_json: bool, pictures: Path | None) -> None:
    """Show what the daemon is doing."""
    state = _send(socket, Order("status"))
    fields = to_builtins(state)
    if pictures:
        _save_pictures(state.team.finds if state.team else (), pictures)
    if not as_json:
        del fields["team"]
        for target in fields.pop("targets"):
            tag_id = target.pop("tag_id")
            fields |= {f"target_{tag_id}_{key}": value for key, value in target.items()}
        fields |= {f"gimbal_{key}": value for key, value in (fields.pop("gimbal") or {}).items()}
        fields |= _team_fields(state.team) if state.team else {}
    print_result(fields, as_json)


def _team_fields(team: TeamStatus) -> dict[str, object]:
    fields = {"team_name": team.name, "team_lease_left_s": team.lease_left_s, "team_cells": team.cells}
    return (
        fields
        | ({"team_watching": team.watching} if team.watching else {})
        | {f"teammate_{each.name}": each.headline for each in team.teammates}
        | {f"find_{each.tag_id}": each.headline for each in team.finds}
    )


def _save_pictures(finds: Sequence[Found], folder: Path) -> None:
    """Named by their content, so that a later search overwrites none."""
    shown = [each for each in finds if each.picture]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for each in shown:
            (folder / f"target-{each.tag_id}-{zlib.crc32(each.picture):08x}.jpg").write_bytes(each.picture)
    except OSError as error:
        allowed = f"a folder that can be written to ({error.strerror})"
        raise BadInputError(f"--pictures is '{folder}'; it must be {allowed}") from None
    click.echo(f"Pictures saved in {folder}: {len(shown)}", err=True)


def _settled(socket: Path, order: Order) -> Status:
    """The state once the order has had a few ticks to act."""
    _send(socket, order)
    time.sleep(_POLL_S)
    return _send(socket, Order("status"))


def _send(socket: Path, order: Order) -> Status:
    return accepted(order, reach(socket, order)).status


def reach(socket: Path, order: Order) -> Reply:
    try:
        return ask(socket, order)
    except PermissionError:
        raise click.ClickException(f"no permission to open {socket}; join the daemon's group") from None
    except OSError as error:
        raise click.ClickException(
            f"no daemon answers on {socket} ({error.strerror or error}); "
            "start one with `tiercel run`, or give its operator.socket with --socket"
        ) from None


def accepted(order: Order, reply: Reply) -> Reply:
    if reply.refusal:
        raise click.ClickException(f"{order.verb} refused: {reply.refusal}")
    return reply


def _print(state: Status, as_json: bool) -> None:
    print_result(to_builtins(state) if as_json else {"phase": state.phase}, as_json)
