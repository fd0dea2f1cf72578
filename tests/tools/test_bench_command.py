import json

import cv2
import pytest
from click.testing import CliRunner

from service.scenario import shipped_scenarios
from tools.cli.main import COMMANDS, main

LOOP = shipped_scenarios()["small-loop"].read_text()


def tiercel(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert tiercel(command, "--help").exit_code == 0


def test_a_whole_mission_succeeds_and_is_drawn(tmp_path):
    result = tiercel("bench", "small-loop", "--seed", 7, "--json", "--picture", tmp_path / "flight.png")
    figures = json.loads(result.stdout)
    assert [figures[key] for key in ("runs", "successes", "contacts", "landed")] == [1, 1, 0, 1]
    assert figures["mean_mission_s"] > 10
    assert 0 < figures["position_rmse_m"] < 0.2
    assert cv2.imread(str(tmp_path / "flight.png")).std() > 0


@pytest.mark.slow
@pytest.mark.parametrize("options", [["big-loop"], ["escaping"], ["small-loop", "--assume", "unknown"]])
def test_the_other_missions_succeed(options):
    figures = json.loads(tiercel("bench", *options, "--runs", 2, "--json").stdout)
    assert [figures[key] for key in ("successes", "contacts", "landed")] == [2, 0, 2]


@pytest.mark.parametrize("command", ["sim", "bench"])
@pytest.mark.parametrize(
    ("old", "new"), [("size_m", "sise_m"), ("0.15", "nan"), ("id = 4", "id = 0"), ('motion = "loop"', "")]
)
def test_a_bad_scenario_gets_one_line_and_exit_2(tmp_path, command, old, new):
    (tmp_path / "hall.toml").write_text(LOOP.replace(old, new, 1))
    result = tiercel(command, tmp_path / "hall.toml", "--json")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "hall.toml" in result.stderr


@pytest.mark.parametrize(
    "options", [["--floor", "absent.png"], ["--picture", "absent/flight.png"], ["--runs", "0"]]
)
def test_bad_options_are_refused_before_flying(options):
    assert tiercel("bench", "small-loop", *options).exit_code == 2


def test_the_daemon_refuses_a_missing_configuration(tmp_path):
    result = tiercel("run", "--config", tmp_path / "absent.toml")
    assert result.exit_code == 2
    assert "absent.toml: cannot be read" in result.stderr
