"""`tiercel run`"""

import logging
import logging.handlers
import queue
from pathlib import Path

import click

from service.config import load_setup
from service.runtime.daemon import Daemon
from service.systemd.notifier import journal_handler, under_systemd


@click.command()
@click.option("--config", type=click.Path(path_type=Path), required=True, help="The TOML configuration.")
def run(config: Path) -> None:
    """Run the flight daemon. It never arms until `tiercel start`; stopped in flight, it lands first."""
    handler = journal_handler() if under_systemd() else _terminal_handler()
    daemon = Daemon(load_setup(config))
    # A thread of its own writes the messages, so that a blocked terminal cannot stall control.
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handlers = [logging.handlers.QueueHandler(records)]
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=handlers)
    writer = logging.handlers.QueueListener(records, handler)
    writer.start()
    try:
        daemon.run()
    finally:
        writer.stop()


def _terminal_handler() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    return handler
