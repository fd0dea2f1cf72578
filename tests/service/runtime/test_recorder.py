"""The real writer process, on a disk that fills or stalls."""

import os
import resource
import signal
import time

import pytest
from mcap.reader import make_reader

from service.recording.entries import Close, Note, Open
from service.recording.mcap_file import is_finished, mend
from service.runtime import recorder as recorder_module
from service.runtime.recorder import Recorder
from tests.waiting import eventually

OPENING = Open(0.0, {"/setup": b"{}", "/tick": b"{}"}, b"{}")


@pytest.fixture
def recorder(tmp_path):
    recorder = Recorder(tmp_path, quota_mb=100)
    recorder.start()
    recorder.put(OPENING)
    eventually(lambda: list(tmp_path.glob("*.mcap")))
    yield recorder
    recorder.stop()


def put_ticks(recorder, first, count):
    for tick in range(first, first + count):
        recorder.put(Note(tick / 100, "/tick", b'"%s"' % os.urandom(200).hex().encode()))


def ticks_in(path, topic="/tick"):
    with path.open("rb") as file:
        return sum(1 for _ in make_reader(file).iter_messages([topic]))


def test_a_full_disk_is_remembered_for_the_next_preflight(recorder):
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    put_ticks(recorder, 0, 500)
    eventually(lambda: recorder.problem)
    assert "could not be written" in recorder.problem


def test_a_stalled_disk_drops_and_counts_but_never_blocks(recorder, monkeypatch):
    monkeypatch.setattr(recorder_module, "_MAX_WAITING", 1000)
    os.kill(recorder.pid, signal.SIGSTOP)
    try:
        put_ticks(recorder, 0, 10_000)
    finally:
        os.kill(recorder.pid, signal.SIGCONT)
    assert "too slow" in recorder.problem
    recorder.put(Close())
    (path,) = recorder.folder.glob("*.mcap")
    eventually(lambda: is_finished(path))
    assert 0 < recorder.dropped == 10_000 - ticks_in(path)
    assert ticks_in(path, "/event") >= 1


def test_a_killed_writer_loses_under_a_second_and_another_carries_on(recorder):
    (path,) = recorder.folder.glob("*.mcap")
    put_ticks(recorder, 0, 333)
    eventually(lambda: path.stat().st_size > 60_000)
    os.kill(recorder.pid, signal.SIGKILL)
    time.sleep(0.1)
    mend(path)
    assert ticks_in(path) >= 333 - 100
    put_ticks(recorder, 333, 10)
    eventually(lambda: len(list(recorder.folder.glob("*.mcap"))) == 2)
