"""On the ground, against the board at `--port`, or else against each stand-in on a pseudo-terminal."""

import json
import math
import statistics
import subprocess
import sys

import msgspec
import pytest

from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, Mode, Outcome, Setpoint
from service.geometry import GRAVITY_MPS2, rotation_matrix
from service.scenario import load_scenario
from tools.bench.installation import install
from tools.bench.trial import Trial


def of_kind(companion, kind):
    return [sample for sample in companion.samples if isinstance(sample, kind)]


def test_attitude_and_accelerometers_agree_on_which_way_is_up(companion):
    companion.until(lambda: len(of_kind(companion, ImuSample)) >= 100 and of_kind(companion, BaroSample))
    forces = [sample.specific_force_mps2 for sample in of_kind(companion, ImuSample)]
    attitude = of_kind(companion, AttitudeSample)[-1]
    level_from_body = rotation_matrix(attitude.roll_rad, attitude.pitch_rad, 0.0)
    force_mps2 = level_from_body @ [statistics.median(axis) for axis in zip(*forces, strict=True)]
    assert math.dist(force_mps2, (0, 0, GRAVITY_MPS2)) < 0.6


@pytest.mark.slow
def test_check_passes_the_autopilot_and_misses_only_the_cameras(board, companion, tmp_path):
    """Without `--fix` it only asks, and a daemon without cameras refuses to start."""
    companion.until_ready()
    companion.close()
    path = install(Trial(load_scenario("small-loop"), seed=1), tmp_path)
    link = {"link": {"device": board.device, "baud": board.baud}}
    path.write_bytes(msgspec.toml.encode(msgspec.toml.decode(path.read_bytes()) | link))
    command = [sys.executable, "-m", "tools.cli", "check", "--config", path, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1, result.stderr
    failures = {f["name"]: f["text"] for f in json.loads(result.stdout)["findings"] if f["level"] == "fail"}
    assert failures.pop("down camera") and failures.pop("front camera")
    assert not failures


@pytest.mark.usefixtures("propellers_off")
def test_it_arms_in_our_mode_and_disarms(companion):
    link = companion.link
    companion.until_ready()
    assert companion.outcome(link.request_control(companion.now_s)) is Outcome.ACCEPTED
    companion.until(lambda: link.status.mode is Mode.COMPANION and not link.status.not_ready)
    yaw_rad = of_kind(companion, AttitudeSample)[-1].yaw_rad
    companion.setpoint = Setpoint(0.0, 0.0, yaw_rad, 0.0, climb_rate_mps=-0.5, thrust=0.0)
    try:
        arming = link.arm(companion.now_s)
        assert companion.outcome(arming) is Outcome.ACCEPTED, arming.reason
        companion.until(lambda: link.status.armed and link.status.on_ground, within_s=5)
    finally:
        disarming = link.disarm(companion.now_s)
        assert companion.outcome(disarming) is Outcome.ACCEPTED, disarming.reason
    companion.until(lambda: not link.status.armed, within_s=5)
