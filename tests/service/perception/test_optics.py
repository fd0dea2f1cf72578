import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from service.perception.camera import Lens
from service.perception.optics import Optics
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA

FISHEYE = replace(
    FRONT_CAMERA, lens=Lens(640, 480, 300.0, 302.0, 318.0, 243.0, "fisheye", (0.04, -0.01, 0, 0))
)
LENSES = [Optics(camera) for camera in (DOWN_CAMERA, FRONT_CAMERA, FISHEYE)]


@settings(derandomize=True)
@given(st.sampled_from(LENSES), st.floats(0, 639), st.floats(0, 479))
def test_a_pixel_comes_back_from_its_ray(optics, x, y):
    pixel = np.array([(x, y)])
    assert optics.pixels(3 * optics.rays(pixel)) == pytest.approx(pixel, abs=0.01)


@pytest.mark.parametrize("optics", LENSES)
@pytest.mark.parametrize("depth", [0.1, 0.0, -1.0])
def test_a_direction_outside_the_field_does_not_fold_into_the_image(optics, depth):
    assert optics.pixels(np.array([(1.0, 0.0, depth)]))[0, 0] > 640


def test_a_fisheyes_pixels_beyond_a_right_angle_are_outside_its_field():
    optics = Optics(replace(FISHEYE, lens=replace(FISHEYE.lens, fx=150.0, fy=150.0)))
    x, _, _ = optics.rays(np.array([(639.0, 243.0)]))[0]
    assert x > optics.max_slope
