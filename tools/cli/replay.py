"""`tiercel replay`"""

import dataclasses
from pathlib import Path

import click

from service.config import load_setup
from service.recording.reader import Log
from service.recording.replay import replay as replay_log
from tools.cli.output import json_option, print_result


@click.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="Try this configuration's gains and calibration in place of the flight's. The map stays the log's.",
)
@json_option
def replay(log: Path, config: Path | None, as_json: bool) -> None:
    """Send LOG back through the estimator, supervisor and controllers, and compare the commands."""
    flight = Log(log)
    setup = (
        dataclasses.replace(load_setup(config), scenario=flight.setup.scenario) if config else flight.setup
    )
    print_result(dataclasses.asdict(replay_log(flight, setup)), as_json)
