"""Sensors that are wrong in a steady, believable way."""

import dataclasses
import math

import numpy as np
import pytest
from msgspec.structs import replace

from firmware_bridge.values import AttitudeSample, RangeSample
from service.geometry import wrap_rad
from service.perception.measurements import LandmarkView
from tests.service.perception.rig import BARE, HALL, START, Flight, Route

X, Y, _ = START
OUT_AND_DOWN = [(2, X, Y, 2, 0), (3, X, Y, 2, 0), (3, X + 2, Y, 0.8, 0), (2, X + 2, Y, 0.8, 0)]


def flown(kind, change):
    def tamper(item):
        return dataclasses.replace(item, **change(item)) if isinstance(item, kind) else item

    return Flight(BARE, Route(START, OUT_AND_DOWN, 0.02), tamper=tamper).run()


@pytest.mark.parametrize(("at_s", "length_s", "extra_m"), [(8, 0.15, 0.15), (8, 0.6, 0.6), (4.6, 0.2, 0.6)])
def test_a_reflection_leaves_the_height_alone(at_s, length_s, extra_m):
    record = flown(RangeSample, lambda s: {"range_m": s.range_m + extra_m * (0 < s.time_s - at_s < length_s)})
    assert np.abs(record.errors("position_m", 7)[:, 2]).max() < 0.06


def test_a_stuck_rangefinder_counts_as_none():
    record = flown(RangeSample, lambda s: {"range_m": 2.0 if s.time_s > 9 else s.range_m})
    assert np.abs(record.errors("position_m", 7)[:, 2]).max() < 0.1
    assert record.estimates[-1].range_time_s < 10.5


def test_a_compass_pulled_by_steel_does_not_turn_the_arena():
    def pulled(sample):
        return {
            "yaw_rad": wrap_rad(sample.yaw_rad + math.radians(10) * np.clip((sample.time_s - 8) / 4, 0, 1))
        }

    assert math.degrees(np.abs(flown(AttitudeSample, pulled).yaw_errors(7)).max()) < 1


def test_impossible_rates_are_left_out():
    record = flown(AttitudeSample, lambda s: {"body_rates_rps": (1e30,) * 3} if 8 < s.time_s < 8.05 else {})
    assert np.abs(record.errors("position_m", 7)).max() < 0.1


def test_one_bad_view_is_no_witness_for_a_moved_landmark():
    world = replace(HALL, tags=(*HALL.tags[:2], replace(HALL.tags[2], position=(1.25, 0.4, 1.3))))
    legs = [(2, X - 0.3, Y, 1.3, 0), (2, X - 0.3, Y, 1.3, 0), (4, -0.8, Y, 1.3, 0), (5, -0.8, Y, 1.3, 0)]
    views = Flight(HALL, Route(START, legs), world=world).run().views
    last_s = max(view.time_s for view in views if any(seen.id != world.tags[2].id for seen in view.landmarks))

    def smear(item):
        if not (isinstance(item, LandmarkView) and item.time_s == last_s):
            return item
        bent = (
            dataclasses.replace(seen, corners=(np.add(seen.corners[0], 0.006), *seen.corners[1:]))
            for seen in item.landmarks
        )
        return dataclasses.replace(item, landmarks=tuple(bent))

    record = Flight(HALL, Route(START, legs), world=world, tamper=smear).run()
    assert np.abs(record.errors("position_m", 8)).max() < 0.1
