"""`tiercel check`"""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import click
import msgspec

from firmware_bridge.values import Finding, Level
from service.config import Setup, load_setup
from service.errors import BadInputError
from service.orders import Order, Preflight, Reply
from service.runtime.daemon import Daemon
from service.runtime.operator import is_served
from tools.cli.operate import accepted, reach
from tools.cli.output import json_option, print_result

_POLL_S = 0.2
_LEAST_S = 1.0  # for a daemon of our own to find out what is wrong with its devices
_MOST_S = 8.0
_COLOURS = {Level.OK: "green", Level.WARN: "yellow", Level.FAIL: "red"}

Ask = Callable[[Order], Reply]


@click.command()
@click.option("--config", type=click.Path(path_type=Path), required=True, help="The TOML configuration.")
@click.option("--fix", is_flag=True, help="Set the autopilot's parameters, after saving their old values.")
@json_option
def check(config: Path, fix: bool, as_json: bool) -> None:
    """Check that the vehicle is fit to fly; exit 1 if not. It asks the daemon, if one is running."""
    setup, backup = load_setup(config), None
    with _daemon(setup) as ask:
        report = _settled(ask, lambda _: True)
        if fix and report.fixes:
            backup = _back_up(report, setup.folder / setup.config.recording.folder)
            click.echo(f"The old values are saved in {backup}", err=True)
            accepted(Order("fix"), ask(Order("fix")))
            report = _settled(ask, lambda report: not report.fixes)
    # What has not answered by now is not going to.
    findings = [Finding(f.name, Level.FAIL, f.text) if f.level is Level.WAIT else f for f in report.findings]
    if report.setup_digest != setup.digest():
        text = f"the running daemon was started with other settings than those now in {config}: restart it"
        findings.append(Finding("configuration", Level.FAIL, text))
    fit = all(finding.level is not Level.FAIL for finding in findings)
    if as_json:
        result = {"fit": fit, "findings": findings, "parameter_file": report.fix_file or None}
        print_result(msgspec.to_builtins(result) | {"backup": str(backup) if backup else None}, as_json)
    else:
        _print(
            findings, report.fix_file, f"Fit to fly a {setup.config.mission.kind} mission." if fit else None
        )
    sys.exit(0 if fit else 1)


def _daemon(setup: Setup) -> contextlib.AbstractContextManager[Ask]:
    socket = setup.folder / setup.config.operator.socket
    if is_served(socket):
        return contextlib.nullcontext(partial(reach, socket))
    return Daemon(setup).inspection()


def _settled(ask: Ask, done: Callable[[Preflight], bool]) -> Preflight:
    began_s = time.monotonic()
    while True:
        time.sleep(_POLL_S)
        report, waited_s = ask(Order("check")).preflight, time.monotonic() - began_s
        assert report is not None
        known = all(finding.level is not Level.WAIT for finding in report.findings)
        if waited_s > _MOST_S or (waited_s > _LEAST_S and known and done(report)):
            return report


def _back_up(report: Preflight, folder: Path) -> Path:
    path = folder / f"parameters-before-{datetime.now():%Y%m%d-%H%M%S}.params"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("x") as file:
            file.write(report.backup_file)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise BadInputError(
            f"nothing was changed, since {path} cannot be written: {error.strerror}"
        ) from None
    return path


def _print(findings: list[Finding], fix_file: str, verdict: str | None) -> None:
    for finding in findings:
        level = click.style(f"{finding.level.upper():<4}", fg=_COLOURS[finding.level])
        click.echo(f"{level} {finding.name}: {finding.text}")
    if fix_file:
        click.echo("\nLoad this parameter file from a ground station, or run again with --fix:\n")
        click.echo(fix_file)
    click.echo(verdict or "NOT fit to fly.")
