import random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from service.scenario import Region
from service.team.cells import Cells
from service.team.leases import MARGIN_S, Leases

CELLS = Cells(Region((0, 0, 0.5), (6, 3, 2.6)))
NONE = np.zeros(CELLS.count, bool)


class Team:
    """Each member has a clock of its own, and counts as flying in all its cells while its lease lasts."""

    def __init__(self, size, lease_s=120.0, seed=0):
        self.dice, self.size, self.lease_s, self.now_s = random.Random(seed), size, lease_s, 0
        self.homes = [(0.4 + 5.2 * n / max(size - 1, 1), 0.4) for n in range(size)]
        self.clocks = [(self.dice.uniform(-1e6, 1e6), self.dice.uniform(0.99, 1.01)) for _ in range(size)]
        self.members = [self.fresh(n) for n in range(size)]
        self.dead, self.cut, self.loss, self.delay_s, self.mail = set(), set(), 0.0, 0, []
        self.wanted, self.keep = [NONE] * size, [NONE] * size

    def clock(self, n):
        return self.clocks[n][0] + self.clocks[n][1] * self.now_s

    def fresh(self, n):
        return Leases(CELLS, self.homes, 0.1, n, self.lease_s, self.dice.getrandbits(32), self.clock(n))

    def flying(self, n):
        return self.clock(n) < self.members[n].ends_s

    def split(self, side):
        self.cut = {(a, b) for a in range(self.size) for b in range(self.size) if (a in side) != (b in side)}

    def run(self, seconds):
        for _ in range(seconds):
            self.now_s += 1
            for n in set(range(self.size)) - self.dead:
                beat = self.members[n].beat(self.clock(n), self.keep[n], self.wanted[n], not self.flying(n))
                for to in [*range(self.size), self.dice.randrange(self.size)]:
                    if (n, to) not in self.cut and self.dice.random() >= self.loss:
                        self.mail.append((self.now_s + self.dice.randint(0, self.delay_s), to, beat))
            for due_s, to, beat in self.mail:
                if due_s <= self.now_s and to not in self.dead:
                    self.members[to].hear(beat, self.clock(to))
            self.mail = [each for each in self.mail if each[0] > self.now_s]
            assert self.occupants().max() <= 1

    def occupants(self):
        return sum((self.members[n].mine * 1 for n in range(self.size) if self.flying(n)), NONE * 1)


def joined(size, **options):
    team = Team(size, **options)
    team.run(6)
    return team


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_every_cell_has_a_holder_once_the_team_has_met(size):
    assert joined(size).occupants().all()


@pytest.mark.parametrize("size", [2, 4, 7])
def test_drones_that_start_side_by_side_get_about_equal_shares(size):
    cells, homes = Cells(Region((0, 0, 0.5), (30, 20, 2.6))), [(1.0, 2 + 2.5 * n) for n in range(size)]
    holders = cells.shared_out(homes, 0.5)
    assert np.bincount(holders) == pytest.approx(cells.count / size, rel=0.1)
    assert holders[cells.index(homes)].tolist() == list(range(size))


@given(st.lists(st.booleans(), min_size=CELLS.count, max_size=CELLS.count).map(np.array))
def test_rectangles_cover_just_their_cells(mask):
    corners = CELLS.rectangles_m(mask)[:, None]
    covers = ((corners[..., :2] < CELLS.centres_m) & (corners[..., 2:] > CELLS.centres_m)).all(axis=2)
    assert (covers.sum(axis=0) == mask).all()


def test_nothing_is_held_until_every_member_has_answered_or_been_given_up():
    team = Team(3)
    team.dead = {2}
    team.run(100)
    assert not team.occupants().any()
    assert team.members[0].awaited == [2]
    team.run(45)
    assert team.occupants().all()


def test_leases_outlast_a_minutes_silence():
    team = joined(4)
    team.loss = 1.0
    team.run(70)
    assert all(member.ends_s - team.clock(n) > 40 for n, member in enumerate(team.members))
    team.loss = 0.3
    team.run(200)
    assert team.occupants().all() and not any(member.given_up for member in team.members)


def test_a_dead_members_cells_are_entered_only_after_its_lease_and_the_margin():
    team = joined(4)
    team.dead, theirs = {1}, team.members[1].mine
    team.run(round(120 + MARGIN_S) - 3)
    assert not team.occupants()[theirs].any()
    team.run(12)
    assert team.occupants().all()


def test_the_lesser_side_of_a_long_split_lands_and_can_join_again():
    team = joined(4)
    team.split({0, 3})
    team.run(150)
    assert [team.flying(n) for n in range(4)] == [True, False, False, True]
    team.cut, team.wanted[1] = set(), CELLS.around(team.homes[1], 0.1)
    team.run(15)
    assert all(map(team.flying, range(4))) and team.members[1].mine[team.wanted[1]].all()


def test_a_cell_is_handed_on_unless_its_holder_needs_it():
    team = joined(2)
    team.wanted[0], team.keep[1] = ~NONE, CELLS.around(team.homes[1], 1.0)
    team.run(4)
    assert (team.members[1].mine == team.keep[1]).all() and team.occupants().all()


def test_a_restarted_member_does_not_take_back_what_it_handed_on():
    team = joined(3)
    team.wanted[0] = team.members[1].mine
    team.run(30)
    team.members[1], team.wanted[0] = team.fresh(1), NONE
    team.run(10)
    assert team.flying(1) and not team.members[1].mine.any()


def test_a_beat_from_a_larger_team_changes_nothing():
    team, stranger = joined(3), joined(4).members[1]
    before = team.members[0].mine
    team.members[0].hear(stranger.beat(0.0, NONE, ~NONE, True), team.clock(0))
    team.run(3)
    assert before.any() and (team.members[0].mine == before).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@example(size=2, seed=59316767)  # a member that was given up unheard returns with an old table
@example(size=3, seed=2**32 - 1)  # a restarted member has forgotten whom it gave up
@given(size=st.integers(2, 5), seed=st.integers(0, 2**32))
def test_no_cell_ever_has_two_flying_holders(size, seed):
    team = Team(size, lease_s=10.0, seed=seed)
    dice = team.dice
    for _ in range(14):
        team.loss, team.delay_s = dice.choice((0, 0.3, 0.8)), dice.choice((0, 2, 40))
        team.wanted = [np.array([dice.random() < 0.3 for _ in NONE]) for _ in range(size)]
        n = dice.randrange(size)
        match dice.randrange(6):
            case 0:
                team.split({each for each in range(size) if dice.random() < 0.5})
            case 1:
                team.cut = {(dice.randrange(size), dice.randrange(size)) for _ in range(size)}
            case 2:
                team.dead ^= {n}
            case 3:
                team.members[n] = team.fresh(n)
            case _:
                team.cut, team.dead = set(), set()
        team.run(dice.choice((2, 8, 35)))


def test_a_member_that_returns_from_isolation_does_not_unsettle_the_rest():
    team = joined(4)
    team.split({3})
    team.run(150)
    team.cut = set()
    team.run(15)
    for n in range(3):
        team.members[n].beat(team.clock(n), NONE, NONE, grounded=True)
    assert all(map(team.flying, range(4)))


def test_the_first_of_a_pair_holds_nothing_until_it_has_met_the_other():
    team = Team(2)
    team.dead = {1}
    team.run(300)
    assert not team.occupants().any()
    assert team.members[0].awaited == [1]


def test_two_that_gave_each_other_up_while_a_third_backed_both_meet_again_on_the_ground():
    team = joined(3)
    team.cut = {(1, 2), (2, 1)}
    team.run(150)
    assert [member.given_up for member in team.members] == [set(), {2}, {1}]
    team.cut = set()
    team.run(2)
    team.members[2].beat(team.clock(2), NONE, NONE, grounded=True)
    team.run(12)
    assert not any(member.given_up for member in team.members) and team.occupants().all()
