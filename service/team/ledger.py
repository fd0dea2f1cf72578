"""Every member's items, each counted once, with losses repaired by whoever has them.

An author numbers its items and sends each once. Every packet offers the sender's own series and, in turn,
two of the others. A member that lacks some of an offered series asks for them: of the author while it
answers, so that one repeat serves all who missed it, and otherwise of whoever offered.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from service.team.messages import (
    MAX_AGE_MS,
    MAX_ENTRIES,
    MAX_WANTS,
    WINDOW,
    Entry,
    Exchange,
    Item,
    Offer,
    Want,
    decode_item,
    encode,
)

BYTES_PER_S = 8000  # of items, new and repeated
MAX_KEPT_BYTES = 32_000_000
MAX_LIVES = 64  # of each author
MAX_NEWS = 32_768
OFFERED_FOR_S = 3600.0  # after a series' latest item
_OFFERS = 2
_PATIENCE_S = 5.0
_PATIENCE_ASKS = 6
_ENTRY_BYTES = 20  # on the air, besides the item
_KEEPING_BYTES = 400  # in memory, besides the item
_HASH_PRIME = 4_294_967_291

Key = tuple[int, int]  # author and life


class Heard(NamedTuple):
    member: int
    time_s: float  # on our clock; late by the time it spent in transit
    item: Item


@dataclass(slots=True)
class _Series:
    count: int = 0
    lacking: int = 0  # bit n stands for item `first + n`
    latest_s: float = -math.inf
    author_heard_s: float = -math.inf
    unanswered: int = 0

    @property
    def first(self) -> int:
        return max(self.count - WINDOW, 0)

    def lacks(self, number: int) -> bool:
        return number >= self.count or (
            number >= self.first and bool(self.lacking >> number - self.first & 1)
        )

    def grow(self, count: int) -> None:
        if count > self.count:
            first, added, self.count = self.first, min(count - self.count, WINDOW), count
            self.lacking = self.lacking >> self.first - first | (1 << added) - 1 << count - added - self.first


class Ledger:
    def __init__(self, size: int, me: int, life: int, now_s: float) -> None:
        self._size, self._me, self._own = size, me, (me, life % 2**32)
        self._told = self._sent = 0
        self._series: dict[Key, _Series] = {}
        self._lives = [deque[int]() for _ in range(size)]
        self._turns = deque[Key]()
        self._kept = OrderedDict[tuple[Key, int], tuple[float, bytes]]()
        self.kept_bytes = 0
        self._news = deque[Heard](maxlen=MAX_NEWS)
        self._helpers: dict[Key, int] = {}
        self._asked: dict[tuple[Key, int], Want] = {}
        self._allowance, self._spoke_s = float(BYTES_PER_S), now_s

    def tell(self, item: Item, now_s: float) -> None:
        """Raises `MsgspecError` for an item that teammates would refuse."""
        encoded = encode(item)
        decode_item(encoded)
        self._keep(self._own, self._told, now_s, encoded)
        self._told += 1

    def take_news(self) -> list[Heard]:
        news = list(self._news)
        self._news.clear()
        return news

    def hear(self, sender: int, exchange: Exchange, now_s: float) -> None:
        """Raises `MsgspecError`, having changed nothing, if an item is malformed."""
        fresh = [(entry, decode_item(entry.item)) for entry in exchange.entries if self._is_new(entry)]
        for entry, item in fresh:
            if self._is_new(entry):
                self._count(entry, item, now_s - entry.age_ms / 1000)
        for offer in exchange.offers:
            self._consider(sender, offer, now_s)
        for want in exchange.wants:
            if want.helper == self._me and len(self._asked) < 4 * MAX_WANTS:
                self._asked[(want.author, want.life), sender] = want

    def speak(self, now_s: float) -> Exchange:
        return Exchange(self._entries(now_s), self._offers(now_s), self._wants())

    def _is_new(self, entry: Entry) -> bool:
        key = entry.author, entry.life
        if series := self._series.get(key):
            return series.lacks(entry.number)
        return entry.author < self._size and key != self._own

    def _open(self, key: Key) -> _Series:
        if key not in self._series:
            author, life = key
            self._lives[author].append(life)
            if len(self._lives[author]) > MAX_LIVES:
                oldest = author, self._lives[author].popleft()
                del self._series[oldest]
                self._turns.remove(oldest)
                self._helpers.pop(oldest, None)
            self._series[key] = _Series()
            self._turns.insert((self._me + 1) * _HASH_PRIME % (len(self._turns) + 1), key)  # out of step
        return self._series[key]

    def _count(self, entry: Entry, item: Item, time_s: float) -> None:
        key = entry.author, entry.life
        series = self._open(key)
        if entry.number < series.count:
            series.unanswered = 0
        series.grow(entry.number + 1)
        series.lacking ^= 1 << entry.number - series.first
        series.latest_s = max(series.latest_s, time_s)
        self._keep(key, entry.number, time_s, entry.item)
        self._news.append(Heard(entry.author, time_s, item))

    def _keep(self, key: Key, number: int, time_s: float, encoded: bytes) -> None:
        if (key, number) not in self._kept:
            self._kept[key, number] = time_s, encoded
            self.kept_bytes += len(encoded) + _KEEPING_BYTES
        while self.kept_bytes > MAX_KEPT_BYTES:
            _, (_, dropped) = self._kept.popitem(last=False)
            self.kept_bytes -= len(dropped) + _KEEPING_BYTES

    def _consider(self, sender: int, offer: Offer, now_s: float) -> None:
        key = offer.author, offer.life
        if offer.author >= self._size or key == self._own:
            return
        series = self._open(key)
        if sender == offer.author:
            series.author_heard_s = now_s
        elif now_s - series.author_heard_s < _PATIENCE_S and series.unanswered < _PATIENCE_ASKS:
            return
        series.grow(offer.count)
        differs = (series.count, series.lacking % _HASH_PRIME) != (offer.count, offer.gaps)
        if series.lacking and differs and (sender != offer.author or key not in self._helpers):
            self._helpers[key] = sender

    def _entries(self, now_s: float) -> tuple[Entry, ...]:
        """An item may overdraw the allowance, so that a picture gets through."""
        self._allowance = min(self._allowance + BYTES_PER_S * (now_s - self._spoke_s), BYTES_PER_S)
        self._spoke_s = now_s
        entries: dict[tuple[Key, int], Entry] = {}
        due = self._due()
        while self._allowance > 0 and len(entries) < MAX_ENTRIES and (name := next(due, None)):
            if name in self._kept and name not in entries:
                (key, number), (time_s, encoded) = name, self._kept[name]
                age_ms = min(max(round(1000 * (now_s - time_s)), 0), MAX_AGE_MS)
                entries[name] = Entry(*key, number, age_ms, encoded)
                self._allowance -= len(encoded) + _ENTRY_BYTES
        self._asked = {}
        return tuple(entries.values())

    def _due(self) -> Iterator[tuple[Key, int]]:
        """Our new items, then what was asked for: the newest first, and each asker in turn."""
        self._sent = max(self._sent, self._told - WINDOW)
        while self._sent < self._told:
            self._sent += 1
            yield self._own, self._sent - 1
        askers = deque(
            (key, want.first, int.from_bytes(want.bits, "little")) for (key, _), want in self._asked.items()
        )
        for _ in range(WINDOW):
            if not askers:
                return
            key, first, bits = askers.popleft()
            if bits:
                top = bits.bit_length() - 1
                askers.append((key, first, bits ^ 1 << top))
                yield key, first + top

    def _offers(self, now_s: float) -> tuple[Offer, ...]:
        offers = [Offer(*self._own, self._sent, 0)] if self._sent else []
        others = 0
        for _ in range(len(self._turns)):
            key = self._turns[0]
            self._turns.rotate(-1)
            series = self._series[key]
            if now_s - series.latest_s < OFFERED_FOR_S:
                offers.append(Offer(*key, series.count, series.lacking % _HASH_PRIME))
                if (others := others + 1) == _OFFERS:
                    break
        return tuple(offers)

    def _wants(self) -> tuple[Want, ...]:
        wants = []
        for key in list(islice(self._helpers, MAX_WANTS)):
            helper, series = self._helpers.pop(key), self._series[key]
            if series.lacking:
                skipped = (series.lacking & -series.lacking).bit_length() - 1
                bits = series.lacking >> skipped
                packed = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
                wants.append(Want(helper, *key, series.first + skipped, packed))
                series.unanswered += 1
        return tuple(wants)
