import math
import statistics

import pytest

from tools.benchmarks._streets import SPEED_MPS, VIEW_M, Streets
from tools.benchmarks.multi_target import Game, play


def test_the_targets_take_the_same_paths_wherever_the_aircraft_flies():
    still, chasing = Streets(3), Streets(3)
    for _ in range(100):
        still.step(still.aircraft_m)
        before_m = chasing.aircraft_m
        readings = chasing.step(chasing.cars[0].place_m)
        assert math.dist(before_m, chasing.aircraft_m) <= SPEED_MPS + 1e-9
        for car, twin, reading in zip(chasing.cars, still.cars, readings, strict=True):
            assert car.place_m == twin.place_m
            assert (reading is not None) == (math.dist(car.place_m, chasing.aircraft_m) <= VIEW_M)
    assert still.flown_m == 0


def test_the_watch_beats_greedy_for_less_flying_and_its_beliefs_are_honest():
    def mean(policy, key):
        return statistics.fmean(getattr(score, key) for score in scores[policy])

    scores = {
        policy: [play(Game(policy, seed, refinements=10)) for seed in range(1, 9)]
        for policy in ("mmpbd", "greedy_fickle")
    }
    assert mean("mmpbd", "cost") < 0.85 * mean("greedy_fickle", "cost")
    assert mean("mmpbd", "distance_m") < 0.8 * mean("greedy_fickle", "distance_m")
    assert mean("mmpbd", "true_cost") == pytest.approx(mean("mmpbd", "cost"), rel=0.3)
