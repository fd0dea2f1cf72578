"""One member's side of a team: packets in, packets out. It does no I/O, and time is an argument."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import MsgspecError
from numpy.typing import NDArray

from service.geometry import Array
from service.scenario import Scenario
from service.team.cells import Cells, Mask
from service.team.leases import BEAT_S, Leases
from service.team.ledger import Heard, Ledger
from service.team.messages import (
    VERSION,
    Body,
    Header,
    Intent,
    Item,
    decode_body,
    decode_intent,
    encode,
    seal,
    unseal,
)
from service.team.roster import Roster, map_digest, roster_digest

log = logging.getLogger(__name__)

_OBJECTION_S = 10.0
_EARLY_S = 0.005  # a caller that steps by whole beats must not miss one by rounding


@dataclass(frozen=True, eq=False)
class Territory:
    """The arrays are read-only. `mine` and `foreign_m` stay the same objects until our cells change."""

    cells: Cells
    holders: NDArray[np.uint8]
    mine: Mask
    ends_s: float  # be on the ground by then
    foreign_m: Array  # rows of x0, y0, x1, y1


class HeardIntent(NamedTuple):
    intent: Intent
    heard_s: float


class Mate:
    """For one thread. `life` must differ from that of every earlier `Mate` of this member."""

    def __init__(self, roster: Roster, scenario: Scenario, me: int, life: int, now_s: float) -> None:
        self.roster, self.me, self.cells = roster, me, Cells(scenario.region)
        self.intents: dict[int, HeardIntent] = {}
        self.refusals: dict[int, str] = {}
        self.malformed = 0  # packets
        self._header = Header(VERSION, me, roster_digest(roster), map_digest(scenario))
        self._leases = Leases(
            self.cells, roster.homes_m, roster.home_reach_m, me, roster.lease_s, life, now_s
        )
        self._ledger = Ledger(len(roster.members), me, life, now_s)
        self._latest: dict[tuple[int, int], int] = {}  # beats, by sender and life
        self._due_s = now_s
        self._objected: tuple[str | None, float] = None, now_s
        self._territory, self._stale = self._survey(None), False

    @property
    def territory(self) -> Territory:
        if self._stale:
            self._territory, self._stale = self._survey(self._territory), False
        return self._territory

    @property
    def awaited(self) -> list[int]:
        """The members whose answer it needs before it holds anything."""
        return self._leases.awaited

    @property
    def given_up(self) -> frozenset[int]:
        return frozenset(self._leases.given_up)

    def silence_s(self, member: int, now_s: float) -> float:
        return self._leases.silence_s(member, now_s)

    def objection(self, now_s: float) -> str | None:
        """Why a packet was refused just now. Its sender shares no territory with us, so none may take off."""
        reason, heard_s = self._objected
        return reason if now_s - heard_s < _OBJECTION_S else None

    def take_news(self) -> list[Heard]:
        """Teammates' items, and those of our own earlier lives, each once and in no particular order."""
        return self._ledger.take_news()

    def tell(self, item: Item, now_s: float) -> bool:
        """False, with a warning in the log, if it is outside the limits of a message."""
        try:
            self._ledger.tell(item, now_s)
        except MsgspecError as error:
            log.warning("a %s was not shared with the team: %s", type(item).__name__, error)
            return False
        return True

    def hear(self, packet: bytes, now_s: float) -> None:
        """Any bytes at all. Packets may come late, twice or out of order."""
        if (opened := unseal(packet)) is None:
            self.malformed += 1
            return
        header, encoded = opened
        sender = header.sender
        is_teammate = sender != self.me and sender < len(self.roster.members)
        if reason := self._objection(header):
            self._leases.hear_stranger(now_s)
            self._objected = reason, now_s
            if is_teammate:
                self.refusals[sender] = reason
        if reason or not is_teammate:
            return
        try:
            body = decode_body(encoded)
            if body.beat.sender != sender:
                raise MsgspecError("two senders")
            self._ledger.hear(sender, body.exchange, now_s)
        except (MsgspecError, ValueError, RecursionError):
            self.malformed += 1
            return
        self.refusals.pop(sender, None)
        self._leases.hear(body.beat, now_s)
        self._stale = True
        self._note_intent(body, now_s)

    def is_due(self, now_s: float) -> bool:
        """Whether `tick` would speak now. Until then it ignores its arguments."""
        return now_s >= self._due_s - _EARLY_S

    def tick(self, now_s: float, intent: Intent, keep: Mask, wanted: Mask, grounded: bool) -> list[bytes]:
        """Packets for all peers. Cells outside `keep` may be handed on: obey `territory` before sending."""
        if not self.is_due(now_s):
            return []
        self._due_s = max(self._due_s, now_s - BEAT_S / 2) + BEAT_S
        beat, self._stale = (
            self._leases.beat(now_s, keep, wanted, bool(grounded), self._resting_places()),
            True,
        )
        return [seal(self._header, encode(Body(beat, _checked(intent), self._ledger.speak(now_s))))]

    def _resting_places(self) -> Mask:
        """Where those given up last stood on the ground. Someone may be changing a battery there."""
        places = np.zeros(self.cells.count, bool)
        for member in self._leases.given_up:
            intent = self.intents[member].intent if member in self.intents else None
            if not (intent and intent.airborne):
                place_m = intent.position_m if intent else self.roster.homes_m[member]
                places |= self.cells.around(place_m, self.roster.home_reach_m)
        return places

    def _objection(self, theirs: Header) -> str | None:
        ours = self._header
        if theirs.version != ours.version:
            return (
                f"its messages are version {theirs.version} and ours {ours.version}; install the same release"
            )
        if theirs.roster_digest != ours.roster_digest:
            return "its team file differs from ours (names, their order, starts, lease_s or separation_m)"
        if theirs.map_digest != ours.map_digest:
            return "its map differs from ours (region, obstacles, landmarks or the targets' tags)"
        return None

    def _note_intent(self, body: Body, now_s: float) -> None:
        beat = body.beat
        if beat.number > self._latest.get((beat.sender, beat.life), 0):
            self._latest.pop((beat.sender, beat.life), None)
            self._latest[beat.sender, beat.life] = beat.number
            if len(self._latest) > 4 * len(self.roster.members):
                del self._latest[next(iter(self._latest))]
            if body.intent:
                self.intents[beat.sender] = HeardIntent(body.intent, now_s)

    def _survey(self, last: Territory | None) -> Territory:
        holders, mine, ends_s = self._leases.holders, self._leases.mine, self._leases.ends_s
        if last and np.array_equal(mine, last.mine):
            mine, foreign_m = last.mine, last.foreign_m
        else:
            foreign_m = self.cells.rectangles_m(~mine)
        holders = last.holders if last and np.array_equal(holders, last.holders) else holders.copy()
        if last and holders is last.holders and mine is last.mine and ends_s == last.ends_s:
            return last
        for array in (holders, mine, foreign_m):
            array.setflags(write=False)
        return Territory(self.cells, holders, mine, ends_s, foreign_m)


def _checked(intent: Intent) -> Intent | None:
    """A position that is not a number must not cost us the beat that travels with it."""
    try:
        return decode_intent(encode(intent))
    except MsgspecError as error:
        log.warning("our intent was not shared with the team: %s", error)
        return None
