import math
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from native.baselines import EAST, NORTH, SAMPLE, SOUTH, WEST
from native.isrs import Layout, MacroRover, Planner
from tools.benchmarks import isrs
from tools.benchmarks._isrs_reference import BeaconPolicy
from tools.benchmarks._isrs_world import MOVES, STANDARD, discounted_return, random_layout
from tools.benchmarks.isrs import Game, play


class Script:
    def __init__(self, actions):
        self.actions, self.readings = iter(actions), []

    def decide(self):
        return next(self.actions)

    def update(self, action, looks_good):
        self.readings.append(looks_good)


def mean_return(layout, refinements=64, **choices):
    games = [
        Game(layout, bits, bits, 600, refinements=refinements, **choices)
        for bits in range(2 ** len(layout.rocks))
    ]
    return np.mean([play(game).total for game in games])


def test_the_world_pays_for_a_good_rock_once_and_for_leaving():
    script = Script([EAST] * 3 + [SAMPLE] * 2 + [EAST] * 5)
    total = discounted_return(STANDARD, 1, script, random.Random(1))
    assert total == approx(10 * 0.98**3 - 10 * 0.98**4 + 5 * 0.98**9)
    assert discounted_return(STANDARD, 31, Script([EAST] * 8), random.Random(1)) == approx(4.34, abs=0.005)


def test_the_world_reads_truly_on_a_beacon_and_five_times_in_eight_beside_it():
    readings = []
    for seed in range(40):
        script = Script([NORTH] + [NORTH, SOUTH] * 50)
        assert discounted_return(STANDARD, 1, script, random.Random(seed)) == 0
        readings += [looks_good[0] for looks_good in script.readings]
    assert len(readings) == 40 * 100
    assert all(readings[1::2])
    assert np.mean(readings[::2]) == approx(0.625, abs=0.03)


@pytest.mark.parametrize("action", [WEST, SAMPLE, -1, 5])
def test_world_and_rover_refuse_an_impossible_action(action):
    with pytest.raises(ValueError, match="illegal"):
        discounted_return(STANDARD, 0, Script([action]), random.Random(1))
    with pytest.raises(ValueError, match="impossible"):
        MacroRover(STANDARD, Planner.PUMA, True, 1).update(action, [True] * 5)


@pytest.mark.parametrize(
    "change",
    [
        {"size": 7},
        {"size": 256},
        {"start": (-1, 0)},
        {"beacons": ((0, 0),)},
        {"rocks": ((1, 1),) * 5},
        {"rocks": ((1, 1),) * 32, "beacons": ((1, 1),) * 32},
        {"discount": math.nan},
        {"half_efficiency_distance": 0},
    ],
)
def test_a_layout_out_of_range_is_refused(change):
    with pytest.raises(ValueError, match="out of range"):
        MacroRover(replace(STANDARD, **change), Planner.PUMA, True, 1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.booleans(), min_size=5, max_size=5), min_size=4, max_size=4))
def test_the_real_belief_is_bayes_over_all_assignments(readings):
    layout = replace(STANDARD, half_efficiency_distance=2)
    rover, cell = MacroRover(layout, Planner.PUMA, True, 1), np.array(layout.start)
    assignments, weights = np.arange(32)[:, None] >> np.arange(5) & 1, np.ones(32)
    for action, looks_good in zip([NORTH, EAST, NORTH, NORTH], readings, strict=True):
        rover.update(action, looks_good)
        cell += MOVES[action]
        accuracy = (1 + 2 ** (-np.linalg.norm(layout.beacons - cell, axis=1) / 2)) / 2
        weights *= np.where(assignments == looks_good, accuracy, 1 - accuracy).prod(axis=1)
    assert rover.chances() == approx(weights @ assignments / weights.sum())


def test_the_reference_checks_one_rock_as_worked_out_by_hand():
    layout = Layout(4, (0, 0), ((2, 0),), ((0, 1),))
    by_hand = 0.5 * (10 * 0.98**4 + 5 * 0.98**6) + 0.5 * 5 * 0.98**4
    assert BeaconPolicy(layout).options(np.array([0]), layout.start).max() == approx(by_hand)
    assert mean_return(layout, planner=None) == approx(by_hand)


def test_the_reference_earns_what_its_table_promises():
    promised = BeaconPolicy(STANDARD).options(np.array([0]), STANDARD.start).max()
    assert mean_return(STANDARD, planner=None) == approx(promised, abs=1e-3)
    assert promised < 19.72  # an upper bound for any policy


@pytest.mark.parametrize("planner", Planner)
def test_the_standard_layout_is_played_close_to_the_optimum(planner):
    assert 19.4 < mean_return(STANDARD, planner=planner) < 19.85


@pytest.mark.parametrize("seed", [101, 102])
def test_other_layouts_are_played_as_well_as_the_reference(seed):
    layout = random_layout(8, 5, seed)
    assert mean_return(layout) > mean_return(layout, planner=None) - 0.25


def test_macro_actions_reach_a_beacon_that_single_steps_cannot_see():
    layout = Layout(20, (10, 10), ((15, 2), (16, 3)), ((4, 2), (5, 1)), discount=0.995)
    puma, naive = (
        mean_return(layout, planner=planner, leaf_senses=False) for planner in (Planner.PUMA, Planner.NAIVE)
    )
    assert puma > 0.98 * mean_return(layout, planner=None)
    assert naive < 0.5 * puma


def test_a_large_layout_is_played_as_well_as_the_reference():
    games = [
        replace(game, budget_s=600, refinements=1)
        for game in isrs._opposite_assignments(random_layout(60, 11, 3), 1)
    ]
    ours, reference = (
        sum(play(replace(game, planner=planner)).total for game in games) for planner in (Planner.PUMA, None)
    )
    assert ours > 0.95 * reference > 4


@pytest.mark.parametrize("planner", Planner)
def test_without_rocks_the_rover_leaves(planner):
    assert mean_return(Layout(4, (0, 0), (), ()), planner=planner) == approx(5 * 0.98**3)


def test_standard_errors_leave_out_what_the_design_balances():
    returns = np.array([[0.0, 10], [2, 12]])
    assert isrs._error_within_assignments(returns) == approx(math.sqrt(2 / 4))
    assert isrs._error_between_layouts(returns) == approx(1)


@pytest.mark.slow
def test_the_benchmark_reports_every_planner_on_every_suite():
    result = isrs.compare(2)
    assert result["episodes"] == 64
    assert 19.4 < result["mean_return"] < 19.8
    for planner in ("puma", "fixed", "naive"):
        assert result[f"{planner}_return"] > result[f"tour_{planner}_return"] - 0.2
        assert result[f"large_{planner}_return"] > 0.9 * result["large_reference_return"]
