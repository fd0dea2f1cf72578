"""`tiercel map`"""

from pathlib import Path
from typing import Any, Literal

import click
import msgspec

from service.errors import BadInputError
from service.orders import MapEdit, Order
from service.scenario import Scenario, check_scenario
from service.toml_file import MAX_FILE_MIB
from tools.cli.operate import reach, socket_option
from tools.cli.output import json_option, print_result

remove_option = click.option("--remove", is_flag=True, help="Take it off the map.")


@click.group()
def map() -> None:
    """Show or change the running daemon's map, even in flight. Changes last until it restarts."""


@map.command()
@socket_option
@json_option
@click.option("--toml", "as_toml", is_flag=True, help="Print it as a scenario file, to keep the changes.")
@click.option("--all", "every_box", is_flag=True, help="List the boxes of an occupancy map too.")
def show(socket: Path, as_json: bool, as_toml: bool, every_box: bool) -> None:
    """List the obstacles and landmarks."""
    scenario = _ask(socket, None)
    if as_toml:
        click.echo(text := msgspec.toml.encode(_without_nulls(scenario)), nl=False)
        source = "this file is whole, but will not load until mended"
        check_scenario(msgspec.convert(scenario, Scenario), source)
        if len(text) > MAX_FILE_MIB * 2**20:
            raise BadInputError(
                f"{source}: it is larger than {MAX_FILE_MIB} MiB; "
                "put the [map] table in place of the obstacles with from_map = true"
            )
    else:
        _print(scenario, as_json, every_box)


@map.command()
@click.argument("index", type=int, required=False)
@click.option("--center", type=(float, float), metavar="X Y")
@click.option("--size", type=(float, float, float), metavar="X Y HEIGHT")
@remove_option
@socket_option
@json_option
def obstacle(index: int | None, remove: bool, socket: Path, as_json: bool, **values: object) -> None:
    """Add a box, or move, resize or remove the one at INDEX."""
    _edit("obstacle", index, remove, values, socket, as_json)


@map.command()
@click.argument("tag_id", type=int)
@click.option("--position", type=(float, float, float), metavar="X Y Z")
@click.option("--facing-deg", type=float)
@click.option("--tilt-deg", type=float, help="0 is upright; 90 lies on the floor.")
@click.option("--roll-deg", type=float)
@click.option("--size-m", type=float)
@remove_option
@socket_option
@json_option
def landmark(tag_id: int, remove: bool, socket: Path, as_json: bool, **values: object) -> None:
    """Add, move or remove the landmark TAG_ID."""
    _edit("landmark", tag_id, remove, values, socket, as_json)


def _edit(
    what: Literal["obstacle", "landmark"],
    number: int | None,
    remove: bool,
    values: dict[str, object],
    socket: Path,
    as_json: bool,
) -> None:
    given = _without_nulls(values)
    if remove == bool(given):
        raise click.UsageError(f"give either --remove or the {what}'s new values")
    _print(_ask(socket, MapEdit(what, number, None if remove else given)), as_json)


def _ask(socket: Path, edit: MapEdit | None) -> dict[str, Any]:
    reply = reach(socket, Order("map", edit=edit))
    if reply.refusal:
        raise BadInputError(reply.refusal)
    return msgspec.json.decode(reply.map, type=dict[str, Any])


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _print(scenario: dict[str, Any], as_json: bool, every_box: bool = False) -> None:
    if as_json:
        print_result({key: scenario[key] for key in ("obstacles", "tags")}, as_json)
        return
    for index, box in enumerate(scenario["obstacles"]):
        if every_box or not box.get("from_map"):
            click.echo(f"obstacle {index}: center {box['center']}, size {box['size']}")
    if not every_box and (mapped := sum("from_map" in box for box in scenario["obstacles"])):
        click.echo(f"{mapped} obstacles from the occupancy map; `tiercel map show --all` lists them")
    for tag in scenario["tags"]:
        turns = "".join(
            f", {name} {tag[f'{name}_deg']:g} deg" for name in ("tilt", "roll") if tag[f"{name}_deg"]
        )
        click.echo(
            f"landmark {tag['id']}: position {tag['position']}, facing {tag['facing_deg']:g} deg{turns}"
        )
