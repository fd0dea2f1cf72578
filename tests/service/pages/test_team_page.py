import contextlib
import json

import pytest
from click.testing import CliRunner

from service.orders import Order
from service.scenario import load_scenario
from tests.service.supervision.test_team_stories import Story
from tests.waiting import eventually
from tools.bench.team_flight import realtime_team
from tools.bench.team_trial import TeamTrial, side_by_side
from tools.bench.trial import Trial
from tools.cli.main import main


@pytest.mark.slow
def test_the_report_shows_teammates_territories_and_finds(tmp_path, tab):
    with contextlib.closing(Story(load_scenario("two-targets"), False, log=tmp_path / "team.mcap")) as story:
        first, _ = story.take_off()
        story.until(lambda: first.flight.status().team.finds, 60)
        story.run(2)
    log, page = tmp_path / "team-drone-1.mcap", tmp_path / "team.html"
    assert CliRunner().invoke(main, ["report", str(log), "--out", str(page)]).exit_code == 0
    tab.goto(page.as_uri())
    assert "drone-2\tflying at " in tab.inner_text("#teammates")
    assert "confidence 99.9%" in tab.inner_text("#finds")
    tab.wait_for_function("() => document.querySelector('#finds img').naturalWidth === 320")
    assert tab.evaluate("data.territories.length") > 1
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_status_and_the_live_page_show_a_real_teammate(tab):
    hall = load_scenario("small-loop")
    with realtime_team(TeamTrial(Trial(hall, 1), side_by_side(hall, 2))) as (first, _):
        eventually(lambda: first.ask(Order("status")).team.cells, 30)
        eventually(lambda: first.ask(Order("status")).live_page, 30)
        asking = ["status", "--socket", str(first.folder / "operator.sock")]
        assert "on the ground at -2.90, " in CliRunner().invoke(main, asking).stdout
        assert json.loads(CliRunner().invoke(main, [*asking, "--json"]).stdout)["team"]["name"] == "drone-1"
        tab.goto(first.ask(Order("status")).live_page)
        tab.wait_for_selector("#teammates >> text=on the ground")
