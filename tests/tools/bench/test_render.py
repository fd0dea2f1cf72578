import math
from functools import cache

import cv2
import numpy as np
import pupil_apriltags
import pytest
from msgspec.structs import replace

from service.geometry import rotation_matrix
from service.perception.camera import Lens
from service.perception.landmarks import landmark_corners
from service.scenario import Landmark, Obstacle, load_scenario
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA
from tools.bench.floor import Floor, generated_floor
from tools.bench.hall import Hall
from tools.bench.render import EXPOSURE_S, CameraRenderer
from tools.bench.truth import REST_HEIGHT_M, TargetTruth, VehicleTruth

SCENARIO = load_scenario("small-loop")
EMPTY = replace(SCENARIO, obstacles=(), tags=())
STILL = (0.0, 0.0, 0.0)
OFFICIAL_ORDER = ((-1, -1), (1, -1), (1, 1), (-1, 1))  # (right, up), from the bottom left


class Detector(pupil_apriltags.Detector):
    def __del__(self):
        """The library's own destructor uses freed memory."""


@cache
def detector():
    return Detector(quad_decimate=1.0)


@cache
def concrete():
    return generated_floor(np.random.default_rng(0))


def renderer(camera, scenario=SCENARIO, floor=None, seed=0):
    return CameraRenderer(Hall(scenario), camera, floor or concrete(), np.random.default_rng(seed))


def vehicle(position, attitude=STILL, velocity=STILL, rates=STILL):
    return VehicleTruth(0.0, tuple(position), velocity, tuple(attitude), rates, False)


def tags_in(image):
    return {tag.tag_id: tag.corners - 0.5 for tag in detector().detect(image)}


def project(points, camera, truth):
    arena_from_body, lens = rotation_matrix(*truth.roll_pitch_yaw_rad), camera.lens
    in_body = (np.array(points) - truth.position_m) @ arena_from_body - camera.mount.position_m
    matrix = np.array(((lens.fx, 0, lens.cx), (0, lens.fy, lens.cy), (0, 0, 1)))
    in_camera = in_body @ camera.mount.body_from_camera()
    model = cv2.fisheye if lens.model == "fisheye" else cv2
    return model.projectPoints(in_camera[:, None], STILL, STILL, matrix, np.array(lens.distortion))[0][:, 0]


def corners(centre, right, up, size_m):
    return [centre + size_m / 2 * (a * np.array(right) + b * np.array(up)) for a, b in OFFICIAL_ORDER]


def assert_subpixel(errors_px):
    errors_px = np.concatenate(errors_px)
    assert np.sqrt(np.mean(np.sum(errors_px**2, axis=1))) < 0.25
    assert np.abs(errors_px).max() < 0.6
    assert np.abs(errors_px.mean(axis=0)).max() < 0.08


@pytest.mark.parametrize("facing_deg", [180.0, 65.0])
def test_a_landmarks_corners_are_where_the_lens_puts_them(facing_deg):
    rng, facing = np.random.default_rng(1), math.radians(facing_deg)
    camera = renderer(FRONT_CAMERA, replace(EMPTY, tags=(Landmark(7, 0.16, (0, 0, 1.3), facing_deg),)))
    points = corners((0, 0, 1.3), (-math.sin(facing), math.cos(facing), 0), (0, 0, 1), 0.16)
    errors_px = []
    for _ in range(15):
        bearing, range_m = facing + rng.uniform(-0.6, 0.6), rng.uniform(0.9, 2.2)
        position = (range_m * math.cos(bearing), range_m * math.sin(bearing), rng.uniform(1.1, 1.5))
        truth = vehicle(position, rng.uniform(-1, 1, 3) * (0.2, 0.15, 0.5) + (0, 0, bearing + math.pi))
        errors_px.append(tags_in(camera.render(truth, None))[7] - project(points, FRONT_CAMERA, truth))
    assert_subpixel(errors_px)


@pytest.mark.parametrize("turned_deg", [0, 45, -65])
def test_a_fisheye_shows_a_landmark_whole_even_across_a_seam(turned_deg):
    fisheye = replace(
        FRONT_CAMERA, lens=Lens(640, 480, 210.0, 211.0, 318.0, 243.0, "fisheye", (0.03, -0.01, 0, 0))
    )
    camera = renderer(fisheye, replace(EMPTY, tags=(Landmark(7, 0.16, (0, 0, 1.3), 180),)))
    truth = vehicle((-1.0, 0, 1.3), (0, 0, math.radians(turned_deg)))
    image = camera.render(truth, None)
    points = corners((0, 0, 1.3), (0, -1, 0), (0, 0, 1), 0.16)
    assert tags_in(image)[7] == pytest.approx(project(points, fisheye, truth), abs=0.6)
    assert image[:4, :4].max() < 15 < image[100:380].min()


def test_a_tag_on_the_floor_has_its_top_away_from_where_it_faces_and_rolls_anticlockwise():
    truth = vehicle((0, 0, 1.2))
    for roll_deg, right, up in ((0, (0, -1, 0), (1, 0, 0)), (90, (1, 0, 0), (0, 1, 0))):
        tag = Landmark(7, 0.16, (0.1, 0, 0), 180, tilt_deg=90, roll_deg=roll_deg)
        image = renderer(DOWN_CAMERA, replace(EMPTY, tags=(tag,))).render(truth, None)
        points = corners(tag.position, right, up, 0.16)
        assert tags_in(image)[7] == pytest.approx(project(points, DOWN_CAMERA, truth), abs=0.6)
        assert landmark_corners(tag) == pytest.approx(np.array(points))


def test_the_targets_tag_turns_with_it():
    rng, camera, errors_px = np.random.default_rng(2), renderer(DOWN_CAMERA, EMPTY), []
    for _ in range(15):
        truth = vehicle((0, 0, rng.uniform(1.4, 2.6)), rng.uniform(-1, 1, 3) * (0.05, 0.05, 3))
        car = TargetTruth(tuple(rng.uniform(-0.2, 0.2, 2)), (0, 0), rng.uniform(-3, 3))
        cos, sin = math.cos(car.heading_rad), math.sin(car.heading_rad)
        points = corners((*car.position_m, 0.08), (sin, -cos, 0), (cos, sin, 0), 0.2)
        errors_px.append(tags_in(camera.render(truth, car))[0] - project(points, DOWN_CAMERA, truth))
    assert_subpixel(errors_px)


def test_landmarks_show_from_the_front_unless_a_box_hides_them():
    camera = renderer(FRONT_CAMERA)
    assert set(tags_in(camera.render(vehicle((-0.5, 0, 1.3)), None))) == {3, 4}
    assert 3 in tags_in(camera.render(vehicle((-0.8, 1.1, 1.3)), None))
    screened = replace(SCENARIO, obstacles=(*SCENARIO.obstacles, Obstacle((0.3, 1.1), (0.1, 0.4, 2.0))))
    assert 3 not in tags_in(renderer(FRONT_CAMERA, screened).render(vehicle((-0.8, 1.1, 1.3)), None))
    behind = vehicle((2.5, 1.1, 1.3), (0, 0, math.pi))
    free_standing = renderer(FRONT_CAMERA, replace(EMPTY, tags=SCENARIO.tags[2:3]))
    assert np.array_equal(
        free_standing.render(behind, None), renderer(FRONT_CAMERA, EMPTY).render(behind, None)
    )


def test_a_box_hides_the_target():
    car, above = TargetTruth((1.95, 1.1), (0, 0), 0.0), vehicle((1.35, 1.1, 2.6))
    assert 0 in tags_in(renderer(DOWN_CAMERA, EMPTY).render(above, car))
    assert 0 not in tags_in(renderer(DOWN_CAMERA).render(above, car))


@pytest.mark.parametrize("mounted", [DOWN_CAMERA, FRONT_CAMERA], ids=["down", "front"])
def test_floor_shows_exactly_where_a_ray_reaches_it(mounted):
    rng, hall = np.random.default_rng(3), Hall(SCENARIO)
    camera = renderer(mounted, floor=Floor(np.full((16, 16), 255, np.uint8), 0.01))
    agreed, hidden = [], 0
    for _ in range(40):
        truth = vehicle(rng.uniform((-2, -0.7, 0.1), (2, 0.7, 2.6)), rng.uniform(-1, 1, 3) * (0.5, 0.5, 3))
        image, arena_from_body = camera.render(truth, None), rotation_matrix(*truth.roll_pitch_yaw_rad)
        eye = truth.position_m + arena_from_body @ mounted.mount.position_m
        assert np.mean(image < 15) == 0  # nothing is left undrawn
        rays = np.column_stack((rng.uniform(-1, 1, (50, 2)) * (300, 220) / mounted.lens.fx, np.ones(50)))
        rays = rays @ (arena_from_body @ mounted.mount.body_from_camera()).T
        ends = np.array([eye + hall.distance_m(eye, ray) * ray / np.linalg.norm(ray) for ray in rays])
        columns, rows = np.rint(project(ends, mounted, truth)).astype(int).T
        agreed += list((image[rows, columns] > 230) == (ends[:, 2] < 1e-6))
        hidden += np.sum(ends[:, 2] > 1e-6)
    assert hidden > 100
    assert np.mean(agreed) > 0.99  # the rest lie on an edge


def test_floor_texture_moves_as_the_geometry_says():
    camera = renderer(DOWN_CAMERA, EMPTY)
    before, after = vehicle((0.5, 0.2, 1.5), (0.05, 0, 1)), vehicle((0.52, 0.21, 1.51), (0.055, 0.004, 1.01))
    points = [(0.5 + x, 0.25 + y, 0) for x in np.linspace(-0.3, 0.3, 7) for y in np.linspace(-0.3, 0.3, 7)]
    start = project(points, DOWN_CAMERA, before).astype(np.float32)
    end, _, _ = cv2.calcOpticalFlowPyrLK(camera.render(before, None), camera.render(after, None), start, None)
    errors_px = end.reshape(-1, 2) - project(points, DOWN_CAMERA, after)
    assert np.abs(errors_px.mean(axis=0)).max() < 0.05
    assert np.abs(errors_px).max() < 0.5


@pytest.mark.parametrize(
    ("mounted", "height_m", "rows"), [(DOWN_CAMERA, 3.0, np.s_[:]), (FRONT_CAMERA, 0.3, np.s_[275:310])]
)
def test_a_pattern_finer_than_the_pixels_is_grey_not_moire(mounted, height_m, rows):
    stripes = np.tile(np.array((40, 40, 200, 200), np.uint8), (64, 16))
    camera = renderer(mounted, EMPTY, Floor(stripes, 0.001))
    assert camera.render(vehicle((0, 0, height_m), (0, 0, 0.4)), None)[rows].std() < 3.5


def test_noise_is_three_grey_levels_fresh_and_seeded():
    camera, truth = renderer(DOWN_CAMERA), vehicle((0, 0, 1))
    first, second = camera.render(truth, None), camera.render(truth, None)
    assert (first.shape, first.dtype) == ((480, 640), np.uint8)
    change = first.astype(np.float32) - second
    assert 3.0 <= change.std() / math.sqrt(2) < 3.1
    correlation = np.fft.irfft2(np.abs(np.fft.rfft2(change)) ** 2).ravel()
    assert np.abs(correlation[1:]).max() < 0.02 * correlation[0]
    assert np.array_equal(first, renderer(DOWN_CAMERA).render(truth, None))


@pytest.mark.parametrize(
    ("velocity", "rates"),
    [((2.0, 1.0, 0.0), STILL), (STILL, (3.0, 0.0, 0.0)), ((2.0, 1.0, 0.0), (-1.0, 2.0, 0.0))],
    ids=["sliding", "rolling", "cancelling"],
)
def test_motion_blur_is_the_mean_of_the_views_during_the_exposure(velocity, rates):
    gravel = Floor(np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8), 0.006)
    camera, position = renderer(DOWN_CAMERA, EMPTY, gravel), np.array((0, 0, 1.0))
    instants_s = EXPOSURE_S * (np.arange(12) - 5.5) / 12
    views = [vehicle(position + t * np.array(velocity), t * np.array(rates)) for t in instants_s]
    exposed = np.mean([camera.render(view, None) for view in views], axis=0)
    blurred = camera.render(vehicle(position, STILL, velocity, rates), None)
    assert np.std(blurred - exposed) < 4.5  # noise alone gives 3.1
    if velocity == STILL or rates == STILL:
        assert np.std(camera.render(vehicle(position), None) - exposed) > 15


def test_any_pose_renders_even_on_the_floor_or_through_a_wall():
    rng, car = np.random.default_rng(4), TargetTruth((0, 0), (0, 0), 0.0)
    for mounted in (DOWN_CAMERA, FRONT_CAMERA):
        camera = renderer(mounted)
        assert camera.render(vehicle((-2.9, 0, REST_HEIGHT_M)), car).min() > 10
        for _ in range(60):
            truth = vehicle(
                rng.uniform((-5, -4, -0.1), (5, 4, 3.5)), rng.uniform(-3, 3, 3), (9, 0, -5), (20, 0, 9)
            )
            assert camera.render(truth, car).shape == (480, 640)
