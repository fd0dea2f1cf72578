import numpy as np
import pytest

from native.baselines import EAST, FIRST_CHECK, SAMPLE, WEST, plain_pomcp
from native.mission_search import STATE
from service.planning import load_scenario
from tools.benchmarks._plain_pomcp import fly_plain
from tools.benchmarks.rocksample import LAYOUTS, Game, Layout, play, rover_for
from tools.sim.runs import Trial


def test_rocksample_is_played_far_better_than_by_leaving_at_once():
    returns = [play(Game(LAYOUTS["7_8"], seed, 600, 2000)) for seed in range(12)]
    assert np.mean(returns) > 17  # leaving pays 7.35


def test_without_rocks_the_rover_leaves():
    assert play(Game(Layout(4, (0, 0), ()), 1, 600, 500)) == pytest.approx(10 * 0.95**3)


@pytest.mark.parametrize(
    "layout", [Layout(17, (0, 0), ()), Layout(4, (4, 0), ()), Layout(4, (0, 0), ((0, -1),))]
)
def test_a_layout_off_the_grid_is_refused(layout):
    with pytest.raises(ValueError, match="out of range"):
        rover_for(layout, 1)


@pytest.mark.parametrize("action", [-1, WEST, EAST, SAMPLE, FIRST_CHECK, 99])
def test_an_impossible_action_is_refused(action):
    with pytest.raises(ValueError, match="on the grid"):
        rover_for(Layout(1, (0, 0), ()), 1).update(action, True)


def test_plain_pomcp_is_a_baseline_that_finds_the_target():
    assert fly_plain(Trial(load_scenario("small-loop"), episodes=4000)).steps < 40


def test_plain_pomcp_survives_any_numbers():
    noise = np.frombuffer(np.random.default_rng(1).bytes(400 * STATE.itemsize), np.float32)
    tables = noise[:50], noise[50:100], noise[100:140]
    action, steps = plain_pomcp({"route_length": np.nan}, tables, noise.view(STATE), 500, 10, 1)
    assert action in range(7)
    assert steps >= 500
    with pytest.raises(ValueError, match="no states"):
        plain_pomcp({}, tables, np.zeros(0, STATE), 1, 1, 1)
