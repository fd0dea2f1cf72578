"""The live page of the real daemon."""

import contextlib
import json
import socket
import threading
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest

from service.live.server import MAX_CONNECTIONS, Latest, Server
from service.orders import Order
from service.scenario import load_scenario
from tests.waiting import eventually
from tools.bench.build import Build
from tools.bench.cameras import GIMBAL_CAMERA
from tools.bench.realtime import Realtime
from tools.bench.trial import Trial

TRIAL = Trial(load_scenario("small-loop"), seed=2)
MARKUP = "<img src=x onerror=alert(1)>"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def status_of(url, **request):
    try:
        with direct.open(urllib.request.Request(url, **request), timeout=10) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.fixture
def server():
    asked = []
    with Server("127.0.0.1", 0, Latest(lambda: asked.append(1))) as server:
        server.asked = asked
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_it_is_read_only_and_answers_only_to_its_own_names(server):
    assert status_of(server.url) == 200
    assert status_of(server.url, headers={"Host": "localhost:9"}) == 200
    assert status_of(server.url, headers={"Host": "elsewhere.example"}) == 403
    assert status_of(server.url, method="POST", data=b"start") == 501
    assert status_of(server.url + "frame.html") == 404


def test_many_viewers_share_one_snapshot(server):
    answers = []
    ask = lambda: answers.append(status_of(server.url + "state.json"))  # noqa: E731
    viewers = [threading.Thread(target=ask) for _ in range(10)]
    for viewer in viewers:
        viewer.start()
    eventually(lambda: len(server.asked) == 10)
    server.latest.put(b"{}")
    for viewer in viewers:
        viewer.join()
    assert answers == [200] * 10


def test_viewers_past_the_limit_are_turned_away_until_there_is_room(server):
    with contextlib.ExitStack() as idle:
        for _ in range(MAX_CONNECTIONS):
            idle.enter_context(socket.create_connection(server.server_address))
        with pytest.raises(OSError):
            status_of(server.url)

    def served():
        with contextlib.suppress(OSError):
            return status_of(server.url) == 200

    eventually(served)


def test_the_page_shows_the_daemon_and_says_when_it_has_gone(tmp_path, tab):
    settings = {"link": {"device": MARKUP}}
    trial = Trial(TRIAL.scenario, seed=2, settings=settings, build=Build(gimbal=GIMBAL_CAMERA))
    with Realtime(trial, tmp_path) as bench:
        url = eventually(lambda: bench.ask(Order("status")).live_page)
        assert urlsplit(url).hostname == "127.0.0.1"
        tab.goto(url)
        tab.wait_for_selector("#preflight .fail >> text=does not exist")
        assert MARKUP in tab.inner_text("#preflight")
        assert tab.inner_text("h1") == "tiercel: wait, not ready"
        tab.wait_for_function("() => document.getElementById('front').height > 100")
        tab.wait_for_function("() => document.getElementById('gimbal').height > 100")
        tab.wait_for_selector("#state >> text=reports no attitude")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        bench.kill()
        tab.wait_for_selector("#alarm >> text=No answer")


@pytest.mark.slow
def test_in_flight_it_marks_what_the_daemon_finds(tmp_path):
    seen = set()

    def watched():
        with direct.open(url + "state.json", timeout=10) as response:
            page = json.load(response)
        seen.update(mark["label"].split()[0] for each in page["cameras"].values() for mark in each["marks"])
        return {"landmark", "target"} <= seen and page["state"]["belief"]

    with Realtime(TRIAL, tmp_path) as bench:
        url = eventually(lambda: bench.ask(Order("status")).live_page)
        eventually(lambda: bench.ask(Order("start")).phase != "wait")
        eventually(watched, within_s=90)
