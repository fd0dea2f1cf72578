import os
import queue
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from service.config import CameraSettings, SourceSettings
from service.eye import Eye
from service.runtime.sources import csi, open_source, raw
from service.runtime.workers import CameraThread
from tests.waiting import eventually
from tools.bench.cameras import DOWN_CAMERA

PATIENCE_S = 5.0
PAUSE_S = 0.2


def opened(size=(640, 480), **settings):
    return closing(open_source(SourceSettings(**settings), size, Path()))


def picture(seed):
    return np.random.default_rng(seed).integers(0, 256, (480, 640), np.uint8)


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "camera")
    return tmp_path / "camera"


@pytest.fixture
def source(fifo):
    with opened(pipe=fifo) as source:
        yield source


def send(writer, data):
    writer.write(bytes(data))
    writer.flush()


def test_a_pipe_without_a_writer_times_out_and_rests(fifo, source):
    fifo.open("wb").close()
    cpu_s = time.process_time()
    assert source.read(PAUSE_S) is None
    assert time.process_time() - cpu_s < PAUSE_S / 4


def test_a_slow_reader_gets_the_newest_frame_stamped_at_its_arrival(fifo, source):
    with fifo.open("wb") as writer:
        send(writer, picture(0))
        first = source.read(PATIENCE_S)
        for seed in range(1, 7):
            sent_s = time.monotonic()
            send(writer, picture(seed))
        time.sleep(2 * PAUSE_S)
        frame = source.read(PATIENCE_S)
    assert np.array_equal(frame.image, picture(6))
    assert sent_s <= frame.stamp_s < time.monotonic() - PAUSE_S
    assert np.array_equal(first.image, picture(0))
    assert source.read(0) is None


@pytest.mark.parametrize("pause_s", [0.0, PAUSE_S])
def test_a_writer_that_dies_in_mid_frame_leaves_no_shifted_picture(fifo, source, pause_s):
    with fifo.open("wb") as writer:
        send(writer, bytes(100_000))
    time.sleep(pause_s)
    with fifo.open("wb") as writer:
        frames = []
        for _ in range(3):
            send(writer, picture(1))
            frames.append(source.read(PAUSE_S))
    assert frames[-1] is not None
    assert all(np.array_equal(frame.image, picture(1)) for frame in frames if frame)


def test_joining_a_stream_in_mid_frame_finds_the_boundary(fifo, source):
    with fifo.open("wb") as writer:
        send(writer, bytes(5000) + bytes(picture(1)))
        assert source.read(PAUSE_S) is None
        send(writer, picture(2))
        assert np.array_equal(source.read(PATIENCE_S).image, picture(2))


def test_a_missing_or_vanished_fifo_is_an_error(tmp_path, fifo, source):
    with opened(pipe=tmp_path / "absent") as absent, pytest.raises(OSError, match="mkfifo"):
        absent.read(PATIENCE_S)
    fifo.open("wb").close()
    fifo.unlink()
    with pytest.raises(OSError, match="camera"):
        source.read(PATIENCE_S)


def camera_command(frame_expression):
    script = f"""
import os, sys, time
while True:
    sys.stdout.buffer.write({frame_expression})
    sys.stdout.flush()
    time.sleep(0.04)
"""
    return [sys.executable, "-c", script]


@pytest.mark.parametrize(("pixel_format", "colour_bytes"), [("grey", 0), ("yuv420", 153_600)])
def test_a_child_gives_its_grey_plane_and_ends_with_the_source(pixel_format, colour_bytes):
    command = camera_command(f"os.getpid().to_bytes(4, 'little') * 76800 + bytes({colour_bytes})")
    with opened(command=command, pixel_format=pixel_format) as source:
        words = np.array([source.read(PATIENCE_S).image.view("<u4") for _ in range(3)])
    (child,) = np.unique(words)
    assert words.shape == (3, 480, 160)
    assert not Path(f"/proc/{child}").exists()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["/absent/rpicam-vid"], "rpicam-vid: No such file"),
        ([sys.executable, "-c", "raise SystemExit(3)"], "status 3"),
        (camera_command("bytes(800 * 600)"), "640x480 grey frame has 307200"),
    ],
    ids=["missing", "exits", "resolution"],
)
def test_a_childs_failure_is_explained(command, complaint):
    with opened(command=command, pixel_format="grey") as source, pytest.raises(OSError, match=complaint):
        source.read(PATIENCE_S)


class FakeCapture:
    def __init__(self):
        self.frames, self.settings, self.released = queue.Queue(), {}, False

    def isOpened(self):
        return True

    def set(self, key, value):
        self.settings[key] = value
        return True

    def grab(self):
        self.stamp_s, self.image = self.frames.get(timeout=PATIENCE_S)
        return self.image is not None

    def retrieve(self):
        return True, self.image

    def get(self, key):
        return {cv2.CAP_PROP_POS_MSEC: 1000 * self.stamp_s}[key]

    def release(self):
        self.released = True


@pytest.fixture
def webcam(tmp_path, monkeypatch):
    capture = FakeCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: capture)
    (tmp_path / "video0").touch()
    with opened(device=tmp_path / "video0", exposure_ms=5.0) as source:
        yield capture, source
    assert capture.released


def test_a_webcam_gives_grey_frames_on_the_monotonic_clock_until_unplugged(webcam):
    capture, source = webcam
    assert source.read(0.01) is None
    colour, before_s = cv2.cvtColor(picture(0), cv2.COLOR_GRAY2BGR), time.monotonic()
    capture.frames.put((before_s - 0.03, colour))
    frame = source.read(PATIENCE_S)
    assert np.array_equal(frame.image, picture(0))
    assert frame.stamp_s == pytest.approx(before_s - 0.03, abs=1e-6)
    assert capture.settings[cv2.CAP_PROP_EXPOSURE] == 50
    for other_clock_s in (0.0, time.time()):
        capture.frames.put((other_clock_s, colour))
        assert before_s <= source.read(PATIENCE_S).stamp_s <= time.monotonic()
    capture.frames.put((0.0, None))
    with pytest.raises(OSError, match="video0: the camera stopped"):
        source.read(PATIENCE_S)


def test_a_webcam_in_another_mode_is_refused(webcam):
    capture, source = webcam
    capture.frames.put((0.0, np.zeros((720, 1280, 3), np.uint8)))
    with pytest.raises(OSError, match="delivers 1280x720, not the 640x480"):
        source.read(PATIENCE_S)


@pytest.mark.parametrize(
    ("name", "complaint"), [("absent", "no such camera"), ("plain", "not a V4L2 camera")]
)
def test_what_is_not_a_camera_is_explained(tmp_path, name, complaint):
    (tmp_path / "plain").touch()
    with opened(device=tmp_path / name, exposure_ms=None) as source, pytest.raises(OSError, match=complaint):
        source.read(PATIENCE_S)


def test_a_child_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(raw, "NEXT_FRAME_S", 0.2)
    command = camera_command("bytes(640 * 480)")
    command[-1] = command[-1].replace("0.04", "60")
    with opened(command=command) as source:
        assert source.read(PATIENCE_S)
        with pytest.raises(OSError, match="sent no frame"):
            source.read(PATIENCE_S)


@pytest.mark.parametrize(("board", "row_bytes"), [("pi", 320), ("pi", 384), ("jetson", 300)])
def test_a_csi_camera_is_unpadded_and_left_to_warm_up(tmp_path, monkeypatch, board, row_bytes):
    """Each stand-in writes as its program does. Every row starts with the frame's number."""
    program = tmp_path / csi.PROGRAMS[board]
    program.write_text(f"""#!{sys.executable}
import os, sys, time
fd = next((int(word[3:]) for word in sys.argv if word.startswith("fd=")), 1)
open({str(tmp_path / "words")!r}, "w").write(" ".join(sys.argv))
for number in range(250):
    luma = (bytes([number]) + bytes([7]) * 299).ljust({row_bytes}) * 100
    if fd != 1:
        os.write(1, b"GST_ARGUS: chatter")
    os.write(fd, luma + bytes(len(luma) // 2 * (fd == 1)))
    time.sleep(0.04)
""")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with opened((300, 100), csi=board, sensor=1, sensor_size=(1640, 1232), exposure_ms=4) as source:
        image = source.read(PATIENCE_S).image
    assert image.shape == (100, 300)
    assert (image[:, 1:] == 7).all()
    assert image[0, 0] == image[-1, 0] >= 3
    wanted = {
        "pi": ("--camera 1", "--mode 1640:1232", "--shutter 4000", "--width 300"),
        "jetson": ("sensor-id=1", "width=1640,height=1232", "=4000000 4000000", "GRAY8,width=300"),
    }
    assert all(words in (tmp_path / "words").read_text() for words in wanted[board])


def test_a_missing_csi_program_is_named_with_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with opened(csi="pi") as source, pytest.raises(OSError, match=r"rpicam-vid.*install rpicam-apps"):
        source.read(PATIENCE_S)


def test_a_camera_that_vanishes_is_reopened(tmp_path):
    device, news = tmp_path / "camera", queue.Queue()
    eye = Eye("down", SimpleNamespace(wants=lambda *_: False), shaded_at_rest=False)
    settings, lens = CameraSettings(calibration="", pipe="camera"), DOWN_CAMERA.lens
    thread = CameraThread(eye, settings, lens, tmp_path, lambda: None, news.put, lambda *_: None)
    thread.start()
    try:
        for seed in range(2):
            eventually(lambda: "mkfifo" in (thread.problem or ""))
            os.mkfifo(device)
            with device.open("wb") as writer:
                send(writer, picture(seed))
                assert news.get(timeout=PATIENCE_S).flaw is None
                assert thread.problem is None
                device.unlink()
    finally:
        thread.stop()
        thread.join()


def test_frames_of_exactly_three_times_the_size_are_refused():
    program = "import os, time\nwhile True: os.write(1, os.urandom(3 * 64 * 64)); time.sleep(0.03)"
    source = opened((64, 64), command=(sys.executable, "-c", program))
    with source as frames, pytest.raises(OSError, match="12288"):
        for _ in range(500):
            frames.read(PATIENCE_S)
