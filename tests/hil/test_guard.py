"""`--port` never arms without `--propellers-off`. The board here is a stand-in that pytest takes for real."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from firmware_bridge.values import Outcome
from tests.hil.board import Board, Companion, NotConfirmedError, StandIn

BOARD_TESTS = Path(__file__).with_name("test_board.py")


def run_pytest(stand_in, *arguments, saved_options=""):
    command = [sys.executable, "-m", "pytest", BOARD_TESTS, "-rs", "-p", "no:cacheprovider"]
    return subprocess.run(
        [*command, f"--port={stand_in.device}", *arguments],
        env=os.environ | {"PYTEST_ADDOPTS": saved_options},
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_the_test_that_arms_is_skipped_with_the_reason():
    with StandIn("px4") as stand_in:
        result = run_pytest(stand_in, "-k", "arms")
    assert "1 skipped" in result.stdout and "take the propellers off" in result.stdout
    assert not stand_in.has_armed


@pytest.mark.slow
def test_the_confirmation_lets_it_arm():
    with StandIn("px4") as stand_in:
        result = run_pytest(stand_in, "-k", "arms", "--propellers-off")
    assert result.returncode == 0, result.stdout
    assert stand_in.has_armed


def test_a_saved_confirmation_does_not_count():
    with StandIn("px4") as stand_in:
        result = run_pytest(stand_in, saved_options="--propellers-off")
    assert "must be typed on the command line" in result.stderr
    assert not stand_in.has_armed


def test_a_test_that_forgets_to_ask_is_stopped_at_the_wire():
    with (
        StandIn("ardupilot") as stand_in,
        contextlib.closing(Companion(Board(stand_in.device, 921600, may_arm=False))) as companion,
    ):
        companion.until_ready()
        arming = companion.link.arm(companion.now_s)
        with pytest.raises(NotConfirmedError, match="command : 400"):
            companion.outcome(arming)
    assert arming.outcome is Outcome.PENDING and not stand_in.has_armed
