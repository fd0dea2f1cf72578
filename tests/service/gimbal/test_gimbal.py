import contextlib
import math
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from firmware_bridge.gimbal import GimbalSample
from service.config import load_setup
from service.errors import BadInputError
from service.gimbal.aiming import Aimer, best_height_m
from service.gimbal.lookout import GimbalCamera
from service.gimbal.sight import Sight
from service.gimbal.values import Look, Reach
from service.gimbal.vision import GimbalVision
from service.learning.view_choice import Particles
from service.perception.camera import Frame
from service.perception.estimate import Sighting
from service.perception.history import Pose
from service.planning import Action, Observation, Sensing, StepResponse
from service.planning.stepper import PlannerSettings, Stepper, StepReport
from service.recording.reader import Log
from service.recording.replay import replay
from service.scenario import Obstacle, load_scenario
from service.watch.duty import Duty
from tools.bench.build import Build
from tools.bench.cameras import DOWN_CAMERA, FRONT_CAMERA, GIMBAL_CAMERA
from tools.bench.floor import generated_floor
from tools.bench.hall import Hall
from tools.bench.installation import install
from tools.bench.lockstep import Lockstep, fly_lockstep
from tools.bench.render import CameraRenderer
from tools.bench.trial import Trial
from tools.bench.truth import TargetTruth, VehicleTruth
from tools.report.story import Story

HALL = load_scenario("small-loop")
OPEN = replace(HALL, obstacles=())
REACH, BUILD = Reach(max_zoom=4.0), Build(gimbal=GIMBAL_CAMERA)
ORIGIN_M, STILL = (-2.5, 0.0, 2.2), (0.0, 0.0, 0.0)


@pytest.fixture(scope="module")
def renderer():
    rng = np.random.default_rng(1)
    return CameraRenderer(Hall(OPEN), GIMBAL_CAMERA, generated_floor(rng), rng)


def seen(renderer, place_m, zoom, turning_rps=0.0, heading_rad=0.4):
    dx, dy = np.subtract(place_m, ORIGIN_M[:2])
    yaw_rad, pitch_rad = math.atan2(dy, dx) + 0.05, math.atan2(ORIGIN_M[2], math.hypot(dx, dy)) - 0.04
    camera = VehicleTruth(0.0, ORIGIN_M, STILL, (0.0, pitch_rad, yaw_rad), STILL, False)
    image = renderer.render(camera, TargetTruth(place_m, (0.0, 0.0), 0.5), zoom=zoom)
    readings = []
    for time_s in (-0.08, -0.04, 0.0, 0.04):
        angles = yaw_rad - heading_rad + turning_rps * time_s, pitch_rad, 0
        x, y, z, w = Rotation.from_euler("ZYX", angles).as_quat()
        readings.append(GimbalSample(time_s, (w, x, y, z), REACH.share_of(zoom)))
    history = SimpleNamespace(pose_at=lambda _: Pose(ORIGIN_M, STILL, 0.1, -0.1, heading_rad, STILL))
    vision = GimbalVision(GIMBAL_CAMERA, REACH, OPEN.targets, lambda: readings)
    return vision.process(Frame(GIMBAL_CAMERA.mount.delay_s, image), history)


@pytest.mark.parametrize(
    ("place_m", "zoom"), [((-2.4, 0.1), 1), ((-1.0, 1.0), 1), ((1.0, -2.0), 2), ((3.0, 2.0), 4)]
)
def test_a_tag_is_placed_within_its_noise_and_where_it_was_expected_to_be_readable(renderer, place_m, zoom):
    result = seen(renderer, place_m, zoom)
    (sighting,) = result.sightings
    assert math.dist(sighting.position_m, place_m) < sighting.sigma_m < 0.2
    assert Sight(GIMBAL_CAMERA.lens, OPEN).chances(result.look, np.array([place_m])) > 0.9


def test_zoom_reaches_further_and_is_less_noisy(renderer):
    assert not seen(renderer, (3.0, 2.0), 1).sightings
    wide, narrow = (seen(renderer, (-0.5, 0.0), zoom).sightings[0] for zoom in (1, 4))
    assert narrow.sigma_m < 0.8 * wide.sigma_m


def test_a_frame_taken_while_slewing_is_not_used(renderer):
    assert seen(renderer, (-1.0, 1.0), 1, turning_rps=1.5) is None


def cloud(place_m, sigma_m=0.1, variance=None):
    places_m = np.random.default_rng(1).normal(place_m, sigma_m, (64, 2))
    return Particles(places_m, field_variances=None if variance is None else np.full(64, variance))


def aim(*targets, scenario=OPEN, reach=REACH, heading_rad=0.0):
    return Aimer(Sight(GIMBAL_CAMERA.lens, scenario), reach, Sensing()).choose(targets, ORIGIN_M, heading_rad)


def test_it_zooms_in_on_a_far_target_and_out_for_a_near_and_vague_one():
    far, near = aim(cloud((3, 1))), aim(cloud((-1.0, 0.5), 0.6))
    assert (far.zoom, near.zoom) == (4, 1)
    assert math.dist(far.place_m, (3, 1)) < 0.5


@pytest.mark.parametrize("side", [-1, 1])
def test_it_looks_where_the_field_is_least_known(side):
    assert side * aim(cloud((0, 2 * side), variance=0.3), cloud((0, -2 * side), variance=0.01)).place_m[1] > 1


def test_it_does_not_aim_at_what_it_cannot_see():
    target = cloud((2, 0))
    assert aim(target, scenario=replace(OPEN, obstacles=(Obstacle((0, 0), (0.2, 2, 0.5)),)))
    assert aim(target, scenario=replace(OPEN, obstacles=(Obstacle((0, 0), (0.2, 2, 2)),))) is None
    assert aim(target, reach=Reach()) is None
    assert aim(target, reach=replace(REACH, yaw_deg=(-90, 90)), heading_rad=3.0) is None


def test_height_is_zoom_for_the_downward_camera():
    def height_m(particles):
        return best_height_m(particles, (0, 0, 2), 0.0, 0.6, (1.2, 1.8, 2.4), Sensing())

    assert [height_m(each) for each in (cloud((0, 0), 0.05), cloud((0, 0), 1), cloud((6, 0)))] == [
        1.2,
        2.4,
        None,
    ]


def stepped(**gimbal):
    stepper = Stepper(
        PlannerSettings(threads=1),
        OPEN,
        DOWN_CAMERA,
        FRONT_CAMERA,
        0.3,
        GimbalCamera(GIMBAL_CAMERA.lens, REACH),
    )
    here = Observation(ORIGIN_M, position_sigma_m=(0.02, 0.02))
    stepper.observe(StepReport(0, 0.0, None, here))
    stepper.observe(StepReport(1, 1.0, Action.HOVER, here, **gimbal))
    return stepper.decide(episodes=128)


def test_a_sighting_moves_the_belief_and_the_aim():
    decision = stepped(gimbal_sightings=(Sighting(0.9, (2, 1), (4.5, 1), 0, 0.1),))
    assert math.dist(decision.belief.target_mean_m, (2, 1)) < 0.2
    assert math.dist(decision.aim.place_m, (2, 1)) < 0.8


def test_a_miss_thins_the_belief_in_view():
    look, sight = Look(0.9, ORIGIN_M, 0.55, 0.0, 2.0), Sight(GIMBAL_CAMERA.lens, OPEN)
    before, after = (
        sight.chances(look, np.array(stepped(gimbal_looks=looks).belief.target_particles_m)).sum()
        for looks in ((), (look,))
    )
    assert after < 0.5 * before


@pytest.mark.parametrize(("camera", "searches"), [("sightings", True), ("distant", False)])
def test_the_watch_believes_the_gimbal_but_still_owes_the_target_its_sightings(camera, searches):
    scenario = load_scenario("two-targets")
    duty = Duty(scenario, False, Sensing(), StepResponse(), 2.0, 1)
    for step in range(10):
        told = {"sightings": (), camera: (Sighting(step, (0.0, 0.0), (0, 0), scenario.target.tag_id, 0.1),)}
        duty.observe(Observation((0, 0, 2)), now_s=step, stepped=True, **told)
    watch = duty.decide(4, math.inf)
    assert math.dist(watch.targets[0].mean_m, (0, 0)) < 0.1
    assert (watch.place_m is None) == searches


@pytest.mark.parametrize(
    ("file", "old", "new", "key"),
    [
        ("tiercel.toml", "-135.0", "170.0", "cameras.gimbal.reach.yaw_deg"),
        ("tiercel.toml", "max_zoom = 4.0", "max_zoom = 0.5", "cameras.gimbal.reach.max_zoom"),
        ("tiercel.toml", 'pipe = "gimbal.frames"', "", "the source of cameras.gimbal"),
        ("tiercel.toml", 'calibration = "gimbal.toml"', 'calibration = "down.toml"', "roll_pitch_yaw_deg"),
        ("tiercel.toml", "[planner]", '[planner]\nmodel = "m"', "planner.model"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, file, old, new, key):
    config = install(Trial(HALL, 1, build=BUILD), tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(BadInputError, match=key):
        load_setup(config)


def test_a_dead_gimbal_only_warns_at_preflight():
    with contextlib.closing(Lockstep(Trial(HALL, 1, build=BUILD))) as bench:
        bench.world.autopilot.gimbal.powered = False
        bench.run_until(lambda: bench.now_s > 1 and not bench.flight.status().not_ready, within_s=5)
        finding = bench.flight.preflight().findings[-1]
    assert (finding.name, finding.level) == ("gimbal", "warn")
    assert "reports no attitude" in finding.text


@pytest.mark.slow
def test_failures_in_flight_are_warnings_and_no_faults(caplog):
    with contextlib.closing(Lockstep(Trial(HALL, 1, "unknown", episodes=2000, build=BUILD))) as bench:
        gimbal, shutter, flight = bench.world.autopilot.gimbal, bench.world.shutters["gimbal"], bench.flight
        gimbal.jammed = True
        bench.take_off()
        for words, part, state in (
            ("does not point", gimbal, {}),
            ("no attitude", gimbal, {"powered": False}),
            ("no frames", shutter, {"failure": "blocked"}),
        ):
            vars(part).update(state)
            bench.run_until(lambda words=words: words in (flight.status().gimbal.problem or ""), within_s=8)
            assert (flight.status().faults, flight.mission.sortie.hunting) == ([], True)
    assert caplog.text.count("flying on without the gimbal") == 1


@pytest.mark.slow
def test_a_whole_flight_sees_the_target_from_afar_learns_and_replays(tmp_path):
    trial = Trial(
        HALL, 1, "learned", autopilot="px4", build=BUILD, log=tmp_path / "f.mcap", model=tmp_path / "m"
    )
    verdict = fly_lockstep(trial)
    assert (verdict.failure, verdict.false_sightings, verdict.hazards) == (None, 0, [])
    assert verdict.sighted_steps[0] > verdict.sightings + 2
    assert trial.model.exists()
    log = Log(trial.log)
    assert replay(log, log.setup).mismatches == 0
    story = Story(log).data()
    assert story["gimbal_ms"]
    assert any(decision[5] for decision in story["decisions"])
