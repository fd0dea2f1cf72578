import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    group = parser.getgroup("hil", "hardware in the loop (docs/firmware.md)")
    group.addoption("--port", metavar="DEVICE", help="A real flight controller's serial port.")
    group.addoption("--baud", type=int, default=921600, help="Of --port (default: 921600).")
    group.addoption(
        "--propellers-off",
        action="store_true",
        help="Your word that the propellers are off, so that tests may arm the board at --port.",
    )
    for firmware in ("ardupilot", "px4"):
        variable = f"TIERCEL_{firmware.upper()}_SIMULATOR"
        group.addoption(
            f"--{firmware}-simulator",
            metavar="ADDRESS",
            default=os.environ.get(variable),
            help=f"Fly with the real firmware's simulator at this address (default: ${variable}).",
        )


def pytest_configure(config):
    option = config.option
    if option.propellers_off and "--propellers-off" not in config.invocation_params.args:
        raise pytest.UsageError(
            "--propellers-off must be typed on the command line: a saved setting outlasts the bare motors"
        )
    if option.port == "":
        raise pytest.UsageError("--port is empty: give a device, such as /dev/ttyACM0")
    shared = option.port or option.ardupilot_simulator or option.px4_simulator
    if shared and getattr(option, "numprocesses", None):
        raise pytest.UsageError("a board or a simulator serves one test at a time: run pytest without -n")
