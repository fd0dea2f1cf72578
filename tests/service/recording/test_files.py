"""What is on the disk: the format, power cuts, and the quota."""

import json
import os
import random
import shutil

from mcap.reader import make_reader
from pymavlink import mavutil

from service.recording.entries import Close, Note, Open, Picture
from service.recording.mcap_file import is_finished, mend
from service.recording.records import TOPICS
from service.recording.scribe import Scribe
from service.recording.shelf import Shelf
from service.recording.writer import SYNC_S, LogWriter

OPENING = Open(100.0, {"/setup": b"{}", "/tick": b"{}"}, b"{}")
JSON_TYPES = {"number": (int, float), "integer": int, "string": str, "boolean": bool}


def stock_messages(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary() is not None
        return [(schema, channel.topic, message) for schema, channel, message in reader.iter_messages()]


def fits(value, schema):
    if value is None:
        return True
    if schema["type"] == "object":
        fields = schema["properties"]
        return not fields or (value.keys() <= fields.keys() and all(fits(value[k], fields[k]) for k in value))
    if schema["type"] == "array":
        return all(fits(item, schema["items"]) for item in value)
    return isinstance(value, JSON_TYPES[schema["type"]])


def test_the_stock_reader_finds_every_topic_true_to_its_schema(flown):
    last = {topic: (schema, message) for schema, topic, message in stock_messages(flown)}
    assert last.keys() == {topic for topic in TOPICS if "gimbal" not in topic and "team" not in topic}
    for topic, (schema, message) in last.items():
        assert schema.encoding == "jsonschema"
        assert fits(json.loads(message.data), json.loads(schema.data)), topic


def test_the_tlog_holds_both_directions(flown):
    tlog = mavutil.mavlogfile(str(flown.with_suffix(".tlog")))
    kinds = {message.get_type() for message in iter(tlog.recv_msg, None)}
    tlog.close()
    assert {"HEARTBEAT", "SET_ATTITUDE_TARGET", "DISTANCE_SENSOR"} <= kinds
    assert "BAD_DATA" not in kinds


def test_200_cuts_all_mend_and_keep_what_was_synced(tmp_path):
    whole, rng = tmp_path / "whole.mcap", random.Random(1)
    writer, sizes = LogWriter(whole, OPENING), []
    for tick in range(300):
        writer.put(Note(100 + tick / 100, "/tick", json.dumps([tick, rng.random()]).encode()))
        sizes.append(whole.stat().st_size)
    writer.put(Close())
    data, original = whole.read_bytes(), [message.data for _, _, message in stock_messages(whole)]
    for _ in range(200):
        offset, cut = rng.randrange(len(data)), tmp_path / "cut.mcap"
        cut.write_bytes(data[:offset] + rng.choice([b"", bytes(4096), rng.randbytes(500)]))
        assert not is_finished(cut)
        mend(cut)
        kept = [message.data for _, _, message in stock_messages(cut)]
        assert kept == original[: len(kept)]
        written = sum(size <= offset for size in sizes)  # the most that can have been put by then
        assert len(kept) >= written - 100 * SYNC_S - 1


def test_the_next_start_mends_a_real_log(flown, tmp_path):
    said = []
    shelf = Shelf(tmp_path, 100, said.append)
    path = shelf.new_path()
    path.write_bytes(flown.read_bytes()[: flown.stat().st_size // 2])
    shelf.mend_all()
    assert len(stock_messages(path)) > 1000
    assert len(said) == 1 and path.name in said[0]


def test_mending_keeps_an_original_that_is_damaged_in_the_middle(flown, tmp_path):
    shelf, data = Shelf(tmp_path, 100, print), bytearray(flown.read_bytes()[:-9])
    data[len(data) // 3 : len(data) // 3 + 50_000] = b"\xff" * 50_000
    (path := shelf.new_path()).write_bytes(data)
    shelf.mend_all()
    assert path.with_suffix(".damaged").read_bytes() == data
    assert stock_messages(path)


def test_a_log_that_is_being_written_is_not_mended(tmp_path):
    shelf = Shelf(tmp_path, 100, print)
    writer = LogWriter(shelf.new_path(), OPENING)
    shelf.mend_all()
    writer.put(Note(101.0, "/tick", b"1"))
    writer.put(Close())
    assert len(stock_messages(writer.path)) == 2


def test_neither_an_unreadable_log_nor_endless_frames_cost_another_log(flown, tmp_path, monkeypatch):
    def is_ours(path):
        if path == bad:
            raise OSError(5, "Input/output error")
        return True

    shelf, reports = Shelf(tmp_path, 3, print), []
    bad, good = (shutil.copy(flown, shelf.new_path()) for _ in range(2))
    monkeypatch.setattr("service.recording.shelf.is_ours", is_ours)
    scribe = Scribe(tmp_path, 3, reports.append)
    for entry in (
        Open(100.0, {}, b"{}"),
        *(Picture(100.0, "down", 400, os.urandom(160_000)) for _ in range(40)),
    ):
        scribe.put(entry)
    scribe.put(Close())
    assert bad.exists() and good.exists()
    assert not any(report.failed for report in reports)
    assert stock_messages(max(tmp_path.glob("*.mcap")))[-1][1] == "/event"


def test_names_stay_in_order_whatever_the_clock_says(tmp_path):
    (future := tmp_path / "flight-00007-20990101T000000Z.mcap").touch()
    assert Shelf(tmp_path, 100, print).new_path().name > future.name


def test_the_quota_removes_only_our_oldest_logs_and_says_so(flown, tmp_path):
    said = []
    shelf = Shelf(tmp_path, 2.5 * flown.stat().st_size / 1e6, said.append)
    lookalike = tmp_path / "flight-00000-20200101T000000Z.mcap"
    lookalike.write_bytes(os.urandom(1000))
    others = [lookalike, shutil.copy(flown, tmp_path / "keep me.mcap")]
    ours = [shutil.copy(flown, shelf.new_path()) for _ in range(4)]
    assert shelf.make_room()
    assert set(tmp_path.iterdir()) == {*others, *ours[2:]}
    assert [path.name in text for path, text in zip(ours, said, strict=False)] == [True, True]


def test_the_newest_log_is_never_removed(flown, tmp_path):
    shelf = Shelf(tmp_path, 0.001, print)
    path = shutil.copy(flown, shelf.new_path())
    assert not shelf.make_room()
    assert path.exists()
