"""`tiercel report`"""

from pathlib import Path

import click

from tools.cli.output import check_output, json_option, print_result
from tools.report.html import write_report


@click.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .html file to write. Default: the log's name, in the current folder.",
)
@json_option
def report(log: Path, out: Path | None, as_json: bool) -> None:
    """Explain the flight in LOG in one HTML page, which needs no network."""
    out = out or Path(f"{log.stem}.html")
    check_output("--out", out, ".html")
    write_report(log, out)
    print_result({"report": str(out.absolute())}, as_json)
