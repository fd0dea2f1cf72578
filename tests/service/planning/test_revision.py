import pytest

from service.planning import Action, Planner
from service.scenario import Obstacle
from tests.service.planning.arenas import hall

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
