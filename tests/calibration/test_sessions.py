"""The steps that run a daemon of their own, on the bench's serial port and cameras, in real time."""

import json
import signal
import subprocess
import sys
import time

import pytest

from service.config import load_setup
from service.orders import Order
from tests.calibration.afternoon import HALL, calibrate
from tests.waiting import eventually
from tools.bench.carrying import Move
from tools.bench.realtime import Realtime
from tools.bench.trial import Trial

pytestmark = pytest.mark.slow


def begin(step, bench):
    assert "a daemon is running" in calibrate(step, "--config", bench.config, exit_code=2)
    bench.kill()
    words = [sys.executable, "-m", "tools.cli", "calibrate", step, "--config", bench.config, "--json"]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_mount_records_by_itself_and_commands_nothing(tmp_path):
    moves = (
        Move(1),
        Move(2, (-2.9, 0.0, 1.1)),
        Move(1, rocking_deg=(10, 10, 10)),
        Move(120, rocking_deg=(10, 10, 10)),
    )
    with Realtime(Trial(HALL, 1, carried=moves), tmp_path) as bench, begin("mount", bench) as step:
        said = ""
        while "The log is" not in said:
            said += (line := step.stderr.readline())
            assert line, said
            assert not bench.world.autopilot.armed
        bench.freeze()
        result = json.loads(step.communicate()[0])
    assert "Roll it" in said
    assert result["down"].startswith("looks down")
    assert result["front"].startswith("looks forward")
    assert (load_setup(bench.config).down_camera.mount.delay_s == result["down_delay_s"]) == result["trusted"]


def test_response_waits_for_a_person_and_ctrl_c_ends_the_flight(tmp_path):
    with Realtime(Trial(HALL, 1), tmp_path) as bench, begin("response", bench) as step:
        try:
            assert any(line.strip() == "wait" for line in step.stderr)
            time.sleep(3)
            assert not bench.world.autopilot.armed
            eventually(lambda: bench.ask(Order("start")).phase != "wait", 20)
            eventually(lambda: bench.world.autopilot.armed, 20)
        finally:
            step.send_signal(signal.SIGINT)
        said = step.communicate()[1]
        assert bench.world.vehicle.truth.on_ground
        assert not bench.world.autopilot.armed
    assert step.returncode == 2
    assert "holds no step tests" in said
