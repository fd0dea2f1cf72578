"""The filter on scripted flights with ideal vision."""

import dataclasses
import math

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from firmware_bridge.values import AttitudeSample, BaroSample, ImuSample, RangeSample
from service.geometry import wrap_rad
from service.perception.estimator import Estimator
from service.perception.measurements import LandmarkView, Motion
from service.scenario import Obstacle
from tests.service.perception.rig import BARE, HALL, LIFT_S, START, Flight, Route, rms, tour
from tools.bench.hall import Hall
from tools.bench.truth import TargetTruth

X, Y, _ = START


def hover(seconds, start=START, height_m=1.2):
    x, y, yaw = start
    return Route(start, [(1.5, x, y, height_m, yaw), (seconds, x, y, height_m, yaw)], rock_rad=0.02)


def out(height_m=1.5):
    return Route(START, [(2, X, Y, height_m, 0), (7, X + 4.2, Y, height_m, 0)], rock_rad=0.02)


def moment(item):
    return item.end_s if isinstance(item, Motion) else item.time_s


def test_there_is_no_estimate_until_attitude_arrives():
    estimator = Estimator(HALL)
    estimator.add(ImuSample(1.0, (0, 0, 9.8)))
    estimator.add(RangeSample(1.0, 0.5))
    assert estimator.estimate(1.0) is None
    assert estimator.history().pose_at(1.0) is None
    estimator.add(AttitudeSample(1.0, 0, 0, 2.5, (0, 0, 0)))
    estimate = estimator.estimate(1.01)
    assert estimate.position_m == pytest.approx((X, Y, 0.1))
    assert (estimate.yaw_rad, estimate.autopilot_yaw_rad) == pytest.approx((0, 2.5))


def test_a_long_wait_on_the_floor_moves_nothing_even_if_the_vehicle_is_turned_into_place():
    estimator, rng = Estimator(HALL), np.random.default_rng(0)
    for tick in range(6000):
        time_s = tick * 0.02
        rate = 0.5 if 10 <= time_s < 12 else 0.0
        yaw = math.radians(0.1) * time_s + 0.5 * min(max(time_s - 10, 0), 2)
        estimator.add(AttitudeSample(time_s, 0.006, -0.006, wrap_rad(yaw), (0, 0, rate)))
        estimator.add(ImuSample(time_s, tuple(rng.normal((0.1, -0.2, 9.95), 0.05))))
    estimate = estimator.estimate(time_s)
    assert estimate.position_m == pytest.approx((X, Y, 0.1), abs=0.002)
    assert abs(estimate.yaw_rad) < math.radians(0.3)
    assert estimate.position_sigma_m[0] == pytest.approx(HALL.start.sigma_m, abs=0.002)


def test_a_tour_is_accurate_and_its_covariance_honest():
    errors, sigmas = [], []
    for seed in range(3):
        rng = np.random.default_rng(seed)  # landmarks are put up with a tape measure
        tags = tuple(replace(tag, position=tuple(rng.normal(tag.position, 0.01))) for tag in HALL.tags)
        flight = Flight(HALL, tour(seed), seed, world=replace(HALL, tags=tags))
        record = flight.run()
        errors.append(record.errors("position_m", 7))
        sigmas.append(record.column("position_sigma_m", 7))
        assert rms(record.errors("velocity_mps")) < 0.03
        assert np.abs(record.yaw_errors(10)).max() < math.radians(1)
        assert math.dist(record.estimates[-1].tilt_bias_rad, flight.tilt_bias_rad) < math.radians(0.3)
    errors, sigmas = np.vstack(errors), np.vstack(sigmas)
    assert rms(errors) < 0.02
    assert np.mean(np.abs(errors) < 3 * sigmas) > 0.97
    assert rms(sigmas) < 2 * rms(errors)


def test_without_landmarks_drift_is_small_and_the_start_stays_uncertain():
    record = Flight(replace(BARE, start=HALL.start), out()).run()
    assert np.linalg.norm(record.errors("position_m")[-1, :2]) < 0.02 * 4.2
    assert record.estimates[-1].yaw_sigma_rad >= math.radians(2.99)
    assert min(record.estimates[-1].position_sigma_m[:2]) >= HALL.start.sigma_m


def test_the_wait_for_lift_off_does_not_drift():
    record = Flight(BARE, hover(1)).run(LIFT_S)
    assert np.abs(record.errors("position_m")).max() < 0.02


def test_landing_and_a_second_take_off():
    legs = [(1.5, X, Y, 1, 0), (2, X + 1, Y, 1, 30), (2, X + 1, Y, 0.1, 30), (6, X + 1, Y, 0.1, 30)]
    flight = Flight(BARE, Route(START, [*legs, (2, X + 1, Y, 1, 30), (1, X + 1, Y, 1, 30)]))
    flight.run(11.5)
    flight.estimator.set_grounded(True)
    assert flight.run(14).estimates[-1].velocity_mps == (0, 0, 0)
    flight.estimator.set_grounded(False)
    record = flight.run()
    assert np.abs(record.errors("position_m")).max() < 0.12
    assert np.abs(record.yaw_errors()).max() < math.radians(0.5)


@pytest.mark.parametrize("height_m", [0.1, 0.6, 1.2])
def test_an_unmapped_box_does_not_disturb_the_height(height_m):
    world = replace(BARE, obstacles=(Obstacle((X + 2, Y), (2.0, 2.0, height_m)),))
    record = Flight(BARE, out(), world=world).run()
    errors = record.errors("position_m", 7)[:, 2]
    assert np.abs(errors - np.median(errors)).max() < 0.04
    assert np.abs(record.errors("velocity_mps", 7)[:, 2]).max() < 0.12


@pytest.mark.parametrize("bias_m", [-0.05, 0.06])
def test_the_climb_shows_the_range_sensors_bias(bias_m):
    def offset(item):
        return RangeSample(item.time_s, item.range_m + bias_m) if isinstance(item, RangeSample) else item

    assert np.abs(Flight(BARE, hover(3), tamper=offset).run().errors("position_m", 8)[:, 2]).max() < 0.02


MAT = (Obstacle((X + 2.5, Y), (2.0, 2.0, 0.04)),)
RAMP = tuple(Obstacle((X + 1 + 0.1 * step, Y), (0.1, 3.0, 0.01 * step)) for step in range(1, 40))


@pytest.mark.parametrize(("boxes", "within_m"), [(MAT, 0.02), (RAMP, 0.06)], ids=["mat", "ramp"])
def test_a_mat_or_a_ramp_is_not_the_floor(boxes, within_m):
    record = Flight(BARE, out(), world=replace(BARE, obstacles=boxes)).run()
    assert np.abs(record.errors("position_m", 7)[:, 2]).max() < within_m


def test_several_landmarks_put_right_a_height_that_range_got_wrong():
    def shorten(item):
        return RangeSample(item.time_s, item.range_m - 0.3) if isinstance(item, RangeSample) else item

    def blind(item):
        return None if isinstance(item, LandmarkView | Motion) and moment(item) < 7 else shorten(item)

    record = Flight(HALL, hover(7, (X - 0.3, Y, 0)), tamper=blind).run()
    assert record.errors("position_m", 6.8)[0, 2] < -0.2
    assert np.abs(record.errors("position_m", 12)).max() < 0.08


def test_a_long_hover_above_the_target_does_not_disturb_the_height():
    def target(time_s):
        return TargetTruth((X, Y), (0, 0), 0.0) if time_s > 8 else None

    errors = Flight(BARE, hover(25), target=target).run().errors("position_m", 7)[:, 2]
    assert np.abs(errors - np.median(errors[:100])).max() < 0.04


def test_a_jump_in_the_autopilots_yaw_does_not_turn_the_arena():
    def jump(item):
        if isinstance(item, AttitudeSample) and item.time_s > 8:
            return dataclasses.replace(item, yaw_rad=wrap_rad(item.yaw_rad + 2.0))
        return item

    record = Flight(BARE, out(), tamper=jump).run()
    assert np.abs(record.yaw_errors()).max() < math.radians(0.5)
    reported = record.column("autopilot_yaw_rad")
    assert wrap_rad(reported[-1] - reported[0]) == pytest.approx(2.0, abs=0.04)


@pytest.mark.parametrize("kinds", [Motion, RangeSample, ImuSample, AttitudeSample, object])
def test_an_outage_widens_the_covariance_and_is_recovered_from(kinds):
    def drop(item):
        return None if isinstance(item, kinds) and 6 < moment(item) < 8 else item

    flight = Flight(BARE, out(), tamper=drop)
    before, during = (sum(flight.run(t).estimates[-1].velocity_sigma_mps) for t in (5.9, 7.95))
    record = flight.run()
    assert during > 1.2 * before
    assert np.mean(np.abs(record.errors("position_m")) < 3 * record.column("position_sigma_m")) > 0.97
    assert rms(record.errors("velocity_mps", 9.5)) < 0.04
    assert abs(record.errors("position_m")[-1, 2]) < 0.04


def test_a_knock_that_the_accelerometers_misread_is_recovered_from():
    def clip(item):
        if isinstance(item, ImuSample) and 8 <= item.time_s < 8.05:
            return ImuSample(item.time_s, (15.0, 0.0, 25.0))
        return item

    record = Flight(BARE, hover(10), tamper=clip).run()
    assert rms(record.errors("velocity_mps", 11)) < 0.04
    assert np.abs(record.errors("position_m", 12)[:, 2]).max() < 0.05


def test_values_that_are_not_finite_are_left_out():
    spoilt = {
        AttitudeSample: {"pitch_rad": math.nan},
        ImuSample: {"specific_force_mps2": (0, math.inf, 0)},
        RangeSample: {"range_m": math.nan},
        BaroSample: {"altitude_m": math.inf},
        Motion: {"travel_m": (math.nan, 0)},
        LandmarkView: {"time_s": math.nan},
    }
    rng = np.random.default_rng(0)

    def spoil(item):
        return dataclasses.replace(item, **spoilt[type(item)]) if rng.random() < 0.1 else item

    assert rms(Flight(HALL, hover(4), tamper=spoil).run().errors("position_m", 7)) < 0.04


@pytest.mark.parametrize("start", [(X - 0.4, Y + 1.0, -10), (X + 0.2, Y - 0.6, 25)])
def test_a_lost_filter_recovers_and_position_less_corrections_never_jumps(start):
    record = Flight(replace(HALL, start=replace(HALL.start, sigma_m=0.02)), hover(7, start)).run()
    assert np.abs(record.errors("position_m", 11)).max() < 0.08
    assert np.abs(record.yaw_errors(11)).max() < math.radians(1.5)
    smooth = record.column("position_m") - record.column("correction_m")
    assert np.abs(np.diff(smooth[:, :2], axis=0)).max() < 0.06
    assert np.abs(record.column("velocity_mps")[:, :2]).max() < 0.2


def test_a_landmark_that_was_moved_is_not_believed_even_when_it_is_the_only_one_in_view():
    moved = replace(HALL.tags[2], position=(1.25, 0.4, 1.3))
    world = replace(HALL, tags=(*HALL.tags[:2], moved))
    route = Route(
        START, [(2, X - 0.3, Y, 1.3, 0), (2, X - 0.3, Y, 1.3, 0), (4, -0.8, Y, 1.3, 0), (5, -0.8, Y, 1.3, 0)]
    )
    record = Flight(HALL, route, world=world).run()
    assert [seen.id for seen in record.views[-1].landmarks] == [moved.id]
    assert np.abs(record.errors("position_m", 8)).max() < 0.08


@pytest.mark.parametrize("flow_lapsed", [False, True])
def test_a_trusted_landmark_that_now_disagrees_is_believed_only_if_flow_has_lapsed(flow_lapsed):
    def drop(item):
        return None if flow_lapsed and isinstance(item, Motion) and 8 < item.end_s < 9 else item

    tag = replace(HALL.tags[0], position=(X + 2, Y, 1.2))
    flight = Flight(
        replace(BARE, tags=(tag, replace(tag, id=2, position=(X - 2, Y, 1.2)))), hover(9), tamper=drop
    )
    flight.run(8)
    flight.hall = Hall(replace(BARE, tags=(replace(tag, position=(X + 2, Y + 0.5, 1.2)),)))
    assert flight.run().errors("position_m")[-1, 1] == pytest.approx(-0.5 * flow_lapsed, abs=0.1)


def test_a_lone_landmark_seen_face_on_never_flips_the_position():
    tag = replace(HALL.tags[0], position=(X + 3, Y, 1.2))
    sweep = [(2, X, Y, 1.2, 0), (2, X, Y + 0.8, 1.2, 0), (4, X, Y - 0.8, 1.2, 0)]
    record = Flight(replace(BARE, tags=(tag,), start=HALL.start), Route(START, sweep)).run()
    errors = record.errors("position_m")
    assert record.estimates[-1].fixes > 20
    assert np.abs(np.diff(errors, axis=0)).max() < 0.1
    assert (np.abs(errors) < 3 * record.column("position_sigma_m")).mean() > 0.97


def test_history_gives_past_poses_and_does_not_change_afterwards():
    flight = Flight(BARE, out())
    flight.run(7)
    history = flight.estimator.history()
    pose = history.pose_at(6.305)
    flight.run(8)
    truth = flight.path.at(6.305)
    assert history.pose_at(6.305) == pose
    assert pose.position_m == pytest.approx(truth.position_m, abs=0.04)
    assert pose[2:5] == pytest.approx(truth.roll_pitch_yaw_rad, abs=0.008)
    assert history.pose_at(5.5) is history.pose_at(7.5) is None


def test_flights_repeat_exactly_and_measurements_can_be_logged():
    one, other = (Flight(HALL, hover(1, (X - 0.3, Y, 0))).run() for _ in range(2))
    assert one.estimates == other.estimates
    for item in (one.motions[-1], one.views[-1]):
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(item), type=type(item)) == item
