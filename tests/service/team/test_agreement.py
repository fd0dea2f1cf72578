import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from service.team.agreement import LOYALTY, MOST_TARGETS, SILENT_S, Agreement, Heard


class Team:
    """Every second all decide at once, and then send their bids in single precision."""

    def __init__(self, values, capacity=1, loss=0.0, seed=0):
        self.values, self.loss, self.rng = np.array(values, float), loss, np.random.default_rng(seed)
        self.drones = {member: Agreement(member, capacity) for member in range(len(values))}
        self.heard = {member: {} for member in self.drones}

    def run(self, seconds):
        for _ in range(seconds):
            for member, drone in self.drones.items():
                drone.update(dict(enumerate(self.values[member])), self.heard[member])
            for member in self.drones:
                heard = {other: Heard(bids, age_s + 1) for other, (bids, age_s) in self.heard[member].items()}
                for other, drone in self.drones.items():
                    if self.rng.random() >= self.loss:
                        heard[other] = Heard(np.float32(drone.bids).tolist(), 0.5)
                self.heard[member] = heard
        return [drone.own for drone in self.drones.values()]


def test_the_drone_with_a_good_second_choice_gives_way():
    assert Team([[10, 9], [8, 1]]).run(3) == [(1,), (0,)]


@pytest.mark.parametrize("targets", [2, 4, 6])
def test_equal_drones_share_equal_targets_and_then_keep_them(targets):
    team = Team(np.ones((4, targets)))
    shares = team.run(20)
    watched = sum(shares, ())
    assert len(watched) == len(set(watched)) == min(4, targets)
    assert all(team.run(1) == shares for _ in range(10))


@pytest.mark.parametrize("capacity", [1, 2])
@pytest.mark.parametrize("seed", range(12))
def test_with_lost_messages_the_team_comes_close_to_the_best_assignment(seed, capacity):
    rng = np.random.default_rng(seed)
    values = rng.uniform(size=rng.integers(2, 7, 2))
    shares = Team(values, capacity, 0.3, seed).run(40)
    watched = sum(shares, ())
    assert len(watched) == len(set(watched)) == min(len(values) * capacity, values.shape[1])
    slots = values.repeat(capacity, axis=0)
    best = slots[linear_sum_assignment(slots, maximize=True)].sum()
    assert sum(values[member, list(own)].sum() for member, own in enumerate(shares)) >= best / (1 + LOYALTY)


def test_a_target_is_handed_over_only_for_a_clear_gain():
    team = Team([[1.0], [0.5]])
    assert team.run(3) == [(0,), ()]
    team.values[1] = 1.05
    assert team.run(5) == [(0,), ()]
    team.values[1] = 1.3
    assert team.run(1) == [(0,), (0,)]  # it is never left unwatched
    assert team.run(1) == [(), (0,)]


def test_a_silent_teammates_target_is_taken_over_but_not_after_one_lost_message():
    team = Team([[5.0, 0.0], [4.0, 1.0]])
    assert team.run(3) == [(0,), (1,)]
    del team.drones[0]
    assert team.run(int(SILENT_S)) == [(1,)]
    assert team.run(1) == [(0,)]


def test_a_view_of_two_targets_beats_a_better_view_of_one_until_a_teammate_wants_one():
    drone, views = Agreement(0, capacity=3), [[3, 3, 0], [0, 0, 5]]
    assert drone.update_views([7, 8, 9], views, {}) == (7, 8)
    assert sum(drone.bids[1::2]) == pytest.approx(6 * (1 + LOYALTY) - 5, rel=1e-6)
    assert drone.update_views([7, 8, 9], views, {1: Heard((8.0, 2.0), 0.0)}) == (9,)


def test_targets_of_no_value_are_never_taken():
    drone = Agreement(0, capacity=4)
    assert drone.update({1: 0.0, 2: -1.0, 3: math.nan, 4: 2.0}, {}) == (4,)
    assert drone.update({}, {}) == drone.bids == ()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats() | st.sampled_from([0.0, 1.0]), max_size=9), st.floats())
def test_any_numbers_from_a_teammate_leave_our_bids_finite(bids, age_s):
    drone = Agreement(1)
    assert drone.update({0: 1.0, 1: 2.0, 77: 0.5}, {0: Heard(bids, age_s)})
    assert len(drone.bids) == 2 and np.isfinite(drone.bids).all()


@pytest.mark.parametrize("values", [{-1: 1.0}, {2**24 + 1: 1.0}, dict.fromkeys(range(MOST_TARGETS + 1), 1.0)])
def test_targets_that_no_message_could_carry_are_refused(values):
    with pytest.raises(ValueError, match="at most 256 targets"):
        Agreement(0).update(values, {})


def test_a_drone_takes_more_targets_when_its_capacity_grows():
    drone, values = Agreement(0), {4: 1.0, 5: 3.0, 6: 2.0}
    assert drone.update(values, {}) == (5,)
    drone.capacity = 2
    assert drone.update(values, {}) == (5, 6)
