import contextlib
import dataclasses
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from service.errors import BadInputError
from service.geometry import rotate
from service.planning import Action, Observation, Planner, Sensing, StepResponse, Tuning, load_scenario
from service.scenario import Obstacle
from tests.service.planning.arenas import WALL, hall
from tests.waiting import eventually
from tools.benchmarks._planner_missions import wrong_models
from tools.sim.arenas import KINDS, generate
from tools.sim.runs import Trial, fly
from tools.sim.world import World

EPISODES = 2000


@pytest.mark.parametrize(("name", "most_steps"), [("small-loop", 26), ("big-loop", 26), ("escaping", 65)])
def test_the_shipped_missions_succeed(name, most_steps):
    runs = [fly(Trial(load_scenario(name), episodes=EPISODES, seed=seed)) for seed in range(4)]
    assert all(run.succeeded for run in runs)
    assert np.mean([run.steps for run in runs]) < most_steps


@pytest.mark.parametrize(
    "trial",
    [
        Trial(hall([WALL]), episodes=EPISODES),
        Trial(hall([replace(WALL, size=(0.3, 6.0, 2.25))]), episodes=EPISODES),
        Trial(hall([Obstacle((-0.4, -0.5), (0.5, 0.5, 3.0))], yaw_deg=35.0), episodes=EPISODES),
        Trial(hall([Obstacle((x / 2, 3.5), (0.2, 0.2, 3.0)) for x in range(-7, 8)] * 3), episodes=EPISODES),
        Trial(load_scenario("small-loop"), "unknown", episodes=EPISODES),
    ],
    ids=["wall", "wall just out of reach", "turned start", "many boxes", "unknown motion"],
)
def test_other_missions_succeed(trial):
    assert all(fly(dataclasses.replace(trial, seed=seed)).succeeded for seed in range(2))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_seed_and_episodes_fix_every_decision(threads):
    def decisions():
        world, planner = World(hall(), 3), Planner(hall(), seed=3, threads=threads)
        for _ in range(8):
            action = planner.plan(episodes=EPISODES)
            planner.ponder(action, episodes=EPISODES)
            planner.update(action, world.step(action).observation)
            yield action, planner.reports()

    assert list(decisions()) == list(decisions())


def test_decisions_are_the_same_at_every_vector_width_and_without_the_index():
    def searched(**tuning):
        planner = Planner(load_scenario("escaping"), assume="unknown", tuning=Tuning(**tuning))
        planner.plan(episodes=EPISODES)
        return dataclasses.replace(planner.reports()[0], lanes=0)

    assert searched() == searched(max_lanes=4) == searched(max_lanes=8) == searched(indexed=False)


@pytest.mark.parametrize("kind", KINDS)
def test_generated_arenas_succeed(kind):
    assert fly(Trial(generate(kind, 2), episodes=EPISODES)).succeeded


@pytest.mark.parametrize("name", ["other_route", "stopped", "bad_detector"])
def test_a_wrong_model_is_survived(name):
    assert fly(dataclasses.replace(wrong_models()[name], budget_s=None, episodes=EPISODES)).succeeded


def test_pondering_is_kept_only_if_the_step_ends_where_it_should():
    def kept(position):
        planner = Planner(hall())
        planner.ponder(Action.UP, episodes=5000)
        planner.update(Action.UP, Observation(position, position_sigma_m=(0.1, 0.1)))
        return planner.reports()[0]

    assert kept((-2.0, -2.0, 1.3)).episodes_stored > 4000
    assert all(kept((-2.0, -2.0, 1.3)).visits)
    assert kept((-2.5, -2.0, 1.3)).episodes_stored == 0


@pytest.mark.parametrize(
    ("position", "way_out"),
    [
        ((-0.35, -1.0, 1.5), Action.BACKWARD),
        ((0.2, -1.0, 1.5), Action.FORWARD),
        ((-2.0, 4.2, 1.5), Action.RIGHT),
        ((-6.0, 0.0, 1.5), Action.FORWARD),
        ((-2.0, 0.0, 2.65), Action.DOWN),
        ((-2.0, 0.0, 0.1), Action.UP),
    ],
)
def test_from_a_forbidden_place_it_takes_the_way_out(position, way_out):
    planner = Planner(hall([WALL]))
    planner.relocate(position, (0.05, 0.05))
    assert planner.plan(episodes=EPISODES) is way_out
    assert planner.plan(budget_s=0) is way_out


def test_the_way_back_into_the_region_is_not_through_a_box():
    planner = Planner(hall([Obstacle((-3.74, 0.75), (0.71, 0.63, 3.0))]))
    planner.relocate((-4.42, 0.6, 1.6), (0.03, 0.03))
    assert planner.plan(episodes=EPISODES) is not Action.FORWARD


def test_margins_rule_out_moves_that_would_otherwise_be_safe():
    def safe(**margins):
        planner = Planner(hall([WALL]), **margins)
        planner.relocate((-1.4, -3.1, 1.5), (0.03, 0.03))
        return {action for action, fine in zip(Action, planner.reports()[0].safe, strict=True) if fine}

    assert safe() == set(Action)
    assert set(Action) - safe(clearance_m=0.7) == {Action.FORWARD}
    assert set(Action) - safe(edge_margin_m=0.4) == {Action.RIGHT}


def test_in_flight_it_follows_an_unknown_target_despite_gusts_and_late_sightings():
    random, planner = np.random.default_rng(1), Planner(hall(motion=None), assume="unknown")
    position, velocity, sightings = np.array((-2.0, -2.0, 1.93)), np.zeros(2), 0
    planner.relocate(position, (0.06, 0.06))
    for second in range(1, 31):
        action = planner.plan(episodes=EPISODES)
        planner.ponder(action, episodes=EPISODES)
        wanted = 0.6 * np.array(action.direction[:2])
        position += (*(wanted + 0.245 * (velocity - wanted)), 0.3 * action.direction[2])
        position += random.normal(0, (0.05, 0.05, 0.01))
        velocity = wanted
        offset = np.array(rotate((-2, -2), 0.14 * (second - 0.4))) - position[:2]
        seen = (abs(offset) < np.array((0.375, 0.5)) * position[2]).all()
        sightings += seen
        planner.update(
            action, Observation(position, False, offset if seen else None, (0.06, 0.06), velocity, 0.4)
        )
    assert sightings >= 27


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Planner(hall()).plan(), "exactly one"),
        (lambda: Planner(hall()).plan(0.1, 100), "exactly one"),
        (lambda: Planner(hall()).plan(math.nan), "budget_s is nan"),
        (lambda: Planner(hall()).plan(-1), "budget_s is -1"),
        (lambda: Planner(hall()).plan(episodes=0), "episodes is 0"),
        (lambda: Planner(hall()).ponder("up", 0.1), "action is 'up'"),
        (lambda: Planner(hall()).update(Action.UP, None), "observation is None"),
        (lambda: Planner(hall()).relocate((0, 0, 1), (-1, 0)), "position_sigma_m"),
        (lambda: Planner("small-loop"), "scenario is"),
        (lambda: Planner(hall(), threads=0), "threads is 0"),
        (lambda: Planner(hall(), seed=-1), "seed is -1"),
        (lambda: Planner(hall(), assume="learnt"), "assume is 'learnt'"),
        (lambda: Planner(hall(), edge_margin_m=4), "edge_margin_m is 4"),
        (lambda: Planner(hall(), response=StepResponse(speed_mps=0.0)), "speed_mps is 0"),
        (lambda: Planner(replace(hall(), obstacles=(Obstacle((math.nan, 0), (1, 1, 1)),))), "center"),
        (lambda: Observation((0, math.inf, 1)), "position is"),
        (lambda: Observation((0, 0, 1), target_offset=(1, 2, 3)), "target_offset is"),
        (lambda: Observation((0, 0, 1), target_age_s=2), "target_age_s is 2"),
        (lambda: Planner(hall()).revise("map"), "scenario is"),
        (lambda: Tuning(stored_episodes=5), "stored_episodes is 5"),
        (lambda: Sensing(false_detection_probability=1), "false_detection_probability is 1"),
        (lambda: Sensing(detection_probability=0), "detection_probability is 0"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(BadInputError, match=message):
        call()


def test_pondering_runs_at_a_lower_priority_than_its_caller():
    def nicest():
        found = []
        for task in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                found.append(os.getpriority(os.PRIO_PROCESS, int(task.name)))
        return max(found)

    planner, ours = Planner(load_scenario("small-loop"), seed=1), os.nice(0)
    with ThreadPoolExecutor(1) as pool:
        pondering = pool.submit(planner.ponder, Action.HOVER, budget_s=1.0)
        eventually(lambda: nicest() == min(ours + 10, 19), within_s=5)
        pondering.result()
    assert os.nice(0) == ours
