"""`tiercel run`"""

import logging
import logging.handlers
import queue
from pathlib import Path

import click

from service.config import load_setup
from service.runtime.daemon import Daemon


@click.command()
@click.option("--config", type=click.Path(path_type=Path), required=True, help="The TOML configuration.")
def run(config: Path) -> None:
    """Run the flight daemon. It never arms until `tiercel start`; stopped in flight, it lands first."""
    daemon = Daemon(load_setup(config))
    # A thread of its own writes the messages, so that a blocked terminal cannot stall control.
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handlers = [logging.handlers.QueueHandler(records)]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    writer = logging.handlers.QueueListener(records, logging.StreamHandler())
    writer.start()
    try:
        daemon.run()
    finally:
        writer.stop()
