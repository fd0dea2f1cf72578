"""`tiercel start`, `hold`, `land` and `status`"""

import time
from pathlib import Path

import click
from msgspec import to_builtins

from service.orders import Order, Reply, Status
from service.runtime.operator import DEFAULT_SOCKET, ask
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
def status(socket: Path, as_json: bool) -> None:
    """Show what the daemon is doing."""
    state = _send(socket, Order("status"))
    fields = to_builtins(state)
    if not as_json:
        for target in fields.pop("targets"):
            tag_id = target.pop("tag_id")
            fields |= {f"target_{tag_id}_{key}": value for key, value in target.items()}
        fields |= {f"gimbal_{key}": value for key, value in (fields.pop("gimbal") or {}).items()}
    print_result(fields, as_json)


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
