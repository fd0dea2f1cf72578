import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.errors import BadInputError
from service.planning import Action, Planner, Tuning
from service.planning.floor import floor_points_m
from service.scenario import Goal, Landmark, Obstacle, Region, Scenario, Start, Target
from tests.service.planning.arenas import WALL, hall
from tools.sim.runs import Trial, fly
from tools.sim.world import World

EPISODES = 1500


def parked_at(x, y):
    return Target(0, 0.2, "escape", starts=((x, y),), speed_mps=0.0, speed_spread_mps=0.0)


def corridors():
    """The target is behind a wall 3 m away, and 150 steps away round its end."""
    region, wall = Region((0.0, 0.0, 0.5), (48.0, 6.0, 2.6)), Obstacle((21.0, 3.0), (44.0, 0.2, 3.0))
    return Scenario(region, Start((1.0, 1.5, 1.0)), parked_at(1.0, 4.5), (wall,), goal=Goal(1, 190))


def narrow_door(tag):
    """At 1.18 m wide, it can only be flown soon after a landmark fix."""
    sides = [Obstacle((12.0, y), (0.2, 5.0, 3.0)) for y in (-3.09, 3.09)]
    region = Region((0.0, -4.0, 0.5), (20.0, 4.0, 2.6))
    return Scenario(
        region,
        Start((8.4, 0.0, 1.0)),
        parked_at(17.0, 0.0),
        tuple(sides),
        (tag,) if tag else (),
        Goal(1, 120),
    )


def flown(planner, world, steps, ponder=False):
    for _ in range(steps):
        action = planner.plan(episodes=EPISODES)
        yaw_rad = planner.yaw_rad
        if ponder:
            planner.ponder(action, episodes=EPISODES)
        step = world.step(action, yaw_rad)
        assert not step.crashed
        planner.update(action, step.observation)
        yield action, yaw_rad, step


def test_it_goes_the_long_way_round_where_single_steps_do_not():
    assert fly(Trial(corridors(), episodes=EPISODES)).succeeded
    assert not fly(Trial(corridors(), episodes=300, tuning=Tuning(macro_actions=False))).succeeded


def test_what_was_pondered_is_flown():
    steps = flown(Planner(corridors()), World(corridors(), 2), 190, ponder=True)
    assert any(step.sighted for _, _, step in steps)


def test_it_climbs_to_see_more():
    world = World(corridors(), 1)
    list(flown(Planner(corridors(), assume="unknown"), world, 12))
    assert world.position[2] == pytest.approx(2.5)


def test_a_small_hall_needs_no_macro_actions():
    planner = Planner(hall())
    planner.plan(episodes=256)
    assert not planner.reports()[0].on_course


def test_every_vector_width_flies_the_same_course():
    def actions(lanes):
        planner = Planner(corridors(), assume="unknown", tuning=Tuning(max_lanes=lanes))
        return [action for action, _, _ in flown(planner, World(corridors(), 1), 15)]

    assert actions(4) == actions(16)


def _through_door(tag, turns):
    """Of four runs. The vehicle starts in line with the door, though it is not sure of that."""
    told = narrow_door(tag)
    truth = replace(told, start=replace(told.start, sigma_m=0.0), goal=Goal(1, 50))
    trials = [Trial(truth, episodes=300, told=told, seed=n, tuning=Tuning(turns=turns)) for n in range(4)]
    runs = [fly(trial) for trial in trials]
    assert not any(run.crashed for run in runs)
    return sum(run.succeeded for run in runs)


def test_it_relocalises_before_a_gap():
    assert _through_door(None, False) == 0
    assert _through_door(Landmark(1, 0.16, (11.4, 0.9, 1.3), 180.0), False) >= 2


def test_it_turns_to_a_landmark_only_when_allowed():
    behind = Landmark(1, 0.16, (10.2, 0.0, 1.3), 0.0)
    assert _through_door(behind, False) == 0
    assert _through_door(behind, True) >= 1  # turning back takes four steps, in which the fix fades


def test_it_only_hovers_while_turned_and_turns_a_notch_at_a_time():
    scenario, headings = narrow_door(Landmark(1, 0.16, (10.2, 0.0, 1.3), 0.0)), [0.0]
    for action, yaw_rad, _ in flown(Planner(scenario, 3, tuning=Tuning(turns=True)), World(scenario, 3), 60):
        assert abs(yaw_rad - headings[-1]) <= math.pi / 4 + 1e-9
        assert action is Action.HOVER or yaw_rad == headings[-1] == 0
        headings.append(yaw_rad)
    assert max(map(abs, headings)) > math.pi / 2


def test_an_errand_goes_round_the_wall_ignores_the_target_and_ends_in_a_hover():
    scenario = hall([WALL])
    planner, world = Planner(scenario), World(scenario, 1)
    planner.head_for((2.5, -2.0, 1.6))
    actions = [action for action, _, _ in flown(planner, world, 45, ponder=True)]
    assert math.dist(world.position, (2.5, -2.0, 1.6)) < 0.7
    assert actions[-8:].count(Action.HOVER) >= 7
    planner.head_for(None)
    assert sum(step.sighted for _, _, step in flown(planner, world, 25)) >= 10


def test_an_errand_into_a_box_stops_beside_it():
    scenario = hall([WALL])
    planner, world = Planner(scenario), World(scenario, 1)
    planner.head_for((0.0, -2.0, 1.0))
    list(flown(planner, world, 20))
    assert -1.5 < world.position[0] < -0.5


def test_a_box_put_across_the_course_is_gone_round():
    scenario = replace(corridors(), obstacles=(), target=parked_at(30.0, 1.5))
    blocked = replace(scenario, obstacles=(Obstacle((12.0, 1.5), (0.5, 4.0, 3.0)),))
    planner, world = Planner(scenario), World(blocked, 1)
    list(flown(planner, world, 10))
    planner.revise(blocked)
    assert any(step.sighted for _, _, step in flown(planner, world, 70))


@pytest.mark.parametrize("place", [(1.0, 2.0), (math.nan, 0.0, 1.0), "here"])
def test_a_bad_errand_is_refused(place):
    with pytest.raises(BadInputError, match="place"):
        Planner(hall()).head_for(place)


def test_no_target_is_imagined_in_a_box_or_a_sealed_room():
    walls = Obstacle((0.0, 0.0), (0.2, 9.0, 3.0)), Obstacle((-2.0, 2.0), (1.0, 1.0, 0.5))
    x, y = floor_points_m(hall(walls), 4000, np.random.default_rng(1)).T
    assert x.max() < -0.1 and x.min() < -3.9
    assert not ((abs(x + 2) < 0.5) & (abs(y - 2) < 0.5)).any()


def test_a_distant_target_is_flown_to_past_the_doubts_that_lie_nearer():
    region = Region((0.0, 0.0, 0.5), (70.0, 40.0, 2.6))
    scenario = Scenario(region, Start((3.0, 3.0, 1.0)), parked_at(66.0, 36.0), goal=Goal(1, 190))
    assert fly(Trial(scenario, episodes=EPISODES)).succeeded
