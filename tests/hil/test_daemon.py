"""`tiercel run` as its own process, over a pseudo-terminal, operated through the real commands."""

import json
import signal

import pytest
from click.testing import CliRunner

from service.scenario import load_scenario
from tests.waiting import eventually
from tools.bench.installation import SOCKET
from tools.bench.realtime import Realtime, fly_realtime
from tools.bench.trial import Trial
from tools.cli.main import main

TRIAL = Trial(load_scenario("small-loop"), seed=2)


@pytest.mark.realtime
def test_it_waits_for_the_operator_and_lands_before_it_stops(tmp_path):
    def tiercel(*arguments):
        return CliRunner().invoke(main, [*arguments, "--socket", str(tmp_path / SOCKET), "--json"])

    with Realtime(TRIAL, tmp_path) as bench:
        eventually(lambda: json.loads(tiercel("status").stdout)["not_ready"] is None)
        assert not bench.world.autopilot.armed
        assert "not flying" in tiercel("land").stderr
        eventually(lambda: tiercel("start").exit_code == 0)
        eventually(lambda: bench.world.vehicle.truth.position_m[2] > 0.6)
        bench.daemon.send_signal(signal.SIGTERM)
        assert bench.daemon.wait(60) == 0
        assert bench.world.vehicle.truth.on_ground
        assert not bench.world.autopilot.armed
    assert "no daemon answers" in tiercel("status").stderr


@pytest.mark.slow
def test_a_whole_mission_in_real_time():
    verdict = fly_realtime(TRIAL)
    assert (verdict.failure, verdict.contact, verdict.landed) == (None, None, True)
