"""Who may fly where, when any message may be lost and a silent teammate looks like a dead one.

Every cell has one holder, and only the holder can hand it on. A drone may fly in its cells while a quorum has
acknowledged one of its recent beats. It times that lease from when it *sent* the beat, and the others from
when they *heard* it, so no two clocks are ever compared. A member that has been silent for a lease and a
margin is given up. Its cells are taken only when everyone else, being a quorum, has given it up too; two
quorums always share a member, so its lease has ended by then.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from service.geometry import Vec2
from service.team.cells import MAX_CELLS, Cells, Mask

MAX_MEMBERS = 32
BEAT_S = 1.0
MARGIN_S = 15.0  # after a lease, for a late landing and for clocks that run at different rates
_NEWS_S = 6.0  # a change of holder is repeated for this long
_WHOLE_EVERY = 15  # beats
_ASKED_FOR_S = 3.0

Count = Annotated[int, Meta(ge=0, lt=2**32)]
Member = Annotated[int, Meta(ge=0, lt=MAX_MEMBERS)]
Cell = Annotated[int, Meta(ge=0, lt=MAX_CELLS)]


class Beat(Struct, frozen=True, array_like=True):
    sender: Member
    life: Count  # drawn at random whenever the sender begins afresh
    number: Count
    heard: Annotated[
        tuple[tuple[Count, Count], ...], Meta(max_length=MAX_MEMBERS)
    ]  # each member's life and beat
    strangers: Annotated[
        tuple[tuple[Count, Count], ...], Meta(max_length=MAX_MEMBERS)
    ]  # heard, but not yet heeded
    given_up: Annotated[tuple[Member, ...], Meta(max_length=MAX_MEMBERS)]
    holders: Annotated[tuple[tuple[Cell, Count, Member], ...], Meta(max_length=MAX_CELLS)]  # with a version
    whole: bool  # `holders` has every cell that ever changed hands, and not only the latest
    wanted: Annotated[tuple[Cell, ...], Meta(max_length=MAX_CELLS)]
    needs_whole: bool
    joined: bool  # until then it has no table


class Leases:
    """One member's view, on its own monotonic clock. `life` must differ from all its earlier ones."""

    def __init__(
        self,
        cells: Cells,
        homes_m: Sequence[Vec2],
        home_reach_m: float,
        me: int,
        lease_s: float,
        life: int,
        now_s: float,
    ) -> None:
        self.me, self._lease_s, self._size = me, lease_s, len(homes_m)
        self._first_holders = cells.shared_out(homes_m, home_reach_m)
        offsets_mm = np.rint(1000 * (cells.centres_m - np.array(homes_m)[:, None])).astype(np.int64)
        self._remoteness = (offsets_mm**2).sum(axis=2)
        self._stranger_s = -math.inf
        self._begin(life, now_s)

    def _begin(self, life: int, now_s: float) -> None:
        size, count = self._size, len(self._first_holders)
        self._life, self._number, self._sent_s = life % 2**32 or 1, 0, dict[int, float]()
        self.holders, self._versions = self._first_holders.copy(), np.zeros(count, np.int64)
        self._changed_s = np.full(count, -math.inf)
        self._heard, self._heard_s = [(0, 0)] * size, [now_s] * size
        self._met_at = [
            0
        ] * size  # our beat's number when each one's present life was first heard, or given up
        self._strangers: dict[int, tuple[int, int]] = {}
        self._granted_s = [-math.inf] * size  # when we sent the last beat that each has acknowledged
        self._asked: dict[int, tuple[float, tuple[int, ...]]] = {}
        self.given_up: set[int] = set()
        self._agreed: dict[int, Beat] = {}  # the whole tables of those known to have given up the same
        self._ask_from = 1  # the first beat whose acknowledgement can show that
        self._settled = self._joined = self._whole_due = self._dropped = False

    @property
    def mine(self) -> Mask:
        """Nothing until it has heard what an earlier life of ours may have handed on."""
        return np.asarray((self.holders == self.me) & self._joined)

    @property
    def awaited(self) -> list[int]:
        """The members whose answer it needs before it holds anything."""
        return [] if self._joined else sorted(self._others() - self._agreed.keys())

    @property
    def ends_s(self) -> float:
        """It must be on the ground by then."""
        backers = {self.me}
        if self._is_quorum(backers):
            return math.inf if self._joined else -math.inf
        for member in sorted(range(self._size), key=lambda each: -self._granted_s[each]):
            backers.add(member)
            if self._is_quorum(backers) and self._joined:
                return self._granted_s[member] + self._lease_s
        return -math.inf

    def silence_s(self, member: int, now_s: float) -> float:
        return 0.0 if member == self.me else now_s - self._heard_s[member]

    def hear(self, beat: Beat, now_s: float) -> None:
        """Beats may come late, twice or out of order. One that does not fit this team is ignored."""
        if not self._fits(beat):
            return
        sender, (our_life, our_number) = beat.sender, beat.heard[self.me]
        if self.me in beat.given_up and (sender not in self.given_up or self._yields_to(beat, now_s)):
            self._dropped |= self._joined or our_life == self._life
        if not self._admit(beat):
            return
        self._heard[sender], self._heard_s[sender] = (beat.life, beat.number), now_s
        if self._joined:
            self._merge(beat.holders, now_s)
        self._asked[sender] = now_s, beat.wanted
        self._whole_due |= beat.needs_whole
        if our_life != self._life or our_number not in self._sent_s or self.me in beat.given_up:
            return
        if beat.joined:  # or it may have forgotten that it once gave us up
            self._granted_s[sender] = max(self._granted_s[sender], self._sent_s[our_number])
        agrees = self.given_up <= set(beat.given_up) if self._joined else self.given_up == set(beat.given_up)
        if agrees and beat.whole and our_number >= self._ask_from:
            self._agreed[sender] = beat

    def hear_stranger(self, now_s: float) -> None:
        """Someone is alive who goes by another roster or map, and so by another quorum. It could be any
        member, so none is given up for a lease and its margin."""
        self._stranger_s = now_s

    def _yields_to(self, beat: Beat, now_s: float) -> bool:
        """Of two that have given each other up, the one without a lease begins afresh, or else the later."""
        has_quorum = self._is_quorum(set(range(self._size)) - set(beat.given_up))
        return now_s >= self.ends_s or (has_quorum and beat.sender < self.me)

    def _admit(self, beat: Beat) -> bool:
        """A member that was given up comes back only in a new life that knows nothing: its table is stale."""
        sender, (life, number) = beat.sender, self._heard[beat.sender]
        returning = sender in self.given_up
        if beat.life == life:
            return beat.number > number and not returning
        if (life or returning) and not (self._is_later_life(beat) and not (returning and beat.joined)):
            self._strangers[sender] = beat.life, beat.number
            return False
        self._met_at[sender] = self._number
        self._agreed.pop(sender, None)
        if returning:
            self._regroup(self.given_up - {sender})
        return True

    def beat(
        self, now_s: float, keep: Mask, wanted: Mask, grounded: bool, spared: Mask | None = None
    ) -> Beat:
        """Call it every `BEAT_S`. It may hand on any cell outside `keep`: obey `mine` before sending.

        `spared` cells are not taken from a member that is given up.
        """
        if self._dropped and grounded:  # those who gave it up will listen to a new life
            self._begin(self._life * 0x9E3779B1 + self._number + 1, now_s)
        others, lapsed_s = self._others(), now_s - self._lease_s - MARGIN_S
        silent = {each for each in others if max(self._heard_s[each], self._stranger_s) < lapsed_s}
        # One that has met nobody may be a copy of another's card, and so not the member it thinks it is.
        has_met = self._size == 1 or any(life for life, _ in self._heard)
        silent = silent if has_met else set()
        for member in silent:
            self._met_at[member] = self._number
        if silent:
            self._regroup(self.given_up | silent)
        elif not self._settled and others <= self._agreed.keys() and self._is_quorum(others | {self.me}):
            self._settle(now_s, spared)
        self._hand_on(now_s, keep)

        self._number += 1
        self._sent_s[self._number] = now_s
        self._sent_s.pop(self._number - math.ceil(self._lease_s / BEAT_S), None)
        whole, self._whole_due = self._whole_due or self._number % _WHOLE_EVERY == 0, False
        told = np.flatnonzero(self._versions if whole else self._changed_s > now_s - _NEWS_S)
        holders = zip(told.tolist(), self._versions[told].tolist(), self.holders[told].tolist(), strict=True)
        strangers, self._strangers = tuple(self._strangers.values()), {}
        asked = np.flatnonzero(wanted & (self.holders != self.me)).tolist()
        return Beat(
            self.me,
            self._life,
            self._number,
            tuple(self._heard),
            strangers,
            tuple(sorted(self.given_up)),
            tuple(holders),
            whole,
            tuple(asked),
            not self._settled,
            self._joined,
        )

    def _others(self) -> set[int]:
        return set(range(self._size)) - self.given_up - {self.me}

    def _is_quorum(self, members: set[int]) -> bool:
        """A majority; of two halves, the one with the first member."""
        return 2 * len(members) + (0 in members) > self._size

    def _fits(self, beat: Beat) -> bool:
        cells = [*beat.wanted, *(cell for cell, _, _ in beat.holders)]
        members = [beat.sender, *beat.given_up, *(holder for _, _, holder in beat.holders)]
        known = max(cells, default=0) < len(self.holders) and max(members) < self._size
        known &= all(version < 2**31 for _, version, _ in beat.holders)  # so that ours cannot overflow
        return known and len(beat.heard) == self._size and beat.sender != self.me and beat.life != 0

    def _is_later_life(self, beat: Beat) -> bool:
        """A delayed beat of an earlier life cannot quote one that we sent after meeting the present one."""
        quoted = (beat.heard[self.me], *beat.strangers)
        return any(life == self._life and number > self._met_at[beat.sender] for life, number in quoted)

    def _regroup(self, given_up: set[int]) -> None:
        self.given_up, self._agreed, self._ask_from, self._settled = given_up, {}, self._number + 1, False

    def _settle(self, now_s: float, spared: Mask | None) -> None:
        """Each orphaned cell goes to the member whose home is nearest, so that no two take the same."""
        self._settled = self._joined = True
        for beat in self._agreed.values():
            self._merge(beat.holders, now_s)
        living = np.array(sorted(self._others() | {self.me}))
        heirs = living[self._remoteness[living].argmin(axis=0)]
        taken = np.isin(self.holders, list(self.given_up)) & (heirs == self.me)
        self._transfer(taken if spared is None else taken & ~spared, self.me, now_s)

    def _hand_on(self, now_s: float, keep: Mask) -> None:
        for member, (asked_s, cells) in sorted(self._asked.items()):
            if (
                cells
                and now_s - asked_s < _ASKED_FOR_S
                and now_s < self.ends_s
                and member not in self.given_up
            ):
                asked = np.zeros(len(self.holders), bool)
                asked[list(cells)] = True
                self._transfer(asked & self.mine & ~keep, member, now_s)
        self._asked = {}

    def _transfer(self, cells: Mask, holder: int, now_s: float) -> None:
        self.holders[cells], self._changed_s[cells] = holder, now_s
        self._versions[cells] += 1

    def _merge(self, rows: Sequence[tuple[int, int, int]], now_s: float) -> None:
        if rows:
            cells, versions, holders = np.array(rows).T
            newer = versions > self._versions[cells]
            self._versions[cells[newer]], self.holders[cells[newer]] = versions[newer], holders[newer]
            self._changed_s[cells[newer & (holders == self.me)]] = now_s
