import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from native.watch_search import MAX_MODES, PARKED, Mode, WatchSearch
from service.watch.roads import Roads
from service.watch.watcher import Craft, Foresight, Glimpse, Habits, Watcher

CRAFT = Craft(2.0, (3.0, 3.0), 0.1, 0.1, 0.995, round_view=True)
CROSSING = Roads.network([((-20, 0), (0, 0)), ((0, 0), (20, 0)), ((0, 0), (0, 20)), ((0, 0), (0, -20))])
LAP = Roads.loop([(0, 0), (10, 0), (10, 10), (0, 10)])
AWAY = (100.0, 100.0)


def watcher_of(*habits, **foresight):
    return Watcher(habits, CRAFT, Foresight(**foresight), seed=1)


def unseen(watcher, steps, vehicle_m=AWAY):
    for _ in range(steps):
        watcher.update(vehicle_m, 0.0, [None])


def test_on_an_open_road_it_is_the_kalman_filter():
    watcher = watcher_of(Habits(0, CROSSING))
    watcher.expect(0, [(0, 5.0)], 0.3)
    watcher.update((-15, 0), 0.0, [Glimpse((-14.2, 0.1), 0.25)])
    prior_m2 = 0.3**2 + 0.2**2
    gain = prior_m2 / (prior_m2 + 0.25**2)
    (mode,) = watcher.modes(0)
    assert (mode.x, mode.y) == pytest.approx((-14.5 + gain * 0.3, 0.0), abs=1e-3)
    assert watcher.trace_m2(0) == pytest.approx((1 - gain) * prior_m2, rel=0.01)


def test_a_mode_splits_at_a_junction_and_misses_rule_branches_out():
    watcher = watcher_of(Habits(0, CROSSING))
    watcher.expect(0, [(0, 18.0)], 0.1)
    unseen(watcher, 16)
    places = sorted((round(m.x), round(m.y), round(m.weight, 2)) for m in watcher.modes(0))
    assert places == [(0, -6, 0.33), (0, 6, 0.33), (6, 0, 0.33)]
    assert watcher.trace_m2(0) == pytest.approx(0.01 + 16 * 0.04 + 36 - 4, rel=0.01)
    unseen(watcher, 1, (0, 6.5))
    unseen(watcher, 1, (7, 0))
    assert watcher.belief(0).mean_m == pytest.approx((0.035, -6.9), abs=0.02)  # 0.5% stays on each


def test_a_miss_keeps_the_parts_on_both_sides_of_the_view():
    watcher = watcher_of(
        Habits(0, Roads.loop([(-50, 0), (50, 0), (0, 50)]), speed_mps=0.0, stride_sigma_m=0.0)
    )
    watcher.expect(0, [(0, 50.0)], 4.0)
    unseen(watcher, 1, (1, 0))
    places = np.random.default_rng(1).normal(0, 4, 200_000)
    missed = places[abs(places - 1) > 3]
    assert sum(mode.weight > 0.01 for mode in watcher.modes(0)) == 2
    assert watcher.belief(0).mean_m[0] == pytest.approx(missed.mean(), abs=0.06)
    assert watcher.trace_m2(0) == pytest.approx(missed.var(), rel=0.03)


def test_a_target_that_stops_or_leaves_its_route_is_followed_and_may_rejoin_it():
    watcher = watcher_of(Habits(0, LAP, stride_sigma_m=0.1, lateral_sigma_m=0.15, roaming_speed_mps=0.5))
    watcher.expect(0, [(0, 1.0)], 0.3)

    def likeliest_after(places_m):
        for place_m in places_m:
            watcher.update(place_m, 0.0, [Glimpse(place_m, 0.05)])
        return max(watcher.modes(0), key=lambda mode: mode.weight)

    assert likeliest_after([(1.5, 0.0)] * 8).road == PARKED
    roaming = likeliest_after([(1.5, 0.5 * step) for step in range(1, 6)])
    assert (roaming.vx, roaming.vy) == pytest.approx((0.0, 0.45), abs=0.07)
    assert likeliest_after([(2.0 + 0.5 * step, 0.0) for step in range(8)]).road == 0


def test_a_roaming_target_rebounds_from_a_wall_and_is_lost_in_the_end():
    watcher, heights_m = watcher_of(Habits(0, roaming_speed_mps=0.5)), np.zeros((100, 100))
    heights_m[50:52] = 2.0
    watcher.set_floor(heights_m, (0.0, 0.0), 0.1)
    assert watcher.is_lost(0)
    for x in (3.0, 3.5, 4.0, 4.5):
        watcher.update((x, 5.0), 0.0, [Glimpse((x, 5.0), 0.05)])
    unseen(watcher, 3)
    assert all(mode.x < 5.0 for mode in watcher.modes(0))
    assert not watcher.is_lost(0)
    unseen(watcher, 60)
    assert watcher.is_lost(0)


def test_it_flies_to_the_target_that_is_about_to_branch_and_not_the_most_uncertain():
    watcher = watcher_of(Habits(0, CROSSING), Habits(1, CROSSING))
    watcher.expect(0, [(0, 18.0)], 0.2)
    watcher.expect(1, [(1, 13.0)], 0.4)
    assert watcher.plan((8.0, 0.0), refinements=50)[0] < 4


def test_it_hovers_when_flying_would_gain_less_than_it_costs():
    def aim_m(distance_cost_per_m):
        watcher = watcher_of(Habits(0, LAP, stride_sigma_m=0.05), distance_cost_per_m=distance_cost_per_m)
        watcher.expect(0, [(0, 1.0)], 0.2)
        return watcher.plan((5.0, 9.0), refinements=50)

    assert aim_m(10.0) == (5.0, 9.0)
    assert aim_m(0.0)[1] < 1


place = st.tuples(st.floats(-25, 25), st.floats(-25, 25))
glimpse = st.none() | st.builds(Glimpse, place, st.floats(0.01, 1), st.floats(0, 1))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(place, glimpse, glimpse), max_size=25))
def test_any_sightings_leave_a_proper_belief_and_a_plan(steps):
    watcher = watcher_of(Habits(0, CROSSING), Habits(1, LAP, 0.5, 0.05, 0.1, 0.01, 0.15, 0.5))
    watcher.scatter(0)
    for vehicle_m, *glimpses in steps:
        watcher.update(vehicle_m, 0.0, glimpses)
        for target in (0, 1):
            if modes := watcher.modes(target):
                assert len(modes) <= MAX_MODES
                assert sum(mode.weight for mode in modes) == pytest.approx(1, abs=1e-4)
                assert 0 < watcher.trace_m2(target) < math.inf
        assert not watcher.is_lost(0)
    assert np.isfinite(watcher.plan((0.0, 0.0), refinements=3)).all()


def test_the_binding_refuses_indices_that_are_out_of_range():
    basics = {"speed": 1.0, "horizon": 5, "max_beliefs": 10}
    with pytest.raises(ValueError, match="out of range"):
        WatchSearch(basics, [{"road_count": 1}], [(0.0, 0.0, 1.0, 0.0, 0, 1, -1)], [1])
    search = WatchSearch(basics, [{}], [], [])
    with pytest.raises(ValueError, match="modes"):
        search.set_modes(0, [Mode(1.0, (1.0, 0.0, 0.0), road=0)])
    with pytest.raises(IndexError):
        search.miss(1)
