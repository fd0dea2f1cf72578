"""On the corners of made-up tags; test_afternoon.py has real pictures."""

from collections import defaultdict

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from calibration.lens.model import optics_of
from calibration.survey.coverage import coverage_of
from calibration.survey.measuring import check_known, measure
from calibration.survey.shots import Shot, Shots
from calibration.tag_pose import pose_of
from service.config import load_setup
from service.errors import BadInputError
from service.perception.camera import Mount
from service.perception.landmarks import landmark_corners
from service.scenario import Landmark
from tools.bench.cameras import FRONT_CAMERA

OPTICS = optics_of(FRONT_CAMERA.lens)
# All round a 5 m room, one upside down, and one on the floor.
ROOM = [
    Landmark(
        n,
        0.2,
        (2.5 * np.cos(a), 2.5 * np.sin(a), 1.2 + 0.2 * (n % 3)),
        np.degrees(a) - 180,
        0,
        180 * (n == 4),
    )
    for n, a in enumerate(np.radians(np.arange(0, 360, 36)), 1)
] + [Landmark(11, 0.2, (2.0, 0.3, 0.0), 140, 90)]
KNOWN = {tag.id: tag.position for tag in (ROOM[0], ROOM[5])}


def walk(tags=ROOM, autopilot=True, count=80, seed=5):
    rng, shots = np.random.default_rng(seed), []
    for yaw_deg in np.linspace(0, 360, count):
        turn = Mount((*rng.normal((0, 8), 6), yaw_deg)).body_from_camera()
        eye_m, seen = rng.normal((0, 0, 1.3), (0.5, 0.5, 0.2)), []
        for tag in tags:
            ahead = (landmark_corners(tag) - eye_m) @ turn
            pixels = OPTICS.pixels(ahead) + rng.normal(0, 0.25, (4, 2))
            if (ahead[:, 2] > 0.5).all() and (np.abs(pixels - (320, 240)) < (310, 230)).all():
                seen.append(pose_of(tag.id, pixels, OPTICS))
        north = Rotation.from_euler("xyz", rng.normal((0, 0, 70 + yaw_deg / 50), 0.3), True).as_matrix()
        shots += [Shot(seen, north @ turn if autopilot else None)] * bool(seen)
    return shots


def surveyed(shots, size_m=0.2, known=KNOWN):
    return measure(Shots(shots, [], []), OPTICS, defaultdict(lambda: size_m), known, "walk")


@pytest.mark.parametrize("autopilot", [True, False])
def test_a_room_is_recovered_through_flips_and_a_misread_tag(autopilot):
    shots = walk(autopilot=autopilot, count=240)
    shots[10].tags[0] = pose_of(9, shots[10].tags[0].corners_px, OPTICS)
    survey = surveyed(shots, known=KNOWN if autopilot else KNOWN | {3: ROOM[2].position})
    assert not survey.weaknesses
    for found, true in zip(survey.landmarks, ROOM, strict=True):
        miss_m = np.linalg.norm(landmark_corners(found) - landmark_corners(true), axis=1).max()
        assert miss_m < min(0.03, 4 * survey.figures["worst_sigma_m"])


def test_a_grid_on_the_floor_is_not_stood_on_end():
    grid = [Landmark(n, 0.2, (2.0 + 0.4 * (n % 2), 0.5 * (n // 2) - 0.5, 0.0), 180, 90) for n in range(6)]
    shots = walk(grid, autopilot=False, count=200)
    survey = surveyed(shots, known={tag.id: tag.position for tag in (grid[0], grid[4])})
    assert max(abs(tag.position[2]) for tag in survey.landmarks) < 0.02


def test_a_size_taken_at_the_white_border_fails_the_tape():
    assert "would fit, not 250; the white border" in surveyed(walk(), size_m=0.25).weaknesses[0]


def test_one_tag_of_another_size_is_named():
    tags = [replace(tag, size_m=0.16) if tag.id == 3 else tag for tag in ROOM]
    assert "tag 3 looks 16" in " ".join(surveyed(walk(tags)).weaknesses)


def test_a_mistyped_known_tag_is_caught():
    known = KNOWN | {3: np.add(ROOM[2].position, (0.3, 0, 0)).tolist()}
    assert "measure the known tags again" in " ".join(surveyed(walk(), known=known).weaknesses)


def test_tags_never_seen_together_are_not_guessed():
    shots = walk([ROOM[n] for n in (0, 1, 5, 6)])
    near = {tag.id: tag.position for tag in ROOM[:2]}
    assert "links tags 6, 7 to the others" in " ".join(surveyed(shots, known=near).weaknesses)
    with pytest.raises(BadInputError, match="no chain of pictures"):
        surveyed(shots)


def test_known_tags_close_together_leave_the_far_ones_unsure():
    near = {tag.id: tag.position for tag in (ROOM[0], ROOM[10])}
    assert "uncertain" in " ".join(surveyed(walk(), known=near).weaknesses)
    with pytest.raises(BadInputError, match="two or more"):
        check_known({1: (0, 0, 1), 2: (0, 0.1, 2)})


@pytest.mark.parametrize(
    ("place", "ahead", "turning"),
    [((-0.5, 1.1), 1, True), ((-0.9, 0), 2, True), ((0.6, 2.0), 0, True), ((2.5, 0), 0, False)],
)
def test_where_a_landmark_can_be_seen(config, place, ahead, turning):
    coverage = coverage_of(load_setup(config))
    cell = np.linalg.norm(coverage.cells_m[:, :2] - place, axis=1).argmin()
    assert (coverage.ahead[cell], coverage.turning[cell]) == (ahead, turning)
