"""The daemon as a service: how soon it is ready, its timing with the live page watched, and its memory."""

import contextlib
import gc
import http.client
import resource
import socket
import tempfile
import threading
import time
from pathlib import Path
from typing import get_args
from unittest import mock
from urllib.parse import urlsplit

from service.flight import TICK_S
from service.orders import Order
from service.scenario import load_scenario
from tools.bench.attendant import Progress
from tools.bench.autopilot.board import Autopilot
from tools.bench.lockstep import Lockstep
from tools.bench.realtime import BenchError, Realtime, fly_realtime
from tools.bench.trial import Firmware, Trial

VIEWERS = 20  # that read the live page as fast as it answers, and as many again that never read
_UNPLUGGED_S = 4.0
_READY_WITHIN_S = 20.0
_EPISODES = 5000


def run(full: bool) -> dict[str, object]:
    hall, seeds = load_scenario("small-loop"), range(1, 4 if full else 2)
    trials = [Trial(hall, seed, autopilot=firmware) for firmware in get_args(Firmware) for seed in seeds]
    return {
        "ready_s": max(map(ready_s, trials)),
        **watched_flight(trials[0]),
        **long_follow(minutes=30 if full else 4),
    }


def ready_s(trial: Trial) -> float:
    """From the cable and both cameras being plugged into a running daemon, until it would start."""
    with tempfile.TemporaryDirectory(prefix="tiercel-", ignore_cleanup_errors=True) as folder:
        bench = Realtime(trial, Path(folder))
        _plug(bench, False)
        with bench:
            time.sleep(_UNPLUGGED_S)
            _plug(bench, True)
            plugged_s = bench.now_s
            while reason := bench.ask(Order("status")).not_ready:
                if bench.now_s - plugged_s > _READY_WITHIN_S:
                    raise BenchError(f"the daemon never became ready: {reason}")
                time.sleep(TICK_S)
            return bench.now_s - plugged_s


def _plug(bench: Realtime, plugged: bool) -> None:
    bench.world.line.unplugged = not plugged
    for shutter in bench.world.shutters.values():
        shutter.failure = None if plugged else "blocked"


def watched_flight(trial: Trial) -> dict[str, object]:
    over, pages = threading.Event(), list[int]()
    viewers: list[threading.Thread] = []

    def gather(progress: Progress) -> None:
        if progress.live_page and not viewers:
            port = urlsplit(progress.live_page).port
            viewers.extend(threading.Thread(target=_watch, args=(port, over, pages)) for _ in range(VIEWERS))
            for viewer in viewers:
                viewer.start()

    try:
        verdict = fly_realtime(trial, gather)
    finally:
        over.set()
    return {
        "watched_success": verdict.failure is None,
        "watched_states_served": len(pages),
        "watched_control_late_p99_ms": verdict.control_late_p99_ms,
        "watched_missed_deadlines": verdict.missed_deadlines,
    }


def _watch(port: int, over: threading.Event, pages: list[int]) -> None:
    while not over.is_set():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(b"GET /state.json HTTP/1.0\r\nHost: localhost\r\n\r\n")
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as viewer:
                for _ in range(20):
                    viewer.request("GET", "/state.json")
                    if (response := viewer.getresponse()).read() and response.status == http.HTTPStatus.OK:
                        pages.append(1)
        over.wait(TICK_S)


def long_follow(minutes: int) -> dict[str, object]:
    """In lockstep, on a battery that never empties, and without the judge, which remembers everything."""
    settings: dict[str, dict[str, object]] = {"mission": {"keep_following": True}}
    bench = Lockstep(Trial(load_scenario("small-loop"), 1, episodes=_EPISODES, settings=settings))
    sortie, autopilot, resident_mb = bench.take_off(), bench.world.autopilot, []
    bench.run_until(lambda: bench.world.judge.taken_off_s, within_s=10)
    assert isinstance(autopilot, Autopilot)
    unjudged = {name: lambda *_, **__: None for name in ("watch", "hear_position", "hear_sighting")}
    with mock.patch.multiple(bench.world.judge, **unjudged):  # type: ignore[call-overload]
        for _ in range(minutes):
            autopilot.sensors.battery.consumed_mah = 0.0
            for _ in range(round(60 / TICK_S)):
                bench.tick()
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            resident_mb.append(pages * resource.getpagesize() / 2**20)
    return {
        "follow_minutes": minutes,
        "follow_sightings": sortie.hunt.sightings if sortie.hunt else 0,
        "follow_ended_in": bench.flight.mission.headline,
        "follow_resident_mb": [round(each, 1) for each in resident_mb],  # each minute, the bench's included
        "follow_second_half_growth_mb": resident_mb[-1] - resident_mb[minutes // 2 - 1],
    }
