import itertools
import math
import statistics
from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace

from service.scenario import Obstacle, Region, Scenario, Start, Target
from service.team.roster import Member, Roster, check_roster
from service.team.searcher import Searcher
from tools.benchmarks import team as benchmark
from tools.benchmarks._partition import sweeper_for
from tools.sim.team import SENSING, Mission, TeamRun, _least_gap_m
from tools.sim.team_world import side_by_side, team_building


def hall(size_m, targets_m, homes_m, obstacles=(), yaw_deg=0.0):
    first, *others = (Target(tag, 0.2, "escape", (), (each,), 0.0, 0.0) for tag, each in enumerate(targets_m))
    start = Start((*homes_m[0], 1.0), yaw_deg, 0.05)
    scenario = Scenario(
        Region((0, 0, 0.5), (*size_m, 2.6)), start, first, obstacles, other_targets=tuple(others)
    )
    roster = Roster(tuple(Member(f"d{index}", "", (*each, 1.0)) for index, each in enumerate(homes_m)))
    return Mission(scenario, roster, limit_s=400, flies_home=True)


def guide(method, scenario, roster, me, seed):
    return Searcher(scenario, roster, me, SENSING, method=method, seed=seed)


@pytest.mark.parametrize(("method", "yaw_deg"), [("nats", 0), ("nats", 30), ("spats", 0)])
def test_two_drones_find_everything_and_come_home(method, yaw_deg):
    wall = Obstacle((5, 2), (0.2, 4, 3))
    mission = hall((10, 8), [(9, 1), (8, 7), (1, 7)], [(1.5, 1.5), (1.5, 4.5)], (wall,), yaw_deg)
    outcome = TeamRun(mission, partial(guide, method)).fly()
    assert (outcome.finished, outcome.home, outcome.crashes) == (True, 2, 0)
    assert outcome.time_s < 120
    assert outcome.min_separation_m >= 1
    assert max(outcome.find_errors_m) < 0.6


def test_two_drones_swap_ends_through_one_door():
    walls = Obstacle((7, 1.4), (2, 2.8, 3)), Obstacle((7, 6.6), (2, 2.8, 3))
    mission = hall((14, 8), [(7, 4)], [(1.5, 4), (12.5, 4)], walls)
    swapped = replace(mission.roster, members=mission.roster.members[::-1])
    run = TeamRun(mission, lambda scenario, _, me, seed: guide("nats", scenario, swapped, me, seed))
    for drone in run.drones:
        drone.guide.go_home()
    outcome = run.fly()
    assert (outcome.home, outcome.crashes) == (2, 0)
    assert run.world.vehicles[0].position[0] > 11 > 3 > run.world.vehicles[1].position[0]
    assert outcome.min_separation_m >= 1


def test_the_search_time_is_the_mean_over_every_set_of_targets():
    times_s = [40, 3, 17, 90, 8, 25, 61]
    every = statistics.fmean(map(max, itertools.combinations([*times_s, 500], benchmark.TARGETS)))
    assert benchmark.search_time_s(times_s, 8, 500) == pytest.approx(every)


def test_separation_is_measured_within_a_step():
    assert _least_gap_m(np.array([(0, 0), (2, 0.5)]), np.array([(2, 0), (0, 0.5)])) == pytest.approx(0.5)


def test_starts_are_side_by_side_and_make_a_valid_team():
    scenario = team_building(2, 5)
    roster = side_by_side(scenario, 4)
    check_roster(roster, scenario)
    assert max(math.dist(roster.homes_m[0], each) for each in roster.homes_m) < 6


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["death", "split"])
def test_a_team_finishes_despite_a_fault(kind):
    outcome = benchmark.fly(benchmark.Job(kind, 2))
    assert (outcome.finished, outcome.crashes, outcome.forced_landings) == (True, 0, 0)
    assert outcome.home == (3 if kind == "death" else 4)
    assert outcome.min_separation_m >= 1


@pytest.mark.slow
def test_only_the_searcher_takes_over_a_dead_drones_floor():
    mission = hall((16, 8), [(1, 7), (15, 7), (15, 1)], [(1.5, 1.5), (14.5, 4)])
    mission = Mission(mission.scenario, mission.roster, fault="death", fault_s=1, victims=(1,), limit_s=300)
    assert TeamRun(mission).fly().time_s in range(135, 260)
    assert not TeamRun(mission, sweeper_for).fly().finished
