"""`tiercel benchmark`. Each public module of tools.benchmarks is one, with `run(full: bool) -> dict`."""

import importlib
import pkgutil

import click

import tools.benchmarks
from tools.cli.output import json_option, print_result

NAMES = sorted(
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules(tools.benchmarks.__path__)
    if not module.name.startswith("_")
)


@click.command()
@click.argument("name", type=click.Choice(NAMES))
@click.option("--full", is_flag=True, help="Run the documented size, which takes longer.")
@json_option
def benchmark(name: str, full: bool, as_json: bool) -> None:
    """Measure speed and quality."""
    module = importlib.import_module(f"tools.benchmarks.{name.replace('-', '_')}")
    print_result(module.run(full), as_json)
