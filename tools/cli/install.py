"""`tiercel install` and `uninstall`"""

from collections.abc import Iterator
from pathlib import Path

import click

from service.systemd.installer import CONFIG, Installer
from service.systemd.notifier import require_library

root_option = click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="/",
    help="Work on the system mounted here, in place of the running one.",
)


@click.command()
@root_option
def install(root: Path) -> None:
    """Install the systemd unit, its user and a starter configuration. Existing configuration is kept."""
    if root.resolve() == Path("/"):
        require_library()
    _show(Installer(root).install())
    click.echo(
        "\nNext: join its groups (`usermod -aG tiercel,dialout,video NAME`) and log in again.\n"
        f"Then edit {CONFIG}, calibrate the cameras, and run `systemctl restart tiercel`."
    )


@click.command()
@root_option
def uninstall(root: Path) -> None:
    """Undo `tiercel install`. Logs, calibration and any file that you changed stay."""
    _show(Installer(root).uninstall())


def _show(steps: Iterator[str]) -> None:
    try:
        for line in steps:
            click.echo(line)
    except PermissionError as error:
        raise click.ClickException(f"no permission to change {error.filename}: run this with sudo") from None
    except OSError as error:
        raise click.ClickException(str(error)) from None
