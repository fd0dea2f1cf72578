"""How commands print. Standard output carries only the result; progress goes to standard error."""

import json
from collections.abc import Mapping

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def print_result(result: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result, allow_nan=False))
        return
    width = max(map(len, result))
    for key, value in result.items():
        click.echo(f"{key:<{width}}  {_plain(value)}")


def _plain(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        case list() | tuple():
            return ", ".join(map(_plain, value)) or "none"
        case None:
            return "-"
        case _:
            return str(value)
