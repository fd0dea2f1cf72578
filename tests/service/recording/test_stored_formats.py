"""Logs that users have stored must open in every later release. Never write this sample again."""

from pathlib import Path

from service.recording.reader import Log
from service.recording.records import TOPICS
from service.recording.replay import replay
from tools.report.story import Story

THINNED_BENCH_FLIGHT = Path(__file__).with_name("format-1.mcap")
LATER_TOPICS = {
    "/team/heard",
    "/team/standing",
    "/team/find",
    "/gimbal/attitude",
    "/vision/gimbal",
    "/height/lesson",
}


def test_a_log_of_format_1_is_read_reported_and_replayed():
    log = Log(THINNED_BENCH_FLIGHT)
    assert {topic for topic, _ in log.messages()} == TOPICS.keys() - LATER_TOPICS
    assert len(log.setup.scenario.obstacles) == 4
    data = Story(log).data()
    assert data["summary"]["log"] == "whole"
    assert "hold: the operator asked" in [text for _, text, _ in data["events"]]
    assert replay(log, log.setup).commands > 10
