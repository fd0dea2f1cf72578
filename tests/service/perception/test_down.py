"""Flow and the target, on rendered frames."""

import dataclasses
import math

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from firmware_bridge.values import RangeSample
from service.errors import BadInputError
from service.geometry import rotate, rotation_matrix
from service.perception.camera import Frame, Lens
from service.perception.down import DownVision
from service.perception.estimator import Estimator
from service.perception.history import Pose
from service.perception.measurements import Motion
from service.perception.optics import Optics
from service.perception.tags import TagDetector
from service.perception.target import TargetFinder
from service.scenario import Obstacle
from tests.service.perception.rig import BARE, START, Flight, Route, rms
from tools.bench.cameras import DOWN_CAMERA
from tools.bench.floor import Floor, generated_floor
from tools.bench.hall import Hall
from tools.bench.render import CameraRenderer
from tools.bench.truth import TargetTruth, VehicleTruth

X, Y, _ = START
FLOOR = generated_floor(np.random.default_rng(0))


def speed_errors(flight):
    """Of each flow measurement on its own, in m/s."""
    errors = []
    for motion in flight.run().motions:
        start, end = flight.path.at(motion.start_s), flight.path.at(motion.end_s)
        travel = rotate(np.subtract(end.position_m, start.position_m), -start.roll_pitch_yaw_rad[2])
        errors.append(math.dist(travel, motion.travel_m) / (motion.end_s - motion.start_s))
    return np.array(errors)


@pytest.mark.parametrize("turned_deg", [0, 90, 180, 270])
def test_rocking_and_turning_on_the_spot_is_not_travel(turned_deg):
    mount = replace(DOWN_CAMERA.mount, roll_pitch_yaw_deg=(0, 90, turned_deg), position_m=(0.15, -0.1, -0.04))
    route = Route(START, [(1, X, Y, 1, 0), (1.5, X, Y, 1, 60)], rock_rad=0.1)
    errors = speed_errors(Flight(BARE, route).render(FLOOR, replace(DOWN_CAMERA, mount=mount)))
    assert len(errors) > 15
    assert rms(errors) < 0.03  # uncorrected, the rocking alone would be 0.4


def test_a_delay_that_is_10_ms_off_is_learnt():
    def late(item):
        return item if isinstance(item, Motion) else dataclasses.replace(item, time_s=item.time_s + 0.01)

    route = Route(START, [(1.5, X, Y, 2, 0), (4, X + 2, Y, 2, 0)], rock_rad=0.15)
    flight = Flight(BARE, route, tamper=late).render(FLOOR)
    assert rms(speed_errors(flight)[-15:]) < 0.025
    assert flight.estimator.history().lead_s == pytest.approx(0.01, abs=0.002)


class FisheyeRenderer:
    """An equidistant lens over the floor, written out so that it shares nothing with OpenCV's model."""

    def __init__(self, hall, camera, floor, rng):
        lens, self._mount = camera.lens, camera.mount
        x, y = np.meshgrid(np.arange(lens.width) - lens.cx, np.arange(lens.height) - lens.cy)
        angles = np.linspace(0, 1.5, 2000)
        angle = np.interp(np.hypot(x, y), lens.fx * angles * (1 + lens.distortion[0] * angles**2), angles)
        across = np.sin(angle) / np.hypot(x, y)
        self._rays = np.dstack((x * across, y * across, np.cos(angle))).astype(np.float32)
        self._texture = np.clip(cv2.GaussianBlur(rng.normal(128, 200, (512, 512)), None, 2), 0, 255).astype(
            np.uint8
        )

    def render(self, vehicle, target):
        rotation = rotation_matrix(*vehicle.roll_pitch_yaw_rad)
        x, y, z = (vehicle.position_m + rotation @ self._mount.position_m).tolist()
        u, v, w = cv2.split(cv2.transform(self._rays, rotation @ self._mount.body_from_camera()))
        return cv2.remap(
            self._texture,
            (x - u / w * z) * 100,
            (y - v / w * z) * 100,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_WRAP,
        )


def test_a_fisheye_lens_measures_travel():
    lens = Lens(640, 480, 300.0, 300.0, 321.5, 238.5, "fisheye", (0.05, 0, 0, 0))
    route = Route(START, [(1, X, Y, 1, 0), (2, X + 1, Y + 0.5, 1, 20)], rock_rad=0.05)
    errors = speed_errors(Flight(BARE, route).render(FLOOR, replace(DOWN_CAMERA, lens=lens), FisheyeRenderer))
    assert len(errors) > 20
    assert rms(errors) < 0.03


@pytest.mark.parametrize("grey", [6, 120])
def test_a_dark_or_blank_floor_gives_no_measurement(grey):
    route = Route(START, [(1, X, Y, 1, 0), (2, X + 1, Y, 1, 0)])
    record = Flight(BARE, route).render(Floor(np.full((64, 64), grey, np.uint8), 0.002)).run()
    assert not record.motions
    assert record.estimates[-1].velocity_sigma_mps[0] > 0.08


def test_heavy_sensor_noise_is_not_texture():
    class Noise:
        def __init__(self, hall, camera, floor, rng):
            self._rng = rng

        def render(self, vehicle, target):
            return self._rng.integers(0, 60, (480, 640), np.uint8)

    assert (
        not Flight(BARE, Route(START, [(1, X, Y, 1, 0), (3, X, Y, 1, 0)]))
        .render(FLOOR, renderer=Noise)
        .run()
        .motions
    )


def test_dirt_on_the_lens_over_a_blank_floor_is_not_standing_still():
    class Dirt:
        def __init__(self, hall, camera, floor, rng):
            self._rng, self._dirt = rng, cv2.GaussianBlur(rng.normal(120, 40, (480, 640)), None, 2)

        def render(self, vehicle, target):
            return (self._dirt + self._rng.integers(-3, 4, self._dirt.shape)).astype(np.uint8)

    route = Route(START, [(1, X, Y, 1, 0), (3, X + 0.3, Y, 1, 0)], rock_rad=0.02)
    record = Flight(BARE, route).render(FLOOR, renderer=Dirt).run()
    assert record.estimates[-1].flow_time_s < 5.5


@pytest.mark.slow
def test_flow_and_height_hold_over_a_ramp_with_a_biased_range_sensor():
    def offset(item):
        return RangeSample(item.time_s, item.range_m + 0.05) if isinstance(item, RangeSample) else item

    ramp = tuple(Obstacle((X + 1 + 0.1 * step, Y), (0.1, 3.0, 0.01 * step)) for step in range(1, 40))
    route = Route(START, [(3, X, Y, 1.5, 0), (7, X + 4, Y, 1.5, 0)], rock_rad=0.02)
    record = Flight(BARE, route, world=replace(BARE, obstacles=ramp), tamper=offset).render(FLOOR).run()
    assert np.abs(record.errors("position_m", 7)).max() < 0.06


def test_there_is_no_flow_close_to_the_floor():
    route = Route(START, [(1, X, Y, 0.25, 0), (1, X + 0.3, Y, 0.25, 0)])
    assert not Flight(BARE, route).render(FLOOR).run().motions


@pytest.mark.slow
@pytest.mark.parametrize("mapped", [True, False])
def test_a_box_that_fills_the_view_does_not_change_the_speed(mapped):
    world = replace(
        BARE, obstacles=(Obstacle((X + 1.4, Y), (1.0, 1.0, 1.8)), Obstacle((X + 1, Y + 1), (0.5, 0.5, 3.0)))
    )
    route = Route(START, [(2, X, Y, 2.25, 0), (4.5, X + 2.7, Y, 2.25, 0)], rock_rad=0.02)
    flight = Flight(world if mapped else BARE, route, world=world).render(FLOOR)
    assert np.percentile(speed_errors(flight), 95) < 0.07
    record = flight.record
    assert (record.column("time_s", 6) - record.column("flow_time_s", 6)).max() < 0.5
    assert np.abs(record.errors("position_m")).max() < 0.08


@pytest.mark.parametrize("tag_id", [0, 9], ids=["recognised", "unknown"])
@pytest.mark.parametrize("vehicle_mps", [0.0, 0.5], ids=["hovering", "following"])
def test_the_target_close_below_is_not_taken_for_the_floor(vehicle_mps, tag_id):
    def target(time_s):
        return TargetTruth((X + 0.5 * (time_s - 6.5), Y), (0.5, 0), 0.0)

    route = Route(START, [(1, X, Y, 0.6, 0), (1, X, Y, 0.6, 0), (2.5, X + 2.5 * vehicle_mps, Y, 0.6, 0)])
    told = replace(BARE, target=replace(BARE.target, tag_id=tag_id))
    flight = Flight(told, route, world=BARE, target=target).render(FLOOR)
    errors, record = speed_errors(flight), flight.record
    assert len(errors) > 25
    assert np.abs(record.errors("velocity_mps")).max() < 0.12
    assert bool(record.sightings) == (tag_id == 0)
    for sighting in record.sightings:
        true_m = target(sighting.time_s).position_m
        assert math.dist(sighting.position_m, true_m) < 0.1
        assert (
            math.dist(sighting.offset_m, np.subtract(true_m, flight.path.at(sighting.time_s).position_m[:2]))
            < 0.02
        )


@pytest.mark.parametrize("height_m", [0.5, 1.0, 1.7, 2.6])
def test_the_target_is_placed_wherever_its_tag_is_whole(height_m):
    rng, optics, hall = np.random.default_rng(1), Optics(DOWN_CAMERA), Hall(BARE)
    renderer, finder = (
        CameraRenderer(hall, DOWN_CAMERA, FLOOR, rng),
        TargetFinder(optics, BARE.targets, TagDetector()),
    )
    tried = 0
    while tried < 25:
        angles, heading = (*rng.normal(0, 0.08, 2), rng.uniform(-3, 3)), rng.uniform(-3, 3)
        pose, place = (
            Pose((0, 0, height_m), (0.5, 0, 0), *angles, (0, 0, 0)),
            rng.uniform(-0.7, 0.7, 2) * height_m,
        )
        corners = [
            (*(place + rotate((0.1, 0.1), heading + i * math.pi / 2)), hall.car_size_m[2]) for i in range(4)
        ]
        origin, rotation = optics.placed(pose)
        pixels = optics.pixels((corners - origin) @ rotation)
        if not ((pixels > 3) & (pixels < optics.size_px - 4)).all():
            continue
        tried += 1
        vehicle = VehicleTruth(0, pose.position_m, pose.velocity_mps, angles, (0.2, -0.2, 0), False)
        image = renderer.render(vehicle, TargetTruth(tuple(place), rotate((0.5, 0), heading), heading))
        located = finder.find(image, tried, pose)
        assert located, pixels
        assert math.dist(located[0].position_m[:2], place) < 0.03


def test_a_frame_of_another_size_is_refused():
    with pytest.raises(BadInputError, match=r"1280 x 720.*640 x 480"):
        DownVision(DOWN_CAMERA, BARE).process(
            Frame(0, np.zeros((720, 1280), np.uint8)), Estimator(BARE).history()
        )
