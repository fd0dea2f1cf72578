"""Runs the daemon for one recording or one test flight, and hands back its log."""

import contextlib
import dataclasses
import logging
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path

import click
from msgspec.structs import replace

from service.config import OperatorSettings, Setup
from service.errors import BadInputError
from service.orders import Order, Preflight, Status
from service.runtime.daemon import Daemon
from service.runtime.operator import is_served
from service.supervision.phase import Phase
from tools.cli.calibrate.common import say
from tools.cli.operate import accepted, reach

_POLL_S = 0.2
_READY_WITHIN_S = 20.0


def record(setup: Setup, script: Sequence[tuple[str, float]]) -> Path:
    """Says each line of `script` and records for its seconds, or until Ctrl-C. It sends no command."""
    assert setup.config.mission.kind == "record"
    _refuse_a_second_daemon(setup)
    with tempfile.TemporaryDirectory(prefix="tiercel-") as private:
        socket, recording = Path(private, "operator.sock"), replace(setup.config.recording, frames=True)
        config = replace(setup.config, operator=OperatorSettings(str(socket)), recording=recording)
        with _daemon(dataclasses.replace(setup, config=config)) as (process, newest_log):
            _await_devices(socket)
            accepted(Order("start"), reach(socket, Order("start")))
            with contextlib.suppress(KeyboardInterrupt):
                for line, seconds in script:
                    say(line)
                    process.join(seconds)
    return newest_log()


def attend(setup: Setup) -> Path:
    """Waits for a person to start a flight, and for its end. Ctrl-C lands."""
    _refuse_a_second_daemon(setup)
    socket = setup.folder / setup.config.operator.socket
    with _daemon(setup) as (process, newest_log), contextlib.suppress(KeyboardInterrupt):
        say(f"When everyone stands clear, run in another terminal: tiercel start --socket {socket}")
        flown, said = False, ""
        while process.is_alive():
            status: Status = reach(socket, Order("status")).status
            flown |= status.armed and status.phase not in (Phase.WAIT, Phase.LET_GO)
            if flown and status.phase == Phase.WAIT:
                break
            if (news := f"not ready: {status.not_ready}" if status.not_ready else status.phase) != said:
                say(said := news)
            process.join(_POLL_S)
    return newest_log()


def _refuse_a_second_daemon(setup: Setup) -> None:
    if is_served(socket := setup.folder / setup.config.operator.socket):
        raise BadInputError(
            f"a daemon is running on {socket} and holds the cameras; stop it first, or give this step a log"
        )


@contextlib.contextmanager
def _daemon(setup: Setup) -> Iterator[tuple[BaseProcess, Callable[[], Path]]]:
    """In a process of its own, so that the work which follows inherits none of its priority."""
    folder, socket = setup.folder / setup.config.recording.folder, setup.folder / setup.config.operator.socket
    earlier = set(folder.glob("*.mcap"))

    def newest_log() -> Path:
        if not (logs := set(folder.glob("*.mcap")) - earlier):
            raise click.ClickException(f"nothing was recorded in {folder}")
        say(f"The log is {max(logs)}")
        return max(logs)

    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(setup,))
    process.start()
    try:
        while not is_served(socket):
            process.join(_POLL_S)
            if not process.is_alive():
                raise BadInputError("the daemon did not start")
        yield process, newest_log
    finally:
        process.terminate()  # it lands first
        process.join()


def _serve(setup: Setup) -> None:
    logging.disable(logging.WARNING)  # a blocked terminal must not stall control; the log has it all
    try:
        Daemon(setup).run()
    except BadInputError as error:
        say(f"tiercel: {error}")


def _await_devices(socket: Path) -> None:
    until_s = time.monotonic() + _READY_WITHIN_S
    while True:
        reply = reach(socket, Order("check"))
        report: Preflight | None = reply.preflight
        assert report is not None
        missing = [f"{f.name}: {f.text}" for f in report.findings if "camera" in f.name and f.level != "ok"]
        if reply.status.position_m is None:
            port = [f.text for f in report.findings if f.name == "serial port"]
            missing.append(next(iter(port), "no attitude from the autopilot; see `tiercel check`"))
        if not missing:
            return
        if time.monotonic() > until_s:
            raise click.ClickException(f"cannot record: {'; '.join(missing)}")
        time.sleep(_POLL_S)
