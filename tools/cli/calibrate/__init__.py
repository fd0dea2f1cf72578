"""`tiercel calibrate`"""

import click

from tools.cli.calibrate import lens, mount, printing, response, survey

_STEPS = (
    printing.print_,
    lens.camera,
    lens.import_,
    printing.tape,
    mount.mount,
    survey.survey,
    response.response,
)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, commands=_STEPS)
def calibrate() -> None:
    """From a box of parts to a trusted position. Take the steps in this order.

    A step whose data is too weak says why, changes no file and exits 1.
    """
