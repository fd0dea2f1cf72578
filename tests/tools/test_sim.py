import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

from service.planning import Action
from service.scenario import Obstacle, check_scenario, shipped_scenarios
from tests.service.planning.arenas import SQUARE, WALL, hall
from tools.cli.main import main
from tools.sim.arenas import KINDS, generate
from tools.sim.world import Detector, LoopingTarget, World


def _still_target_at(point, obstacles=()):
    return hall(
        obstacles, (-2.0, -2.0, 2.0), motion="escape", starts=(point,), speed_mps=0.0, speed_spread_mps=0.0
    )


def test_one_command_moves_the_vehicle_its_length_in_the_end():
    moves = []
    for seed in range(200):
        world = World(hall(yaw_deg=90.0), seed)
        start = world.position
        for action in (Action.FORWARD, Action.UP, Action.HOVER):
            world.step(action)
        moves.append(np.subtract(world.position, start))
    assert np.mean(moves, axis=0) == pytest.approx((0, 0.6, 0.3), abs=0.01)


def test_a_looping_target_carries_distance_round_corners():
    target = World(hall(), 1).target
    assert isinstance(target, LoopingTarget)
    corner = SQUARE.index(target.position)
    target.move(5.5, (0, 0))
    assert math.dist(target.position, SQUARE[(corner + 2) % 4]) == pytest.approx(0.5)


@pytest.mark.parametrize(("action", "steps"), [(Action.FORWARD, 3), (Action.UP, 6), (Action.DOWN, 2)])
def test_the_wall_the_ceiling_and_the_floor_are_crashes(action, steps):
    world = World(hall([WALL]), 1)
    world.position = (-2.0, -2.0, 1.0)
    assert [world.step(action).crashed for _ in range(steps)] == [False] * (steps - 1) + [True]


@pytest.mark.parametrize(
    ("point", "obstacles", "seen"),
    [
        ((-2.0, -1.1), (), True),
        ((-1.1, -2.0), (), False),
        ((-2.0, -1.1), (Obstacle((-2.0, -1.4), (1.0, 0.1, 1.0)),), False),
        ((-2.0, -1.1), (Obstacle((-2.0, -1.4), (1.0, 0.1, 0.4)),), True),
    ],
)
def test_a_sighting_needs_the_footprint_and_a_clear_line(point, obstacles, seen):
    world = World(_still_target_at(point, obstacles), 1)
    world.position = (-2.0, -2.0, 2.0)
    assert world.step(Action.HOVER).reward == (500 if seen else -10)


def test_a_poor_detector_misses_and_invents_sightings_at_its_rates():
    world, steps = World(_still_target_at((-2.0, -2.0)), 1, Detector(0.4, 0.25)), []
    for _ in range(1000):
        world.position = (-2.0, -2.0, 2.0)
        steps.append(world.step(Action.HOVER))
    assert np.mean([step.sighted for step in steps]) == pytest.approx(0.6, abs=0.04)
    false = [step.observation.target_offset is not None for step in steps if not step.sighted]
    assert np.mean(false) == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_generated_arenas_are_valid_and_varied(kind):
    arenas = [generate(kind, seed, escaping=seed % 2 == 0) for seed in range(10)]
    for arena in arenas:
        check_scenario(arena, kind)
    assert len({arena.obstacles for arena in arenas}) == 10


def test_the_command_prints_one_json_object():
    result = CliRunner().invoke(main, ["sim", "small-loop", "--runs", "2", "--episodes", "1000", "--json"])
    summary = json.loads(result.stdout)
    assert (summary["runs"], summary["successes"], summary["crashes"]) == (2, 2, 0)
    assert 10 < summary["mean_steps"] < 40
    assert 1000 < summary["mean_return"] < 5000


@pytest.mark.parametrize(
    "options",
    [
        ["--budget", "nan"],
        ["--budget", "0"],
        ["--budget", "1", "--episodes", "9"],
        ["--missed", "nan"],
        ["--false", "1"],
    ],
)
def test_a_bad_option_exits_2(options):
    result = CliRunner().invoke(main, ["sim", "small-loop", *options])
    assert result.exit_code == 2
    assert options[0] in result.stderr


def test_a_target_without_motion_cannot_be_simulated(tmp_path):
    path = tmp_path / "still.toml"
    path.write_text(shipped_scenarios()["small-loop"].read_text().replace('motion = "loop"', ""))
    result = CliRunner().invoke(main, ["sim", str(path)])
    assert result.exit_code == 2
    assert "target.motion" in result.stderr


def test_benchmarks_are_found_by_name():
    result = CliRunner().invoke(main, ["benchmark", "nonesuch"])
    assert result.exit_code == 2
    assert "planner" in result.stderr
