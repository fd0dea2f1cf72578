"""The entry point. A command's module is imported only when it runs, so `--help` answers at once."""

import importlib
import os
import sys

import click

from service.errors import BadInputError

# name: (module in this package, the line that `tiercel --help` shows)
COMMANDS = {
    "run": ("run", "Run the flight daemon."),
    "check": ("check", "Check that the vehicle is fit to fly."),
    "start": ("operate", "Arm and fly the mission."),
    "hold": ("operate", "Stop and hover."),
    "land": ("operate", "Land."),
    "status": ("operate", "Show what the daemon is doing."),
    "map": ("map", "Show or change the running daemon's obstacles and landmarks."),
    "replay": ("replay", "Send a log back through the flight logic and compare the commands."),
    "report": ("report", "Explain a flight in one HTML page."),
    "learn": ("learn", "Learn how targets move, from flight logs or a CSV of tracks."),
    "team": ("team", "Make the certificates of a team of drones."),
    "install": ("install", "Install the systemd unit, its user and a starter configuration."),
    "uninstall": ("install", "Undo that, keeping logs and calibration."),
    "detect": ("detect", "List the tags that the daemon's detector finds in an image."),
    "calibrate": ("calibrate", "Measure the cameras, the landmarks and the airframe."),
    "sim": ("sim", "Run the planner alone on the mission model."),
    "bench": ("bench", "Fly the whole daemon in a simulated hall."),
    "benchmark": ("benchmark", "Measure speed and quality."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"tools.cli.{COMMANDS[cmd_name][0]}"), cmd_name
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BadInputError as error:
            click.echo(f"tiercel: {error}", err=True)
            sys.exit(2)
        except PermissionError as error:
            click.echo(f"tiercel: {error.filename}: this user has no permission to use it", err=True)
            sys.exit(2)


@click.group(cls=_LazyGroup)
@click.version_option(package_name="tiercel")
def main() -> None:
    """Find and follow a ground target indoors, without GPS."""
    # Our matrices are tiny: BLAS worker threads would only spin on cores that control needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
