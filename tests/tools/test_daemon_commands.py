"""`tiercel check` and `tiercel map`, against the real daemon on a pseudo-terminal."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from service.scenario import load_scenario
from tests.waiting import eventually
from tools.bench.installation import SOCKET, install
from tools.bench.realtime import Realtime
from tools.bench.trial import Trial
from tools.cli.main import main

TRIAL = Trial(load_scenario("small-loop"), seed=2)


def tiercel(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments])


def failures(result):
    return {
        each["name"]: each["text"]
        for each in json.loads(result.stdout)["findings"]
        if each["level"] == "fail"
    }


@pytest.mark.realtime
def test_check_mends_parameters_only_when_asked_and_the_map_can_be_changed(tmp_path):
    def edit(*arguments):
        return tiercel("map", *arguments, "--socket", tmp_path / SOCKET)

    bench = Realtime(TRIAL, tmp_path)
    values = bench.world.autopilot._parameters.values
    values["FS_GCS_ENABLE"] = 0
    with bench:
        result = tiercel("check", "--config", bench.config)
        assert (result.exit_code, values["FS_GCS_ENABLE"]) == (1, 0)
        assert "FS_GCS_ENABLE,5" in result.stdout
        backup = json.loads(tiercel("check", "--config", bench.config, "--fix", "--json").stdout)["backup"]
        assert "FS_GCS_ENABLE,0" in Path(backup).read_text()
        eventually(lambda: tiercel("check", "--config", bench.config).exit_code == 0)

        (edited := tmp_path / "edited.toml").write_text(
            bench.config.read_text() + '[mission]\nkind = "hover"'
        )
        assert "restart it" in failures(tiercel("check", "--config", edited, "--json"))["configuration"]

        boxes = len(TRIAL.scenario.obstacles)
        assert (
            edit("obstacle", "--center", *TRIAL.scenario.start.position[:2], "--size", 1, 1, 2).exit_code == 0
        )
        assert "start.position" in eventually(lambda: tiercel("start", "--socket", tmp_path / SOCKET).stderr)
        assert edit("obstacle", boxes + 1, "--remove").exit_code == 2
        assert edit("obstacle", boxes, "--size", 1, "nan", 1).exit_code == 2
        assert edit("landmark", TRIAL.scenario.target.tag_id, "--position", 0, 0, 1).exit_code == 2
        assert edit("obstacle", boxes, "--remove").exit_code == 0
        (tmp_path / "kept.toml").write_text(edit("show", "--toml").stdout)
        assert load_scenario(tmp_path / "kept.toml") == TRIAL.scenario


@pytest.mark.slow
def test_check_with_nothing_plugged_in_names_each_missing_part(tmp_path):
    result = tiercel("check", "--config", install(TRIAL, tmp_path), "--json")
    assert result.exit_code == 1
    assert {"serial port", "autopilot", "down camera", "front camera"} == failures(result).keys()
