"""Two targets through the whole daemon."""

import math
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from service.config import load_setup
from service.errors import BadInputError
from service.perception.camera import Frame
from service.perception.down import DownVision
from service.perception.estimate import Sighting
from service.perception.estimator import Estimator
from service.perception.history import Pose
from service.recording.reader import Log
from service.recording.replay import replay
from service.scenario import Goal, load_scenario
from service.supervision.briefing import Briefing
from service.supervision.landing import Landing
from tests.service.builders import estimate
from tools.bench.cameras import DOWN_CAMERA
from tools.bench.floor import generated_floor
from tools.bench.hall import Hall
from tools.bench.installation import install
from tools.bench.lockstep import fly_lockstep
from tools.bench.render import CameraRenderer
from tools.bench.trial import Trial
from tools.bench.truth import TargetTruth, VehicleTruth
from tools.cli.main import main
from tools.report.story import Story

HALL = load_scenario("two-targets")
STILL = (0.0, 0.0, 0.0)


def test_both_tags_are_placed_from_one_frame_and_the_further_is_less_sure():
    hall = replace(HALL, other_targets=(replace(HALL.other_targets[0], size_m=0.14),))
    rng, places_m = np.random.default_rng(1), {0: (0.0, 0.05), 10: (0.35, -0.6)}
    renderer = CameraRenderer(Hall(hall), DOWN_CAMERA, generated_floor(rng), rng)
    cars = [TargetTruth(place_m, (0.0, 0.0), 0.3) for place_m in places_m.values()]
    image = renderer.render(VehicleTruth(0.0, (0, 0, 2.0), STILL, STILL, STILL, False), *cars)
    history = Estimator(hall).history()
    with mock.patch.object(type(history), "pose_at", return_value=Pose((0, 0, 2.0), STILL, 0, 0, 0, STILL)):
        seen = {
            each.tag_id: each
            for each in DownVision(DOWN_CAMERA, hall).process(Frame(1.0, image), history).sightings
        }
    assert all(math.dist(seen[tag_id].position_m, place_m) < 0.03 for tag_id, place_m in places_m.items())
    assert seen[0].sigma_m < seen[10].sigma_m


def test_home_and_the_landing_keep_clear_of_the_second_target(tmp_path):
    briefing = Briefing.of(load_setup(install(Trial(HALL, 1), tmp_path)))
    assert briefing.routes.home_m[0] < HALL.other_targets[0].route[1][0] - 0.9
    above = estimate(position_m=(0.0, 0.0, 1.5))
    tracks = [[Sighting(above.time_s, (2.8, 2.0), (2.8, 2.0), 0)], []]
    assert Landing(briefing, above).motion(above, tracks, blind=False).height_m < 0
    tracks[1].append(Sighting(above.time_s, (0.0, 0.0), (0.0, 0.0), 10))
    aside = Landing(briefing, above).motion(above, tracks, blind=False)
    assert aside.height_m == 1.5
    assert math.hypot(*aside.velocity_mps) > 0.3


def test_a_second_target_without_a_motion_is_named(tmp_path):
    hall = replace(
        HALL, other_targets=(replace(HALL.other_targets[0], motion="escape", starts=((0.0, 0.0),)),)
    )
    config = install(Trial(hall, 1), tmp_path)
    (file := tmp_path / "hall.toml").write_text(file.read_text().replace('motion = "escape"', ""))
    with pytest.raises(BadInputError, match=r"other_targets\[0\]\.motion"):
        load_setup(config)
    result = CliRunner().invoke(main, ["bench", str(file)])
    assert (result.exit_code, "other_targets[0].motion" in result.output) == (2, True)


@pytest.mark.slow
def test_a_mission_ends_when_each_has_its_sightings_and_its_log_replays(tmp_path):
    hall = replace(HALL, goal=Goal(sightings=4))
    verdict = fly_lockstep(Trial(hall, seed=1, episodes=4000, log=tmp_path / "two.mcap"))
    assert (verdict.failure, verdict.landed, verdict.false_sightings) == (None, True, 0)
    assert all(each.sightings >= 4 and each.belief_errors_m for each in verdict.targets)
    log = Log(tmp_path / "two.mcap")
    assert replay(log, log.setup).mismatches == 0
    assert {row[3] for row in Story(log).data()["sightings"]} == {0, 10}
