import itertools
import math

import numpy as np
import pytest
from msgspec.structs import replace

from service.errors import BadInputError
from service.planning import Planner, Sensing
from service.scenario import Obstacle, Region, Scenario, Start, Target
from service.team.borders import Surroundings, fences_m
from service.team.cells import Cells
from service.team.finds import Finds
from service.team.ground import Ground
from service.team.lanes import JOINING_STEPS, Lanes, Lattice
from service.team.ledger import Heard
from service.team.mate import HeardIntent, Territory
from service.team.messages import Find, Intent, Look, Seen
from service.team.nats import Eye, Nats
from service.team.roster import Member, Roster
from service.team.searcher import Searcher
from tools.sim.world import World

STANDING = Target(7, 0.2, "escape", (), ((11.0, 7.0),), 0.0, 0.0)
HALL = Scenario(Region((0, 0, 0.5), (12, 8, 2.6)), Start((1.5, 1.5, 1.0)), STANDING)
ALONE = Roster((Member("a", "", HALL.start.position),))
WALL = Obstacle((6, 3), (0.1, 6, 3))


def look_at(x, y, z=2.5, seen=()):
    return Look((x, y, z), 0.0, 0.375, 0.5, seen)


def west_of(x_m, scenario=HALL):
    cells = Cells(scenario.region)
    mine = cells.centres_m[:, 0] < x_m
    return Territory(cells, (~mine).astype(np.uint8), mine, math.inf, cells.rectangles_m(~mine))


def evidence(scenario=HALL):
    ground = Ground(scenario, 2.5, 0.6, 0.3)
    nats = Nats(ground, Eye(Sensing(), 3.0), np.random.default_rng(1))
    return nats, lambda x, y: nats.unseen[tuple(ground.patch((x, y)))]


def test_a_look_clears_its_footprint_but_not_behind_a_wall():
    nats, unseen = evidence(replace(HALL, obstacles=(WALL,)))
    nats.rule_out(look_at(5.6, 3), 0.05)
    assert max(unseen(5.6, 3), unseen(5.0, 4.0)) < 0.05
    assert min(unseen(6.3, 3), unseen(5.6, 4.6), unseen(4.3, 3)) > 0.95


def test_evidence_ages_by_how_far_a_target_could_have_driven():
    (fresh, fresh_at), (late, late_at) = evidence(), evidence()
    fresh.rule_out(look_at(3, 3), 0.05)
    fresh.age(30.0)
    late.rule_out(look_at(3, 3), 0.05, driven_m=30.0)
    assert 0.3 < fresh_at(3, 3) < 0.5
    assert late_at(3, 3) == pytest.approx(fresh_at(3, 3), abs=1e-5)


def test_draws_follow_the_posterior_and_differ():
    nats, _ = evidence()
    nats.unseen[:30] *= 0.1
    one, other = (nats.draw((slice(None), slice(None))) for _ in range(2))
    assert one[:30].mean() == pytest.approx(0.1, rel=0.15)
    assert one[30:].mean() == pytest.approx(1, rel=0.05)
    assert (one != other).any()


def test_it_flies_lower_for_a_tag_that_is_harder_to_read():
    heights_m = [
        Searcher(HALL, ALONE, 0, Sensing(detection_probability=0.9), range_m=each).height_m
        for each in (1.2, 3)
    ]
    assert heights_m[0] < 1.7
    assert heights_m[1] == pytest.approx(2.5)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_lane_is_the_best_of_all_lanes(seed):
    random, ground = np.random.default_rng(seed), Ground(HALL, 2.5, 0.6, 0.3)
    lattice = Lattice(ground, (3.1, 3.1), ground.window((3, 3), 99))
    weights = np.kron(random.random((6, 4)) ** 4, np.ones((10, 10))).astype(np.float32)
    steps = lattice.ways(lattice.node((3.1, 3.1)), lattice.costs).steps
    runs = ground.runs(0, 0.9), ground.runs(1, 1.1)
    lane = Lanes(lattice, runs, weights, np.ones(steps.shape)).best(steps, lattice.costs)

    nodes, rates = np.arange(steps.size).reshape(steps.shape), []
    patches = ground.patch(lattice.places_m)
    for line in (*nodes, *nodes.T, *nodes[:, ::-1], *nodes.T[:, ::-1]):
        for first, last in itertools.combinations_with_replacement(range(len(line)), 2):
            (x0, y0), (x1, y1) = np.sort(patches[line[[first, last]]], axis=0)
            shown = weights[max(x0 - 4, 0) : x1 + 5, max(y0 - 5, 0) : y1 + 6].sum()
            taken = steps.flat[line[first]] + lattice.costs.flat[line[first + 1 : last + 1]].sum()
            rates.append(shown / (taken + JOINING_STEPS))
    assert lane.rate == pytest.approx(max(rates), rel=0.002)


def test_surroundings_agree_with_the_cells():
    random, cells = np.random.default_rng(1), Cells(HALL.region)
    places_m, mask = random.uniform(0, (12, 8), (50, 2)), random.random(cells.count) < 0.05
    masks = np.array([cells.around(each, 0.9) for each in places_m])
    around = Surroundings(cells, places_m, 0.9)
    assert np.array_equal(around.touch(mask), (masks & mask).any(axis=1))
    assert np.array_equal(around.cells(3), masks[:3].any(axis=0))


def test_the_planner_keeps_off_foreign_cells_until_they_are_lent():
    planner, world = Planner(HALL), World(HALL, 1)

    def farthest_m(territory):
        planner.keep_out(fences_m(territory, 2.0, 0.3))
        planner.revise(HALL)
        planner.head_for((10, 4, 1))
        reached_m = []
        for _ in range(25):
            action = planner.plan(episodes=1)
            planner.update(action, world.step(action).observation)
            reached_m.append(world.position[0])
        return max(reached_m)

    assert 3.5 < farthest_m(west_of(6)) < 5
    assert farthest_m(west_of(99)) > 9.4


@pytest.mark.parametrize("rows", [[1, 2, 3, 4], [[3, 0, 1, 1]], [[0, 0, math.nan, 1]], [[0, 0, 1, 1]] * 5000])
def test_bad_fences_are_refused(rows):
    with pytest.raises(BadInputError, match="rectangles_m"):
        Planner(HALL).keep_out(np.array(rows))


def test_one_sighting_is_a_find_only_if_none_are_false():
    seen = Seen(7, (3.0, 3.0, 0.0), 0.05), Seen(99, (3.0, 3.5, 0.0), 0.05)
    (find,) = Finds(HALL, Sensing()).see(look_at(3, 3, seen=seen), 0)
    assert (find.tag_id, find.position_m) == (7, (3, 3, 0))

    wary = Finds(HALL, Sensing(false_detection_probability=0.1))
    assert not wary.see(look_at(3, 3, seen=seen), 0)
    assert wary.lead_m == (3, 3)
    assert not wary.see(look_at(3, 3, seen=(Seen(7, (3.8, 2.0, 0.0), 0.05),)), 1)
    for time_s in range(2, 5):
        wary.see(look_at(3.8, 2), time_s)
    assert wary.lead_m is None
    finds = [each for time_s in range(5, 9) for each in wary.see(look_at(3, 3, seen=seen), time_s)]
    assert len(finds) == 1
    assert wary.complete


def test_it_asks_for_the_cells_on_its_way_and_does_not_enter_them():
    searcher, territory = Searcher(HALL, ALONE, 0), west_of(3.5)
    news = [Heard(1, 0, look_at(x, y)) for x in (0.5, 1.5, 2.5, 3.5) for y in (0.5, 2, 4, 6, 7.5)]
    intents = {1: HeardIntent(Intent((11, 7, 2.5), airborne=True), 0)}
    for time_s in range(3):
        errand = searcher.step(time_s, look_at(1.5, 1.5), 0.05, news, intents, territory)
    assert (errand.wanted & ~territory.mine).any()
    assert territory.mine[territory.cells.around(errand.place_m, 0.5)].all()
    assert errand.keep[territory.cells.around((1.5, 1.5), 0.7)].all()


def test_a_teammates_find_ends_the_search_and_a_wall_strands_it():
    find = [Heard(1, 0, Find(7, (11, 7, 0), 0.1, 0.99))]
    errand = Searcher(HALL, ALONE, 0).step(0, look_at(9, 2), 0.05, find, {}, west_of(99))
    assert (errand.phase, errand.finds) == ("returning", ())
    assert math.dist(errand.goal_m[:2], (1.5, 1.5)) < 0.5
    shut = replace(HALL, obstacles=(Obstacle((6, 4), (0.1, 9, 3)),))
    assert Searcher(shut, ALONE, 0).step(0, look_at(9, 2), 0.05, find, {}, west_of(99)).phase == "stranded"


def test_a_revised_map_keeps_what_was_seen():
    searcher = Searcher(HALL, ALONE, 0)
    searcher.step(0, look_at(2, 2), 0.05, [], {}, west_of(99))
    before = searcher.unseen_share
    searcher.revise(replace(HALL, obstacles=(WALL,)))
    assert searcher.unseen_share == pytest.approx(before, abs=0.003)
    assert before < 0.97


def test_absurd_news_is_harmless():
    searcher = Searcher(HALL, ALONE, 0)
    looks = [Look((x, -x, z), 1e4, wide, wide) for x in (3, 1e4) for z in (-1, 0, 1e4) for wide in (0, 1e4)]
    errand = searcher.step(0, look_at(2, 2), 0.05, [Heard(1, 99, each) for each in looks], {}, west_of(99))
    assert HALL.region.holds(errand.place_m)
    assert searcher.unseen_share > 0.9


def test_it_waits_for_a_silent_teammates_cells_and_then_gives_up():
    long_hall = replace(HALL, region=Region((0, 0, 0.5), (60, 8, 2.6)))
    searcher, ours = Searcher(long_hall, ALONE, 0), west_of(55, long_hall)
    territory = Territory(
        ours.cells, 1 - ours.holders, ~ours.mine, math.inf, ours.cells.rectangles_m(ours.mine)
    )
    searcher.go_home()
    phases = [
        searcher.step(time_s, look_at(58, 4), 0.05, [], {}, territory).phase for time_s in (0, 150, 200)
    ]
    assert phases == ["returning", "returning", "stranded"]
