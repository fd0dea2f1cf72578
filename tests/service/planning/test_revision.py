import pytest
from msgspec.structs import replace

from service.planning import Action, Planner, Tuning
from service.scenario import Landmark, Obstacle
from tests.service.planning.arenas import WALL, hall

EPISODES = 2000


def _unsafe(planner):
    return {action for action, safe in zip(Action, planner.reports()[0].safe, strict=True) if not safe}


def test_a_new_box_is_avoided_until_it_is_removed():
    planner = Planner(hall())
    planner.revise(hall([Obstacle((-0.9, -2.0), (0.4, 2.0, 3.0))]))
    assert _unsafe(planner) == {Action.FORWARD}
    planner.revise(hall())
    assert not _unsafe(planner)


@pytest.mark.parametrize("center", [(-2.0, -2.0), (1.5, -1.0)], ids=["start", "route"])
def test_a_box_may_stand_anywhere(center):
    blocked, revised = hall([Obstacle(center, (0.5, 0.5, 3.0))]), Planner(hall())
    revised.revise(blocked)
    assert _unsafe(revised) == _unsafe(Planner(blocked))
    assert revised.plan(episodes=EPISODES) not in _unsafe(revised)


@pytest.mark.parametrize(
    ("revised", "least", "most"),
    [
        (hall(), 0, 0),
        (hall([Obstacle((-3.5, 3.5), (0.4, 0.4, 3.0))]), 0, 0.1),
        (hall([Obstacle((-0.7, -2.0), (0.4, 1.0, 3.0))]), 0.9, 1),
        (replace(hall(), tags=(Landmark(1, 0.2, (-1.2, -2.0, 1.2), 180.0),)), 0.9, 1),
    ],
    ids=["no change", "far box", "near box", "near landmark"],
)
def test_only_the_episodes_that_a_change_touches_are_replayed(revised, least, most):
    planner = Planner(hall())
    planner.plan(episodes=EPISODES)
    planner.revise(revised)
    (report,) = planner.reports()
    assert report.episodes_stored >= EPISODES
    assert least <= report.episodes_revised / report.episodes_stored <= most


@pytest.mark.parametrize("pondering", [False, True])
def test_replayed_episodes_go_round_a_new_wall(pondering):
    planner = Planner(hall(), threads=2, tuning=Tuning(stored_episodes=2048))
    planner.plan(episodes=4 * EPISODES)
    if pondering:
        planner.ponder(Action.UP, episodes=4 * EPISODES)
    before = [report.value[list(Action).index(Action.UP)] for report in planner.reports()]
    planner.revise(hall([WALL]))
    after = [report.value[list(Action).index(Action.UP)] for report in planner.reports()]
    # A crash would cost thousands of steps.
    assert all(3 < old - new < 30 for old, new in zip(before, after, strict=True))
