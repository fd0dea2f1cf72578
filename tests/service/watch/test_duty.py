import itertools
import math

import msgspec
import pytest
from msgspec.structs import replace

from service.planning.stepper import Decision
from service.scenario import Goal, load_scenario
from service.watch.rota import REVISIT_STEPS, TURN_SIGHTINGS, Rota
from tests.service.watch.flying import fly, steps_to_goal

HALL = load_scenario("two-targets")
SHORT = replace(HALL, goal=Goal(sightings=5, max_steps=120))


@pytest.mark.parametrize("assume", ["known", "unknown"])
def test_every_target_gets_its_sightings(assume):
    assert steps_to_goal(SHORT, assume, seed=1) < 100


def test_a_target_that_is_not_on_its_route_is_searched_for():
    parked = replace(HALL.target, route=((-3.0, 2.7), (-3.0, 2.6)), speed_mps=0.0, speed_spread_mps=0.0)
    told = replace(SHORT, goal=Goal(sightings=3, max_steps=300))
    assert steps_to_goal(replace(told, target=parked), "known", seed=1, told=told) < 300


def test_left_to_watch_it_keeps_both_beliefs_near_the_truth():
    errors_m = []
    for decision, _, cars in itertools.islice(fly(SHORT, "known", seed=2), 40, 100):
        beliefs = decision.watch.targets
        errors_m += [
            math.dist(each.mean_m, car.truth.position_m) for each, car in zip(beliefs, cars, strict=True)
        ]
    assert math.hypot(*errors_m) / math.sqrt(len(errors_m)) < 0.6
    assert [each.tag_id for each in beliefs] == [0, 10]
    assert len(decision.belief.target_particles_m) == 64
    assert msgspec.json.decode(msgspec.json.encode(decision), type=Decision) == decision


def test_a_found_target_has_its_turn_before_the_search_goes_on_and_is_not_forgotten():
    rota, lost = Rota(2, goal_sightings=1000), [False, True]
    for _ in range(TURN_SIGHTINGS):
        assert not rota.must_search(lost)
        rota.update([True, False])
    for _ in range(REVISIT_STEPS):
        assert rota.must_search(lost)
        rota.update([False, False])
    assert not rota.must_search(lost)
