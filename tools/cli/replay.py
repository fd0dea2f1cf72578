"""`tiercel replay`"""

import dataclasses
from pathlib import Path

import click
from msgspec import structs

from service.config import Setup, load_setup
from service.recording.reader import Log
from service.recording.replay import replay as replay_log
from tools.cli.output import json_option, print_result


@click.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="Try this configuration's gains and calibration in place of the flight's. The rest stays the log's.",
)
@json_option
def replay(log: Path, config: Path | None, as_json: bool) -> None:
    """Send LOG back through the estimator, supervisor and controllers, and compare the commands."""
    flight = Log(log)
    setup = _variation(flight, load_setup(config)) if config else flight.setup
    print_result(dataclasses.asdict(replay_log(flight, setup)), as_json)


def _variation(log: Log, other: Setup) -> Setup:
    tables = {name: getattr(other.config, name) for name in ("control", "guard", "vehicle")}
    setup = dataclasses.replace(log.setup, config=structs.replace(log.setup.config, **tables))
    if (other.down_camera, other.front_camera) == (setup.down_camera, setup.front_camera):
        return setup
    if next(log.frames("down"), None) is None:
        click.echo("The log has no frames (recording.frames), so it keeps its own calibration.", err=True)
        return setup
    return dataclasses.replace(setup, down_camera=other.down_camera, front_camera=other.front_camera)
