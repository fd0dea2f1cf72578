import subprocess
import sys

import cv2
import numpy as np
import pytest

from service.perception.outlines import tag_outlines
from service.perception.tags import TagDetector
from tests.service.perception.rig import shared_data

DETECTOR = TagDetector()
CORNERS = np.array(((59.5, 199.5), (219.5, 199.5), (219.5, 39.5), (59.5, 39.5)))


def picture():
    marker = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11).generateImageMarker(7, 160)
    image = np.full((240, 320), 255, np.uint8)
    image[40:200, 60:220] = marker[::-1, ::-1]  # OpenCV draws this family upside down
    return cv2.GaussianBlur(image, None, 0.8)


def test_corners_are_in_opencvs_pixels_from_the_bottom_left():
    (tag,) = DETECTOR.detect(picture())
    assert tag.id == 7
    assert tag.corners == pytest.approx(CORNERS, abs=0.3)


@pytest.mark.parametrize("shrink", [1, 2, 4])
def test_a_region_gives_corners_in_the_whole_image(shrink):
    (tag,) = DETECTOR.detect_within(picture(), np.array((23.4, -50)), np.array((500, 231)), shrink)
    assert tag.corners == pytest.approx(CORNERS, abs=0.3 * shrink)


@pytest.mark.parametrize("shape", [(0, 0), (2, 2), (3, 500), (500, 7), (8, 8)])
def test_tiny_images_hold_no_tags(shape):
    assert DETECTOR.detect(np.zeros(shape, np.uint8)) == []


def test_a_region_outside_the_image_holds_no_tags():
    assert DETECTOR.detect_within(picture(), np.array((400, 0)), np.array((500, 100))) == []


@pytest.mark.parametrize(
    "image", [np.zeros((20, 20, 3), np.uint8), np.zeros((20, 20)), np.zeros((8, 40000), np.uint8)]
)
def test_other_images_are_refused(image):
    with pytest.raises(ValueError, match="grey uint8"):
        DETECTOR.detect(image)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory figures")
def test_detectors_are_freed_without_a_crash():
    script = """
from service.perception.tags import TagDetector
pages = lambda: int(open("/proc/self/statm").read().split()[1])
TagDetector()
before = pages()
for _ in range(8):
    TagDetector()
assert pages() < 1.8 * before
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={"MALLOC_PERTURB_": "165"})


def test_the_official_bitmap_is_upright():
    bitmap = cv2.imread(str(min(shared_data("tags/reference_bitmaps").glob("*.png"))), cv2.IMREAD_GRAYSCALE)
    (tag,) = DETECTOR.detect(np.kron(bitmap, np.ones((20, 20), np.uint8)))
    assert tag.id == 0
    assert tag.corners[0] == pytest.approx((19.5, 179.5), abs=0.5)


@pytest.mark.parametrize("grey", [(0, 255), (20, 45)], ids=["bright", "dim"])
@pytest.mark.parametrize("least_px", [20, 60, 160])
def test_a_tag_is_found_by_its_outline_among_bricks(least_px, grey):
    rng = np.random.default_rng(0)
    image = np.full((480, 640), 200.0)
    image[np.ix_(np.arange(480) % 100 < 90, np.arange(640) % 120 < 110)] = 60
    image[:240, :320] = picture()
    image = rng.normal(np.interp(image, (0, 255), grey), 2).clip(0, 255).astype(np.uint8)
    assert len(list(tag_outlines(image, least_px))) == 1
    (tag,) = DETECTOR.detect_wider(image, least_px)
    assert tag.corners == pytest.approx(CORNERS, abs=1.2)
