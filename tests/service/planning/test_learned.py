import math

import numpy as np
import pytest

from service.errors import BadInputError
from service.learning.motion_model import MotionModel, Track
from service.planning import Action, Observation, Planner, StepResponse
from service.planning.flow_tables import MOST_SHARE, flow_of
from tests.service.planning.arenas import hall
from tools.sim.runs import Trial, fly

CENTRE_M, RADIUS_M = np.array((2.0, 1.5)), 1.5
UNSEEN = Observation((-2.0, -2.0, 1.0))


def taught(*paths):
    model = MotionModel.empty((-4, -4), (4.5, 4))
    for number, path in enumerate(paths):
        model.add_track(Track(str(number), np.arange(len(path)), path))
    return flow_of(model, hall())


def arc(first_step, steps, way=1):
    angles = way * 0.5 / RADIUS_M * np.arange(first_step, first_step + steps)
    return CENTRE_M + RADIUS_M * np.column_stack((np.cos(angles), np.sin(angles)))


def laps(way=1):
    return taught(*(arc(2 * n, 10, way) for n in range(12)))


def share_on_circle(planner):
    places_m, _ = planner.target_states()
    return np.mean(abs(np.hypot(*(places_m - CENTRE_M).T) - RADIUS_M) < 0.3)


def hover(planner, steps):
    for _ in range(steps):
        planner.update(Action.HOVER, UNSEEN)


@pytest.mark.parametrize("way", [1, -1])
def test_particles_keep_to_a_learned_lap_and_some_to_none(way):
    planner = Planner(hall(), assume="learned", flow=laps(way))
    hover(planner, 40)
    assert 0.6 < share_on_circle(planner) < 0.97
    places_m, velocities_mps = planner.target_states()
    (x, y), (vx, vy) = (places_m - CENTRE_M).T, velocities_mps.T
    assert np.median(way * (x * vy - y * vx) / np.hypot(x, y)) == pytest.approx(0.5, abs=0.1)


def test_a_share_is_always_kept_for_a_new_pattern():
    assert taught(*(arc(n, 10) for n in range(30))).share == MOST_SHARE < 1


def test_a_target_that_leaves_the_known_piece_is_expected_back():
    flow = taught(*[arc(0, 9)] * 4)
    planner = Planner(hall(), assume="learned", flow=flow)
    hover(planner, 60)
    places_m, _ = planner.target_states()
    assert np.mean(np.linalg.norm(places_m[:, None] - arc(0, 9), axis=2).min(axis=1) < 0.4) > 0.25


def test_laps_in_opposite_directions_get_a_table_each():
    assert len(taught(*(arc(3 * n, 12, way) for n in range(4) for way in (1, -1))).cells) == 2


def test_a_target_that_dodges_about_teaches_nothing():
    angles = np.random.default_rng(1).uniform(0, math.tau, (6, 10))
    walks = 0.5 * np.stack((np.cos(angles), np.sin(angles)), axis=-1).cumsum(axis=1)
    assert taught(*walks).share == 0


@pytest.mark.parametrize("paths", [(), (np.zeros((10, 2)),), (arc(0, 10) + 100,)])
def test_an_empty_a_still_or_a_distant_pattern_does_no_harm(paths):
    assert fly(Trial(hall(), "learned", episodes=512, flow=taught(*paths))).succeeded


def test_a_target_on_another_route_is_still_found():
    assert fly(Trial(hall(), "learned", episodes=1024, flow=laps())).succeeded


def test_new_patterns_reach_the_search_by_revision():
    planner = Planner(hall(), assume="learned", flow=laps())
    planner.plan(episodes=2048)
    planner.revise_flow(laps())
    assert planner.reports()[0].episodes_revised == 0
    planner.revise_flow(laps(-1))
    report = planner.reports()[0]
    assert 0 < report.episodes_revised <= report.episodes_stored == 2048
    hover(planner, 5)
    places_m, velocities_mps = planner.target_states()
    (x, y), (vx, vy) = (places_m - CENTRE_M).T, velocities_mps.T
    assert np.median(x * vy - y * vx) < 0


def test_patterns_are_refused_unless_they_are_assumed():
    with pytest.raises(BadInputError, match="learned"):
        Planner(hall(), assume="unknown").revise_flow(laps())


def test_another_cameras_miss_empties_its_view():
    planner = Planner(hall(), assume="unknown")
    planner.rule_out(lambda places_m: places_m[:, 0] > 0)
    assert np.mean(planner.target_states()[0][:, 0] > 0) < 0.03
    with pytest.raises(BadInputError, match="chance"):
        planner.rule_out(lambda places_m: np.full(len(places_m), np.nan))


def test_a_longer_climb_is_not_begun_under_the_ceiling():
    planner = Planner(hall(start=(-2.0, -2.0, 2.2)))
    assert planner.reports()[0].safe[list(Action).index(Action.UP)]
    planner.revise_response(StepResponse(climb_m=0.5))
    assert not planner.reports()[0].safe[list(Action).index(Action.UP)]
    with pytest.raises(BadInputError, match="speed_mps"):
        planner.revise_response(StepResponse(speed_mps=0.8))


def test_a_preferred_height_tips_a_close_choice_but_not_into_danger():
    def height_after(preferred_m):
        still = hall(
            start=(0.0, 0.0, 1.6), motion="escape", starts=((0.0, 0.0),), speed_mps=0.0, speed_spread_mps=0.0
        )
        planner, z = Planner(still), 1.6
        planner.prefer_height(preferred_m)
        for _ in range(6):
            action = planner.plan(episodes=512)
            z += 0.3 * action.direction[2]
            planner.update(action, Observation((0, 0, z), False, (0, 0), (0.02, 0.02), (0, 0)))
        return z

    assert 0.5 <= height_after(0.0) < 1.4 < 2.0 < height_after(9.0) <= 2.6


def test_a_distant_sighting_is_vaguer_and_is_not_counted():
    def after(**distant):
        planner = Planner(hall(), assume="unknown")
        planner.update(Action.HOVER, Observation((-2, -2, 1), False, (3, 3), (0.01, 0.01), **distant))
        return planner.belief().target_sigma_m[0], planner._sightings_left

    assert after() == (pytest.approx(0.05, abs=0.02), 9)
    assert after(distant_sigma_m=0.3) == (pytest.approx(0.3, abs=0.05), 10)
