import contextlib
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from service.recording.reader import Log
from service.scenario import load_scenario
from tools.bench.lockstep import Lockstep
from tools.bench.trial import Trial
from tools.cli.main import main
from tools.report.series import MAX_POINTS, thinned
from tools.report.story import Story

MARKUP = "<img src=x onerror=alert(1)><!--<script>"


def report(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments), "--json"])


def test_the_timeline_says_why(flown):
    texts = [text for _, text, _ in Story(Log(flown)).data()["events"]]
    assert texts[:4] == ["order from the operator: start", "arm", "takeoff", "search"]
    assert texts[-4:] == [
        "the map was changed",
        "order from the operator: hold",
        "hold: the operator asked",
        "the log ends here, during hold",
    ]


def test_each_decision_brings_its_belief(flown):
    decisions = Story(Log(flown)).data()["decisions"]
    assert len(decisions) >= 3
    assert all(
        0 < waited_ms < 100 and belief["target_particles_m"] for _, waited_ms, _, belief, *_ in decisions
    )


def test_thinning_keeps_the_worst_tick():
    ticks_ms = np.full(10 * MAX_POINTS, 10.0)
    ticks_ms[12_345] = 80.0
    kept = np.frombuffer(thinned({"time_s": ticks_ms.cumsum(), "tick_ms": ticks_ms})["tick_ms"], "<f4")
    assert (len(kept), kept.max()) == (MAX_POINTS, 80.0)


def test_a_cut_log_is_reported_and_a_bad_output_refused(flown, tmp_path):
    (cut := tmp_path / "cut.mcap").write_bytes(flown.read_bytes()[: flown.stat().st_size // 2])
    assert report(cut, "--out", tmp_path / "cut.html").exit_code == 0
    assert '"log":"cut short"' in (tmp_path / "cut.html").read_text()
    assert report(cut, "--out", cut).exit_code == 2


def test_the_page_works_on_a_phone_and_text_stays_text(flown, tmp_path, tab):
    log = shutil.copy(flown, tmp_path / f"{MARKUP} é.mcap")
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto("file://" + json.loads(report(log, "--out", tmp_path / "a.html").stdout)["report"])
    tab.wait_for_selector("#timing .scatterlayer .trace", state="attached")
    assert len(requests) == 1
    assert tab.inner_text("h1") == f"Flight report: {log.name}"
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    assert tab.locator("#tracking .scatterlayer .trace").count() == 8
    at_end = tab.locator("#map").screenshot()
    tab.click("#timeline >> text=takeoff")
    assert "takeoff" in tab.inner_text("#timeline .now")
    assert tab.locator("#map").screenshot() != at_end


@pytest.mark.slow
def test_the_page_shows_each_of_several_targets(tmp_path, tab):
    bench = Lockstep(Trial(load_scenario("two-targets"), 1, episodes=2000, log=tmp_path / "two.mcap"))
    with contextlib.closing(bench):
        hunt = bench.take_off().hunt
        bench.run_until(lambda: hunt.report.index > 2, within_s=5)
    tab.goto(
        "file://" + json.loads(report(tmp_path / "two.mcap", "--out", tmp_path / "a.html").stdout)["report"]
    )
    tab.wait_for_selector("#estimate >> text=target 10, m", state="attached")
    assert "target 0: " in tab.inner_text("#moment")
    assert "target 10: " in tab.inner_text("#moment")
