import json

import pytest
from click.testing import CliRunner

from tests.service.supervision.stories import HALL, bench_for, run
from tools.bench.installation import install
from tools.bench.trial import Trial
from tools.cli.main import main


def replay(*arguments):
    return CliRunner().invoke(main, ["replay", *map(str, arguments), "--json"])


def test_a_flight_replays_without_a_mismatch(flown):
    result = json.loads(replay(flown).stdout)
    assert result["commands"] > 500
    assert result["log"] == "whole"
    assert result["mismatches"] == 0


def test_other_gains_give_other_commands(flown, tmp_path):
    config = install(
        Trial(HALL, seed=3, settings={"control": {"max_tilt_deg": 11.0}, "mission": {"kind": "record"}}),
        tmp_path,
    )
    result = json.loads(replay(flown, "--config", config).stdout)
    assert result["mismatches"] > 0
    assert result["tilt_difference_max_deg"] > 0.1


def test_another_calibration_needs_frames(flown, tmp_path):
    result = replay(flown, "--config", install(Trial(HALL, seed=4), tmp_path))
    assert json.loads(result.stdout)["mismatches"] == 0
    assert "recording.frames" in result.stderr


@pytest.mark.slow
def test_another_calibration_is_tried_on_the_frames(tmp_path):
    bench = bench_for(autopilot="px4", log=tmp_path / "a.mcap", settings={"recording": {"frames": True}})
    bench.take_off()
    run(bench, 2)
    bench.close()
    result = json.loads(
        replay(tmp_path / "a.mcap", "--config", install(Trial(HALL, seed=4), tmp_path)).stdout
    )
    assert 0.001 < result["position_difference_max_m"] < 0.15


def test_a_cut_log_replays_as_far_as_it_goes(flown, tmp_path):
    (tmp_path / "cut.mcap").write_bytes(flown.read_bytes()[: flown.stat().st_size // 2])
    result = json.loads(replay(tmp_path / "cut.mcap").stdout)
    assert result["commands"] > 100
    assert result["mismatches"] == 0


def test_damage_in_the_middle_is_not_passed_over_in_silence(flown, tmp_path):
    data = bytearray(flown.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 50_000] = b"\xff" * 50_000
    (tmp_path / "a.mcap").write_bytes(data)
    assert "damaged" in json.loads(replay(tmp_path / "a.mcap").stdout)["log"]


@pytest.mark.parametrize("content", [None, b"", b"time,x\n1,2\n", b"\x89MCAP0\r\n" + bytes(99)])
def test_what_is_not_a_log_gets_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "a.mcap").write_bytes(content)
    result = replay(tmp_path / "a.mcap")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
