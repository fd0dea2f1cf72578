import os
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from service.config import SourceSettings
from service.errors import BadInputError
from service.runtime.sources import open_source

SIZE = (96, 64)


def save(path, grey, colour=False):
    image = np.full((64, 96, 3) if colour else (64, 96), grey, np.uint8)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1])


def every_frame(path, size=SIZE):
    frames = []
    source = open_source(SourceSettings(file=path.name), size, path.parent, paced=False)
    with closing(source), pytest.raises(EOFError):
        while True:
            frames.append(source.read(0))
    return frames


@pytest.fixture
def video(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "plain.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, SIZE)
    for grey in range(0, 100, 20):
        writer.write(np.full((64, 96, 3), grey, np.uint8))
    writer.release()
    return (tmp_path / "plain.avi").rename(tmp_path / os.fsdecode("vidéo: 100%d ".encode() + b"\xe9.AVI"))


def test_a_folder_is_read_as_people_have_it(tmp_path):
    folder = tmp_path / "Fotos März"
    (folder / "more.png").mkdir(parents=True)
    for grey, name in enumerate(("img1.png", "IMG2.JPG", "img9.bmp", "img10.Jpeg", "img10_é.PNG")):
        save(folder / name, 20 * grey, colour=grey % 2)
    for stray in ("Thumbs.db", "._img1.png", "notes.txt"):
        (folder / stray).write_text("not an image")
    frames = every_frame(folder, size=None)
    assert [round(frame.image.mean()) for frame in frames] == [0, 20, 40, 60, 80]
    assert [frame.stamp_s for frame in frames] == pytest.approx(np.arange(5) / 30)
    assert {frame.image.shape for frame in frames} == {(64, 96)}


def test_a_video_keeps_its_own_times_whatever_it_is_called(video):
    frames = every_frame(video)
    assert [frame.image.mean() for frame in frames] == pytest.approx([0, 20, 40, 60, 80], abs=3)
    assert [frame.stamp_s for frame in frames] == pytest.approx(np.arange(5) / 20)


def test_a_paced_recording_is_never_early_and_ends_like_a_lost_camera(video):
    stamps_s, opened_s = [], time.monotonic()
    source = open_source(SourceSettings(file=str(video)), SIZE, video.parent)
    with closing(source), pytest.raises(OSError, match="has ended"):
        while frame := source.read(5):
            stamps_s.append(frame.stamp_s)
            assert opened_s <= frame.stamp_s <= time.monotonic()
    assert stamps_s[-1] >= opened_s + 0.2


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("absent", "no such video"),
        ("empty", "holds no images"),
        ("text.mp4", "not a readable video"),
        ("cut.png", "not a readable image"),
        ("small.png", "96x64, not the 640x480"),
    ],
)
def test_an_unusable_recording_is_explained(tmp_path, name, complaint):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "cut.png").touch()
    save(tmp_path / "small.png", 50)
    with pytest.raises(BadInputError, match=f"{name}.*{complaint}"):
        every_frame(tmp_path / name, (640, 480))
