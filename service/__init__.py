"""The flight daemon."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())
