"""`tiercel calibrate response`"""

from pathlib import Path

import click
from msgspec.structs import asdict

from calibration.files import check_writable
from calibration.response import applying
from calibration.response.fit import fit_response
from calibration.response.flight_data import read_flight
from calibration.response.picture import panels
from calibration.sketch import save_picture
from service.config import load_config, load_setup
from service.control.pid import Gains
from service.errors import BadInputError
from service.recording.reader import Log
from tools.cli.calibrate import common, session
from tools.cli.calibrate.common import FILE, conclude, picture_path, say
from tools.cli.output import json_option, print_result


@click.command()
@click.argument("log", type=FILE, required=False)
@common.config_option
@click.option(
    "--apply",
    type=click.Choice(["table", "all"]),
    help="Write the planner's table, or the suggested gains too, to the configuration.",
)
@click.option("--revert", is_flag=True, help="Put back the table and gains from before the last --apply.")
@common.picture_option
@json_option
def response(
    log: Path | None, config: Path, apply: str | None, revert: bool, picture: Path | None, as_json: bool
) -> None:
    """Measure how the airframe answers, in flight.

    Without LOG, this runs the daemon for a flight of step tests. It arms only when you say `tiercel start`.
    """
    present = load_config(config)
    if apply or revert:
        check_writable("--config", config)
    if revert:
        if log or apply:
            raise click.UsageError("--revert takes neither LOG nor --apply")
        applying.revert(config)
        print_result({"written": [str(config)]}, as_json)
        return
    picture = picture_path(picture, config, "response")
    if log is None:
        setup = load_setup(config, "response")
        say(
            "The vehicle will take off, fly short steps to and fro for about 80 s, and land. Ctrl-C lands it."
        )
        log = session.attend(setup)
    flight = Log(log)
    flown = flight.setup.config
    if apply and (speed_mps := flown.planner.response.speed_mps) != present.planner.response.speed_mps:
        raise BadInputError(f"{config}: planner.response.speed_mps must be {speed_mps}, as in that flight")
    fit = fit_response(read_flight(flight), flown)
    heading = f"travel_carry {fit.measured.travel_carry}, velocity_carry {fit.measured.velocity_carry}"
    save_picture(picture, f"Step tests: {heading}.", panels(fit), fit.weaknesses)
    result: dict[str, object] = dict(asdict(fit.measured))
    for each in fit.loops:
        plant = each.loop.plant
        result[f"{each.name}_lag_s"] = round(plant.delay_s + plant.lag_s, 3)
        change = "keep " if each.suggested == each.flown else f"change from {_text(each.flown)} to "
        result[f"{each.name}_gains"] = asdict(each.suggested) if as_json else change + _text(each.suggested)
    notes = list(fit.notes)
    if not fit.weaknesses:
        again = f"`tiercel calibrate response {log} --config {config} --apply all`"
        notes.append(
            "restart the daemon, and hover first; --revert goes back" if apply else f"{again} writes this"
        )

    def write() -> list[Path]:
        applying.apply(fit, config, with_gains=apply == "all")
        return [config]

    conclude(result, fit.weaknesses, notes, picture, as_json, write if apply else None)


def _text(gains: Gains) -> str:
    return f"kp {gains.kp:g}, ki {gains.ki:g}, kd {gains.kd:g}"
