"""The autopilot's clock against ours, from TIMESYNC exchanges."""

import math
from collections import deque
from collections.abc import Iterator

from firmware_bridge.values import Finding, Level
from firmware_bridge.wire import Message, mavlink

REQUEST_PERIOD_S = 0.1
MAX_ROUND_TRIP_S = 0.06
_MIN_REPLIES = 5
_ANSWER_LASTS_S = 2.0
_MAX_DRIFT = 500e-6  # between the two clocks; crystals are ten times better
_POLL_S = 0.01  # a reply can lie this long in the port before we read it
_DIRECT_LATENCY_S = 0.001  # of a request on a plain wire


def _nanoseconds(time_s: float) -> int:
    return max(1, round(time_s * 1e9))  # zero has a meaning in TIMESYNC


def timesync_answer(request: Message, now_s: float) -> Message:
    return mavlink.MAVLink_timesync_message(_nanoseconds(now_s), request.ts1)


class Clock:
    """Keeps the tightest bounds on the offset, which is the autopilot's time minus ours.

    The autopilot read its clock after we asked and before we heard, so each reply bounds the offset on both
    sides. A delayed reply gives loose bounds and changes nothing. Old bounds loosen as clocks can drift.
    """

    def __init__(self) -> None:
        self.answered_s = -math.inf
        self._asked_s = -math.inf
        self._first_asked_s = math.inf
        self._unanswered_ns: deque[int] = deque(maxlen=20)
        self._replies = 0
        self._lowest_s = -math.inf
        self._highest_s = math.inf
        self._offset_s: float | None = None

    @property
    def round_trip_s(self) -> float:
        """The best recent one, which is also how far apart the bounds are."""
        return self._highest_s - self._lowest_s

    @property
    def synchronised(self) -> bool:
        return self._offset_s is not None and self.round_trip_s <= MAX_ROUND_TRIP_S

    def local_s(self, autopilot_s: float) -> float | None:
        return None if self._offset_s is None else autopilot_s - self._offset_s

    def findings(self, now_s: float) -> Iterator[Finding]:
        answering = now_s - self.answered_s <= _ANSWER_LASTS_S
        if answering:
            yield Finding("answers", Level.OK, "the autopilot answers our requests")
        else:
            yield Finding(
                "answers",
                Level.FAIL if now_s - self._first_asked_s > _ANSWER_LASTS_S else Level.WAIT,
                "the autopilot is heard but does not answer: "
                "if this lasts, check the wire from the companion's TX to its RX",
            )
        found = f"replies take {self.round_trip_s * 1000:.0f} ms"
        if answering and self.synchronised:
            yield Finding("clock", Level.OK, f"synchronised: {found}")
        elif answering and self._replies >= _MIN_REPLIES:
            yield Finding(
                "clock",
                Level.FAIL,
                f"the clocks cannot be synchronised: {found}, "
                f"at most {MAX_ROUND_TRIP_S * 1000:.0f} ms allowed. Use a direct serial cable",
            )
        else:
            yield Finding("clock", Level.WAIT, "synchronising with the autopilot's clock")

    def due(self, now_s: float) -> list[Message]:
        if now_s - self._asked_s < REQUEST_PERIOD_S:
            return []
        self._asked_s = now_s
        self._first_asked_s = min(self._first_asked_s, now_s)
        self._unanswered_ns.append(_nanoseconds(now_s))
        return [mavlink.MAVLink_timesync_message(0, self._unanswered_ns[-1])]

    def on_reply(self, reply: Message, now_s: float) -> bool:
        """Returns whether it answers a request of ours."""
        if reply.ts1 not in self._unanswered_ns:
            return False
        self._unanswered_ns.remove(reply.ts1)
        lowest_s = reply.tc1 * 1e-9 - now_s
        highest_s = (reply.tc1 - reply.ts1) * 1e-9
        slack_s = _MAX_DRIFT * (now_s - self.answered_s)
        self._lowest_s = max(self._lowest_s - slack_s, lowest_s)
        self._highest_s = min(self._highest_s + slack_s, highest_s)
        if self._lowest_s > self._highest_s:  # its clock stepped, so the old bounds are void
            self._lowest_s, self._highest_s = lowest_s, highest_s
        self.answered_s = now_s
        self._replies += 1
        if self._replies >= _MIN_REPLIES and self.round_trip_s <= MAX_ROUND_TRIP_S:
            # Only the way back includes the wait for our next tick, so the midpoint would be biased.
            outward_s = _DIRECT_LATENCY_S + max(0.0, self.round_trip_s - _POLL_S) / 2
            self._offset_s = self._highest_s - min(outward_s, self.round_trip_s / 2)
        return True
