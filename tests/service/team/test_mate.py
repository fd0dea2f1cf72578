import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from service.scenario import Landmark, Obstacle, Region, Scenario, Start, Target
from service.team import ledger, messages
from service.team.mate import Mate
from service.team.messages import Entry, Find, Intent, Look, Seen, SharedTrack, seal, unseal
from service.team.roster import Member, Roster

HALL = Scenario(Region((0, 0, 0.5), (12, 6, 2.6)), Start((1, 1, 1)), Target(3, 0.2))
HOVER = Intent((1.0, 1.0, 1.0))


def roster_of(size):
    return Roster(tuple(Member(f"d{n}", f"127.0.0.1:{7000 + n}", (1 + 2.5 * n, 1, 1)) for n in range(size)))


def look(serial):
    return Look((1.0, 2.0, 1.5), float(serial), 0.5, 0.7)


class Team:
    """Each member has a clock of its own. `news` is what its present life has heard."""

    def __init__(self, size, seed=0):
        self.dice, self.roster, self.now_s = random.Random(seed), roster_of(size), 0
        self.offsets_s = [self.dice.uniform(-1e6, 1e6) for _ in range(size)]
        self.mates, self.news, self.own = {}, {}, {}
        self.loss, self.delay_s, self.cut, self.mail, self.sent, self.told_s = 0.0, 0, set(), [], [], {}
        for n in range(size):
            self.boot(n)
        self.none = np.zeros(self.mates[0].cells.count, bool)

    def clock(self, n):
        return self.now_s + self.offsets_s[n]

    def boot(self, n, scenario=HALL, roster=None):
        self.mates[n] = Mate(roster or self.roster, scenario, n, self.dice.getrandbits(32), self.clock(n))
        self.news[n], self.own[n] = [], []

    def tell(self, n, item=None):
        item = item or look(len(self.told_s))
        assert self.mates[n].tell(item, self.clock(n))
        self.told_s[item] = self.now_s
        self.own[n].append(item)

    def run(self, seconds, looking=False):
        for _ in range(seconds):
            self.now_s += 1
            for n, mate in self.mates.items():
                if looking:
                    self.tell(n)
                (packet,) = mate.tick(self.clock(n), HOVER, self.none, self.none, False)
                self.sent.append((n, packet))
                for to in [*self.mates, self.dice.choice([*self.mates])]:
                    if (n, to) not in self.cut and self.dice.random() >= self.loss:
                        self.mail.append((self.now_s + self.dice.randint(0, self.delay_s), to, packet))
            self.dice.shuffle(self.mail)
            for due_s, to, packet in self.mail:
                if due_s <= self.now_s and to in self.mates:
                    self.mates[to].hear(packet, self.clock(to))
                    self.news[to] += self.mates[to].take_news()
            self.mail = [each for each in self.mail if each[0] > self.now_s]

    def known(self, n):
        return Counter([*self.own[n], *(heard.item for heard in self.news[n])])

    def next_packet(self, n, intent=HOVER):
        self.now_s += 1
        return self.mates[n].tick(self.clock(n), intent, self.none, self.none, False)[0]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(size=st.integers(2, 5), seed=st.integers(0, 2**32))
def test_whatever_a_survivor_knows_all_come_to_know_exactly_once(size, seed):
    team = Team(size, seed)
    dice = team.dice
    for _ in range(6):
        team.loss, team.delay_s = dice.choice((0, 0.3, 0.8)), dice.choice((0, 2, 10))
        team.cut = {(dice.randrange(size), dice.randrange(size)) for _ in range(dice.randrange(2 * size))}
        n = dice.randrange(size)
        if dice.random() < 0.3:
            team.boot(n)
        elif dice.random() < 0.3 and len(team.mates) > 2:
            team.mates.pop(n, None)
        team.run(dice.choice((2, 10)), looking=True)
    team.loss, team.delay_s, team.cut = 0.3, 1, set()
    team.run(60)
    everything = Counter({item for n in team.mates for item in team.known(n)})
    assert all(team.known(n) == everything for n in team.mates)


def test_a_late_joiner_gets_a_dead_authors_items_with_their_times_on_its_own_clock():
    team = Team(3)
    del team.mates[2]
    team.tell(0, Find(3, (1.0, 2.0, 0.0), 0.1, 0.9, bytes(messages.MAX_PICTURE_BYTES)))
    team.tell(0, SharedTrack(7, ((0.0, 1.0, 2.0, 0.1, 0.2, 0.01),) * messages.MAX_TRACK_ROWS))
    team.tell(0, Look((1.0, 2.0, 1.5), 0.0, 0.5, 0.7, (Seen(3, (1.0, 2.0, 0.0), 0.1),)))
    team.run(200, looking=True)
    del team.mates[0]
    team.boot(2)
    team.run(15)
    assert team.known(2) == Counter(team.told_s.keys())
    for member, time_s, item in team.news[2]:
        assert item in team.own[member]
        assert time_s - team.offsets_s[2] == pytest.approx(team.told_s[item], abs=0.01)


@pytest.mark.parametrize("cut", [{(0, 2), (2, 0)}, {(2, 0)}])
def test_items_go_round_a_link_that_is_down_one_way_or_both(cut):
    team = Team(3)
    team.cut, team.loss = cut, 0.3
    team.run(40, looking=True)
    team.run(40)
    assert team.known(0) == team.known(2) == Counter(team.told_s.keys())


def test_items_that_died_with_their_author_are_not_asked_for_forever():
    team = Team(3)
    for team.loss in (0.0, 1.0, 0.0):
        team.run(3, looking=True)
        team.cut = {(1, 0), (2, 0)}
    del team.mates[0]
    team.run(30)
    assert len(team.known(1)) == 24
    assert not any(messages.decode_body(unseal(p)[1]).exchange.wants for _, p in team.sent[-10:])


def test_a_burst_of_pictures_keeps_to_the_byte_rate_and_all_arrive():
    team = Team(2)
    for n in range(20):
        team.tell(0, Find(n, (1.0, 2.0, 0.0), 0.1, 0.9, bytes(16_000)))
    team.run(20)
    assert sum(len(packet) for n, packet in team.sent if n == 0) < 21 * ledger.BYTES_PER_S + 18_000
    team.run(25)
    assert len(team.news[1]) == 20


def test_what_is_forgotten_for_lack_of_room_is_still_not_counted_twice(monkeypatch):
    monkeypatch.setattr(ledger, "MAX_KEPT_BYTES", 5000)
    monkeypatch.setattr(ledger, "WINDOW", 16)
    team = Team(2)
    team.run(60, looking=True)
    team.mail = [(0, 1, packet) for _, packet in team.sent]
    team.run(1)
    assert team.known(1) == Counter(team.told_s.keys())
    assert team.mates[1]._ledger.kept_bytes <= 5000


def test_it_speaks_once_a_second_and_its_territory_changes_only_with_the_lease_or_cells():
    team = Team(2)
    team.run(6)
    mate, before = team.mates[1], team.mates[1].territory
    assert before.mine.any() and (before.mine == ~team.mates[0].territory.mine).all()
    spoken = [mate.tick(team.clock(1) + n / 100, HOVER, team.none, team.none, False) for n in range(1, 1001)]
    assert sum(map(len, spoken)) == 10 and mate.territory is before
    team.now_s += 10
    team.run(3)
    assert mate.territory.ends_s > before.ends_s and mate.territory.foreign_m is before.foreign_m
    with pytest.raises(ValueError, match="read-only"):
        before.mine[0] = True


def test_a_team_of_one_holds_everything_without_end():
    team = Team(1)
    team.run(1)
    territory = team.mates[0].territory
    assert territory.mine.all() and territory.ends_s == math.inf and not len(territory.foreign_m)


def test_a_late_packet_does_not_replace_a_newer_intent():
    team = Team(2)
    newer = Intent((2.0, 1.0, 1.0), (3.0, 1.0, 1.0), True, True, (0.5, -1.0))
    old, new = team.next_packet(0), team.next_packet(0, newer)
    for now_s, packet in enumerate((new, old, new)):
        team.mates[1].hear(packet, now_s)
    assert team.mates[1].intents == {0: (newer, 0)}


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_numbers_that_are_not_finite_are_not_sent_but_the_beat_is(bad):
    team = Team(2)
    assert not team.mates[0].tell(Look((1.0, bad, 1.0), 0.0, 0.5, 0.5), 0.0)
    team.mates[1].hear(team.next_packet(0, Intent((1.0, 1.0, 1.0), bids=(bad,))), 5.0)
    assert team.mates[1].silence_s(0, 5.0) == 0
    assert not team.mates[1].intents and not team.mates[1].take_news()


@pytest.mark.parametrize(
    ("scenario", "roster", "reason"),
    [
        (structs.replace(HALL, obstacles=(Obstacle((5, 5), (1, 1, 1)),)), None, "its map differs"),
        (structs.replace(HALL, tags=(Landmark(9, 0.2, (0, 1, 1), 0),)), None, "its map differs"),
        (structs.replace(HALL, target=Target(4, 0.2)), None, "its map differs"),
        (HALL, structs.replace(roster_of(2), lease_s=200), "its team file differs"),
    ],
)
def test_a_member_with_another_map_or_team_file_is_refused_until_it_is_put_right(scenario, roster, reason):
    team = Team(2)
    team.boot(1, scenario, roster)
    team.run(10, looking=True)
    mate = team.mates[0]
    assert reason in mate.refusals[1] and reason in team.mates[1].refusals[0]
    assert not team.news[0] and not mate.intents and mate.awaited == [1]
    assert mate.silence_s(1, team.clock(0)) == pytest.approx(10)
    team.boot(1, structs.replace(HALL, start=Start((3.5, 1, 1))))
    team.run(6)
    assert not mate.refusals and not mate.awaited


def test_another_version_is_refused_by_number():
    team = Team(2)
    header, _ = unseal(team.next_packet(1))
    team.mates[0].hear(seal(header._replace(version=9), b"anything"), 0.0)
    assert "version 9 and ours 1" in team.mates[0].refusals[1]


def state(mate):
    return mate.territory, dict(mate.intents), dict(mate.refusals), mate.take_news(), mate.silence_s(1, 1e7)


def test_one_malformed_item_or_a_false_sender_voids_the_whole_packet():
    team = Team(3)
    team.tell(1)
    packet, before = team.next_packet(1), state(team.mates[0])
    header, encoded = unseal(packet)
    body = messages.decode_body(encoded)
    bad = Entry(1, 5, 0, 0, messages.encode(Look((math.nan, 0.0, 0.0), 0.0, 0.5, 0.5)))
    exchange = structs.replace(body.exchange, entries=(*body.exchange.entries, bad))
    team.mates[0].hear(seal(header, messages.encode(structs.replace(body, exchange=exchange))), 0.0)
    team.mates[0].hear(messages.attributed(packet, 2), 0.0)
    assert state(team.mates[0]) == before and team.mates[0].malformed == 2


def mutated(data, dice):
    at = dice.randrange(len(data))
    patch = dice.choice((dice.randbytes(dice.randrange(4)), b"\xce\xff\xff\xff\xff", b"\x7f\xf8", b"\x1f"))
    return data[:at] + patch + data[at + dice.choice((0, 1, 1, len(patch), len(data))) :]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_packets_change_nothing_and_resealed_ones_never_raise(seed):
    team = Team(3, seed)
    team.loss = 0.4
    team.run(20, looking=True)
    mate, packets = team.mates[0], [packet for n, packet in team.sent if n]
    team.tell(1)
    fresh, before = team.next_packet(1), state(mate)
    for _ in range(1000):
        if (damaged := mutated(fresh, team.dice)) != fresh:
            mate.hear(damaged, team.clock(0))
    assert state(mate) == before
    for step in range(3000):
        header, body = unseal(team.dice.choice(packets))
        mate.hear(seal(header, mutated(body, team.dice)), team.clock(0))
        if step % 20 == 0:
            assert messages.decode_body(unseal(team.next_packet(0))[1])
    news = mate.take_news()
    assert news and all(np.isfinite([each.time_s, *each.item.position_m]).all() for each in news)


def test_a_teammate_with_another_team_file_is_never_taken_for_dead():
    team = Team(3)
    team.boot(2, roster=structs.replace(team.roster, lease_s=200.0))
    team.run(300)
    assert not any(mate.territory.mine.any() or mate.given_up for mate in team.mates.values())
    assert "team file" in team.mates[0].objection(team.clock(0))
    del team.mates[2]
    team.run(145)
    assert team.mates[0].objection(team.clock(0)) is None
    assert team.mates[0].given_up == {2} and team.mates[0].territory.mine.any()


def test_the_floor_round_a_member_that_was_switched_off_on_the_ground_stays_closed():
    team = Team(3)
    team.run(6)
    standing = Intent((6.0, 1.0, 0.1), airborne=False)
    team.now_s += 1
    last = team.next_packet(2, standing)
    del team.mates[2]
    for n, mate in team.mates.items():
        mate.hear(last, team.clock(n))
    team.run(145)
    held = team.mates[0].territory.mine | team.mates[1].territory.mine
    assert (held == ~team.mates[0].cells.around((6.0, 1.0), team.roster.home_reach_m)).all()
